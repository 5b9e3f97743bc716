/* The first pass of --races. Nearly all memory is ordered by nothing more than __syncthreads and
 * __syncwarp, and for such memory a tag of 64 bits for each element is enough to prove that it has
 * no race. The screen never reports. Where it cannot give that proof, the grid is run again, and
 * races.c checks that buffer or variable exactly.
 *
 * A tag says who has accessed the element, when, and with which kinds of access:
 *
 *     | blocks?  block | phase | warps?  warp | time | lanes?  lane | kinds |
 *
 * `phase` counts the block's barriers, and `time` counts the meetings of the warp's lanes. The
 * highest field in which a tag differs from that of a new access tells how the two are related. If
 * that is the phase, a barrier lies between them, and all is well. If it is the warp, two warps
 * have come with no barrier between them, so their kinds must not conflict. The tag then gets the
 * bit `warps?`, which makes it differ in that field from every warp until the next phase. A counter
 * that wraps round only raises a needless doubt.
 *
 * A large buffer starts with something cheaper than tags: see enum shadow_level.
 *
 * All threads of the host share what is noted about global memory, with no lock, so one may
 * overwrite what another has just noted. That is harmless if their accesses were of the same kind,
 * and speculation.c gives up if they were not. */
#include "device/cpu/shadow.h"

#define UNSYNCHRONIZED __attribute__((noinline, no_sanitize("thread")))

/* Weak loads do not race with each other, and neither do strong accesses. A weak store sets both
 * bits, so accesses by different threads may race only if together they set both. */
enum { KIND_WEAK_LOAD = 1, KIND_STRONG = 2, KIND_BOTH = 3 };

/* A tag has those two bits for the accesses since the warp's lanes met, for those since the block's
 * last barrier, and for all. The last two also note whether any access was not a plain st. */
enum {
    KINDS_OF_WARP = KIND_BOTH,
    KINDS_OF_BLOCK = KIND_BOTH << 2,
    KINDS_OF_GRID = KIND_BOTH << 4,
    NOT_ONLY_STORES_IN_BLOCK = 1 << 6,
    NOT_ONLY_STORES_IN_GRID = 1 << 7,
    ALL_KINDS = 0xff,
    KEPT_AT_BARRIER = KINDS_OF_GRID | NOT_ONLY_STORES_IN_GRID,
    KEPT_AT_MEETING = ALL_KINDS & ~KINDS_OF_WARP,
};

enum { LANE_SHIFT = 8, TIME_SHIFT = 14, WARP_SHIFT = 26, PHASE_SHIFT = 32 };
#define SEVERAL_LANES (UINT64_C(1) << (TIME_SHIFT - 1))
#define SEVERAL_WARPS (UINT64_C(1) << (PHASE_SHIFT - 1))
#define SEVERAL_BLOCKS (UINT64_C(1) << 63)

/* The tag that an access leaves in an element that nothing has touched. */
struct visit {
    uint64_t tag;       /* for lane 0 */
    uint64_t lane_step; /* 0 where lanes run in step, and so count as one thread */
    uint64_t block_bit; /* the lowest of the block's number */
};

/* What the tags have shown about the lanes of an access. */
struct findings {
    bool may_race;
    uint32_t overwriting; /* these race with earlier plain stores, unless the value is the same */
    uint32_t repeating;   /* these had already accessed their element since the lanes met */
};

/* The screen cannot rule out a race, so the grid runs again, and races.c checks the region. */
static _Noreturn void doubt(struct machine *machine, const struct region *region) {
    machine_retry(machine, (struct precaution){precaution_key(region), .uses_stamps = true});
}

/* The grid runs again, with tags for all accesses to the region. Late in a grid whose blocks
 * synchronize, a block is probably gathering the others' results, which tags cannot follow. */
static _Noreturn void ask_for_tags(const struct warp *warp, const struct region *region) {
    struct machine *machine = warp->machine;
    if (region->space == SPACE_GLOBAL && machine->program.has_strong_loads &&
        warp->block->index > volume(machine->launch->grid) / 2)
        doubt(machine, region);
    machine_retry(machine, (struct precaution){precaution_key(region), .records_reads = true});
}

/* ---- Tags ---- */

static ALWAYS_INLINE struct visit visit_of(const struct warp *warp, uint32_t flags,
                                           bool is_global) {
    const uint64_t kind = flags & STAMP_STRONG   ? KIND_STRONG
                          : flags & STAMP_WRITES ? KIND_BOTH
                                                 : KIND_WEAK_LOAD;
    const bool is_plain_store =
        (flags & ~(uint32_t)STAMP_USED) == STAMP_WRITES && warp->current->is_transfer;
    uint64_t kinds = kind | kind << 2 | (is_plain_store ? 0 : NOT_ONLY_STORES_IN_BLOCK);
    if (is_global)
        kinds |= (flags & STAMP_FOR_BLOCK ? KIND_BOTH : kind) << 4 |
                 (is_plain_store ? 0 : NOT_ONLY_STORES_IN_GRID);
    /* Nothing is taken to come before or after an asynchronous copy in global memory. */
    if (is_global && (flags & STAMP_ASYNC))
        return (struct visit){SEVERAL_BLOCKS | kinds, 0, 0};
    /* A block has its shared memory to itself. There the phase takes all the upper bits, and goes
     * on counting from one block to the next. */
    const uint64_t block_bit = SEVERAL_BLOCKS >> (is_global ? warp->machine->races->block_bits : 0);
    return (struct visit){
        (is_global ? warp->block->index * block_bit : 0) |
            (warp->block->order->phase << PHASE_SHIFT & (block_bit - 1)) |
            warp->index << WARP_SHIFT |
            (order_of(warp)->converged << TIME_SHIFT & low_bits(WARP_SHIFT)) | kinds,
        warp->machine->program.lanes_in_lockstep ? 0 : 1 << LANE_SHIFT, block_bit};
}

/* For an access that nothing orders after those of `old`. `kinds` are the two bits for the level at
 * which their threads differ. */
static ALWAYS_INLINE uint64_t tag_joined(uint64_t old, uint64_t own, uint64_t kinds, uint32_t lane,
                                         struct findings *findings) {
    const uint64_t joined = old | (own & ALL_KINDS);
    if ((joined & kinds) == kinds) {
        findings->overwriting |= lane_bit(lane);
        findings->may_race |=
            joined & (kinds == KINDS_OF_GRID ? NOT_ONLY_STORES_IN_GRID : NOT_ONLY_STORES_IN_BLOCK);
    }
    return joined;
}

/* The commonest relations are tested first. */
static ALWAYS_INLINE uint64_t tag_after(uint64_t old, uint64_t own, uint64_t block_bit,
                                        bool is_global, uint32_t lane, struct findings *findings) {
    const uint64_t difference = old ^ own;
    if (is_global ? old == 0 : (int64_t)difference >= INT64_C(1) << PHASE_SHIFT)
        return own;
    if (difference < 1U << LANE_SHIFT && block_bit) {
        findings->repeating |= lane_bit(lane);
        return old | own;
    }
    if (difference >= block_bit)
        return tag_joined(old, own, KINDS_OF_GRID, lane, findings) | SEVERAL_BLOCKS;
    if (is_global && difference >> PHASE_SHIFT)
        return own | (old & KEPT_AT_BARRIER);
    if (difference >> WARP_SHIFT)
        return tag_joined(old, own, KINDS_OF_BLOCK, lane, findings) | SEVERAL_WARPS;
    if (difference >> TIME_SHIFT)
        return own | (old & KEPT_AT_MEETING);
    return tag_joined(old, own, KINDS_OF_WARP, lane, findings) | SEVERAL_LANES;
}

typedef uint64_t four_tags __attribute__((vector_size(32), aligned(8), may_alias));

/* For a whole warp at consecutive elements. False, with nothing done, unless all lanes are related
 * to their elements' past as lane 0 is, and none may race. */
static ALWAYS_INLINE bool tag_run(uint64_t *tags, struct visit visit, bool is_global) {
    struct findings findings = {0};
    const uint64_t first = tags[0], difference = first ^ visit.tag;
    const uint64_t next = tag_after(first, visit.tag, visit.block_bit, is_global, 0, &findings);
    /* The bits of a tag that `next` depends on: those from the highest difference up, and kinds. */
    const uint64_t deciding =
        ~(UINT64_MAX >> 1 >> __builtin_clzll(difference | 1)) |
        (!is_global && next == visit.tag && difference >> PHASE_SHIFT ? 0 : ALL_KINDS);
    const four_tags first_lanes = {0, visit.lane_step, 2 * visit.lane_step, 3 * visit.lane_step};
    four_tags *fours = (four_tags *)tags, unlike = {0}, lanes = first_lanes;
    UNROLLED for (uint32_t i = 0; i < WARP_SIZE / 4; i++, lanes += 4 * visit.lane_step) unlike |=
        fours[i] ^ lanes ^ first;
    unlike &= deciding;
    if (octet_has_any((const octet *)&unlike, UINT32_MAX) || findings.overwriting)
        return false;
    if (next == first)
        return true;
    lanes = first_lanes;
    UNROLLED for (uint32_t i = 0; i < WARP_SIZE / 4; i++, lanes += 4 * visit.lane_step) fours[i] =
        lanes ^ next;
    return true;
}

/* For consecutive elements of shared memory; lane 0 has `tags[0]`, even if it is idle. False, with
 * nothing done, unless a barrier or a meeting orders each lane after its element's past, or that
 * past is its own. */
static ALWAYS_INLINE bool tag_ordered_run(uint64_t *tags, struct visit visit, uint32_t lanes) {
    typedef int64_t four_signed __attribute__((vector_size(32)));
    four_tags *fours = (four_tags *)tags, next[WARP_SIZE / 4], unordered = {0};
    four_tags own = visit.tag + (four_tags){0, 1, 2, 3} * visit.lane_step, bits = {1, 2, 4, 8};
    UNROLLED for (uint32_t i = 0; i < WARP_SIZE / 4; i++) {
        const four_tags old = fours[i], difference = old ^ own;
        const four_tags is_idle = (four_tags)((bits & lanes) == 0);
        const four_tags is_own_lane = (four_tags)(difference >> LANE_SHIFT == 0);
        const four_tags is_own_warp = (four_tags)(difference >> WARP_SHIFT == 0);
        const four_tags is_now = (four_tags)(difference >> TIME_SHIFT == 0);
        const four_tags is_past = (four_tags)((four_signed)difference > UINT32_MAX);
        const four_tags stays = is_idle | is_own_lane;
        unordered |= ~(stays | is_past | (is_own_warp ^ is_now));
        next[i] = (own & ~is_idle) | (old & (stays | (is_own_warp & KEPT_AT_MEETING)));
        own += 4 * visit.lane_step;
        bits <<= 4;
    }
    if (octet_has_any((const octet *)&unordered, UINT32_MAX))
        return false;
    UNROLLED for (uint32_t i = 0; i < WARP_SIZE / 4; i++) fours[i] = next[i];
    return true;
}

/* In global memory, a tag that stays the same is not written, which spares other cores' caches. */
static ALWAYS_INLINE void tag_lane(uint64_t *tag, struct visit visit, bool is_global, uint32_t lane,
                                   struct findings *findings) {
    const uint64_t next = tag_after(*tag, visit.tag + lane * visit.lane_step, visit.block_bit,
                                    is_global, lane, findings);
    if (!is_global || next != *tag)
        *tag = next;
}

static ALWAYS_INLINE void tag_lanes(uint64_t *tags, struct visit visit, bool is_global,
                                    uint32_t lanes, const uint32_t *elements,
                                    struct findings *findings) {
    if (lanes == ALL_LANES) {
        FOR_ALL_LANES(lane) {
            tag_lane(&tags[elements[lane]], visit, is_global, lane, findings);
        }
        return;
    }
    FOR_EACH_LANE(lane, lanes) {
        tag_lane(&tags[elements[lane]], visit, is_global, lane, findings);
    }
}

/* A copy into shared memory races with everything until it completes. Then it counts as a store of
 * the thread that waited for it. */
static void tag_copy(uint64_t *tags, struct visit visit, uint32_t lanes, const uint32_t *elements,
                     enum access_stage stage) {
    FOR_EACH_LANE(lane, lanes) {
        tags[elements[lane]] = stage == STAGE_STARTED ? SEVERAL_BLOCKS | ALL_KINDS
                                                      : visit.tag + lane * visit.lane_step;
    }
}

/* ---- Stores of the same value, which are no race ---- */

static ALWAYS_INLINE uint32_t lanes_equal_to(const uint32_t *words, uint32_t value) {
    uint32_t same[WARP_SIZE];
    FOR_ALL_LANES(lane) {
        same[lane] = words[lane] == value;
    }
    return words_ballot(same);
}

static ALWAYS_INLINE uint32_t lanes_storing_as(const struct row *values, uint32_t lane,
                                               uint32_t size) {
    return lanes_equal_to(values->low, values->low[lane]) &
           (size > 4 ? lanes_equal_to(values->high, values->high[lane]) : ALL_LANES);
}

/* For a plain st that is about to run. Lanes that go to one address must store one value. That must
 * be what memory holds, unless the first of them has found no store that they could race with. */
static UNSYNCHRONIZED bool stores_agree(const struct warp *warp, const struct region *region,
                                        const struct reach *reach, struct findings findings) {
    const uint32_t lanes = reach->lanes;
    _Alignas(32) uint32_t distances[WARP_SIZE];
    reach_distances(reach, distances);
    const struct operand_slots *value = &warp->current->operands[1];
    const uint32_t size = piece_size(warp->current);
    for (uint32_t i = 0; i < value->count; i++) {
        const uint8_t *bytes = region->bytes + reach->offset + (size_t)i * size;
        struct row values;
        slot_stage(warp, &value->slots[i], &values);
        uint32_t changing = 0;
        FOR_EACH_LANE(lane, findings.overwriting) {
            const uint64_t held = scalar_at(bytes + distances[lane], size);
            changing |= (uint32_t)((held ^ row_get(&values, lane)) << (64 - 8 * size) != 0) << lane;
        }
        const bool are_all_alike = !(lanes & ~lanes_storing_as(&values, lowest_lane(lanes), size));
        for (uint32_t left = are_all_alike ? changing : findings.overwriting, group; left;
             left &= ~group) {
            const uint32_t lane = lowest_lane(left);
            group = lanes & lanes_equal_to(distances, distances[lane]);
            const bool has_past = group & -group & (findings.overwriting | findings.repeating);
            if ((group & ~lanes_storing_as(&values, lane, size)) ||
                (has_past && (group & changing)))
                return false;
        }
    }
    return true;
}

/* ---- Accesses ---- */

/* Gives each lane's first element, counted from the lowest. An access to part of an element asks
 * for narrower ones. */
static ALWAYS_INLINE void find_elements(const struct memory_access *access,
                                        const struct region *region, const struct reach *reach,
                                        uint32_t *elements) {
    const uint32_t bits = region->shadow->element_bits;
    reach_distances(reach, elements);
    octet all = {(uint32_t)(reach->offset | access->size)};
    FOR_EACH_OCTET(i) {
        all |= ((octet *)elements)[i];
        ((octet *)elements)[i] >>= bits;
    }
    if (!octet_has_any(&all, (1U << bits) - 1))
        return;
    uint32_t ends = 0;
    for (uint32_t i = 0; i < 8; i++)
        ends |= all[i];
    machine_retry(access->warp->machine,
                  (struct precaution){precaution_key(region), .element_size = ends & -ends});
}

/* Whether each lane accesses exactly one element, right now. Most accesses do. */
static ALWAYS_INLINE bool fits_elements(const struct memory_access *access,
                                        const struct shadow *shadow, const struct reach *reach) {
    return access->size == 1U << shadow->element_bits && !(reach->offset & (access->size - 1)) &&
           access->stage == STAGE_AT_ONCE;
}

static ALWAYS_INLINE void screen_tags(const struct memory_access *access,
                                      const struct region *region, const struct reach *reach,
                                      bool is_global) {
    const struct shadow *shadow = region->shadow;
    const struct visit visit = visit_of(access->warp, stamp_flags(access), is_global);
    uint64_t *first = (uint64_t *)shadow->elements + (reach->offset >> shadow->element_bits);
    const bool fits = fits_elements(access, shadow, reach);
    struct findings findings = {0};
    if (fits && reach_is_run(reach) && tag_run(first, visit, is_global))
        return;
    if (fits && !is_global && reach->extent > access->size &&
        reach->row->shape.pattern == PATTERN_RUN &&
        tag_ordered_run(first - lowest_lane(reach->lanes), visit, reach->lanes))
        return;
    if (fits && reach->extent == access->size) {
        /* All lanes go to one address, so the first two are enough to show whether they race. */
        const uint32_t others = reach->lanes & (reach->lanes - 1);
        FOR_EACH_LANE(lane, reach->lanes & ~(others & (others - 1))) {
            tag_lane(first, visit, is_global, lane, &findings);
        }
    } else {
        _Alignas(32) uint32_t elements[WARP_SIZE];
        find_elements(access, region, reach, elements);
        const uint64_t *end = first + (access->size >> shadow->element_bits);
        for (uint64_t *tags = first; tags < end; tags++) {
            /* Keeps the compiler from hoisting the work of 32 lanes out of this short loop. */
            __asm__("" : "+m"(elements));
            if (access->stage != STAGE_COMPLETED)
                tag_lanes(tags, visit, is_global, reach->lanes, elements, &findings);
            if (access->stage != STAGE_AT_ONCE && !is_global)
                tag_copy(tags, visit, reach->lanes, elements, access->stage);
        }
    }
    if (findings.overwriting &&
        (findings.may_race || !reach->row || !stores_agree(access->warp, region, reach, findings)))
        doubt(access->warp->machine, region);
}

static UNSYNCHRONIZED void screen_shared(const struct memory_access *access,
                                         const struct region *region, const struct reach *reach) {
    screen_tags(access, region, reach, false);
}

static UNSYNCHRONIZED void screen_global(const struct memory_access *access,
                                         const struct region *region, const struct reach *reach) {
    screen_tags(access, region, reach, true);
}

static UNSYNCHRONIZED void screen_flags(const struct memory_access *access,
                                        const struct region *region, const struct reach *reach) {
    const struct shadow *shadow = region->shadow;
    uint8_t *first = (uint8_t *)shadow->elements + (reach->offset >> shadow->element_bits);
    bool was_accessed = false;
    if (fits_elements(access, shadow, reach) && reach_is_run(reach)) {
        was_accessed = octet_has_any((const octet *)first, UINT32_MAX);
        memset(first, true, WARP_SIZE);
    } else {
        _Alignas(32) uint32_t elements[WARP_SIZE];
        find_elements(access, region, reach, elements);
        for (const uint8_t *end = first + (access->size >> shadow->element_bits); first < end;
             first++) {
            FOR_EACH_LANE(lane, reach->lanes) {
                was_accessed |= first[elements[lane]];
                first[elements[lane]] = true;
            }
        }
    }
    if (was_accessed)
        ask_for_tags(access->warp, region);
}

/* An element's owner is the number of its thread in the grid, plus 1; or 0 if it has none yet. */
static UNSYNCHRONIZED void screen_owners(const struct memory_access *access,
                                         const struct region *region, const struct reach *reach) {
    const struct warp *warp = access->warp;
    const struct shadow *shadow = region->shadow;
    const uint32_t thread = warp->block->index * (uint32_t)volume(warp->machine->launch->block) +
                            warp->index * WARP_SIZE + 1;
    uint32_t *first = (uint32_t *)shadow->elements + (reach->offset >> shadow->element_bits);
    if (fits_elements(access, shadow, reach) && reach_is_run(reach)) {
        octet *owners = (octet *)first, others = {0};
        FOR_EACH_OCTET(i) {
            const octet own = OCTET_LANES(i) + thread;
            others |= owners[i] & (octet)(owners[i] != own);
            owners[i] = own;
        }
        if (octet_has_any(&others, UINT32_MAX))
            ask_for_tags(warp, region);
        return;
    }
    _Alignas(32) uint32_t elements[WARP_SIZE];
    find_elements(access, region, reach, elements);
    uint32_t others = 0;
    for (const uint32_t *end = first + (access->size >> shadow->element_bits); first < end;
         first++) {
        FOR_EACH_LANE(lane, reach->lanes) {
            uint32_t *owner = &first[elements[lane]];
            others |= *owner == thread + lane ? 0 : *owner;
            *owner = thread + lane;
        }
    }
    if (others)
        ask_for_tags(warp, region);
}

/* Whether an access to shared memory must leave tags: see shadow_skips_load. */
static ALWAYS_INLINE bool shared_needs_tags(const struct memory_access *access,
                                            const struct region *region, struct interval bytes) {
    const struct warp *warp = access->warp;
    struct shadow *shadow = region->shadow;
    const bool is_async = access->stage != STAGE_AT_ONCE;
    /* Only stamps know of other blocks, of proxy fences, and of copies that an mbarrier tracks. */
    if (region->address >> SHARED_RANK_SHIFT != warp->block->rank ||
        (is_async && access->kind != ACCESS_STORE) ||
        (access->stage == STAGE_COMPLETED && access->completion.agent != warp->index))
        doubt(warp->machine, region);
    if (access->kind == ACCESS_LOAD)
        return !shadow_skips_load(warp, shadow, bytes);
    shadow_enter_phase(warp, shadow);
    if (intervals_overlap(shadow->untagged, bytes))
        ask_for_tags(warp, region);
    interval_extend(&shadow->stored, bytes);
    shadow->skips_loads &= !is_async; /* the copy may still be in flight after the next barrier */
    return true;
}

void races_note_lanes(const struct memory_access *access, struct region *region,
                      const struct reach *reach) {
    struct machine *machine = access->warp->machine;
    if (region->space == SPACE_GLOBAL ? !global_must_record(machine, region, access->kind)
                                      : region->space != SPACE_SHARED)
        return;
    if (!region->shadow)
        shadow_new(access, region);
    const enum shadow_level level = region->shadow->level;
    if (level == SHADOW_STAMPS) {
        stamps_note(access, region, reach);
        return;
    }
    if (region->space == SPACE_SHARED) {
        if (shared_needs_tags(access, region, interval_at(reach->offset, reach->extent)))
            screen_shared(access, region, reach);
        return;
    }
    if ((stamp_flags(access) & (STAMP_WRITES | STAMP_STRONG)) == STAMP_WRITES)
        machine->races->last_stored = precaution_key(region);
    if (level == SHADOW_TAGS)
        screen_global(access, region, reach);
    else if (access->stage != STAGE_AT_ONCE) /* a copy may race with its own thread */
        ask_for_tags(access->warp, region);
    else
        (level == SHADOW_OWNERS ? screen_owners : screen_flags)(access, region, reach);
}

void races_note(const struct memory_access *access, struct region *region, uint32_t lane,
                uint64_t offset) {
    races_note_lanes(access, region, &(struct reach){NULL, offset, access->size, lane_bit(lane)});
}
