/* The attributes of a kernel, and its occupancy. Registers never limit that here: only ptxas knows
 * how many a kernel needs. */
#include "intercept/cpu/driver.h"

#include <sys/param.h>

#define WARP_THREADS 32
/* What a thread can have when a multiprocessor is full. */
#define REPORTED_REGISTERS 32

static int const_bytes(const struct module *ptx) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < ptx->top.symbol_count; i++) {
        const struct symbol *symbol = &ptx->top.symbols[i];
        if (symbol->kind == SYMBOL_VARIABLE && symbol->variable->space == SPACE_CONST)
            bytes += symbol->canonical == i ? symbol->variable->size : 0;
    }
    return (int)bytes;
}

static void describe(struct job *job, void *context) {
    CUfunction function = context;
    const struct function *kernel = function->kernel;
    struct arena *arena = arena_child(job->arena);
    function->name = text_copy(arena, kernel->name);
    function->layout = kernel_layout_on(arena, kernel, gpu_sm());
    arena_detach(function->arena = arena);
    struct kernel_resources uses;
    if (!emulator_kernel_resources(job, function->module->loaded, function->name, &uses))
        return;
    const struct directive *most = function_directive(kernel, ".maxntid");
    const struct directive *cluster = function_directive(kernel, ".reqnctapercluster");
    ATTRIBUTE(function, MAX_THREADS_PER_BLOCK) =
        (int)MIN(most ? (uint32_t)directive_thread_count(most) : UINT32_MAX, MAX_BLOCK_THREADS);
    ATTRIBUTE(function, SHARED_SIZE_BYTES) = (int)uses.shared_bytes;
    ATTRIBUTE(function, CONST_SIZE_BYTES) = const_bytes(function->module->ptx);
    ATTRIBUTE(function, LOCAL_SIZE_BYTES) = (int)uses.local_bytes;
    ATTRIBUTE(function, NUM_REGS) = REPORTED_REGISTERS;
    ATTRIBUTE(function, PTX_VERSION) = (int)function->module->ptx->header.sm;
    ATTRIBUTE(function, BINARY_VERSION) = (int)gpu_sm();
    if (uses.shared_bytes < DEFAULT_SHARED_BYTES)
        ATTRIBUTE(function, MAX_DYNAMIC_SHARED_SIZE_BYTES) =
            (int)(DEFAULT_SHARED_BYTES - uses.shared_bytes);
    ATTRIBUTE(function, PREFERRED_SHARED_MEMORY_CARVEOUT) = -1;
    ATTRIBUTE(function, CLUSTER_SIZE_MUST_BE_SET) =
        !!function_directive(kernel, ".explicitcluster");
    for (uint32_t axis = 0; cluster && axis < 3; axis++)
        (&ATTRIBUTE(function, REQUIRED_CLUSTER_WIDTH))[axis] = (int)directive_size(cluster, axis);
}

static void release(void *object) {
    CUfunction function = object;
    arena_free(function->arena);
}

CUresult function_new(CUmodule module, const struct function *kernel, CUfunction *function) {
    CUfunction made = object_new(OBJECT_FUNCTION, sizeof *made, module, release);
    made->module = module;
    made->kernel = kernel;
    const CUresult result = driver_job(describe, made, CUDA_ERROR_INVALID_PTX, NULL);
    if (result)
        object_destroy(made);
    return result ? result : ANSWER(function, made);
}

CUresult function_resolve(CUfunction *function) {
    return object_is(*function, OBJECT_FUNCTION)
               ? CUDA_SUCCESS
               : cuKernelGetFunction(function, (CUkernel)*function);
}

#define ENTER_FUNCTION(function)                                                                   \
    ENTER(NEEDS_INIT);                                                                             \
    TRY(function_resolve(&(function)))

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    ENTER_FUNCTION(function);
    VALID(attribute < COUNT_OF(function->attributes));
    return ANSWER(value, function->attributes[attribute]);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    ENTER_FUNCTION(function);
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        VALID(value >= 0 &&
              value <= (int)max_shared_bytes(gpu_sm()) - ATTRIBUTE(function, SHARED_SIZE_BYTES));
        break;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        VALID(value >= -1 && value <= 100);
        break;
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT:
    case CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH:
        REQUIRE(!function_directive(function->kernel, ".reqnctapercluster"), NOT_PERMITTED);
        VALID(value >= 0);
        break;
    default:
        VALID(attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED ||
              attribute == CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
    }
    return ANSWER(&function->attributes[attribute], value);
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config) {
    ENTER_FUNCTION(function);
    VALID(config <= CU_FUNC_CACHE_PREFER_EQUAL);
    return CUDA_SUCCESS;
}

CUresult cuFuncSetSharedMemConfig(CUfunction function, CUsharedconfig config) {
    ENTER_FUNCTION(function);
    VALID(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
    return CUDA_SUCCESS;
}

QUERY(cuFuncGetName, const char *, CUfunction function, ENTER_FUNCTION(function), function->name)
QUERY(cuFuncGetModule, CUmodule, CUfunction function, ENTER_FUNCTION(function), function->module)

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    ENTER_FUNCTION(function);
    VALID(index < function->layout.count);
    (void)ANSWER(size, function->layout.parameters[index].size);
    return ANSWER(offset, function->layout.parameters[index].offset);
}

CUresult cuFuncLoad(CUfunction function) {
    ENTER_FUNCTION(function);
    return CUDA_SUCCESS;
}

/* A kernel's attributes are those of its function in the current context, or else the primary. */
static CUresult function_on(CUdevice device, CUkernel kernel, CUfunction *function) {
    ENTER_DEVICE(device);
    CUcontext context = context_current();
    TRY(context ? CUDA_SUCCESS : cuDevicePrimaryCtxRetain(&context, device));
    TRY(cuCtxPushCurrent_v2(context));
    const CUresult result = cuKernelGetFunction(function, kernel);
    cuCtxPopCurrent_v2(NULL);
    return result;
}

#define OF_KERNEL(name, call, ...)                                                                 \
    CUresult name(__VA_ARGS__, CUdevice device) {                                                  \
        CUfunction function;                                                                       \
        TRY(function_on(device, kernel, &function));                                               \
        return call;                                                                               \
    }

OF_KERNEL(cuKernelGetAttribute, cuFuncGetAttribute(value, attribute, function), int *value,
          CUfunction_attribute attribute, CUkernel kernel)
OF_KERNEL(cuKernelSetAttribute, cuFuncSetAttribute(function, attribute, value),
          CUfunction_attribute attribute, int value, CUkernel kernel)
OF_KERNEL(cuKernelSetCacheConfig, cuFuncSetCacheConfig(function, config), CUkernel kernel,
          CUfunc_cache config)

uint32_t function_occupancy(CUfunction function, uint32_t threads, size_t dynamic_bytes) {
    if (threads > MAX_BLOCK_THREADS ||
        dynamic_bytes > (size_t)ATTRIBUTE(function, MAX_DYNAMIC_SHARED_SIZE_BYTES))
        return 0;
    const uint32_t warps = (threads + WARP_THREADS - 1) / WARP_THREADS;
    const uint32_t grain = gpu_sm() >= 80 ? 128 : 256;
    const uint32_t bytes = (uint32_t)dynamic_bytes + GPU(RESERVED_SHARED_MEMORY_PER_BLOCK) +
                           (uint32_t)ATTRIBUTE(function, SHARED_SIZE_BYTES);
    const uint32_t blocks = MIN(GPU(MAX_BLOCKS_PER_MULTIPROCESSOR),
                                GPU(MAX_THREADS_PER_MULTIPROCESSOR) / WARP_THREADS / warps);
    return bytes ? MIN(blocks, GPU(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / grain /
                                   ((bytes + grain - 1) / grain))
                 : blocks;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction function,
                                                              int threads, size_t dynamic_bytes,
                                                              unsigned flags) {
    ENTER_FUNCTION(function);
    VALID(threads > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    return ANSWER(blocks, (int)function_occupancy(function, (uint32_t)threads, dynamic_bytes));
}

/* The largest block among those that keep the most threads on a multiprocessor. */
CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *grid, int *block, CUfunction function,
                                                   CUoccupancyB2DSize bytes_for_block,
                                                   size_t dynamic_bytes, int limit,
                                                   unsigned flags) {
    ENTER_FUNCTION(function);
    VALID(grid && block && limit >= 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    int threads = ATTRIBUTE(function, MAX_THREADS_PER_BLOCK), most_threads = 0;
    threads = limit && limit < threads ? limit : threads;
    for (*grid = *block = 0; threads > 0; threads = (threads - 1) / WARP_THREADS * WARP_THREADS) {
        const int blocks =
            (int)function_occupancy(function, (uint32_t)threads,
                                    bytes_for_block ? bytes_for_block(threads) : dynamic_bytes);
        if (blocks * threads > most_threads) {
            most_threads = blocks * threads;
            *grid = blocks * (int)GPU(MULTIPROCESSOR_COUNT);
            *block = threads;
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t *bytes, CUfunction function, int blocks,
                                                 int threads) {
    ENTER_FUNCTION(function);
    VALID(blocks > 0 && threads > 0);
    const uint32_t share = GPU(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / (uint32_t)blocks;
    const uint32_t taken = MIN(share, (uint32_t)ATTRIBUTE(function, SHARED_SIZE_BYTES));
    return ANSWER(bytes,
                  MIN(share - taken, (uint32_t)ATTRIBUTE(function, MAX_DYNAMIC_SHARED_SIZE_BYTES)));
}
