/* Attributes. The host goes on seeing the kernels that it was built with. */
#include "intercept/modules.h"

#include <dlfcn.h>
#include <string.h>

/* A matrix descriptor of wgmma reaches 256 KiB, of which the first is reserved. */
enum { BYTES_FOR_TRITON = 255 << 10 };

static CUresult show(CUresult result, void *handle, CUfunction_attribute attribute, int *value) {
    const struct kernel *kernel = result == CUDA_SUCCESS ? kernel_find(handle) : NULL;
    if (!kernel || !kernel->module->result.source_sm)
        return result;
    /* CUB's host code chooses tile sizes by this, and they must be those of the kernel's source. */
    if (attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION)
        *value = (int)kernel->module->result.source_sm;
    else if (attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
        *value += (int)kernel->change.more_shared_bytes;
    else if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        *value -= (int)kernel->change.more_shared_bytes;
    return result;
}

WRAP(cuFuncGetAttribute) {
    return show(PASS_ON(cuFuncGetAttribute), function, attribute, value);
}

WRAP(cuKernelGetAttribute) {
    return show(PASS_ON(cuKernelGetAttribute), kernel, attribute, value);
}

/* The dynamic shared memory on the chip, when the program asks for `bytes`. */
static size_t bytes_on_chip(const struct kernel *kernel, void *handle, size_t bytes) {
    if (!kernel)
        return bytes;
    bytes += kernel->change.more_shared_bytes;
    const size_t room = module_can_spill(kernel->module) ? shared_room(kernel, handle) : bytes;
    return bytes < room ? bytes : room;
}

static CUresult fit(void *handle, CUfunction_attribute attribute, int *value) {
    const struct kernel *kernel = kernel_find(handle);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && *value >= 0)
        *value = (int)bytes_on_chip(kernel, handle, (size_t)*value);
    if (attribute >= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH &&
        attribute <= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH && *value > 1 && kernel &&
        kernel_lost_clusters(kernel) && kernel->module->result.uses_clusters)
        return kernel_refuse(kernel, "clusters of several blocks");
    return CUDA_SUCCESS;
}

WRAP(cuFuncSetAttribute) {
    TRY(fit(function, attribute, &value));
    return PASS_ON(cuFuncSetAttribute);
}

WRAP(cuKernelSetAttribute) {
    TRY(fit(kernel, attribute, &value));
    return PASS_ON(cuKernelSetAttribute);
}

WRAP(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags) {
    dynamic_bytes = bytes_on_chip(kernel_find(function), function, dynamic_bytes);
    return PASS_ON(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags);
}

WRAP(cuOccupancyMaxActiveBlocksPerMultiprocessor) {
    dynamic_bytes = bytes_on_chip(kernel_find(function), function, dynamic_bytes);
    return PASS_ON(cuOccupancyMaxActiveBlocksPerMultiprocessor);
}

/* Triton refuses a kernel that needs more shared memory than the GPU has before it loads it, so its
 * cuda_utils module hears of what --lower can provide. All others, such as cuBLAS, which chooses
 * kernels that have no PTX by this limit, hear the truth. */
WRAP(cuDeviceGetAttribute) {
    const CUresult result = PASS_ON(cuDeviceGetAttribute);
    Dl_info caller;
    if (result == CUDA_SUCCESS && forwarding()->lowers &&
        attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN &&
        dladdr(__builtin_return_address(0), &caller) &&
        text_starts_with(text_of(basename(caller.dli_fname)), "cuda_utils."))
        *value = BYTES_FOR_TRITON;
    return result;
}
