#!/usr/bin/env bash
# Block-scaled products and moves of byte matrices give, lowered, what the ISA says.
. tests/scripts/lib.sh

python3 -B tests/lowering/newer_matrices.py --ptxfix "$PTXFIX" --device "$DEVICE"
