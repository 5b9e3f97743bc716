#!/usr/bin/env bash
# Lowered matrix and copy instructions give what the real ones give.
. tests/scripts/lib.sh

python3 -B tests/lowering/lowered_products.py --ptxfix "$PTXFIX" --device "$DEVICE"
