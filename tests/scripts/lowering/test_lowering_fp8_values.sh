#!/usr/bin/env bash
# A lowered mma of fp8 reads each of the 256 values exactly, with its infinities and NaNs.
. tests/scripts/lib.sh

python3 -B tests/lowering/fp8_values.py --ptxfix "$PTXFIX" --device "$DEVICE"
