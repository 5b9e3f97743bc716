/* run --races. Two accesses race if they overlap, one writes, they are not both atomic or strong,
 * and neither happens before the other. The unit of order is the warp. From sm_70 on, two of its
 * lanes are ordered only if they have met in between, as at a __syncwarp.
 *
 * screen.c first tries to prove cheaply that a buffer or a variable has no race. Where that fails,
 * order.c tracks what happens before what, and races.c checks each access against earlier ones. */
#ifndef DEVICE_CPU_RACES_H
#define DEVICE_CPU_RACES_H

#include "device/cpu/together.h"

struct warp_order {
    uint32_t converged; /* the warp's time when all of its lanes last met */
    struct clock now;
    /* The releases that relaxed loads have seen, which the next fence acquires. A fence of .cta
     * scope acquires only those that the block's own threads made. */
    struct clock observed, observed_in_block;
    /* The clock at the last fence of any scope, and at the last of a scope beyond the block. */
    struct release *fenced_for_block, *fenced_for_grid;
};

/* The order among the lanes of a warp while only some of them meet, as at __syncwarp(0x3). */
struct lane_order {
    uint32_t since; /* `known` is stale unless this is the warp's `converged` */
    uint32_t known[WARP_SIZE][WARP_SIZE]; /* [a][b]: up to which time lane a follows lane b */
};

struct block_order {
    struct warp_order *warps;
    struct lane_order *lanes;    /* by warp */
    struct warp_order *barriers; /* for each, the joined clocks of the warps that have arrived */
    struct release_table releases;
    VECTOR(const uint8_t *) mbarriers; /* that have tracked a copy */
    uint32_t completions;              /* of such copies */
    uint64_t phase; /* advances when the whole block meets, and when the next block starts */
};

struct races {
    struct clock_store clocks;
    struct release_table releases; /* that any block can acquire */
    bool has_block_scope;          /* the kernel may acquire at .cta scope */
    VECTOR(struct doubtful_store) doubtful;
    struct shadow_page *spare_pages[32]; /* by the logarithm of their size */
    uint64_t bytes;                      /* of stamps */
    uint64_t last_stored; /* the precaution_key of the buffer of the latest weak store, or 0 */
    uint32_t block_bits;  /* that the index of a block needs */
};

/* Where the lanes of an access go. */
struct reach {
    const struct row *row;   /* their measured addresses; NULL from races_note */
    uint64_t offset, extent; /* of the lowest in the region, and from there to the end of all */
    uint32_t lanes;
};

/* Whether all 32 lanes take part, and each starts where the one before it ends. */
static inline bool reach_is_run(const struct reach *reach) {
    return reach->row && reach->lanes == ALL_LANES && reach->row->shape.pattern == PATTERN_RUN;
}

/* Each lane's distance from the lowest address. That of an idle lane is 0. */
static ALWAYS_INLINE void reach_distances(const struct reach *reach, uint32_t *distances) {
    if (reach->row)
        landing_offsets((struct landing){0}, reach->row, reach->lanes, distances);
    else
        words_fill(distances, 0);
}

void races_start(struct machine *machine);
/* Accounts for memory, and stops if that passes the limit. */
void races_reserve(struct machine *machine, uint64_t bytes);
/* These check an access to a region: by a warp, or by one lane while the others wait their turn. */
void races_note_lanes(const struct memory_access *access, struct region *region,
                      const struct reach *reach);
void races_note(const struct memory_access *access, struct region *region, uint32_t lane,
                uint64_t offset);
/* After an instruction: reports any of its `doubtful` stores that has changed memory. */
void races_compare_stores(struct machine *machine);
/* Drops the region's stamps, unless it `keeps_copies` and some are of asynchronous operations. */
void races_forget(struct machine *machine, struct region *region, bool keeps_copies);

/* ---- order.c. These apply to the warp's current instruction, under --races. ---- */

static inline struct warp_order *order_of(const struct warp *warp) {
    return &warp->block->order->warps[warp->index];
}

static inline struct epoch order_now(const struct warp *warp) {
    return warp->block->order ? (struct epoch){warp->index, order_of(warp)->now.times[warp->index]}
                              : NEVER;
}

void order_start(struct machine *machine, struct block *block);
void order_arrive_at_barrier(struct warp *warp, uint32_t number);
/* `warps` has a bit for each one that has waited there. */
void order_complete_barrier(struct block *block, uint32_t number, uint32_t warps);
/* These lanes have waited for each other, as at a __syncwarp. */
void order_meet(struct warp *warp, uint32_t lanes);
/* Advances the warp's time. That orders all its lanes, and keeps what follows out of a release. */
static inline void order_tick(struct warp *warp) {
    if (warp->block->order)
        order_of(warp)->converged = ++order_of(warp)->now.times[warp->index];
}

static inline void races_after_instruction(struct warp *warp) {
    if (warp->machine->races->doubtful.count > 0)
        races_compare_stores(warp->machine);
    if (warp->current->modifiers & MOD_ALIGNED)
        order_tick(warp);
}

void order_fence(struct warp *warp);
void order_proxy_fence(struct warp *warp);
/* Around a strong load, a strong store or an atomic, at the instruction's address. */
void order_before_access(struct warp *warp, uint32_t lanes);
void order_after_access(struct warp *warp, uint32_t lanes);
/* Through an object of the block, such as a phase of an mbarrier. */
void order_release(struct warp *warp, const void *object);
void order_acquire(struct warp *warp, const void *object);

/* The epoch for copies that complete now. Whoever waits for the mbarrier's phase learns of it. */
struct epoch order_completion(struct warp *warp, const uint8_t *mbarrier);
/* The epoch of the warp's group of wgmma that is not yet committed. */
struct epoch order_products(const struct warp *warp);
/* The warp has waited for its first so many groups. */
void order_products_done(struct warp *warp, uint32_t groups);

#endif
