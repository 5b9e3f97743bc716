#!/bin/bash
# Programs that nvcc built: a fatbin, an -rdc link, and a fatbin for a GPU that is not there.
. tests/scripts/exec/lib.sh
needs nvcc

cat >main.cu <<'EOF'
#include <cstdio>
__device__ float step(float);
__global__ void k(float *x) { *x = step(*x); }
int main() {
    float *x;
    cudaFuncAttributes attributes;
    cudaMallocManaged(&x, sizeof *x);
    *x = 10;
    k<<<1, 1>>>(x);
    if (cudaDeviceSynchronize() || cudaFuncGetAttributes(&attributes, k)) return 2;
    printf("%g %d\n", *x, attributes.ptxVersion);
}
EOF
echo '__device__ float step(float x) { return x + 1; }' >step.cu
cat main.cu step.cu >whole.cu
LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$(dirname "$(realpath "$(command -v nvcc)")")/../lib64
export LD_LIBRARY_PATH

nvcc -cudart shared -arch=sm_90 whole.cu -o whole
gives 0 '9 90' "${subtract[@]}" --target sm_75 --lower -- ./whole
nvcc -cudart shared -arch=sm_75 -rdc=true main.cu step.cu -o linked
gives 0 '9 75' "${subtract[@]}" -- ./linked

# A program that is linked with nvJitLink calls it by other names than those who look it up.
cat >jit.cpp <<'END'
#include <cstdio>
#include <nvJitLink.h>
int main() {
    const char *options[] = {"-arch=sm_90"};
    static char cubin[1 << 16];
    size_t size;
    nvJitLinkHandle link;
    return nvJitLinkCreate(&link, 1, options) || nvJitLinkAddFile(link, NVJITLINK_INPUT_PTX, "add.ptx") ||
           nvJitLinkComplete(link) || nvJitLinkGetLinkedCubinSize(link, &size) ||
           nvJitLinkGetLinkedCubin(link, cubin) || nvJitLinkDestroy(&link) ||
           !fwrite(cubin, size, 1, fopen("jit.cubin", "w"));
}
END
nvcc -cudart none jit.cpp -lnvJitLink -o jit
gives 0 9 "${subtract[@]}" -- sh -c './jit && "$@" jit.cubin' sh "${launch[@]}"
