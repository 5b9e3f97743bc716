/* Shadow memory: what --races remembers of the accesses to a buffer or a variable. */
#ifndef DEVICE_CPU_SHADOW_H
#define DEVICE_CPU_SHADOW_H

#include "device/cpu/races.h"

#define PAGE_BITS 9
#define PAGE_BYTES (1U << PAGE_BITS)

enum stamp_flag {
    STAMP_USED = 1 << 0,
    STAMP_WRITES = 1 << 1,
    STAMP_STRONG = 1 << 2,
    STAMP_FOR_BLOCK = 1 << 3, /* strong only among the threads of its block */
    STAMP_ASYNC = 1 << 4,
    STAMP_READS = 1 << 5, /* an atomic both reads and writes */
};

/* The record of one access. Its epoch is `agent` and `time`. */
struct stamp {
    uint32_t block, time;
    uint32_t rank; /* of its instruction */
    uint32_t agent : 7, flags : 6;
    /* 0 if one thread made it. Otherwise consecutive lanes, from `thread` on, accessed 2^(step - 1)
     * bytes each: with a step of 3, one stamp stands for a warp's 32 words. */
    uint32_t step : 3;
    uint32_t thread : 11;
    uint32_t twin : 5; /* another lane that made the same access at the same time, or its own */
};

/* A cell holds the stamps of 2^cell_bits bytes. A page starts with wide cells of one stamp, and
 * is split when an access is narrower, and deepened when a cell is full. */
struct shadow_page {
    uint32_t cell_bits, depth;
    struct shadow_page *next_spare;
    struct stamp stamps[];
};

/* Offsets in a shared variable, from `start` to just before `end`. */
struct interval {
    uint32_t start, end;
};

/* What is noted about a region, from the cheapest to the most exact. A launch that finds a level
 * too weak runs again with a higher one. All but the last are for screen.c. */
enum shadow_level {
    SHADOW_FLAGS,  /* 1 byte an element, which may have one store, only loads or only atomics */
    SHADOW_OWNERS, /* 4 bytes: the one thread that may access it */
    SHADOW_TAGS,   /* 8 bytes */
    SHADOW_STAMPS,
};

struct shadow {
    enum shadow_level level;
    void *elements; /* a flag, an owner or a tag for each 2^element_bits bytes */
    uint32_t element_bits;
    _Atomic uint32_t widened_sizes; /* of loads that were narrower than an element, as a bit each */
    /* For shared memory with tags. The intervals cover the stores of the block's current phase, and
     * its loads that left no tags. */
    bool skips_loads;
    uint64_t phase;
    struct interval stored, untagged;
    bool has_stamps, has_async_stamps;
    struct shadow_page *pages[]; /* each is NULL until it has a stamp */
};

static inline struct interval interval_at(uint64_t offset, uint64_t size) {
    return (struct interval){(uint32_t)offset, (uint32_t)(offset + size)};
}

static inline bool intervals_overlap(struct interval a, struct interval b) {
    return a.start < b.end && b.start < a.end;
}

static inline void interval_extend(struct interval *interval, struct interval more) {
    interval->start = more.start < interval->start ? more.start : interval->start;
    interval->end = more.end > interval->end ? more.end : interval->end;
}

static inline void shadow_enter_phase(const struct warp *warp, struct shadow *shadow) {
    if (shadow->phase == warp->block->order->phase)
        return;
    shadow->phase = warp->block->order->phase;
    shadow->stored = shadow->untagged = (struct interval){UINT32_MAX, 0};
}

/* From one barrier to the next, most shared memory is only read, or a kernel reads one half of an
 * array while it fills the other. So a load that is clear of the phase's stores leaves no tags, and
 * is only added to `untagged`. If a store then lands in that interval, the grid runs again, with
 * tags for all loads of the variable. Returns false if the load must be checked. */
static ALWAYS_INLINE bool shadow_skips_load(const struct warp *warp, struct shadow *shadow,
                                            struct interval bytes) {
    if (!shadow || !shadow->skips_loads)
        return false;
    shadow_enter_phase(warp, shadow);
    if (intervals_overlap(shadow->stored, bytes))
        return false;
    interval_extend(&shadow->untagged, bytes);
    return true;
}

/* Whether the fast path of ld and st may leave out its call of races_note_lanes. */
static ALWAYS_INLINE bool shadow_skips(const struct warp *warp, const struct region *region,
                                       enum access_kind kind, uint64_t offset, uint32_t extent) {
    if (region->space == SPACE_SHARED)
        return kind == ACCESS_LOAD &&
               shadow_skips_load(warp, region->shadow, interval_at(offset, extent));
    const struct touch *touch = region->touch;
    return region->space != SPACE_GLOBAL ||
           (kind == ACCESS_LOAD && touch && touch->has_unrecorded_reads);
}

static ALWAYS_INLINE uint32_t stamp_flags(const struct memory_access *access) {
    const uint32_t modifiers = access->is_mbarrier ? MOD_STRONG : access->warp->current->modifiers;
    return (uint32_t)(STAMP_USED | (access->kind & ACCESS_STORE ? STAMP_WRITES : 0) |
                      (access->kind & ACCESS_LOAD ? STAMP_READS : 0) |
                      (modifiers & MOD_STRONG ? STAMP_STRONG : 0) |
                      (modifiers & MOD_CTA ? STAMP_FOR_BLOCK : 0) |
                      (access->stage != STAGE_AT_ONCE ? STAMP_ASYNC : 0));
}

static inline uint32_t lane_of(const struct stamp *stamp) {
    return stamp->thread % WARP_SIZE;
}

/* The stamp of 2^bits bytes, which lie `distance` bytes into those that `stamp` stands for. */
static ALWAYS_INLINE struct stamp stamp_part(struct stamp stamp, uint64_t distance, uint32_t bits) {
    if (stamp.step == 0)
        return stamp;
    const uint32_t lanes = (uint32_t)(distance >> (stamp.step - 1));
    stamp.thread = (stamp.thread + lanes) & 0x7ffU;
    stamp.twin = (stamp.twin + lanes) % WARP_SIZE;
    if (stamp.step > bits)
        stamp.step = 0;
    return stamp;
}

/* All of the heap takes the same precautions, and so do all blocks' copies of a shared variable. */
static inline uint64_t precaution_key(const struct region *region) {
    if (region->space == SPACE_SHARED)
        return region->address & ~SHARED_RANK_MASK;
    return is_near_heap(region->address) ? HEAP_START : region->address;
}

/* As races_note_lanes, for a region that uses stamps. */
void stamps_note(const struct memory_access *access, struct region *region,
                 const struct reach *reach);

/* Gives the region a shadow that suits its first access, and the grid's precautions. Any thread may
 * call this. */
void shadow_new(const struct memory_access *access, struct region *region);
/* Gives the page, which may be NULL, narrower or deeper cells. */
void shadow_reshape(struct machine *machine, struct shadow_page **page, uint32_t cell_bits,
                    uint32_t depth);
/* Ends the launch. With no remedy, it gives the one that suits the two accesses. */
_Noreturn void shadow_report(struct warp *warp, const struct region *region, uint64_t offset,
                             const struct stamp *earlier, const struct stamp *later,
                             const char *remedy);

#endif
