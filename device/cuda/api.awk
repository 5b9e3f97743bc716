# Turns api.txt into C: `awk -v output=NAME -f api.awk api.txt [TABLE...]`. The outputs are:
#
#   cuda_api.def         rows of the macros in write_api, for anyone
#   cuda_parameters.h    PARAMETERS_name and ARGUMENTS_name, for those who define the functions
#   cpu_entries.def      the CPU driver's exported functions, which check their arguments
#   runtime_entries.def  the same for the runtime

function fail(message) {
    print "api.awk: " message >"/dev/stderr"
    exit 1
}

function has(f, word) {
    return index(words[f], " " word " ") > 0
}

function twin(f) {
    return has(f, "ptsz") ? "_ptsz" : has(f, "ptds") ? "_ptds" : ""
}

function unversioned(f) {
    sub(/_v[0-9]$/, "", f)
    return f
}

function join(list, item) {
    return list == "" ? item : list ", " item
}

function read_function(row,    f, opening, closing, given, part, i) {
    opening = index(row, "(")
    closing = index(row, ")")
    functions[++function_count] = f = substr(row, 1, opening - 1)
    split(substr(row, closing + 1), part, / = /)
    words[f] = part[1] " "
    alias[f] = part[2]
    given = substr(row, opening + 1, closing - opening - 1)
    count[f] = given == "void" ? 0 : split(given, part, /, /)
    for (i = 1; i <= count[f]; i++) {
        marks[f, i] = match(part[i], /[!?<].*/) ? substr(part[i], RSTART) : ""
        sub(/[!?<].*/, "", part[i])
        match(part[i], /[a-z_]+$/)
        names[f, i] = substr(part[i], RSTART)
        types[f, i] = substr(part[i], 1, RSTART - 1)
        parameters[f] = join(parameters[f], part[i])
        ignorable[f] = join(ignorable[f], "__attribute__((unused)) " part[i])
        arguments[f] = join(arguments[f], names[f, i])
    }
    if (!count[f])
        parameters[f] = ignorable[f] = "void"
}

function read_row(row,    n, word, part, i, description) {
    n = split(row, word, " ")
    if (row ~ /^cu/) {
        read_function(row)
    } else if (row ~ /^[0-9]/) {
        description = substr(row, index(row, "\""))
        rows = rows "RUNTIME_ERROR(" word[3] ", " word[1] ", " description ")\n"
        if (word[2] != "-")
            rows = rows "CONSTANT(" word[2] ", " word[1] ") ERROR(" word[2] ", " description ")\n"
    } else {
        sub(/:$/, "", word[1])
        for (i = 2; i <= n && split(word[i], part, "="); i++)
            rows = rows "CONSTANT(" word[1] part[1] ", " part[2] ")\n"
    }
}

function write_api(    n, macro, i, f, traits) {
    n = split("CONSTANT CPU_ANSWER PROPERTY ERROR RUNTIME_ERROR FUNCTION", macro, " ")
    for (i = 1; i <= n; i++)
        print "#ifndef " macro[i] "\n#define " macro[i] "(...)\n#endif"
    printf "%s", rows
    for (i = 1; (f = functions[i]) != ""; i++) {
        traits = (has(f, "run") ? "NEEDED" : 0) (twin(f) ? " | " toupper(substr(twin(f), 2)) : "")
        printf "FUNCTION(%s, %s, %d, %s, (%s))\n", unversioned(f),
               substr(f, length(unversioned(f)) + 1), words[f], traits, parameters[f]
    }
    for (i = 1; i <= n; i++)
        print "#undef " macro[i]
}

# The call of the function that `f` is an alias of.
function call_of_alias(f,    n, word, part, value, other, list, i) {
    n = split(alias[f], word, " ")
    for (i = 2; i <= n && split(word[i], part, "="); i++)
        value[part[1]] = part[2]
    other = word[1]
    for (i = 1; i <= count[f]; i++) {
        value[names[f, i]] = names[f, i]
        if (marks[f, i] !~ /\?/ && !index(", " arguments[other] ",", " " names[f, i] ","))
            fail(other " has no parameter '" names[f, i] "' for " f)
    }
    for (i = 1; i <= count[other]; i++)
        list = join(list, (names[other, i] in value) ? value[names[other, i]] : 0)
    return (is_runtime && other !~ /^cuda/ ? "" : "checked_") other "(" list ")"
}

function write_checks(f,    i, name) {
    for (i = 1; i <= count[f]; i++) {
        name = names[f, i]
        if (marks[f, i] ~ /!/)
            print "    VALID(" name ");"
        if (match(marks[f, i], /<=.*/))
            print "    VALID(" name substr(marks[f, i], RSTART) ");"
        if (!alias[f] && marks[f, i] !~ /\?/ && types[f, i] ~ HANDLE_TYPES)
            print "    TRY(CHECK_" types[f, i] "(" name "));"
    }
}

# The function between the exported one and its body.
function write_checked(f,    need) {
    print "CUresult do_" f "(" parameters[f] ");\nCHECKED(" f ") {"
    need = has(f, "context") ? "CONTEXT" : has(f, "device") ? "DEVICE" : "INIT"
    if (!is_runtime)
        print "    TRY(driver_require(NEEDS_" (has(f, "uncaptured") ? "NO_CAPTURE" : need) "));"
    write_checks(f)
    if (has(f, "destroys"))
        print "    object_destroy(" arguments[f] ");"
    else if (!has(f, "idle"))
        print "    TRY(" (alias[f] ? call_of_alias(f) : "do_" f "(" arguments[f] ")") ");"
    print "    return " (has(f, "waits") ? "checked_cuStreamSynchronize(0)" : 0) ";\n}"
}

# The same in the runtime for a function of the driver, which checks its own arguments.
function write_forward(f,    i) {
    print "CHECKED(" f ") {"
    for (i = 1; i <= count[f]; i++)
        if (types[f, i] == "CUfunction ")
            print "    TRY(CHECK_CUfunction(" names[f, i] "));"
    if (twin(f)) {
        print "    __typeof__(" f ") " f twin(f) ";\n    if (call_has_per_thread_stream)"
        print "        return " f twin(f) "(" arguments[f] ");"
    }
    print "    return " f "(" arguments[f] ");\n}"
}

# `release` is that of the runtime, or empty for all.
function write_export(name, f, release) {
    print "#if " (release ? "CUDART_MAJOR == " release : 1) "\nENTRY(" name ", " f ")"
    if (twin(f))
        print "TWIN_WITH(" name ", " twin(f) ", " f ")"
    print "#endif"
}

function write_cpu_entries(f) {
    write_checked(f)
    write_export(f, f)
    if (has(f, "plain"))
        write_export(unversioned(f), f)
}

function write_runtime_entries(f,    n, word, part, i) {
    if (f ~ /^cuda/) {
        write_checked(f)
        write_export(f, f, has(f, "@12") ? 12 : "")
    } else if (words[f] ~ /cuda/) {
        write_forward(f)
    }
    n = split(words[f], word, " ")
    for (i = 1; i <= n; i++) {
        split(word[i], part, "@")
        if (part[1] == "cuda")
            part[1] = "cuda" substr(unversioned(f), f ~ /^cuda/ ? 5 : 3)
        if (part[1] ~ /cuda/)
            write_export(part[1], f, part[2])
    }
}

BEGIN {
    is_runtime = output == "runtime_entries.def"
    HANDLE_TYPES = "^CU(device|function|kernel|stream" (is_runtime ? "" : "|context|event|graph|" \
                   "graphExec|graphNode|library|linkState|memoryPool|module|userObject") ") $"
    print "/* Generated from device/cuda/api.txt by api.awk. */"
}

/^#/ { next }

FILENAME ~ /attributes\.txt$/ {
    name = $1 == "-" ? 0 : "CU_DEVICE_ATTRIBUTE_" $1
    if (name)
        rows = rows "CONSTANT(" name ", " $2 ")\n"
    if ($3 ~ /^[0-9]/)
        rows = rows "CPU_ANSWER(" name ", " $3 ")\n"
    member = $5
    sub(/\[.*/, "", member)
    if (member)
        rows = rows "#if " ($6 ? "defined CUDART_MAJOR && CUDART_MAJOR == 12" : 1) "\n" \
               "PROPERTY(" $4 ", " member ", " $5 ", " name ")\n#endif\n"
    next
}

FILENAME ~ /lacking\.txt$/ {
    for (i = 1; i <= NF; i++) {
        name = $i
        if (sub(/\+$/, "", name))
            print "LACKING(" name "_ptds) LACKING(" name "_ptsz)"
        print "LACKING(" name ")"
        is_lacking[name] = 1
    }
    next
}

sub(/^ +/, " ") { table[row_count] = table[row_count] $0; next }

NF { table[++row_count] = $0 }

END {
    for (r = 1; r <= row_count; r++)
        read_row(table[r])
    if (output == "cuda_api.def")
        write_api()
    # An alias may come before the function that it calls.
    for (r = 1; output ~ /entries/ && (f = functions[r]) != ""; r++)
        if (is_runtime ? f ~ /^cuda/ : !has(f, "direct") && !(f in is_lacking))
            print "CHECKED(" f ");"
    for (r = 1; (f = functions[r]) != ""; r++) {
        if (output == "cuda_parameters.h")
            print "#define PARAMETERS_" f " " ignorable[f] "\n#define ARGUMENTS_" f " " arguments[f]
        if (output == "cpu_entries.def" && !has(f, "direct") && !(f in is_lacking))
            write_cpu_entries(f)
        if (is_runtime)
            write_runtime_entries(f)
    }
}
