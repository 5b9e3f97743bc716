#!/usr/bin/env bash
# Lowered tensor copies and bulk reductions leave the bytes that a GPU's real ones left.
. tests/scripts/lib.sh

python3 -B tests/lowering/tensor_copies.py --ptxfix "$PTXFIX" --device "$DEVICE"
