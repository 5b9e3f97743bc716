# Makes the man page from docs/commands.md, so that there is one text to keep true. It knows
# headings, paragraphs, lists, fenced code, `code`, links, and tables of a term and its meaning.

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
        split(substr(text, RSTART, RLENGTH), parts, /[()]/)
        text = substr(text, 1, RSTART - 1) "docs/" parts[2] substr(text, RSTART + RLENGTH)
    }
    count = split(literal(text), parts, "`")
    text = parts[1]
    for (i = 2; i <= count; i++)
        text = text (i % 2 ? "\\fR" : "\\fB") parts[i]
    return text
}

BEGIN {
    print ".TH PTXFIX 1 \"\" \"ptxfix " version "\" \"User Commands\"\n.nh\n.ad l"
    print ".SH NAME\nptxfix \\- repair, patch, assemble and verify PTX"
}

/^```/ { in_code = !in_code; print in_code ? ".RS 4\n.nf" : ".fi\n.RE"; next }
in_code { print literal($0); next }

/^# / { print ".SH SYNOPSIS"; next }
/^## / { print ".SH " toupper(substr($0, 4)); next }
/^### / { print ".SS " prose(substr($0, 5)); next }
/^$/ { row = 0; print ".PP"; next }
/^- / { print ".IP \\(bu 2\n" prose(substr($0, 3)); next }

/^\|/ {
    if (++row <= 2)
        next
    gsub(/\\\|/, "\001")
    split($0, cells, / *\| */)
    entry = ".TP\n" prose(cells[2]) "\n" prose(cells[3])
    gsub(/\001/, "|", entry)
    print entry
    next
}

{ sub(/^ +/, ""); print prose($0) }
