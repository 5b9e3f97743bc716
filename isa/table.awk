# Turns isa/instructions/*.txt into C: the header if `header` is set, otherwise the rows.
# Sets are replaced by what they stand for, and each choice of ( a / b ) becomes a row of its own.

function fail(message) {
    print "isa/instructions: " message >"/dev/stderr"
    exit 1
}

function squeeze(text) {
    gsub(/ +/, " ", text)
    gsub(/^ | $/, "", text)
    return text
}

function expand_sets(text,    done, name) {
    while (match(text, /[A-Za-z0-9_:]+/)) {
        name = substr(text, RSTART, RLENGTH)
        sub(/:$/, "", name)
        done = done substr(text, 1, RSTART - 1)
        text = substr(text, RSTART + length(name) + (name == ""))
        if (name in sets)
            text = sets[name] text
        else if (name ~ /^[A-Z][A-Z][A-Z0-9_]*$/)
            fail("there is no set " name)
        else
            done = done (name == "" ? ":" : name)
    }
    return done text
}

# x<8..24/8>y stands for x8y|x16y|x24y.
function expand_ranges(text,    parts, n, words) {
    while (match(text, /[a-z0-9]*<[0-9]+\.\.[0-9]+\/[0-9]+>[a-z0-9]*/)) {
        split(substr(text, RSTART, RLENGTH), parts, /<|\.\.|\/|>/)
        words = ""
        for (n = parts[2] + 0; n <= parts[3] + 0; n += parts[4])
            words = words "|" parts[1] n parts[5]
        text = substr(text, 1, RSTART - 1) substr(words, 2) substr(text, RSTART + RLENGTH)
    }
    return text
}

# Takes "@7.0 +loads" and a quoted remedy out of the text, into `needs`, `effects` and `remedy`.
function take_terms(text,    words, count, i, rest) {
    needs = effects = ""
    count = split(text, words, " ")
    for (i = 1; i <= count; i++) {
        if (words[i] ~ /^@/)
            needs = needs " " substr(words[i], 2)
        else if (words[i] ~ /^\+/)
            effects = effects " | EFFECT_" toupper(substr(words[i], 2))
        else
            rest = rest " " words[i]
    }
    needs = "{\"" squeeze(needs) "\", " remedy "}"
    return squeeze(rest)
}

function add_forms(text, paragraph,    start, end, choices, count, i, colon, names, slots, id) {
    if (match(text, /\([^()]*\)/)) {
        start = substr(text, 1, RSTART - 1)
        end = substr(text, RSTART + RLENGTH)
        count = split(" " substr(text, RSTART + 1, RLENGTH - 2) " ", choices, / \/ /)
        if (count == 1)
            add_forms(start " " end, paragraph)
        for (i = 1; i <= count; i++)
            add_forms(start " " choices[i] " " end, paragraph)
        return
    }
    text = take_terms(text) " "
    if (!(colon = index(text, " : ")))
        fail("no ' : ' in " text)
    slots = substr(text, index(text, " "), colon - index(text, " "))
    end = substr(text, colon + 3)
    gsub(/[][,]/, " & ", end)
    end = squeeze(end)
    count = split(substr(text, 1, index(text, " ") - 1), names, "|")
    for (i = 1; i <= count; i++) {
        id = names[i]
        sub(/\..*/, "", id)
        if (!(id in rows))
            mnemonics[++mnemonic_count] = id
        # Inner choices are made first, so an outer one that drops them gives the same row again.
        if (seen[names[i], slots, end, paragraph]++)
            continue
        form_count[id]++
        rows[id] = rows[id] sprintf("    {\"%s\", \"%s\", \"%s\", %s, 0%s | EFFECTS_%d, RULES_%d},\n",
                                    names[i], squeeze(slots), end, needs, effects, paragraph,
                                    paragraph)
    }
}

function add_rule(text, paragraph,    colon, condition) {
    colon = index(text, ": ")
    condition = substr(text, 1, colon - 1)
    sub(/^ *(if|always)/, "", condition)
    text = take_terms(substr(text, colon + 2))
    rules[paragraph] = rules[paragraph] sprintf("    {\"%s\", \"%s\", %s},\n", squeeze(condition),
                                                text, needs)
    paragraph_effects[paragraph] = paragraph_effects[paragraph] effects
}

function print_header(    i) {
    print "#ifndef ISA_INSTRUCTIONS_H\n#define ISA_INSTRUCTIONS_H\n\nenum mnemonic {\n    OP_UNKNOWN,"
    for (i = 1; i <= mnemonic_count; i++)
        print "    OP_" toupper(mnemonics[i]) ","
    print "    OP_COUNT\n};\n"
    for (i = 1; i <= set_count; i++)
        if (expand_sets(set_names[i]) !~ / /)
            print "#define SET_" set_names[i] " \"" expand_sets(set_names[i]) "\""
    printf "\n#define EVERY_SET(X)"
    for (i = 1; i <= set_count; i++)
        if (expand_sets(set_names[i]) !~ / /)
            printf " X(%s)", set_names[i]
    print "\n\n#endif"
}

function print_rows(    i, id) {
    print "#include \"isa/table.h\"\n\nconst struct rule_row common_rules[] = {\n" rules[0] "    {0}};"
    for (i in has_forms) {
        print "static const struct rule_row RULES_" i "[] = {\n" rules[i] "    {0}};"
        print "#define EFFECTS_" i " (0" paragraph_effects[i] ")"
    }
    for (i = 1; i <= mnemonic_count; i++)
        print "static const struct form_row FORMS_" i "[] = {\n" rows[mnemonics[i]] "};"
    print "const struct mnemonic_row mnemonic_rows[OP_COUNT] = {\n    {{\"\", 0}, NULL, 0},"
    for (i = 1; i <= mnemonic_count; i++) {
        id = mnemonics[i]
        print "    {{\"" id "\", " length(id) "}, FORMS_" i ", " form_count[id] "},"
    }
    print "};"
}

/^#/ || /^$/ { paragraph_count++; next }

{
    line = $0
    while (sub(/\\$/, "", line) && (getline) > 0)
        line = line $0
    gsub(/\| +/, "|", line)
    line = expand_ranges(line)
    if (line ~ /^[A-Z0-9_]+ = /) {
        split(line, words, " ")
        sets[set_names[++set_count] = words[1]] = substr(line, length(words[1]) + 4)
    } else {
        lines[++line_count] = line
        paragraph_of[line_count] = paragraph_count
    }
}

END {
    for (n = 1; n <= line_count; n++) {
        line = lines[n]
        remedy = "NULL"
        if (match(line, /".*"/)) {
            remedy = substr(line, RSTART, RLENGTH)
            line = substr(line, 1, RSTART - 1)
        }
        # A rule that is not indented under any form holds for every instruction.
        if (line ~ /^ *(if |always:)/) {
            add_rule(expand_sets(line), line ~ /^ / ? paragraph_of[n] : 0)
        } else {
            has_forms[paragraph_of[n]] = 1
            add_forms(expand_sets(line), paragraph_of[n])
        }
    }
    print "/* Generated from isa/instructions by isa/table.awk. */"
    if (header)
        print_header()
    else
        print_rows()
}
