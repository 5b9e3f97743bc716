// Counts how often each byte occurs. Nothing in this project knows of ptxfix.
#pragma once

constexpr int BINS = 256;

// Each block, of BINS threads, counts in shared memory and then adds its counts to the total.
__global__ void count_bytes(const unsigned char *bytes, int size, unsigned *total) {
    __shared__ unsigned counts[BINS];
    counts[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * BINS + threadIdx.x; i < size; i += gridDim.x * BINS)
        atomicAdd(&counts[bytes[i]], 1);
    __syncthreads();
    atomicAdd(&total[threadIdx.x], counts[threadIdx.x]);
}

// `bytes` and `total` are device memory.
inline cudaError_t histogram(const unsigned char *bytes, int size, unsigned *total,
                             cudaStream_t stream) {
    cudaMemsetAsync(total, 0, BINS * sizeof *total, stream);
    count_bytes<<<8, BINS, 0, stream>>>(bytes, size, total);
    return cudaGetLastError();
}
