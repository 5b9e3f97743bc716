# Checks that includes point one way. `layers` lists the library's folders, lowest first.

# The position of the first layer that holds the path; 0 if it is outside the library.
function layer_of(path,    i) {
    for (i = 1; i <= count; i++)
        if (index(path, layer[i] "/") == 1)
            return i
    return 0
}

function refuse(why) {
    printf "%s:%d: %s %s\n", FILENAME, FNR, $2, why
    failed = 1
}

BEGIN { count = split(layers, layer) }

$1 == "#include" && $2 ~ /^"/ {
    header = substr($2, 2, length($2) - 2)
    own = layer_of(FILENAME)
    if (own && (layer_of(header) > own || header ~ /^(tools|tests)\//))
        refuse("is above " layer[own] "/")
    else if (FILENAME ~ /^(tools|examples)\// && FILENAME !~ /^tools\/bench\// &&
             layer_of(header) && header !~ /^base\/options\/(rows\.h|options\.def)$/)
        refuse("is private to the library")
}

END { exit failed }
