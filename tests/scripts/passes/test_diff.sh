#!/bin/bash
# What --diff prints, `patch` turns into what rewrite prints.
. tests/scripts/lib.sh
needs patch iconv

sample=$PWD/examples/make/reverse.ptx
cd "$scratch"
cp "$sample" plain.ptx
cp "$sample" 'a "quoted" name.ptx'
sed 's/$/\r/' "$sample" >crlf.ptx
head -c -1 "$sample" >no-final-newline.ptx
{ printf '\357\273\277' && cat "$sample"; } >bom.ptx
{ cat "$sample" && printf '\0\0'; } >nul.ptx
{ printf '\377\376' && iconv -t UTF-16LE crlf.ptx; } >utf16.ptx

for option in --for-cuda=12.0 --format; do
    rm -rf patched
    mkdir patched
    cp ./*.ptx patched
    exits 0 "$PTXFIX" rewrite $option --diff -- *.ptx
    patch -d patched -p0 --fuzz=0 <stdout >patch.log
    lacks patch.log Hunk
    for file in *.ptx; do
        exits 0 "$PTXFIX" rewrite $option "$file"
        cmp stdout "patched/$file"
    done
done

exits 0 "$PTXFIX" rewrite --diff plain.ptx
test ! -s stdout
