/* Tensor maps for code that is lowered to a GPU without them. NVIDIA's are opaque, so such code
 * reads a layout of our own. */
#include "intercept/record.h"

enum { MAP_ALIGNMENT = 64 };

static atomic_bool has_encoded;

static CUresult outcome(const char *fault) {
    return fault ? channel_refuse(CUDA_ERROR_INVALID_VALUE,
                                  "cannot make a tensor map for lowered code: %s", fault)
                 : CUDA_SUCCESS;
}

WRAP(cuTensorMapEncodeTiled) {
    const struct tensor_map_request request = {type,    rank, (uintptr_t)address, sizes,
                                               strides, box,  element_strides,    interleave,
                                               swizzle, fill};
    if (forward_lowers_below(FIRST_HOPPER_SM) && map && sizes && box && element_strides &&
        (rank < 2 || strides)) {
        has_encoded = true;
        return outcome(tensor_map_encode(map, &request));
    }
    TRY(PASS_ON(cuTensorMapEncodeTiled));
    record_note_tensor_map(map, &request);
    return CUDA_SUCCESS;
}

WRAP(cuTensorMapReplaceAddress) {
    if (map && tensor_map_is_lowered(map))
        return outcome(tensor_map_replace_address(map, (uintptr_t)address));
    const CUtensorMap old = map ? *map : (CUtensorMap){0};
    TRY(PASS_ON(cuTensorMapReplaceAddress));
    record_note_tensor_address(&old, map, (uintptr_t)address);
    return CUDA_SUCCESS;
}

static bool parameter_size(const struct kernel_launch *launch, size_t index, size_t *size) {
    size_t offset;
    return (launch->function == launch->kernel->library_kernel
                ? FORWARD(cuKernelGetParamInfo, launch->function, index, &offset, size)
                : FORWARD(cuFuncGetParamInfo, launch->function, index, &offset, size)) ==
           CUDA_SUCCESS;
}

CUresult tensor_maps_check(const struct kernel_launch *launch) {
    const char *lack = launch->kernel->module->lack;
    if (!lack || !launch->parameters || !atomic_load_explicit(&has_encoded, memory_order_relaxed))
        return CUDA_SUCCESS;
    size_t size;
    for (size_t i = 0; parameter_size(launch, i, &size); i++)
        for (size_t at = 0; at + TENSOR_MAP_BYTES <= size; at += MAP_ALIGNMENT)
            if (tensor_map_is_lowered((const char *)launch->parameters[i] + at))
                return channel_refuse(CUDA_ERROR_NOT_SUPPORTED,
                                      "cannot launch '%s': its tensor map was made for lowered "
                                      "code, but %s",
                                      launch->kernel->name, lack);
    return CUDA_SUCCESS;
}
