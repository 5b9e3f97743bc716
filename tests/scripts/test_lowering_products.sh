#!/usr/bin/env bash
# Lowered matrix and copy instructions give what the real ones give.
. tests/scripts/lib.sh

for group in exact mma wmma wgmma; do
    python3 -B tests/instructions/lowered_products.py "$group" --ptxfix "$PTXFIX" --device "$DEVICE"
done
