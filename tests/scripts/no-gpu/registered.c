/* What nvcc would generate for kernels.ptx, so that registration is tested without nvcc. */
#include "intercept/runtime/types.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void **__cudaRegisterFatBinary(const void *image);
void __cudaRegisterFunction(void **fatbin, const void *host, const char *, const char *name);
void __cudaRegisterVar(void **fatbin, const void *host, const char *, const char *name);
void __cudaRegisterManagedVar(void **fatbin, void *host, const char *, const char *name);
void __cudaUnregisterFatBinary(void **fatbin);
char __cudaInitModule(void **fatbin);
int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t bytes, void *stream);
int __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *bytes, void *stream);
/* NOLINTEND(bugprone-reserved-identifier) */
int cudaLaunchKernel(const void *host, dim3, dim3, void **arguments, size_t bytes, void *stream);
int cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset, int kind);
int cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, int kind);
int cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device);
int cudaDeviceSynchronize(void);
int cudaDeviceReset(void);
int cudaGetLastError(void);
int cudaMallocArray(void);

static char add, count, ptx[4096];
static unsigned factor[4], *everywhere;

static int launch(const char *kernel, unsigned threads) {
    dim3 grid, block;
    size_t bytes;
    void *stream, *arguments[] = {(void *)&everywhere, &(unsigned){1}};
    __cudaPushCallConfiguration((dim3){1, 1, 1}, (dim3){threads, 1, 1}, 0, NULL);
    __cudaPopCallConfiguration(&grid, &block, &bytes, (void *)&stream);
    const int error = cudaLaunchKernel(kernel, grid, block, arguments, bytes, stream);
    return error ? error : cudaDeviceSynchronize();
}

static void *launch_often(void *unused) {
    for (int i = 0; i < 50; i++)
        assert(launch(&add, 2) == 0);
    return unused;
}

int main(int argument_count, char **arguments) {
    (void)arguments;
    assert(fread(ptx, 1, sizeof ptx - 1, stdin) > 0);
    void **fatbin = __cudaRegisterFatBinary(ptx);
    __cudaRegisterFunction(fatbin, &add, NULL, "add");
    __cudaRegisterFunction(fatbin, &count, NULL, "count");
    __cudaRegisterVar(fatbin, factor, NULL, "factor");
    __cudaRegisterManagedVar(fatbin, (void *)&everywhere, NULL, "everywhere");
    assert(__cudaInitModule(fatbin) && *everywhere == 5);

    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, launch_often, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    assert(*everywhere == 5 + 4 * 50 * 2);

    unsigned word = 10;
    assert(cudaMemcpyToSymbol(factor, &word, 4, 0, cudaMemcpyHostToDevice) == 0);
    assert(cudaMemcpyToSymbol(factor, &word, 4, 14, cudaMemcpyHostToDevice) == 1);
    assert(launch(&count, 1) == 0 && *everywhere == 80);
    assert(cudaMemcpyFromSymbol(&word, everywhere, 4, 0, cudaMemcpyDefault) == 0 && word == 80);
    assert(cudaDeviceReset() == 0 && launch(&count, 1) == 0 && *everywhere == 24);

    struct cudaDeviceProp gpu;
    assert(cudaGetDeviceProperties(&gpu, 0) == 0);
    printf("sm_%d%d with %zu bytes; an empty block is error %d\n", gpu.major, gpu.minor,
           gpu.sharedMemPerBlockOptin, launch(&add, 0));
    if (argument_count > 1)
        assert(cudaMallocArray() == CUDA_ERROR_NOT_SUPPORTED && cudaGetLastError() != 0);
    __cudaUnregisterFatBinary(fatbin);
    assert(launch(&add, 1) == cudaErrorInvalidDeviceFunction);
    return 0;
}
