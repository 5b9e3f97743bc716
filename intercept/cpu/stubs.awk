# Writes the rows of a library's stubs: `awk -f stubs.awk [driver.def] lacking.txt`.
# A function of driver.def with the trait PTDS or PTSZ gets its twin, unless it is lacking. A word
# of lacking.txt that ends in `+` has both twins too, and all of them say that they are lacking.

/^FUNCTION/ && match($0, /PT(DS|SZ)/) {
    split($0, field, /[(,] */)
    twins[field[2] field[3]] = "_" tolower(substr($0, RSTART, RLENGTH))
}

FILENAME ~ /txt$/ && !/^#/ {
    for (i = 1; i <= NF; i++) {
        name = $i
        if (sub(/\+$/, "", name))
            print "LACKING(" name "_ptds) LACKING(" name "_ptsz)"
        print "LACKING(" name ")"
        delete twins[name]
    }
}

END {
    for (name in twins)
        print "DECLARE(" name ") TWIN(" name ", " twins[name] ")" | "sort"
}
