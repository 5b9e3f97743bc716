// Prints the microseconds that the host spends on a launch, in the best of 40 batches.
#include <algorithm>
#include <chrono>
#include <cstdio>

__global__ void halve(float *x) { *x = *x / (*x + *x); }

int main() {
    const int batch = 500;
    float *x;
    double best = 1e9;
    cudaMalloc(&x, sizeof *x);
    for (int round = 0; round < 40; round++) {
        const auto started = std::chrono::steady_clock::now();
        for (int i = 0; i < batch; i++)
            halve<<<1, 1>>>(x);
        const std::chrono::duration<double, std::micro> took =
            std::chrono::steady_clock::now() - started;
        best = std::min(best, took.count() / batch);
        if (cudaDeviceSynchronize() != cudaSuccess)
            return 1;
    }
    printf("%f\n", best);
}
