/* Tensor maps, in the layout that the CPU device reads. */
#include "intercept/cpu/driver.h"
#include "isa/tensor_map.h"

/* CUDA's error does not say which of a dozen rules was broken, so a warning does. */
static CUresult explain(const char *function, const char *fault) {
    if (fault)
        channel_warn("%s fails: %s [tensor-map]", function, fault);
    return fault ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

BODY(cuTensorMapEncodeTiled) {
    REQUIRE(GPU(TENSOR_MAP_ACCESS_SUPPORTED), NOT_SUPPORTED);
    VALID((uintptr_t)map % TENSOR_MAP_ALIGNMENT == 0 && (strides || rank < 2));
    const struct tensor_map_request request = {type,    rank, (uintptr_t)address, sizes,
                                               strides, box,  element_strides,    interleave,
                                               swizzle, fill};
    return explain("cuTensorMapEncodeTiled", tensor_map_encode(map, &request));
}

BODY(cuTensorMapEncodeIm2col) {
    REQUIRE(GPU(TENSOR_MAP_ACCESS_SUPPORTED), NOT_SUPPORTED);
    VALID((uintptr_t)map % TENSOR_MAP_ALIGNMENT == 0);
    const uint32_t pixel[TENSOR_MOST_DIMENSIONS] = {channels, 1, 1, 1, 1};
    const struct tensor_map_request request = {type,    rank,  (uintptr_t)address, sizes,
                                               strides, pixel, element_strides,    interleave,
                                               swizzle, fill};
    const char *fault = tensor_map_encode(map, &request);
    return explain("cuTensorMapEncodeIm2col",
                   fault ? fault : tensor_map_make_im2col(map, lower, upper, pixels));
}

CUresult cuTensorMapReplaceAddress(CUtensorMap *map, void *address) {
    VALID(map && address);
    return explain(__func__, tensor_map_replace_address(map, (uintptr_t)address));
}
