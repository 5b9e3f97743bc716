# Bash completion for ptxfix. It reads commands, options and choices from --help, so it always
# matches the installed command.

_ptxfix() {
    local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} help choices=
    # Bash splits --option=value into three words.
    if [[ $word == = ]]; then
        word=
    elif [[ $option == = ]]; then
        option=${COMP_WORDS[COMP_CWORD - 2]}
    fi

    if ((COMP_CWORD == 1)); then
        choices="--help --version $("$1" --help 2>/dev/null |
            sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')"
    else
        help=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null)
        if [[ $option == -* ]]; then
            choices=$(awk -v option="$option" \
                '$1 == option && $2 ~ /^[a-z]+(\|[a-z]+)+$/ { gsub(/\|/, " ", $2); print $2 }' \
                <<<"$help")
        fi
        if [[ -z $choices && $word == -* ]]; then
            choices=$(awk '/^  -/ { print $1 }' <<<"$help")
        fi
    fi
    # With no reply, Bash offers file names.
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _ptxfix ptxfix
