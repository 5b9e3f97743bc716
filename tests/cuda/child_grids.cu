// Dynamic parallelism as nvcc compiles it. Each grid appends a digit to out[0].
__global__ void append(unsigned *out, unsigned digit) {
    out[0] = out[0] * 10 + digit;
}

__global__ void count_down(unsigned *out, unsigned digit) {
    out[0] = out[0] * 10 + digit;
    if (digit > 1)
        count_down<<<1, 1>>>(out, digit - 1);
}

__global__ void fill(unsigned *out) {
    atomicAdd(out, blockIdx.x + threadIdx.x);
}

extern "C" __global__ void parent(unsigned *out) {
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(out, 9);
    count_down<<<1, 1>>>(out, 3);
    append<<<1, 1>>>(out, 7);

    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    fill<<<3, 4, 0, stream>>>(out + 1);
    cudaStreamDestroy(stream);

    fill<<<1, 2000>>>(out + 1);
    out[2] = cudaGetLastError();
    out[3] = cudaGetLastError();
}

extern "C" __global__ void wild(unsigned *out) {
    fill<<<1, 1>>>(out + 4);
}
