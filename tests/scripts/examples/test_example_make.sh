#!/bin/bash
. tests/scripts/lib.sh
needs pkg-config
install_copy
cp -r examples/make "$scratch/project"
cd "$scratch/project"

exits 0 make all verify PTXFIX=ptxfix
has reverse.fixed.ptx ".version 8.0"
has reverse.fixed.ptx "st.shared"
exits 0 ./inline-address reverse.ptx tile 0x7f0000001000
lacks "$scratch/stdout" tile
exits 1 ./inline-address reverse.ptx tiles 0x7f0000001000
says "'tile'"

# A rule that ran is up to date, even if its output came out the same.
touch -d @1000000000 reverse.fixed.ptx
exits 0 make
exits 0 make --question
