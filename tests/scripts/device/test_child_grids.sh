#!/usr/bin/env bash
# Kernels that launch kernels. The expected values are an H100's.
. tests/scripts/lib.sh
needs nvcc

nvcc -ptx -rdc=true -arch=sm_80 tests/cuda/child_grids.cu -o "$scratch/child_grids.ptx"
run=("$PTXFIX" run "$scratch/child_grids.ptx" --arg u32:4)
exits 0 "${run[@]}" --device "$DEVICE" --kernel parent --expect 0=32179,30,9,0
exits 0 "${run[@]}" --races --kernel parent
exits 1 "${run[@]}" --device cpu --kernel wild
says "offset 16 of argument 0"
says "this is in a child grid, of '_Z4fillPj'"
