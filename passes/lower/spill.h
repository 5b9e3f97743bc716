/* --lower --shared-bytes N: shared memory that the target lacks is kept in global memory. */
#ifndef PASSES_LOWER_SPILL_H
#define PASSES_LOWER_SPILL_H

#include "ir/module.h"

/* The dynamic shared bytes to launch a lowered kernel with: `requested`, unless the pass has
 * changed the kernel's launch. */
uint32_t spill_launch_bytes(const struct function *kernel, uint32_t requested);

/* spill_bounds.c */
/* By statement: whether its address is proved to be in the first `on_chip_bytes` of dynamic shared
 * memory, or not in that memory at all. */
const bool *spill_find_safe_accesses(struct arena *arena, const struct function *function,
                                     uint32_t on_chip_bytes);

#endif
