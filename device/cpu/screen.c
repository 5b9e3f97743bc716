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
#include "device/cpu/speculation.h"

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

/* The screen cannot rule out a race, so the grid runs again, and races.c checks the region. But if
 * a narrow load was counted as one of a whole element (see find_elements), that may be the cause,
 * so the screen first gets another try with narrower elements. */
static _Noreturn void doubt(struct machine *machine, const struct region *region) {
    const uint32_t sizes = region->shadow->widened_sizes;
    machine_retry(machine, (struct precaution){precaution_key(region), .uses_stamps = !sizes,
                                               .element_size = sizes});
}

/* The grid runs again, with tags for all accesses to the region. If this happens late in a grid
 * whose blocks synchronize, a block is probably gathering the others' results. Tags would fail
 * there too, so that run is skipped, and the region goes straight to the exact check. */
static _Noreturn void ask_for_tags(const struct warp *warp, const struct region *region) {
    struct machine *machine = warp->machine;
    if (region->space == SPACE_GLOBAL && machine->program.has_strong_loads &&
        warp->block->index > volume(machine->launch->grid) / 2)
        doubt(machine, region);
    machine_retry(machine, (struct precaution){precaution_key(region), .records_reads = true});
}

static uint8_t kind_of(uint32_t flags) {
    return flags & STAMP_STRONG ? KIND_STRONG : flags & STAMP_WRITES ? KIND_BOTH : KIND_WEAK_LOAD;
}

/* To other blocks, an access of .cta scope is not strong. */
static uint64_t kind_in_grid(uint32_t flags) {
    return flags & STAMP_FOR_BLOCK ? KIND_BOTH : kind_of(flags);
}

/* ---- Tags ---- */

static ALWAYS_INLINE struct visit visit_of(const struct warp *warp, uint32_t flags,
                                           bool is_global) {
    const uint64_t kind = kind_of(flags);
    const bool is_plain_store =
        (flags & ~(uint32_t)STAMP_USED) == STAMP_WRITES && warp->current->is_transfer;
    uint64_t kinds = kind | kind << 2 | (is_plain_store ? 0 : NOT_ONLY_STORES_IN_BLOCK);
    if (is_global)
        kinds |= kind_in_grid(flags) << 4 | (is_plain_store ? 0 : NOT_ONLY_STORES_IN_GRID);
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

/* How a new access is related to the earlier ones at an element, and how that changes its tag. */
struct tag_relation {
    uint64_t field;   /* the mask of the highest field in which the two tags differ, or 0 */
    uint64_t kept;    /* the old tag's bits that stay: all, unless the accesses are ordered */
    uint64_t kinds;   /* the two bits that tell whether they race; 0 if they cannot */
    uint64_t several; /* the SEVERAL_ bit to set, or 0 */
};

#define BITS_BETWEEN(low, high) ((UINT64_C(1) << (high)) - (UINT64_C(1) << (low)))

static ALWAYS_INLINE struct tag_relation relation_of(uint64_t old, uint64_t own, uint64_t block_bit,
                                                     bool is_global) {
    const uint64_t difference = old ^ own;
    if (is_global && old == 0)
        return (struct tag_relation){0};
    if (difference >= block_bit)
        return (struct tag_relation){-block_bit, UINT64_MAX, KINDS_OF_GRID, SEVERAL_BLOCKS};
    if (difference >> PHASE_SHIFT)
        return (struct tag_relation){block_bit - (UINT64_C(1) << PHASE_SHIFT),
                                     .kept = KEPT_AT_BARRIER};
    if (difference >> WARP_SHIFT)
        return (struct tag_relation){BITS_BETWEEN(WARP_SHIFT, PHASE_SHIFT), UINT64_MAX,
                                     KINDS_OF_BLOCK, SEVERAL_WARPS};
    if (difference >> TIME_SHIFT)
        return (struct tag_relation){BITS_BETWEEN(TIME_SHIFT, WARP_SHIFT), .kept = KEPT_AT_MEETING};
    if (difference >> LANE_SHIFT)
        return (struct tag_relation){BITS_BETWEEN(LANE_SHIFT, TIME_SHIFT), UINT64_MAX,
                                     KINDS_OF_WARP, SEVERAL_LANES};
    return (struct tag_relation){.kept = UINT64_MAX}; /* the same thread */
}

static ALWAYS_INLINE bool relation_conflicts(struct tag_relation relation, uint64_t old,
                                             uint64_t own) {
    return relation.kinds && ((old | own) & relation.kinds) == relation.kinds;
}

/* In global memory, a tag that stays the same is not written, which spares other cores' caches. */
static ALWAYS_INLINE void tag_lane(uint64_t *tag, struct visit visit, bool is_global, uint32_t lane,
                                   struct findings *findings) {
    const uint64_t old = *tag, own = visit.tag + lane * visit.lane_step;
    const struct tag_relation relation = relation_of(old, own, visit.block_bit, is_global);
    const uint64_t next =
        (old & relation.kept) | (own & (~relation.kept | ALL_KINDS)) | relation.several;
    if (relation_conflicts(relation, old, own)) {
        findings->overwriting |= lane_bit(lane);
        findings->may_race |= next & (relation.kinds == KINDS_OF_GRID ? NOT_ONLY_STORES_IN_GRID
                                                                      : NOT_ONLY_STORES_IN_BLOCK);
    } else if (!relation.field && relation.kept) {
        findings->repeating |= lane_bit(lane);
    }
    if (!is_global || next != old)
        *tag = next;
}

/* The two commonest states of an element, which need less work than tag_lane does. */
enum shortcut {
    SHORTCUT_FIRST, /* nothing has accessed it yet; in shared memory, nothing since the barrier */
    SHORTCUT_OWN,   /* only this thread has, since the lanes last met */
};

/* Updates the tag if the element is in that state, and returns whether it was. */
static ALWAYS_INLINE bool take_shortcut(enum shortcut shortcut, uint64_t *tag, uint64_t own,
                                        bool is_global) {
    const uint64_t difference = *tag ^ own;
    if (shortcut == SHORTCUT_OWN ? difference > ALL_KINDS
        : is_global              ? *tag != 0
                                 : (int64_t)difference <= UINT32_MAX)
        return false;
    *tag = shortcut == SHORTCUT_OWN ? *tag | own : own;
    return true;
}

/* Goes through the lanes for as long as the shortcut holds, and returns those that are left. */
static ALWAYS_INLINE uint32_t take_shortcuts(enum shortcut shortcut, uint64_t *tags,
                                             struct visit visit, bool is_global, uint32_t lanes,
                                             const uint32_t *elements) {
    if (lanes == ALL_LANES) {
        FOR_ALL_LANES(lane) {
            if (!take_shortcut(shortcut, &tags[elements[lane]], visit.tag, is_global))
                return ALL_LANES << lane;
            visit.tag += visit.lane_step;
        }
        return 0;
    }
    FOR_EACH_LANE(lane, lanes) {
        if (!take_shortcut(shortcut, &tags[elements[lane]], visit.tag + lane * visit.lane_step,
                           is_global))
            return lanes & ALL_LANES << lane;
    }
    return 0;
}

static ALWAYS_INLINE void tag_lanes(uint64_t *tags, struct visit visit, bool is_global,
                                    uint32_t lanes, const uint32_t *elements,
                                    struct findings *findings) {
    if (visit.block_bit) { /* it is 0 for an asynchronous copy in global memory */
        const uint32_t not_first =
            take_shortcuts(SHORTCUT_FIRST, tags, visit, is_global, lanes, elements);
        lanes = take_shortcuts(SHORTCUT_OWN, tags, visit, is_global, not_first, elements);
        findings->repeating |= not_first ^ lanes;
    }
    FOR_EACH_LANE(lane, lanes) {
        tag_lane(&tags[elements[lane]], visit, is_global, lane, findings);
    }
}

typedef uint64_t four_tags __attribute__((vector_size(32), aligned(8), may_alias));

static ALWAYS_INLINE uint32_t four_ballot(const four_tags *conditions) {
#ifdef __AVX2__
    return (uint32_t)_mm256_movemask_pd((__m256d)*conditions);
#else
    return (uint32_t)(((*conditions)[0] & 1) | ((*conditions)[1] & 2) | ((*conditions)[2] & 4) |
                      ((*conditions)[3] & 8));
#endif
}

/* Does what tag_lane does, four lanes at a time, for lanes at consecutive elements. `tags[0]` is
 * that of lane 0, even if it is idle. It works out the relation once, for a "model" lane, and
 * updates the tags of all lanes that have the same one. The model is in the middle of the warp,
 * since in a stencil the lanes at the edges differ from the rest. Returns the lanes that are left,
 * which are all of them if the model may race. */
static ALWAYS_INLINE uint32_t tag_run(uint64_t *tags, struct visit visit, bool is_global,
                                      uint32_t lanes) {
    const uint32_t middle = lowest_lane(lanes >> 16 ? lanes & 0xffff0000 : lanes);
    const uint64_t model = visit.tag + middle * visit.lane_step;
    const struct tag_relation relation =
        relation_of(tags[middle], model, visit.block_bit, is_global);
    if (relation_conflicts(relation, tags[middle], model))
        return lanes;
    /* A lane has the model's relation if its old and new tags differ somewhere in the same field,
     * and in the `deciding` bits differ exactly as the model's do. */
    const uint64_t deciding = relation.field
                                  ? ~(relation.field | (relation.field - 1)) | relation.kinds
                              : relation.kept ? ~(uint64_t)ALL_KINDS
                                              : KINDS_OF_GRID;
    const uint64_t expected = (tags[middle] ^ model) & deciding, unexpected = !relation.field;
    const uint64_t taken = ~relation.kept | ALL_KINDS;
    four_tags own = visit.tag + (four_tags){0, 1, 2, 3} * visit.lane_step, bits = {1, 2, 4, 8};
    uint32_t done = 0;
    UNROLLED for (uint32_t i = 0; i < WARP_SIZE / 4; i++) {
        four_tags *four = (four_tags *)tags + i;
        const four_tags old = *four, difference = old ^ own;
        four_tags is_alike = (four_tags)((difference & deciding) == expected) &
                             ~(four_tags)((difference & relation.field) == unexpected);
        if (lanes != ALL_LANES)
            is_alike &= (four_tags)((bits & lanes) == bits);
        const four_tags change =
            (((old & relation.kept) | (own & taken) | relation.several) ^ old) & is_alike;
        if (!is_global || octet_has_any((const octet *)&change, UINT32_MAX))
            *four = old ^ change;
        done |= four_ballot(&is_alike) << 4 * i;
        own += 4 * visit.lane_step;
        bits <<= 4;
    }
    return lanes & ~done;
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

/* Whether a plain st that is about to run stores the same value as every store that it may race
 * with. Lanes that go to one address must agree with each other. If an earlier store there is not
 * ordered before them all, they must also agree with what memory holds. */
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
        if (size == 4) {
            _Alignas(32) uint32_t held[WARP_SIZE];
            words_gather(held, bytes, distances);
            FOR_ALL_LANES(lane) {
                held[lane] ^= values.low[lane];
            }
            changing = findings.overwriting & ~lanes_equal_to(held, 0);
        }
        FOR_EACH_LANE(lane, size == 4 ? 0 : findings.overwriting) {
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

/* Fills `elements` with the index of each lane's first element, counted from the lowest that any
 * lane accesses. Returns how many elements each lane covers.
 *
 * An access to only part of an element makes the grid run again with narrower elements. A load is
 * spared that, and counts as a load of the whole element, which can only add doubts. So a kernel
 * that works on float2 throughout may load one float at its end. */
static ALWAYS_INLINE uint64_t find_elements(const struct memory_access *access,
                                            const struct region *region, const struct reach *reach,
                                            uint32_t *elements) {
    struct shadow *shadow = region->shadow;
    const uint32_t bits = shadow->element_bits, within = (1U << bits) - 1;
    reach_distances(reach, elements);
    octet all = {(uint32_t)(reach->offset | access->size)};
    FOR_EACH_OCTET(i) {
        all |= ((octet *)elements)[i];
        ((octet *)elements)[i] =
            (((octet *)elements)[i] + ((uint32_t)reach->offset & within)) >> bits;
    }
    if (!octet_has_any(&all, within))
        return access->size >> bits;
    uint32_t ends = 0;
    for (uint32_t i = 0; i < 8; i++)
        ends |= all[i];
    if (access->kind != ACCESS_LOAD || access->size != (ends & -ends))
        machine_retry(access->warp->machine,
                      (struct precaution){precaution_key(region), .element_size = ends & -ends});
    if (!(shadow->widened_sizes & access->size))
        shadow->widened_sizes |= (uint32_t)access->size;
    return 1;
}

/* Whether each lane accesses exactly one element, and not asynchronously. Most accesses do. */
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
    if (fits && reach->row && reach->row->shape.pattern == PATTERN_RUN &&
        (!is_global || reach->lanes == ALL_LANES)) {
        /* Idle lanes' tags are written back unchanged, which only shared memory can allow. */
        uint64_t *tags = first - lowest_lane(reach->lanes);
        FOR_EACH_LANE(lane, reach->lanes == ALL_LANES ? tag_run(tags, visit, is_global, ALL_LANES)
                                                      : tag_run(tags, visit, false, reach->lanes)) {
            tag_lane(&tags[lane], visit, is_global, lane, &findings);
        }
    } else if (fits && reach->extent == access->size) {
        /* All lanes go to one address, so the first two are enough to show whether they race. */
        const uint32_t others = reach->lanes & (reach->lanes - 1);
        FOR_EACH_LANE(lane, reach->lanes & ~(others & (others - 1))) {
            tag_lane(first, visit, is_global, lane, &findings);
        }
    } else {
        _Alignas(32) uint32_t elements[WARP_SIZE];
        const uint64_t *end = first + find_elements(access, region, reach, elements);
        for (uint64_t *tags = first; tags < end; tags++) {
            /* Keeps the compiler from hoisting the work of 32 lanes out of this short loop. */
            __asm__("" : "+m"(elements));
            if (access->stage != STAGE_COMPLETED)
                tag_lanes(tags, visit, is_global, reach->lanes, elements, &findings);
            if (access->stage != STAGE_AT_ONCE && !is_global)
                tag_copy(tags, visit, reach->lanes, elements, access->stage);
        }
    }
    if (findings.overwriting && (findings.may_race || !reach->row ||
                                 !stores_agree(access->warp, region, reach, findings))) {
        /* Another core may have set a tag, and not yet stored its value. Blocks that store to the
         * same place need one thread anyway. */
        if (is_global && !findings.may_race && access->warp->machine->chunk)
            speculation_give_up(access->warp->machine);
        doubt(access->warp->machine, region);
    }
}

static UNSYNCHRONIZED void screen_shared(const struct memory_access *access,
                                         const struct region *region, const struct reach *reach) {
    screen_tags(access, region, reach, false);
}

static UNSYNCHRONIZED void screen_global(const struct memory_access *access,
                                         const struct region *region, const struct reach *reach) {
    screen_tags(access, region, reach, true);
}

/* An element's flag is the kind of its accesses, or 0 if there has been none. */
static UNSYNCHRONIZED void screen_flags(const struct memory_access *access,
                                        const struct region *region, const struct reach *reach) {
    const struct shadow *shadow = region->shadow;
    uint8_t *first = (uint8_t *)shadow->elements + (reach->offset >> shadow->element_bits);
    const uint8_t kind = (uint8_t)kind_in_grid(stamp_flags(access));
    const uint8_t refused = kind == KIND_BOTH ? KIND_BOTH : KIND_BOTH - kind;
    uint8_t found = 0;
    if (fits_elements(access, shadow, reach) && reach_is_run(reach)) {
        found = octet_has_any((const octet *)first, refused * 0x01010101U) ? refused : 0;
        memset(first, kind, WARP_SIZE);
    } else {
        _Alignas(32) uint32_t elements[WARP_SIZE];
        const uint8_t *end = first + find_elements(access, region, reach, elements);
        for (; first < end; first++) {
            FOR_EACH_LANE(lane, reach->lanes) {
                found |= first[elements[lane]];
                first[elements[lane]] = kind;
            }
        }
    }
    if (found & refused)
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
    const uint32_t *end = first + find_elements(access, region, reach, elements);
    uint32_t others = 0;
    for (; first < end; first++) {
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
