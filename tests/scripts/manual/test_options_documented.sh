#!/bin/bash
# --help, the man page, the completion and the reference have every option, and invent none.
. tests/scripts/lib.sh
needs_build
. tools/packaging/completion.bash

complete_words() {
    COMP_WORDS=("$PTXFIX" "$@")
    COMP_CWORD=$#
    _ptxfix "$PTXFIX"
    printf '%s\n' "${COMPREPLY[@]}"
}

{
    sed -n 's/^OPTION([A-Z_]*, "\([^"]*\)".*/\1/p' base/options/options.def
    printf '%s\n' -h -i -j -o --help --version
} | sort >"$scratch/wanted"

commands=$(complete_words '' | grep -v '^-' | xargs)
test "$commands" = "rewrite check info assemble bind run grep diff extract exec replay"
for command in $commands; do
    exits 0 "$PTXFIX" "$command" --help
    prints "Example:"
    prints "  ptxfix $command "
    grep -oE '^  -[-A-Za-z]+' "$scratch/stdout" | tr -d ' ' >>"$scratch/help"
    complete_words "$command" - >>"$scratch/completion"
    has "$BUILD/ptxfix.1" ".SH ${command^^}"
done
sed 's/\\-/-/g' "$BUILD/ptxfix.1" | grep -oP '\\fB\K-[-A-Za-z]*[a-z]' >"$scratch/manual"
grep -oP '`\K-[-A-Za-z]*[a-z]' docs/commands.md >"$scratch/reference"
for place in help completion manual reference; do
    sort -u "$scratch/$place" | diff "$scratch/wanted" - || fail "the $place differs"
done

test "$(complete_words run --device c)" = cpu
test "$(complete_words rewrite --entry-calls = | xargs)" = "reject clone launch"
test "$(complete_words rewrite --entry-calls = cl)" = clone
test -z "$(complete_words rewrite kern)"
