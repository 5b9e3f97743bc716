#!/usr/bin/env bash
# Our prototypes and constants for the driver agree with cuda.h.
. tests/scripts/lib.sh

beside_ptxas=$(dirname "$(command -v ptxas || echo .)")/..
for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" "$beside_ptxas" /usr/local/cuda /usr; do
    [ -f "$root/include/cudaTypedefs.h" ] || continue
    exits 0 "${CC:-cc}" -std=c11 -fsyntax-only -I. -I"$root/include" tests/cuda/driver_matches.c

    # A wrong row is noticed.
    mkdir -p "$scratch/device/cuda"
    sed 's/NOT_READY, 600/NOT_READY, 601/; s/(unsigned flags)/(long flags)/' device/cuda/driver.def \
        >"$scratch/device/cuda/driver.def"
    exits 1 "${CC:-cc}" -std=c11 -fsyntax-only -I"$scratch" -I"$root/include" \
        tests/cuda/driver_matches.c
    says '"CUDA_ERROR_NOT_READY"'
    says '"__typeof__(cuInit)"'
    exit 0
done
skip "cuda.h is not installed"
