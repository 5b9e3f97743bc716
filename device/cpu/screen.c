/* The first pass of --races. Nearly all memory is ordered by nothing more than __syncthreads and
 * __syncwarp, and for such memory one word for each element is enough to prove that it has no race.
 * The screen never reports. Where it cannot give that proof, the grid is run again, and races.c
 * checks that buffer or variable exactly.
 *
 * An element's tag tells who has accessed it, and how, at three levels:
 *
 *     | blocks?  block | phase | warps?  warp | time | lanes?  lane | kinds at each level |
 *
 * `phase` counts the block's barriers, and `time` the meetings of the warp's lanes. Once two have
 * come at a level, its `?` bit is set. The highest bit in which the tag differs from that of a new
 * access tells how they are related. A counter that wraps round only raises a needless doubt.
 *
 * All threads of the host share the tags of global memory, with no lock, so one may overwrite what
 * another has just noted. That is harmless if their accesses were of the same kind, and
 * speculation.c gives up if they were not. */
#include "device/cpu/shadow.h"

#define WIDEST_ELEMENT 16

/* Weak loads do not race with each other, and neither do strong accesses. A weak store sets both
 * bits, so accesses by different threads may race only if together they set both. */
enum { KIND_WEAK_LOAD = 1, KIND_STRONG = 2, KIND_BOTH = 3 };

/* The kinds of all accesses since the lanes met, since the last barrier, and since the start. */
enum { KINDS_OF_WARP = KIND_BOTH, KINDS_OF_BLOCK = KIND_BOTH << 2, KINDS_OF_GRID = KIND_BOTH << 4 };
#define ALL_KINDS (KINDS_OF_WARP | KINDS_OF_BLOCK | KINDS_OF_GRID)

enum { LANE_SHIFT = 6, TIME_SHIFT = 12, WARP_SHIFT = 24, PHASE_SHIFT = 30 };
#define SEVERAL_LANES (UINT64_C(1) << (TIME_SHIFT - 1))
#define SEVERAL_WARPS (UINT64_C(1) << (PHASE_SHIFT - 1))
#define SEVERAL_BLOCKS (UINT64_C(1) << 63)

/* What an access leaves in an element that nothing has touched. */
struct visit {
    uint64_t tag;       /* of lane 0 */
    uint64_t lane_mask; /* 0 where lanes run in step */
    uint64_t block_bit; /* the lowest of the block's number */
};

/* The screen cannot rule out a race, so the grid runs again, and races.c checks the region. */
static _Noreturn void doubt(const struct memory_access *access, const struct region *region) {
    machine_retry(access->warp->machine,
                  (struct precaution){precaution_key(region), .uses_stamps = true});
}

/* ---- Tags ---- */

/* Returns 0 if the access may race with those that `old` stands for. */
static ALWAYS_INLINE uint64_t tag_after(uint64_t old, uint64_t own, uint64_t block_bit) {
    const uint64_t difference = old ^ own, joined = old | (own & ALL_KINDS);
    if (old == 0)
        return own;
    if (difference >= block_bit)
        return ~joined & KINDS_OF_GRID ? joined | SEVERAL_BLOCKS : 0;
    if (difference < 1U << LANE_SHIFT)
        return joined;
    if (difference >= 1U << PHASE_SHIFT)
        return own | (old & KINDS_OF_GRID);
    if (difference >= 1U << WARP_SHIFT)
        return ~joined & KINDS_OF_BLOCK ? joined | SEVERAL_WARPS : 0;
    if (difference >= 1U << TIME_SHIFT)
        return own | (old & (KINDS_OF_GRID | KINDS_OF_BLOCK));
    return ~joined & KINDS_OF_WARP ? joined | SEVERAL_LANES : 0;
}

static ALWAYS_INLINE struct visit visit_of(const struct memory_access *access, bool is_global) {
    const struct warp *warp = access->warp;
    const uint32_t flags = stamp_flags(access);
    const uint64_t kind = flags & STAMP_STRONG   ? KIND_STRONG
                          : flags & STAMP_WRITES ? KIND_BOTH
                                                 : KIND_WEAK_LOAD;
    const uint64_t for_grid = flags & STAMP_FOR_BLOCK ? KIND_BOTH : kind;
    const uint64_t kinds = kind | kind << 2 | for_grid << 4;
    /* A block has its shared memory to itself. There the phase takes all the upper bits, and goes
     * on counting from one block to the next. */
    const uint64_t block_bit = SEVERAL_BLOCKS >> (is_global ? warp->machine->races->block_bits : 0);
    if (is_global && (flags & STAMP_ASYNC)) /* nothing is taken to come before or after a copy */
        return (struct visit){SEVERAL_BLOCKS | kinds, 0, 0};
    return (struct visit){
        (is_global ? warp->block->index * block_bit : 0) |
            (warp->block->order->phase << PHASE_SHIFT & (block_bit - 1)) |
            warp->index << WARP_SHIFT |
            (order_of(warp)->converged << TIME_SHIFT & low_bits(WARP_SHIFT)) | kinds,
        warp->machine->program.lanes_in_lockstep ? 0 : SEVERAL_LANES - 1, block_bit};
}

/* For a whole warp at consecutive elements. False, with nothing done, unless all lanes are related
 * to their elements' past as lane 0 is, and none may race. */
static ALWAYS_INLINE bool tag_run(uint64_t *tags, struct visit visit) {
    const uint64_t first = tags[0], difference = first ^ visit.tag;
    const uint64_t next = tag_after(first, visit.tag, visit.block_bit);
    const uint64_t deciding = ~(UINT64_MAX >> 1 >> __builtin_clzll(difference | 1)) | ALL_KINDS;
    uint64_t unlike = 0;
    for (uint64_t lane = 0; lane < WARP_SIZE; lane++)
        unlike |= tags[lane] ^ first ^ (lane << LANE_SHIFT & visit.lane_mask);
    if ((unlike & deciding) || next == 0)
        return false;
    for (uint64_t lane = 0; lane < WARP_SIZE && next != first; lane++)
        tags[lane] = next ^ (lane << LANE_SHIFT & visit.lane_mask);
    return true;
}

/* False if a lane may race. A tag that stays is not written, which spares other cores. */
static ALWAYS_INLINE bool tag_lanes(uint64_t *tags, struct visit visit, uint32_t lanes,
                                    const uint32_t *elements) {
    FOR_EACH_LANE(lane, lanes) {
        uint64_t *tag = &tags[elements[lane]];
        const uint64_t own = visit.tag | (lane << LANE_SHIFT & visit.lane_mask);
        const uint64_t next = tag_after(*tag, own, visit.block_bit);
        if (next == 0)
            return false;
        if (next != *tag)
            *tag = next;
    }
    return true;
}

/* ---- Accesses ---- */

/* From one barrier to the next, most shared memory is only read, so such loads leave no tags until
 * a store follows one. */
static ALWAYS_INLINE bool shared_needs_tags(const struct memory_access *access,
                                            const struct region *region, struct shadow *shadow) {
    const struct warp *warp = access->warp;
    const uint64_t phase = warp->block->order->phase;
    const bool is_async = access->stage != STAGE_AT_ONCE;
    /* Only stamps know of other blocks, of proxy fences, and of copies that an mbarrier tracks. */
    if (region->address >> SHARED_RANK_SHIFT != warp->block->rank ||
        (is_async && access->kind != ACCESS_STORE) ||
        (access->stage == STAGE_COMPLETED && access->completion.agent != warp->index))
        doubt(access, region);
    if (access->kind == ACCESS_LOAD) {
        if (shadow->records_reads || shadow->written_phase == phase)
            return true;
        shadow->untagged_phase = phase;
        return false;
    }
    if (shadow->untagged_phase == phase)
        machine_retry(warp->machine,
                      (struct precaution){precaution_key(region), .records_reads = true});
    shadow->written_phase = phase;
    shadow->records_reads |= is_async;
    return true;
}

/* The lanes go to `base` plus their offsets. */
static __attribute__((noinline, no_sanitize("thread"))) void
screen(const struct memory_access *access, const struct region *region, uint32_t lanes,
       const uint32_t *offsets, uint64_t base) {
    const struct shadow *shadow = region->shadow;
    const uint32_t bits = shadow->element_bits;
    uint32_t elements[WARP_SIZE], ends = (uint32_t)(base | access->size), apart = 0, off_run = 0;
    FOR_ALL_LANES(lane) {
        elements[lane] = offsets[lane] >> bits;
        ends |= offsets[lane];
        apart |= offsets[lane] - offsets[0];
        off_run |= (elements[lane] - (offsets[0] >> bits)) ^ lane;
    }
    if (ends & ((1U << bits) - 1))
        machine_retry(access->warp->machine,
                      (struct precaution){precaution_key(region), .element_size = ends & -ends});
    /* If all lanes go to one address, the first two are enough to show whether they race. */
    const uint32_t others = lanes & (lanes - 1);
    lanes &= apart ? ALL_LANES : ~(others & (others - 1));
    const bool is_global = region->space == SPACE_GLOBAL;
    const struct visit visit = visit_of(access, is_global);
    if (is_global && (visit.tag & KINDS_OF_WARP) == KIND_BOTH)
        access->warp->machine->races->last_stored = precaution_key(region);
    uint64_t *tags = shadow->tags + (base >> bits);
    for (const uint64_t *end = tags + (access->size >> bits); tags < end; tags++) {
        if (access->stage != STAGE_COMPLETED &&
            !(lanes == ALL_LANES && !off_run && tag_run(tags + elements[0], visit)) &&
            !tag_lanes(tags, visit, lanes, elements))
            doubt(access, region);
        /* A copy into shared memory races with everything until it completes. Then it counts as a
         * store of the thread that waited for it. */
        FOR_EACH_LANE(lane, access->stage == STAGE_AT_ONCE || is_global ? 0 : lanes) {
            tags[elements[lane]] = access->stage == STAGE_STARTED
                                       ? SEVERAL_BLOCKS | ALL_KINDS
                                       : visit.tag | (lane << LANE_SHIFT & visit.lane_mask);
        }
    }
}

/* NULL if the access needs no check. The first access decides how wide the elements are. */
static ALWAYS_INLINE const struct shadow *shadow_for(const struct memory_access *access,
                                                     struct region *region) {
    struct machine *machine = access->warp->machine;
    if (region->space == SPACE_GLOBAL ? !global_must_record(machine, region, access->kind)
                                      : region->space != SPACE_SHARED)
        return NULL;
    if (!region->shadow)
        shadow_new(machine, region, (uint32_t)access->size | WIDEST_ELEMENT);
    struct shadow *shadow = region->shadow;
    return !shadow->tags || region->space == SPACE_GLOBAL ||
                   shared_needs_tags(access, region, shadow)
               ? shadow
               : NULL;
}

void races_note(const struct memory_access *access, struct region *region, uint32_t lane,
                uint64_t offset) {
    static const uint32_t ZEROS[WARP_SIZE];
    const struct shadow *shadow = shadow_for(access, region);
    if (shadow && !shadow->tags)
        stamps_note(access, region, lane, offset);
    else if (shadow)
        screen(access, region, lane_bit(lane), ZEROS, offset);
}

void races_note_lanes(const struct memory_access *access, struct region *region, uint32_t lanes,
                      const struct reach *reach) {
    const struct shadow *shadow = shadow_for(access, region);
    if (shadow && !shadow->tags)
        stamps_note_lanes(access, region, lanes, reach);
    else if (shadow)
        screen(access, region, lanes, reach->offsets, 0);
}
