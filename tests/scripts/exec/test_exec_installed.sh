#!/bin/bash
# An installed command finds its libraries, even after the tree was moved.
. tests/scripts/exec/lib.sh

(cd "$root" && make -s install BUILD="$BUILD" PREFIX="$scratch/first" LIBDIR="$scratch/first/lib64" >/dev/null)
mv first 'second place'
PTXFIX='second place/bin/ptxfix' gives 0 9 "${subtract[@]}" -- "${launch[@]}" add.ptx
rm -r 'second place/lib/ptxfix'
PTXFIX='second place/bin/ptxfix' gives 3 '' -- true
says "cannot find lib/ptxfix/libcuda.so.1"
