/* Launches, and questions about kernels. */
#include "intercept/runtime/runtime.h"
#include "isa/limits.h"

static CUlaunchConfig driver_config(const struct cudaLaunchConfig_st *config) {
    const dim3 grid = config->gridDim, block = config->blockDim;
    const size_t bytes = config->dynamicSmemBytes;
    return (CUlaunchConfig){grid.x,
                            grid.y,
                            grid.z,
                            block.x,
                            block.y,
                            block.z,
                            bytes < UINT32_MAX ? (unsigned)bytes : UINT32_MAX,
                            runtime_stream(config->stream),
                            config->attrs,
                            config->numAttrs};
}

/* CUDA 12 has an error of its own for a shape that no kernel could be launched with. */
static bool is_possible_shape(dim3 grid, dim3 block) {
    const uint64_t threads = (uint64_t)block.x * block.y * block.z;
    return grid.x - 1 < max_grid_size[0] && grid.y - 1 < max_grid_size[1] &&
           grid.z - 1 < max_grid_size[2] && threads - 1 < MAX_BLOCK_THREADS &&
           block.z <= max_block_size[2];
}

CALL(cudaLaunchKernelExC, const struct cudaLaunchConfig_st *config, const void *function,
     void **arguments) {
    CUkernel kernel;
    VALID(config);
    TRY(registry_kernel(function, &kernel));
    EXPECT(CUDART_MAJOR > 12 || is_possible_shape(config->gridDim, config->blockDim),
           InvalidConfiguration);
    const CUlaunchConfig translated = driver_config(config);
    return cuLaunchKernelEx(&translated, kernel, arguments, NULL);
}
TWIN(cudaLaunchKernelExC, _ptsz)

CALL(cudaLaunchKernel, const void *function, dim3 grid, dim3 block, void **arguments,
     size_t shared_bytes, CUstream stream) {
    const struct cudaLaunchConfig_st config = {grid, block, shared_bytes, stream, NULL, 0};
    return do_cudaLaunchKernelExC(&config, function, arguments);
}
TWIN(cudaLaunchKernel, _ptsz)

CALL(cudaLaunchCooperativeKernel, const void *function, dim3 grid, dim3 block, void **arguments,
     size_t shared_bytes, CUstream stream) {
    CUlaunchAttribute cooperative = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1}};
    const struct cudaLaunchConfig_st config = {grid, block, shared_bytes, stream, &cooperative, 1};
    return do_cudaLaunchKernelExC(&config, function, arguments);
}
TWIN(cudaLaunchCooperativeKernel, _ptsz)

/* `kernel<<<grid, block>>>(f())` pushes its shape and calls f, which may launch too. The kernel's
 * stand-in then pops the shape and launches. */
#define NESTED_LAUNCHES 16
static _Thread_local struct cudaLaunchConfig_st pending[NESTED_LAUNCHES];
static _Thread_local uint32_t pending_count;

/* NOLINTBEGIN(bugprone-reserved-identifier): nvcc's code calls these names */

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

FORWARD(__cudaLaunchKernel, do_cudaLaunchKernel)
TWIN(__cudaLaunchKernel, _ptsz)

/* NOLINTEND(bugprone-reserved-identifier) */

CUresult registry_function(CUfunction *function, const void *host) {
    CUkernel kernel;
    TRY(registry_kernel(host, &kernel));
    return cuKernelGetFunction(function, kernel);
}

FORWARD(cudaGetFuncBySymbol, registry_function)

#define ABOUT_CLUSTERS(name, driver_name)                                                          \
    CALL(name, int *answer, const void *host, const struct cudaLaunchConfig_st *config) {          \
        CUfunction function;                                                                       \
        VALID(config);                                                                             \
        TRY(registry_function(&function, host));                                                   \
        return driver_name(answer, function, (CUlaunchConfig[]){driver_config(config)});           \
    }

ABOUT_CLUSTERS(cudaOccupancyMaxPotentialClusterSize, cuOccupancyMaxPotentialClusterSize)
ABOUT_CLUSTERS(cudaOccupancyMaxActiveClusters, cuOccupancyMaxActiveClusters)

CALL(cudaKernelSetAttributeForDevice, CUkernel kernel, CUfunction_attribute attribute, int value,
     int device) {
    return cuKernelSetAttribute(attribute, value, kernel, device);
}

CALL(cudaFuncGetAttributes, struct cudaFuncAttributes *attributes, const void *host) {
    CUfunction function;
    int values[CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE + 1];
    TRY(registry_function(&function, host));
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
