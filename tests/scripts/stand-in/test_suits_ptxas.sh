#!/usr/bin/env bash
# --repair suits the ptxas and the architecture of a build, in `assemble` and in the stand-in.
. tests/scripts/lib.sh
needs_build
real=$(command -v "${PTXAS:-ptxas}") || skip "ptxas is not installed"
knows_version 9.0 || skip "this ptxas is older than CUDA 13.0"

# kernel VERSION TARGET INSTRUCTION
kernel() {
    echo ".version $1
.target $2
.address_size 64
.entry k(.param .u64 p) { .reg .b64 %rd; .reg .b32 %r; ld.param.u64 %rd, [p];
    ld.u32 %r, [%rd]; $3; ret; }" >"$scratch/k.ptx"
}

stand_in() {
    PTXFIX_OPTIONS=--repair "$BUILD/ptxfix-ptxas" "$@" "$scratch/k.ptx" -o "$scratch/k.cubin"
}

# sm_90a is the first with this instruction, but the build is for sm_120.
for target in sm_80 sm_120; do
    kernel 8.7 $target 'tensormap.replace.tile.global_address.global.b1024.b64 [%rd], %rd'
    exits 0 "$PTXFIX" assemble --repair --arch sm_120 "$scratch/k.ptx" -o "$scratch/k.cubin"
    says 'assembling for sm_120a'
    exits 0 stand_in -arch=sm_120
    says 'assembling for sm_120a'
done
exits 0 stand_in --gpu-name sm_120

kernel 7.0 sm_70 'st.u32 [%rd], %r'
exits 2 "$PTXFIX" assemble --arch sm_70 "$scratch/k.ptx" -o "$scratch/k.cubin"
says 'CUDA 12.9 is the last that makes machine code for sm_70'
exits 255 stand_in -arch=sm_70
says 'CUDA 12.9 is the last that makes machine code for sm_70'

kernel 9.0 sm_100 'st.bulk.weak.shared::cta [%r], %r, 0'
exits 1 "$PTXFIX" check --for-cuda 13.0 "$scratch/k.ptx"
says 'refuses a 32-bit size in st.bulk'
exits 0 "$PTXFIX" check --for-cuda 13.1 "$scratch/k.ptx"
exits 0 "$PTXFIX" assemble --for-cuda 13.0 "$scratch/k.ptx" -o "$scratch/k.cubin"

# From here on ptxas poses as that of CUDA 12.6, whose newest version is 8.5.
cat >"$scratch/ptxas" <<SCRIPT
#!/bin/sh
[ "\$1" != --version ] || exec echo 'Cuda compilation tools, release 12.6, V12.6.85'
exec "$real" "\$@"
SCRIPT
chmod +x "$scratch/ptxas"
export PTXAS=$scratch/ptxas

# .shared::cta came with 8.6, so the repair has to be another spelling.
kernel 8.5 sm_90 'cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%r], [%rd], 16, [%r]'
exits 0 "$PTXFIX" rewrite --repair "$scratch/k.ptx"
prints '.version 8.5'
prints 'shared::cluster'

kernel 8.8 sm_90 'st.u32 [%rd], %r'
exits 0 "$PTXFIX" rewrite --repair "$scratch/k.ptx"
prints '.version 8.8'
exits 0 "$PTXFIX" rewrite --repair --ptxas "$PTXAS" "$scratch/k.ptx"
prints '.version 8.5'

# A cubin for sm_90 would not load on this GPU.
kernel 8.6 sm_100 'st.u32 [%rd], %r'
exits 1 "$PTXFIX" assemble --repair "$scratch/k.ptx" -o "$scratch/k.cubin"
says 'machine code for this GPU needs CUDA 12.8'
exits 0 "$PTXFIX" assemble --repair --target sm_90 "$scratch/k.ptx" -o "$scratch/k.cubin"
