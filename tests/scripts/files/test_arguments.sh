#!/bin/bash
# @FILE, standard input, and check's JSON for several files.
. tests/scripts/lib.sh

cp examples/make/reverse.ptx "$scratch/in.ptx"
cd "$scratch"
"$PTXFIX" rewrite --format in.ptx >formatted.ptx
"$PTXFIX" rewrite - --format <in.ptx | cmp - formatted.ptx

cat >outer <<'END'
rewrite  # the command may come from a file too
@inner \
    -o 'a b'\ "c\"d#".ptx
END
printf '\357\273\277--format\r\nin.ptx\r\n' >inner
exits 0 "$PTXFIX" @outer
cmp 'a b c"d#.ptx' formatted.ptx

# A value, or a file after --, is not a file of arguments.
exits 0 "$PTXFIX" rewrite --format in.ptx -o @out.ptx
exits 0 "$PTXFIX" rewrite -- @out.ptx
cmp stdout formatted.ptx

exits 3 "$PTXFIX" rewrite @absent
says "cannot read '@absent'"
exits 3 "$PTXFIX" rewrite @.
echo @loop >loop
exits 2 "$PTXFIX" rewrite @loop
says "includes itself"
echo "'open" >quote
exits 2 "$PTXFIX" rewrite @quote
says "inside a ' quote"
printf -- '-i\0\0\0' >wide
exits 2 "$PTXFIX" rewrite @wide
says NUL

exits 2 "$PTXFIX"
says "Usage:"
exits 2 "$PTXFIX" rewrite in.ptx --shared
says "needs a value"
exits 2 "$PTXFIX" rewrite $'--\033[2J'
lacks stderr $'\033'

echo '.entry k( {' | tee bad1.ptx >bad2.ptx
exits 3 "$PTXFIX" check --json bad1.ptx absent.ptx bad2.ptx
test ! -s stderr
python3 - <<'END'
import json
found = json.load(open("stdout"))["diagnostics"]
assert {each["file"] for each in found} == {"bad1.ptx", None, "bad2.ptx"}, found
assert set(found[0]) == {"severity", "code", "message", "file", "line", "column", "repair", "notes"}
END
