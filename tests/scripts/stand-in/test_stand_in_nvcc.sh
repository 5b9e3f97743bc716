#!/bin/bash
# An unchanged nvcc command, with the settings of the manual, builds patched machine code.
. tests/scripts/lib.sh
needs nvcc c++
needs_build
unset PTXAS
export PATH=${PTXFIX%/*}:$PATH
cd "$scratch"

echo '__global__ void k(float *x) { x[0] += x[1]; }' >a.cu
exits 0 env NVCC_APPEND_FLAGS=--ptxas-prefix=ptxfix-ptxas \
    PTXFIX_OPTIONS="--replace 'add.f32 => sub.f32' --keep-dir kept" \
    nvcc -cubin -arch=sm_80 a.cu -o patched.cubin
has kept/*.after.ptx sub.f32
nvcc -cubin -arch=sm_80 kept/*.after.ptx -o wanted.cubin
cmp patched.cubin wanted.cubin

# PTX that nvcc embeds would stay unpatched.
nvcc -ptx -arch=sm_80 a.cu
export NVCC_APPEND_FLAGS=--ptxas-prefix=ptxfix-ptxas
rule="--replace 'add.f32 => sub.f32'"
echo '-gencode arch=compute_80,code=compute_80' >ptx.txt
echo '-gencode arch=compute_80,code=sm_80' >cubin.txt
for flags in -arch=sm_80 '-gencode arch=compute_80,code=sm_80 -optf ptx.txt'; do
    read -ra words <<<"$flags"
    if PTXFIX_OPTIONS=$rule nvcc -fatbin "${words[@]}" a.ptx 2>said; then exit 1; fi
    has said 'would stay unpatched'
    PTXFIX_OPTIONS="$rule --partial" nvcc -fatbin "${words[@]}" a.ptx
done
PTXFIX_OPTIONS=$rule nvcc -fatbin -optf cubin.txt a.ptx
# So would LTO IR, from which the linker compiles again.
if PTXFIX_OPTIONS=$rule nvcc -fatbin -rdc=true '-gencode=arch=compute_80,code=[sm_80,lto_80]' a.cu 2>said; then
    exit 1
fi
has said 'would stay unpatched'

# With no cubin, ptxas only checks the PTX, which nvcc keeps as it is.
for flags in '-fatbin -gencode arch=compute_90,code=compute_90' '-ptx -arch=sm_90 -o b.ptx'; do
    read -ra words <<<"$flags"
    exits 1 env PTXFIX_OPTIONS="$rule" nvcc "${words[@]}" a.cu
    says 'would stay unpatched'
done
# ptxas never sees this other code, so a rule that matches nothing here may match there.
for code in compute_86 lto_86; do
    words=(-fatbin -rdc=true -optf cubin.txt -gencode "arch=compute_86,code=$code" a.cu)
    exits 1 env PTXFIX_OPTIONS="--replace 'sin => cos'" nvcc "${words[@]}"
    says 'would stay unpatched'
    exits 0 env PTXFIX_OPTIONS=--check nvcc "${words[@]}"
done
exits 0 env PTXFIX_OPTIONS="--replace 'sin => cos'" nvcc -fatbin -arch=sm_80 a.cu
