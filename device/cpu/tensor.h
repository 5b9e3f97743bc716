/* Tensor copies: which bytes go where in a tile of shared memory. async.c decides when. */
#ifndef DEVICE_CPU_TENSOR_H
#define DEVICE_CPU_TENSOR_H

#include "device/cpu/memory.h"
#include "device/cpu/semantics.h"
#include "isa/tensor_map.h"

struct tensor_copy {
    struct tensor_map map; /* as it was when the copy started */
    int32_t start[TENSOR_MOST_DIMENSIONS];
    uint16_t offsets[TENSOR_MOST_DIMENSIONS]; /* that im2col adds to each pixel's position */
    uint64_t rows;                            /* of the tile */
};

/* Reads and validates the lane's map and coordinates. Returns the size of the box in bytes. */
uint64_t tensor_copy_read(struct warp *warp, const struct instruction *instruction, uint32_t lane,
                          struct tensor_copy *copy);
/* Makes the copy's accesses for one stage, and at STAGE_COMPLETED also moves the bytes. `tile` is
 * the shared address of the box. */
void tensor_copy_access(struct memory_access stage, const struct instruction *instruction,
                        uint32_t lane, const struct tensor_copy *copy, uint64_t tile);

executor execute_tensor_map_replace, execute_tensor_map_publish;
preparer tensor_prepare_map_replace, tensor_prepare_reduction;

#endif
