/* Tensor maps, in the layout that the CPU device reads. */
#include "intercept/cpu/driver.h"
#include "isa/tensor_map.h"

#define MAP_ALIGNMENT 64

/* CUDA's error does not say which of a dozen rules was broken, so a warning does. */
static CUresult explain(const char *function, const char *fault) {
    if (fault)
        channel_warn("%s fails: %s [tensor-map]", function, fault);
    return fault ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *element_strides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    ENTER(NEEDS_INIT);
    REQUIRE(GPU(TENSOR_MAP_ACCESS_SUPPORTED), NOT_SUPPORTED);
    VALID(map && (uintptr_t)map % MAP_ALIGNMENT == 0 && sizes && (strides || rank < 2) && box &&
          element_strides && promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
    const struct tensor_map_request request = {type,    rank, (uintptr_t)address, sizes,
                                               strides, box,  element_strides,    interleave,
                                               swizzle, fill};
    return explain(__func__, tensor_map_encode(map, &request));
}

CUresult cuTensorMapReplaceAddress(CUtensorMap *map, void *address) {
    VALID(map);
    return explain(__func__, tensor_map_replace_address(map, (uintptr_t)address));
}
