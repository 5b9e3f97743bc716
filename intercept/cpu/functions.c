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
    struct arena *arena = object_arena(function->module, job);
    function->name = text_copy(arena, kernel->name);
    function->layout = kernel_layout_on(arena, kernel, gpu_sm());
    struct kernel_resources uses;
    if (!function->module->loaded ||
        !emulator_kernel_resources(job, function->module->loaded, function->name, &uses))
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

CUresult function_of(CUmodule module, const struct function *kernel, CUfunction *function) {
    if (module->functions[kernel->index])
        return ANSWER(function, module->functions[kernel->index]);
    CUfunction made =
        object_new(module->loaded ? OBJECT_FUNCTION : OBJECT_KERNEL, sizeof *made, module, NULL);
    made->module = module;
    made->kernel = kernel;
    const CUresult result = driver_job(describe, made, CUDA_ERROR_INVALID_PTX, NULL);
    if (result)
        object_destroy(made);
    return result ? result : ANSWER(function, module->functions[kernel->index] = made);
}

CUresult function_resolve(CUfunction *function) {
    return object_is(*function, OBJECT_FUNCTION) ? CUDA_SUCCESS
                                                 : cuKernelGetFunction(function, *function);
}

DOES(cuFuncGetName, ANSWER(name, function->name))
DOES(cuFuncGetModule, ANSWER(module, function->module))
DOES(cuFuncGetAttribute, ANSWER(value, function->attributes[attribute]))
DOES(cuKernelGetName, ANSWER(name, kernel->name))
DOES(cuKernelGetLibrary, ANSWER(library, kernel->module))

BODY(cuFuncSetAttribute) {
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

BODY(cuFuncGetParamInfo) {
    VALID(index < function->layout.count);
    (void)ANSWER(size, function->layout.parameters[index].size);
    return ANSWER(offset, function->layout.parameters[index].offset);
}

/* A kernel's attributes are those of its function in the current context, or else the primary. */
static CUresult resolve_on_device(CUkernel *kernel) {
    CUcontext context = context_current();
    TRY(context ? CUDA_SUCCESS : cuDevicePrimaryCtxRetain(&context, 0));
    TRY(cuCtxPushCurrent_v2(context));
    const CUresult result = function_resolve(kernel);
    cuCtxPopCurrent_v2(NULL);
    return result;
}

BODY(cuKernelGetAttribute) {
    TRY(resolve_on_device(&kernel));
    return cuFuncGetAttribute(value, attribute, kernel);
}

BODY(cuKernelSetAttribute) {
    TRY(resolve_on_device(&kernel));
    return cuFuncSetAttribute(kernel, attribute, value);
}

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

DOES(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
     threads > 0
         ? ANSWER(blocks, (int)function_occupancy(function, (uint32_t)threads, dynamic_bytes))
         : CUDA_ERROR_INVALID_VALUE)

/* The largest block among those that keep the most threads on a multiprocessor. */
BODY(cuOccupancyMaxPotentialBlockSizeWithFlags) {
    VALID(limit >= 0);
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

BODY(cuOccupancyAvailableDynamicSMemPerBlock) {
    VALID(blocks > 0 && blocks <= (int)GPU(MAX_BLOCKS_PER_MULTIPROCESSOR) && threads > 0);
    const uint32_t share = GPU(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / (uint32_t)blocks;
    const uint32_t taken = MIN(share, (uint32_t)ATTRIBUTE(function, SHARED_SIZE_BYTES));
    return ANSWER(bytes,
                  MIN(share - taken, (uint32_t)ATTRIBUTE(function, MAX_DYNAMIC_SHARED_SIZE_BYTES)));
}
