/* Shared memory that does not fit. Every pointer keeps its value, as if the block had all that it
 * asks for, and each access looks where its address really is. The part that is used least spills:
 *
 *     as the kernel sees it   | static | head | spilled .......... | tail |
 *     in shared memory        | static | tail | head | control |
 *     in global memory                               | the block's slot .......... |
 *
 * So dynamic memory is rotated until its tail comes first, and what then does not fit is in the
 * slot. Static memory that is too large becomes dynamic first. The code is in spill.rules. */
#ifndef PASSES_LOWER_SPILL_H
#define PASSES_LOWER_SPILL_H

#include "passes/lower/lower.h"

/* mbarriers stay on the chip if they all lie within so many bytes. */
#define SPILL_MBARRIER_BYTES 4096

/* From sm_80 on, the driver reserves these before a block's own shared memory. For older targets,
 * reserved.rules declares them as static memory. */
#define SPILL_RESERVED_BYTES 1024

struct spill {
    struct job *job;
    struct header_choice header;
    const struct module *module; /* as the steps so far have left it */
    uint64_t requested_bytes;    /* of dynamic shared memory, by --shared-bytes */
    uint64_t bytes;              /* the same, plus the static memory that has become dynamic */
    const char *moved_array;     /* which holds that static memory; or NULL */
    /* By function: whether it may run in a launch that changes. */
    bool *is_affected;
    uint32_t kernel_count; /* of those functions */
    uint64_t most_static;  /* of those launches, padded up to the dynamic memory */
    bool uses_reserved;    /* whether one of them asks where the driver's own shared memory is */
    uint32_t alignment;
    uint32_t control_bytes; /* includes 16 for each thread if there is an ldmatrix */
    uint32_t launch_bytes;
    uint32_t slot_bytes; /* 0 if all fits */
    bool has_mbarriers;  /* whether a cp.async.mbarrier.arrive is left after the lowering */
    const struct spill *last_attempt; /* if the pass had to start again; else NULL */

    /* spill_layout.c fills in the rest. */
    struct extent **extents; /* by function and statement; empty for what needs no change */
    struct extent mbarriers; /* those that must stay on the chip */
    uint32_t tail;           /* where it starts, as the kernels see it; 0 if nothing is rotated */
};

static inline uint32_t spill_bytes_on_chip(const struct spill *spill) {
    return spill->launch_bytes - spill->control_bytes;
}

/* spill_layout.c */
bool spill_may_access_shared(const struct statement *statement);
/* Whether the mbarriers can stay on the chip. If so, spill_choose_layout keeps them there. */
bool spill_pin_mbarriers(struct spill *spill);
void spill_choose_layout(struct spill *spill);
/* How many of the extent's bytes are in global memory. */
int64_t spill_bytes_spilled(const struct spill *spill, struct extent extent);
/* How far the rotation moves the extent's bytes, modulo 2^32. NO_INDEX if some are in the tail and
 * some are not, or if static and dynamic bytes are mixed. */
uint32_t spill_distance(const struct spill *spill, struct extent extent);

/* spill_order.c */
void spill_order_loads(struct editor *editor, const struct body *body);

#endif
