#!/bin/bash
# nvcc, from a toolkit of links as in the manual, builds patched machine code.
. tests/scripts/lib.sh
needs nvcc c++
needs_build
toolkit=$(nvcc --dryrun -ptx a.cu 2>&1 | sed -n 's/^#\$ TOP=//p')
[ -x "$toolkit/bin/ptxas" ] && [ -d "$toolkit/nvvm" ] || skip "the toolkit has no folder of its own"
cd "$scratch"
cp -rs "$toolkit/." patched-cuda
ln -sf "$PTXFIX-ptxas" patched-cuda/bin/ptxas

echo '__global__ void k(float *x) { x[0] += x[1]; }' >a.cu
exits 0 env PTXFIX_OPTIONS="--replace 'add.f32 => sub.f32' --keep-dir kept" PTXAS="$toolkit/bin/ptxas" \
    patched-cuda/bin/nvcc -cubin -arch=sm_80 a.cu -o patched.cubin
has kept/*.after.ptx sub.f32
"$toolkit/bin/ptxas" -arch=sm_80 -m64 kept/*.after.ptx -o wanted.cubin
cmp patched.cubin wanted.cubin
