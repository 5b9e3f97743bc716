#!/bin/bash
# CUDA 13 calls sm_101 sm_110.
. tests/scripts/lib.sh
needs "${PTXAS:-ptxas}"
[[ $("${PTXAS:-ptxas}" --help) = *"'sm_110a'"* ]] || skip "this ptxas does not know sm_110a"

for suffix in "" a f; do
    printf '.version 8.8\n.target sm_101%s\n.address_size 64\n.entry k() { ret; }\n' "$suffix" \
        >"$scratch/in.ptx"
    exits 0 "$PTXFIX" assemble "$scratch/in.ptx" -o "$scratch/out.cubin"
    says "so sm_110$suffix stands in"
done
