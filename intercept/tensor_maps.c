/* Tensor maps. NVIDIA's are opaque, so code that is lowered to a GPU without them reads a layout of
 * our own, and a record holds that layout too. */
#include "intercept/modules.h"
#include "isa/tensor_map.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

static atomic_bool has_encoded; /* for lowered code */

struct known_map {
    char theirs[TENSOR_MAP_BYTES], ours[TENSOR_MAP_BYTES];
};

static void *known_maps;
static pthread_mutex_t maps_lock = PTHREAD_MUTEX_INITIALIZER;

static int compare_maps(const void *left, const void *right) {
    return memcmp(left, right, TENSOR_MAP_BYTES);
}

static void remember_map(const void *theirs, const void *ours) {
    struct known_map *map = malloc(sizeof *map);
    if (!map)
        return;
    memcpy(map->theirs, theirs, TENSOR_MAP_BYTES);
    memcpy(map->ours, ours, TENSOR_MAP_BYTES);
    pthread_mutex_lock(&maps_lock);
    struct known_map *const *node = tsearch(map, &known_maps, compare_maps);
    if (!node || *node != map)
        free(map);
    pthread_mutex_unlock(&maps_lock);
}

void tensor_maps_translate(char *bytes, size_t size, size_t step) {
    pthread_mutex_lock(&maps_lock);
    for (size_t at = 0; known_maps && at + TENSOR_MAP_BYTES <= size; at += step) {
        struct known_map *const *node = tfind(bytes + at, &known_maps, compare_maps);
        if (node)
            memcpy(bytes + at, (*node)->ours, TENSOR_MAP_BYTES);
    }
    pthread_mutex_unlock(&maps_lock);
}

static CUresult outcome(const char *fault) {
    return fault ? channel_refuse(CUDA_ERROR_INVALID_VALUE,
                                  "cannot make a tensor map for lowered code: %s", fault)
                 : CUDA_SUCCESS;
}

WRAP(cuTensorMapEncodeTiled) {
    VALID(map);
    const struct tensor_map_request request = {type,    rank, (uintptr_t)address, sizes,
                                               strides, box,  element_strides,    interleave,
                                               swizzle, fill};
    if (forward_lowers_below(FIRST_HOPPER_SM) && sizes && box && element_strides &&
        (rank < 2 || strides)) {
        has_encoded = true;
        return outcome(interleave ? "interleaved layouts are not lowered"
                                  : tensor_map_encode(map, &request));
    }
    TRY(PASS_ON(cuTensorMapEncodeTiled));
    CUtensorMap ours;
    if (forwarding()->records && !interleave && !tensor_map_encode(&ours, &request))
        remember_map(map, &ours);
    return CUDA_SUCCESS;
}

WRAP(cuTensorMapReplaceAddress) {
    VALID(map);
    if (tensor_map_is_lowered(map))
        return outcome(tensor_map_replace_address(map, (uintptr_t)address));
    CUtensorMap ours = *map;
    TRY(PASS_ON(cuTensorMapReplaceAddress));
    tensor_maps_translate((char *)&ours, sizeof ours, sizeof ours);
    if (tensor_map_is_lowered(&ours) && !tensor_map_replace_address(&ours, (uintptr_t)address))
        remember_map(map, &ours);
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
        for (size_t at = 0; at + TENSOR_MAP_BYTES <= size; at += TENSOR_MAP_ALIGNMENT)
            if (tensor_map_is_lowered((const char *)launch->parameters[i] + at))
                return channel_refuse(CUDA_ERROR_NOT_SUPPORTED,
                                      "cannot launch '%s': its tensor map was made for lowered "
                                      "code, but %s",
                                      launch->kernel->name, lack);
    return CUDA_SUCCESS;
}
