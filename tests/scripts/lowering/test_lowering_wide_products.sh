#!/usr/bin/env bash
# bf16 and tf32 products on the f16 tensor cores keep their error bound, whatever the values.
. tests/scripts/lib.sh

python3 -B tests/lowering/wide_products.py --ptxfix "$PTXFIX" --device "$DEVICE"
