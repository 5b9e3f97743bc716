#!/usr/bin/env bash
# bf16 and tf32 wgmma on sm_75 keep their error bound, whichever warp's part of B has an odd value.
. tests/scripts/lib.sh

python3 -B tests/lowering/wide_wgmma.py --ptxfix "$PTXFIX" --device "$DEVICE"
