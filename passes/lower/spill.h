/* --lower --shared-bytes N: shared memory that the target lacks is kept in global memory. */
#ifndef PASSES_LOWER_SPILL_H
#define PASSES_LOWER_SPILL_H

#include "ir/module.h"

/* The dynamic shared bytes to launch a lowered kernel with: `requested`, unless the pass has
 * changed the kernel's launch. */
uint32_t spill_launch_bytes(const struct function *kernel, uint32_t requested);

#endif
