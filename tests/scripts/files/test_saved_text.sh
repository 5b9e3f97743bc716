#!/bin/bash
# PTX, option files and address lists mean the same however an editor saved them.
. tests/scripts/lib.sh
needs iconv
cd "$scratch"

printf '// A table.\n.version 8.0\n.target sm_75\n.address_size 64\n.global .u32 t[4];
.entry k() {\n.reg .u32 r;\nld.global.u32 r, [t];\n}\n' >module
printf '# The buffers.\n\nt=0x7f00001000\n' >addresses
printf '# The repairs.\n--addresses \\\nsaved-addresses\n--format\n' >options

cr() { tr '\n' '\r'; }
crlf() { sed 's/$/\r/'; }
marked() { printf '\357\273\277' && cat; }
utf16() { crlf | iconv -t UTF-16; }
utf16_unmarked() { cr | iconv -t UTF-16BE; }
utf32() { iconv -t UTF-32; }

for save in cat cr crlf marked utf16 utf16_unmarked utf32; do
    for file in module addresses options; do
        "$save" <"$file" >"saved-$file"
    done
    exits 0 "$PTXFIX" rewrite @saved-options saved-module
    prints 0x7f00001000
    tr -d '\r' <stdout >"$save.ptx"
    cmp cat.ptx "$save.ptx"
done
