// A kernel that launches another, which needs the device runtime.
__global__ void child(unsigned *out) {
    out[threadIdx.x] = threadIdx.x + 7;
}

extern "C" __global__ void parent(unsigned *out) {
    child<<<1, 4>>>(out);
}
