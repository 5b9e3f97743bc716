#include "histogram.cuh"

#include <cstdio>
#include <vector>

static bool counts_right(int size) {
    std::vector<unsigned char> bytes(size);
    std::vector<unsigned> wanted(BINS), found(BINS);
    for (int i = 0; i < size; i++)
        wanted[bytes[i] = i * i % 251]++;

    unsigned char *input;
    unsigned *total;
    cudaMalloc(&input, size);
    cudaMalloc(&total, BINS * sizeof *total);
    cudaMemcpy(input, bytes.data(), size, cudaMemcpyHostToDevice);
    cudaError_t error = histogram(input, size, total, 0);
    if (!error)
        error = cudaMemcpy(found.data(), total, BINS * sizeof *total, cudaMemcpyDeviceToHost);
    cudaFree(input);
    cudaFree(total);

    printf("%d bytes: %s\n", size, error ? cudaGetErrorName(error) : found == wanted ? "ok" : "wrong");
    return !error && found == wanted;
}

int main() {
    return !(counts_right(0) && counts_right(1) && counts_right(10000));
}
