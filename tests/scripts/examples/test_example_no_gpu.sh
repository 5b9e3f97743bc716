#!/bin/bash
# The example's own Makefile builds and tests it under an installed ptxfix.
. tests/scripts/lib.sh
needs nvcc
needs_exec
install_copy
cp -r examples/no-gpu "$scratch/project"
cd "$scratch/project"

exits 0 ptxfix exec --device cpu --races -- make test
prints '10000 bytes: ok'

# What the manual shows: without its second barrier, the kernel has a race.
sed -i 13d histogram.cuh
exits 2 ptxfix exec --device cpu --races -- make test
says 'data race'
says 'histogram.cuh:13'
says "in a launch of 'count_bytes("
prints 'cudaErrorLaunchFailure'
