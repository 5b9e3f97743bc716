#!/usr/bin/env bash
# Recursion overflows the default stack at the depth where it did on an H200, under CUDA 13.0.
. tests/scripts/lib.sh
needs nvcc
nvcc --version | grep -q 'release 13.0' || skip "the depths are those of nvcc 13.0"

nvcc -ptx -arch=sm_80 tests/cuda/recursion.cu -o "$scratch/recursion.ptx"

# ends_at DEPTH KERNEL [OPTION...]: that depth runs, and the next one overflows.
ends_at() {
    local run=("$PTXFIX" run "$scratch/recursion.ptx" --device cpu --block 1 --only "${@:2}")
    exits 0 "${run[@]}" --arg u32:2048 --arg "$1"
    exits 1 "${run[@]}" --arg u32:2048 --arg $(($1 + 1))
    says "[stack-overflow]"
}

# The GPU's depth, and the one that the CPU device estimates when it has no ptxas. On the GPU,
# `sparse` goes one deeper, as its last call touches only the part of its frame that fits.
while read -r kernel depth estimate; do
    ends_at "$depth" "$kernel"
    PTXAS=false ends_at "$estimate" "$kernel"
done <<'END'
tiny 63 63
live20 9 9
live8 20 20
live50 3 3
live3 41 41
one 63 63
sparse 4 4
doubles6 15 15
args 17 20
shorts9 20 20
array 17 17
big 5 63
grown 20 20
leaf 48 50
loop 20 24
twice 41 41
mutual 35 41
framed 38 38
quicksort 17 20
END
ends_at 72 array --stack-bytes 4096
ends_at 240 leaf --stack-bytes 4096

run=("$PTXFIX" run "$scratch/recursion.ptx" --device cpu --block 1 --arg u32:1 --arg 3 --only)
exits 0 "${run[@]}" large_by_pointer
exits 1 "${run[@]}" large_beside
says "[stack-overflow]"
exits 0 "${run[@]}" large_beside --stack-bytes 4096
