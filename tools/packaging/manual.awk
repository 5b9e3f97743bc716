# Makes the man page: its options from base/options/options.def, and the rest from docs/commands.md.
# It knows headings, paragraphs, lists, fenced code, `code`, links, and tables of two columns.
# It leaves out console blocks, which need the files of a checkout.

function literal(text,    parts, count, i) {
    count = split(text, parts, /\\/)
    text = parts[1]
    for (i = 2; i <= count; i++)
        text = text "\\e" parts[i]
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return "\\&" text
}

function prose(text,    parts, count, i) {
    while (match(text, /\[[^]]*\]\([a-z-]*\.md[^)]*\)/)) {
        split(substr(text, RSTART, RLENGTH), parts, /[][()]/)
        text = substr(text, 1, RSTART - 1) parts[2] " (docs/" parts[4] ")" substr(text, RSTART + RLENGTH)
    }
    count = split(literal(text), parts, "`")
    text = parts[1]
    for (i = 2; i <= count; i++)
        text = text (i % 2 ? "\\fR" : "\\fB") parts[i]
    return text
}

# Adds a row of options.def to the options of each command that takes it, or to those of the passes.
function add_option(row,    parts, count, words, has_value, entry, i, command) {
    count = split(row, parts, "\"")
    for (i = 3; i <= count; i += 2)
        words = words parts[i]
    has_value = words !~ /NULL/
    entry = ".TP\n\\fB" substr(literal(parts[2]), 3) "\\fR"
    if (has_value)
        entry = entry " " literal(parts[row ~ /^SHORT/ ? 6 : 4])
    for (i = has_value ? 8 : 6; i <= count; i += 2) {
        sub(/\\n$/, "", parts[i])
        entry = entry "\n" literal(parts[i])
    }
    if (words ~ /PASSES, PASSES/)
        options["PASSES"] = options["PASSES"] entry "\n"
    else
        sub(/PASSES/, "REWRITE ASSEMBLE RUN EXEC REPLAY", words)
    for (command in commands)
        if (words ~ " " command "[ ,]" && words !~ /EVERY/)
            options[command] = options[command] entry "\n"
}

BEGIN {
    split("REWRITE CHECK INFO ASSEMBLE BIND RUN GREP DIFF EXTRACT EXEC REPLAY", names)
    for (n in names)
        commands[names[n]]
    print ".TH PTXFIX 1 \"\" \"ptxfix " version "\" \"User Commands\"\n.nh\n.ad l"
    print ".SH NAME\nptxfix \\- check, repair, patch, lower and verify PTX"
}

FILENAME ~ /\.def$/ {
    if (/^(OPTION|SHORT)\(/) {
        for (line = $0; line !~ /"\)$/ && (getline) > 0;)
            line = line $0
        add_option(line)
    }
    next
}

/^```console/,/^```$/ { next }
/^```/ { in_code = !in_code; print in_code ? ".RS 4\n.nf" : ".fi\n.RE"; next }
in_code { print literal($0); next }

/^# / { print ".SH SYNOPSIS"; next }
/^## / { printf "%s", options[section]; print ".SH " (section = toupper(substr($0, 4))); next }
/^### / { print ".SS " prose(substr($0, 5)); next }
/^$/ { row = 0; print ".PP"; next }
/^- / { print ".IP \\(bu 2\n" prose(substr($0, 3)); next }

/^\|/ {
    if (++row == 1)
        is_options = /^\| Option /
    if (row <= 2 || is_options)
        next
    gsub(/\\\|/, "\001")
    split($0, cells, / *\| */)
    entry = ".TP\n" prose(cells[2]) "\n" prose(cells[3])
    gsub(/\001/, "|", entry)
    print entry
    next
}

{ sub(/^ +/, ""); print prose($0) }
