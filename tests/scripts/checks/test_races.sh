#!/usr/bin/env bash
# check --races on what real compilers make of tests/cases/races/kernels.cu, optimised or not.
. tests/scripts/lib.sh

source=tests/cases/races/kernels.cu
grep -o 'KERNEL racy_[a-z_]*' "$source" | cut -d' ' -f2 | sort >"$scratch/wanted"
builds=0

try() {
    command -v "$1" >/dev/null || return 0
    "$@" "$source" -o "$scratch/kernels.ptx"
    exits 0 "$PTXFIX" check --races "$scratch/kernels.ptx"
    sed -n "s/.*warning: every thread of kernel '\([a-z_]*\)'.*/\1/p" "$scratch/stderr" |
        sort -u | diff "$scratch/wanted" - || fail "wrong kernels after: $*"
    builds=$((builds + 1))
}

try nvcc -ptx -arch=sm_75
try nvcc -ptx -arch=sm_75 -G
for level in -O0 -O2; do
    try clang -S --cuda-device-only --cuda-gpu-arch=sm_75 -nocudainc -nocudalib -w \
        --cuda-path="$scratch" "$level"
done
[ "$builds" -gt 0 ] || skip "neither nvcc nor clang is installed"
