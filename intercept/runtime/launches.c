/* Launches, and questions about kernels. */
#include "intercept/runtime/runtime.h"
#include "isa/limits.h"

#include <string.h>

static CUlaunchConfig driver_config(const struct cudaLaunchConfig_st *config) {
    const size_t bytes = config->dynamicSmemBytes;
    CUlaunchConfig translated = {.sharedMemBytes =
                                     bytes < UINT32_MAX ? (unsigned)bytes : UINT32_MAX,
                                 .hStream = runtime_stream(config->stream),
                                 .attrs = config->attrs,
                                 .numAttrs = config->numAttrs};
    memcpy(&translated, config, 2 * sizeof(dim3)); /* both start with the grid and the block */
    return translated;
}

/* CUDA 12 has an error of its own for a shape that no kernel could be launched with. */
static bool is_possible_shape(dim3 grid, dim3 block) {
    const uint64_t threads = (uint64_t)block.x * block.y * block.z;
    return grid.x - 1 < limits_grid_size[0] && grid.y - 1 < limits_grid_size[1] &&
           grid.z - 1 < limits_grid_size[2] && threads - 1 < MAX_BLOCK_THREADS &&
           block.z <= limits_block_size[2];
}

BODY(cudaLaunchKernelExC) {
    EXPECT(CUDART_MAJOR > 12 || is_possible_shape(config->gridDim, config->blockDim),
           InvalidConfiguration);
    const CUlaunchConfig translated = driver_config(config);
    return cuLaunchKernelEx(&translated, kernel, arguments, NULL);
}

BODY(cudaLaunchKernel) {
    const struct cudaLaunchConfig_st config = {grid, block, shared_bytes, stream, NULL, 0};
    return do_cudaLaunchKernelExC(&config, kernel, arguments);
}

BODY(cudaLaunchCooperativeKernel) {
    CUlaunchAttribute cooperative = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1}};
    const struct cudaLaunchConfig_st config = {grid, block, shared_bytes, stream, &cooperative, 1};
    return do_cudaLaunchKernelExC(&config, kernel, arguments);
}

/* `kernel<<<grid, block>>>(f())` pushes its shape and calls f, which may launch too. The kernel's
 * stand-in then pops the shape and launches. */
#define NESTED_LAUNCHES 16
static _Thread_local struct cudaLaunchConfig_st pending[NESTED_LAUNCHES];
static _Thread_local uint32_t pending_count;

PLAIN_CALL(CUresult, __cudaPushCallConfiguration, dim3 grid, dim3 block, size_t shared_bytes,
           CUstream stream) {
    if (pending_count == NESTED_LAUNCHES)
        return runtime_result(
            call_lacks("room for more than 16 launches in each other's arguments"));
    pending[pending_count++] =
        (struct cudaLaunchConfig_st){grid, block, shared_bytes, .stream = stream};
    return CUDA_SUCCESS;
}

PLAIN_CALL(CUresult, __cudaPopCallConfiguration, dim3 *grid, dim3 *block, size_t *shared_bytes,
           CUstream *stream) {
    if (pending_count == 0)
        return runtime_result(cudaErrorMissingConfiguration);
    const struct cudaLaunchConfig_st *config = &pending[--pending_count];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared_bytes = config->dynamicSmemBytes;
    return ANSWER(stream, config->stream);
}

DOES(cudaGetKernel, ANSWER(result, kernel))
DOES(cudaGetFuncBySymbol, ANSWER(result, function))
DOES(cudaOccupancyMaxPotentialClusterSize,
     cuOccupancyMaxPotentialClusterSize(size, function, (CUlaunchConfig[]){driver_config(config)}))
DOES(cudaOccupancyMaxActiveClusters,
     cuOccupancyMaxActiveClusters(count, function, (CUlaunchConfig[]){driver_config(config)}))

BODY(cudaFuncGetAttributes) {
    int values[CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE + 1];
    for (unsigned i = 0; i < COUNT_OF(values); i++)
        TRY(cuFuncGetAttribute(&values[i], i, function));
#define OF(name) values[CU_FUNC_ATTRIBUTE_##name]
    const struct cudaFuncAttributes found = {(size_t)OF(SHARED_SIZE_BYTES),
                                             (size_t)OF(CONST_SIZE_BYTES),
                                             (size_t)OF(LOCAL_SIZE_BYTES),
                                             OF(MAX_THREADS_PER_BLOCK),
                                             OF(NUM_REGS),
                                             OF(PTX_VERSION),
                                             OF(BINARY_VERSION),
                                             OF(CACHE_MODE_CA),
                                             OF(MAX_DYNAMIC_SHARED_SIZE_BYTES),
                                             OF(PREFERRED_SHARED_MEMORY_CARVEOUT),
                                             OF(CLUSTER_SIZE_MUST_BE_SET),
                                             OF(REQUIRED_CLUSTER_WIDTH),
                                             OF(REQUIRED_CLUSTER_HEIGHT),
                                             OF(REQUIRED_CLUSTER_DEPTH),
                                             OF(CLUSTER_SCHEDULING_POLICY_PREFERENCE),
                                             OF(NON_PORTABLE_CLUSTER_SIZE_ALLOWED)};
    return ANSWER(attributes, found);
}
