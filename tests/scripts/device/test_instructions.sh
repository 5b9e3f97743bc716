#!/usr/bin/env bash
# The CPU device gives a GPU's bits: those in the table, or under DEVICE=gpu those of this GPU.
. tests/scripts/lib.sh

python3 -B tests/instructions/compare.py --ptxfix "$PTXFIX" --device "$DEVICE"

# A processor without AVX2 runs another copy of the handlers.
[ "$DEVICE" != cpu ] ||
    PTXFIX_NO_AVX2=1 python3 -B tests/instructions/compare.py --ptxfix "$PTXFIX" --device cpu
