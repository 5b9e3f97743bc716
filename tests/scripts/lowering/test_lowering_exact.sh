#!/usr/bin/env bash
# Lowered instructions give the real ones' bits: those in the table, or under DEVICE=gpu this GPU's.
. tests/scripts/lib.sh

python3 -B tests/lowering/exact.py --ptxfix "$PTXFIX" --device "$DEVICE"
