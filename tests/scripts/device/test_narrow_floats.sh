#!/usr/bin/env bash
# No GPU before sm_100 converts to fp6, fp4 or ue8m0, so the CPU device is held against the
# toolkit's own software for them: on every bf16, and on the f32 just above and just below it.
. tests/scripts/lib.sh

needs nvcc c++
include=$(dirname "$(readlink -f "$(command -v nvcc)")")/../include
[ -f "$include/cuda_fp4.h" ] || skip "the toolkit has no cuda_fp4.h"

c++ -O1 -I "$include" tests/instructions/narrow.cpp -o "$scratch/narrow"
"$scratch/narrow" > "$scratch/wanted.bin"
"$PTXFIX" run tests/instructions/narrow.ptx --device cpu --grid 768 --block 256 \
    --arg u32:2359296 --expect "0=@$scratch/wanted.bin"
