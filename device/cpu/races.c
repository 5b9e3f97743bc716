/* The exact check of --races. Memory is divided into cells, each with the stamps of up to four
 * earlier accesses. A new access is compared with each stamp in its cells:
 *
 * - If the warp's clock shows that the earlier access happened before, there is no race. The stamp
 *   is dropped if whatever would race with it would also race with the new access.
 * - If the same warp made it since its lanes last met, it is a "fellow". Then the two race only if
 *   they conflict and come from different lanes that have not met.
 * - Otherwise they race if they conflict: one writes, and they are not both strong. */
#include "device/cpu/shadow.h"

#define WIDEST_CELL_BITS 9 /* a warp's widest access */
#define DOUBTFUL_BYTES 16
/* When more accesses than this to one byte are unordered, an earlier load is forgotten. */
#define MOST_STAMPS 4

/* An access that is being noted. */
struct probe {
    const struct memory_access *access;
    struct region *region;
    const struct clock *clock;
    struct stamp stamp;
    uint64_t size; /* for each lane */
    bool needs_proxy_fence, checks_lanes;
    bool is_lane_by_lane; /* so the earlier lanes of the same instruction have left their stamps */
    uint32_t converged;   /* the time at which all lanes of the warp were last ordered */
    uint32_t twin;        /* that the new stamp gets in the cell that is being checked */
    /* The cell that was checked last, as it was found, and what the check did to it. Its neighbours
     * mostly hold the same stamps except for their lanes, and then the same is done to them. */
    struct stamp checked[MOST_STAMPS];
    uint32_t checked_depth; /* 0 if there is no cell to go by */
    uint32_t place;         /* where the new stamp went */
    uint32_t dropped;       /* a bit for each stamp that was dropped */
    uint32_t fellows;       /* a bit for each fellow, which is checked anew in every cell */
};

/* A store that races with an earlier one unless it stores the same value. The check comes before
 * the store, so it saves the `bytes` that are there, to compare them after the instruction. */
struct doubtful_store {
    struct warp *warp;
    const struct region *region;
    uint64_t offset, size;
    struct stamp earlier, later;
    uint8_t bytes[DOUBTFUL_BYTES];
};

void races_compare_stores(struct machine *machine) {
    for (uint32_t i = 0; i < machine->races->doubtful.count; i++) {
        const struct doubtful_store *store = &machine->races->doubtful.items[i];
        if (memcmp(store->region->bytes + store->offset, store->bytes, store->size) != 0)
            shadow_report(store->warp, store->region, store->offset, &store->earlier, &store->later,
                          NULL);
    }
    machine->races->doubtful.count = 0;
}

/* ---- Checking one access against another ---- */

static bool conflict(const struct stamp *a, const struct stamp *b) {
    const bool are_strong = (a->flags & b->flags & STAMP_STRONG) &&
                            (a->block == b->block || !((a->flags | b->flags) & STAMP_FOR_BLOCK));
    return ((a->flags | b->flags) & STAMP_WRITES) && !are_strong;
}

/* Whether every access that races with `earlier` also races with `later`. A store does not cover
 * the load that its warp made before it. In `sum = total; total = 0;`, another warp's `total = 0`
 * stores the same value as the store, and races only with the load. */
static bool covers(const struct stamp *later, const struct stamp *earlier) {
    if (later->flags == (STAMP_USED | STAMP_WRITES) && (earlier->flags & STAMP_READS) &&
        earlier->agent == later->agent && earlier->block == later->block)
        return false;
    return !(earlier->flags & ~later->flags & (STAMP_WRITES | STAMP_FOR_BLOCK)) &&
           !(later->flags & ~earlier->flags & STAMP_STRONG);
}

/* Whether the earlier access happened before the new one. */
static bool is_known(const struct probe *probe, const struct stamp *earlier) {
    const struct clock_store *store = &probe->access->warp->machine->races->clocks;
    return earlier->time <= clock_time(store, probe->clock, earlier->block, earlier->agent);
}

static bool is_in_flight(const struct stamp *stamp) {
    return stamp->time == NEVER.time;
}

/* Whether the same warp made it, with nothing since that orders all of its lanes. */
static bool is_fellow(const struct probe *probe, const struct stamp *earlier) {
    return probe->checks_lanes && earlier->time >= probe->converged &&
           earlier->agent == probe->stamp.agent && earlier->block == probe->stamp.block &&
           !(earlier->flags & STAMP_ASYNC);
}

static void name_lane(struct stamp *stamp, uint32_t lane) {
    stamp->thread = (stamp->thread - lane_of(stamp) + lane) & 0x7ffU;
}

/* For two stamps of one warp: whether lane `second` made the later after it met lane `first`. */
static bool lanes_have_met(const struct warp *warp, const struct stamp *earlier, uint32_t first,
                           const struct stamp *later, uint32_t second) {
    return earlier->time < later->time &&
           earlier->time <= warp->block->order->lanes[warp->index].known[second][first];
}

/* For two stamps of one warp, each of which stands for one or two lanes. If a lane of `later` does
 * not follow a lane of `earlier`, makes the stamps name those two and returns true. */
static bool name_unordered_lanes(const struct warp *warp, struct stamp *earlier,
                                 struct stamp *later) {
    for (uint32_t pair = 0; pair < 4; pair++) {
        const uint32_t first = pair & 1 ? earlier->twin : lane_of(earlier);
        const uint32_t second = pair & 2 ? later->twin : lane_of(later);
        if (first == second || lanes_have_met(warp, earlier, first, later, second))
            continue;
        name_lane(earlier, first);
        name_lane(later, second);
        return true;
    }
    return false;
}

/* For two accesses that conflict and are not ordered. That is a race, unless both store the same
 * value, as compilers let several warps do. A copy's value is known only when it completes, so two
 * copies are compared then. All else about a copy is checked when it starts. */
static void check_conflict(const struct probe *probe, const struct stamp *earlier, uint64_t offset,
                           uint64_t size) {
    const struct memory_access *access = probe->access;
    const bool both_store = access->kind == ACCESS_STORE && !(earlier->flags & STAMP_READS);
    const bool both_copy = both_store && (earlier->flags & probe->stamp.flags & STAMP_ASYNC);
    if (access->stage == STAGE_COMPLETED ? !both_copy || is_in_flight(earlier) : both_copy)
        return;
    const bool is_certain = !both_store || access->stage == STAGE_STARTED || is_in_flight(earlier);
    /* Go through the cell in pieces so small that each has one thread on either side. */
    const uint32_t bits = (uint32_t)__builtin_ctzll(
        size | DOUBTFUL_BYTES | (earlier->step ? 1U << (earlier->step - 1) : 0) |
        (probe->stamp.step ? 1U << (probe->stamp.step - 1) : 0));
    for (uint64_t at = 0; at < size; at += 1U << bits) {
        struct doubtful_store store = {access->warp,
                                       probe->region,
                                       offset + at,
                                       1U << bits,
                                       stamp_part(*earlier, at, bits),
                                       .later = stamp_part(probe->stamp, at, bits)};
        if (is_fellow(probe, earlier) &&
            !name_unordered_lanes(access->warp, &store.earlier, &store.later))
            continue;
        if (is_certain)
            shadow_report(access->warp, probe->region, store.offset, &store.earlier, &store.later,
                          NULL);
        memcpy(store.bytes, probe->region->bytes + store.offset, store.size);
        VECTOR_PUSH(access->warp->machine->arena, &access->warp->machine->races->doubtful, store);
    }
}

/* For two accesses of one warp, which race if they conflict and their lanes are not ordered. If the
 * new stamp is about to replace the earlier one, it keeps that one's lane as its twin. */
static ALWAYS_INLINE void meet_fellow(struct probe *probe, const struct stamp *earlier,
                                      uint64_t offset, uint64_t size) {
    struct stamp *stamp = &probe->stamp;
    const bool is_shared = earlier->twin != lane_of(earlier);
    if (earlier->thread == stamp->thread && earlier->step == stamp->step && !is_shared &&
        stamp->twin == lane_of(stamp))
        return;
    /* If the earlier stamp is of several lanes that stored one value, any lane may load that value
     * without a __syncwarp, or run the same store again. */
    const bool is_repeat = earlier->rank == stamp->rank && (is_shared || probe->is_lane_by_lane);
    const bool is_harmless =
        (earlier->flags & STAMP_WRITES) && (stamp->flags & STAMP_WRITES ? is_repeat : is_shared);
    const bool have_met =
        !earlier->step && !stamp->step && !is_shared && stamp->twin == lane_of(stamp) &&
        lanes_have_met(probe->access->warp, earlier, lane_of(earlier), stamp, lane_of(stamp));
    if (conflict(earlier, stamp) && !is_harmless && !have_met)
        check_conflict(probe, earlier, offset, size);
    if (stamp->twin == lane_of(stamp) && earlier->time == stamp->time &&
        earlier->step == stamp->step && covers(stamp, earlier))
        probe->twin = earlier->thread == stamp->thread ? earlier->twin : lane_of(earlier);
}

/* A bulk copy or a wgmma that loads from shared memory needs more than a barrier after a store. */
static void check_proxy(const struct probe *probe, const struct stamp *earlier, uint64_t offset) {
    if ((earlier->flags & (STAMP_WRITES | STAMP_ASYNC)) == STAMP_WRITES &&
        earlier->block == probe->stamp.block &&
        earlier->time > probe->clock->times[FIRST_PROXIED + earlier->agent])
        shadow_report(probe->access->warp, probe->region, offset, earlier, &probe->stamp,
                      "bulk copies and wgmma see a store only after a fence.proxy.async");
}

/* Whether the new stamp belongs to the same asynchronous operation as the earlier one: it is the
 * completion of that copy, or the next wgmma of that warpgroup. */
static bool continues(const struct probe *probe, const struct stamp *earlier) {
    if (probe->access->stage == STAGE_MATRIX_OPERAND)
        return earlier->agent == probe->stamp.agent;
    return probe->access->stage == STAGE_COMPLETED && is_in_flight(earlier) &&
           earlier->rank == probe->stamp.rank && earlier->block == probe->stamp.block &&
           earlier->thread / WARP_SIZE == probe->stamp.thread / WARP_SIZE;
}

/* Checks the new stamp against the one at `place` in its cell. True if that can be dropped. */
static ALWAYS_INLINE bool check_stamp(struct probe *probe, const struct stamp *earlier,
                                      uint32_t place, uint64_t offset, uint64_t size) {
    const struct stamp *stamp = &probe->stamp;
    if (is_fellow(probe, earlier)) {
        probe->fellows |= 1U << place;
        meet_fellow(probe, earlier, offset, size);
        return covers(stamp, earlier) && earlier->step == stamp->step &&
               (earlier->time == stamp->time || (stamp->flags & STAMP_WRITES));
    }
    if (is_known(probe, earlier)) {
        if (probe->needs_proxy_fence)
            check_proxy(probe, earlier, offset);
        return covers(stamp, earlier);
    }
    if ((earlier->flags & STAMP_ASYNC) && continues(probe, earlier))
        return true;
    if (conflict(earlier, stamp))
        check_conflict(probe, earlier, offset, size);
    return false;
}

/* The place of the stamp to evict from a full cell: the last load, or else the last stamp. */
static uint32_t least_useful(const struct stamp *cell) {
    for (uint32_t i = MOST_STAMPS; i-- > 0;)
        if (!(cell[i].flags & STAMP_WRITES))
            return i;
    return MOST_STAMPS - 1;
}

static struct stamp *cell_at(struct shadow_page *page, uint64_t offset) {
    return &page->stamps[(offset % PAGE_BYTES >> page->cell_bits) * page->depth];
}

/* Checks one cell in full, stores the new stamp, and remembers what it did for the next cell. */
static ALWAYS_INLINE void note_in_cell(struct probe *probe, struct shadow_page **page,
                                       struct stamp *cell, uint64_t offset) {
    struct machine *machine = probe->access->warp->machine;
    const uint32_t depth = (*page)->depth, doubtful = machine->races->doubtful.count;
    uint32_t vacant = 0;
    probe->fellows = probe->dropped = 0;
    for (uint32_t i = 0; i < depth; i++) {
        probe->checked[i] = cell[i];
        if (!cell[i].flags) {
            vacant |= 1U << i;
        } else if (check_stamp(probe, &cell[i], i, offset, UINT64_C(1) << (*page)->cell_bits)) {
            cell[i] = (struct stamp){0};
            probe->dropped |= 1U << i;
        }
    }
    vacant |= probe->dropped;
    probe->checked_depth = machine->races->doubtful.count == doubtful ? depth : 0;
    probe->place = vacant ? lowest_lane(vacant) : depth < MOST_STAMPS ? depth : least_useful(cell);
    if (probe->place == depth) {
        shadow_reshape(machine, page, (*page)->cell_bits, 2 * depth);
        cell = cell_at(*page, offset);
        probe->checked_depth = 0;
    }
    struct stamp stamp = probe->stamp;
    stamp.twin = probe->twin % WARP_SIZE;
    cell[probe->place] = stamp;
}

/* ---- Runs of cells ---- */

/* A stamp as two words. The lanes that it names are in the second. */
typedef uint64_t stamp_words
    __attribute__((vector_size(sizeof(struct stamp)), aligned(4), may_alias));

static ALWAYS_INLINE stamp_words words_of(struct stamp stamp) {
    stamp_words words;
    memcpy(&words, &stamp, sizeof words);
    return words;
}

/* Whether two cells hold the same stamps, except for their lanes. An octet holds two stamps. */
static ALWAYS_INLINE bool are_alike(const struct stamp *a, const struct stamp *b, uint32_t depth) {
    static const struct stamp LANES[2] = {{.thread = WARP_SIZE - 1, .twin = WARP_SIZE - 1},
                                          {.thread = WARP_SIZE - 1, .twin = WARP_SIZE - 1}};
    if (depth == 1) {
        const stamp_words difference = (words_of(*a) ^ words_of(*b)) & ~words_of(*LANES);
        return !(difference[0] | difference[1]);
    }
    octet difference = *(const octet *)a ^ *(const octet *)b;
    if (depth == MOST_STAMPS)
        difference |= ((const octet *)a)[1] ^ ((const octet *)b)[1];
    difference &= ~*(const octet *)LANES;
    return !octet_has_any(&difference, UINT32_MAX);
}

/* Repeats the last check in up to `count` cells, for as long as they are like the one checked.
 * From each cell to the next, the stamp goes on by so many `lanes`. Returns how many were done. */
static ALWAYS_INLINE uint32_t repeat_in_cells(const struct probe *probe, struct stamp *cells,
                                              uint32_t count, struct stamp stamp, uint32_t lanes,
                                              uint32_t depth) {
    const stamp_words step = words_of((struct stamp){.thread = lanes & 31, .twin = lanes & 31});
    const uint32_t place = probe->place;
    /* Mostly no more than one stamp is dropped, and that one needs no loop. */
    const uint32_t dropped = probe->dropped & ~(1U << place);
    const uint32_t first = dropped ? lowest_lane(dropped) : place, more = dropped & (dropped - 1);
    stamp_words words = words_of(stamp);
    uint32_t done = 0;
    for (; done < count && are_alike(cells, probe->checked, depth); done++) {
        ((stamp_words *)cells)[first] = (stamp_words){0};
        for (uint32_t left = more; left; left &= left - 1)
            cells[lowest_lane(left)] = (struct stamp){0};
        ((stamp_words *)cells)[place] = words;
        cells += depth;
        words += step;
    }
    return done;
}

/* Checks and stamps the cells of `count` lanes from `lane` on, each of which starts where the one
 * before it ends. A cell that differs from the one checked last gets the full check. One that is
 * alike needs only its fellows checked, and if it has none, a whole stretch is done at once. */
static ALWAYS_INLINE void note_run(struct probe *probe, uint64_t start, uint32_t lane,
                                   uint32_t twin, uint32_t count) {
    const uint64_t end = start + count * probe->size;
    const uint32_t bits = (uint32_t)__builtin_ctzll(start | end | 1U << WIDEST_CELL_BITS);
    struct stamp whole = probe->stamp;
    name_lane(&whole, lane);
    whole.twin = twin % WARP_SIZE;
    whole.step = count > 1 ? ((uint32_t)__builtin_ctzll(probe->size) + 1) & 7 : 0;
    for (uint64_t offset = start, done; offset < end; offset += done) {
        struct shadow_page **page = &probe->region->shadow->pages[offset / PAGE_BYTES];
        if (!*page || (*page)->cell_bits > bits)
            shadow_reshape(probe->access->warp->machine, page, bits, *page ? (*page)->depth : 1);
        const uint32_t depth = (*page)->depth, cell_bits = (*page)->cell_bits;
        struct stamp *cell = cell_at(*page, offset);
        const struct stamp stamp = stamp_part(whole, offset - start, cell_bits);
        done = UINT64_C(1) << cell_bits;
        const bool is_alike = depth == probe->checked_depth && stamp.step == probe->stamp.step &&
                              are_alike(cell, probe->checked, depth);
        probe->stamp = stamp;
        probe->twin = stamp.twin;
        if (!is_alike) {
            note_in_cell(probe, page, cell, offset);
        } else if (probe->fellows || (count > 1 ? done < probe->size : offset + done == end)) {
            for (uint32_t left = probe->fellows; left; left &= left - 1)
                meet_fellow(probe, &cell[__builtin_ctz(left)], offset, done);
            for (uint32_t left = probe->dropped; left; left &= left - 1)
                cell[lowest_lane(left)] = (struct stamp){0};
            cell[probe->place] = stamp;
            cell[probe->place].twin = probe->twin % WARP_SIZE;
        } else {
            const uint64_t page_end = aligned_up(offset + 1, PAGE_BYTES);
            const uint32_t left =
                (uint32_t)(((end < page_end ? end : page_end) - offset) >> cell_bits);
            const uint32_t lanes = count > 1 ? (uint32_t)done >> (whole.step - 1) : 0;
            done *= depth == 1   ? repeat_in_cells(probe, cell, left, stamp, lanes, 1)
                    : depth == 2 ? repeat_in_cells(probe, cell, left, stamp, lanes, 2)
                                 : repeat_in_cells(probe, cell, left, stamp, lanes, MOST_STAMPS);
        }
    }
}

/* note_run is compiled twice, since the copy for a single lane is far shorter. */
static __attribute__((noinline)) void note_lane(struct probe *probe, uint64_t start, uint32_t lane,
                                                uint32_t twin) {
    note_run(probe, start, lane, twin, 1);
}

static __attribute__((noinline)) void note_neighbours(struct probe *probe, uint64_t start,
                                                      uint32_t lane, uint32_t count) {
    note_run(probe, start, lane, lane, count);
}

/* Two lanes of one store go to the same place. Which of them wins is not defined. */
static void compare_lanes(const struct probe *probe, uint64_t offset, uint32_t first,
                          uint32_t second) {
    struct warp *warp = probe->access->warp;
    if (!probe->checks_lanes ||
        (probe->stamp.flags & (STAMP_WRITES | STAMP_STRONG)) != STAMP_WRITES ||
        !statement_is(warp->current->statement, OP_ST))
        return;
    const struct operand_slots *value = &warp->current->operands[1];
    for (uint32_t i = 0; i < value->count; i++) {
        if (slot_read(warp, &value->slots[i], first) == slot_read(warp, &value->slots[i], second))
            continue;
        struct stamp earlier = probe->stamp, later = probe->stamp;
        name_lane(&earlier, first);
        name_lane(&later, second);
        shadow_report(
            warp, probe->region, offset, &earlier, &later,
            "the lanes of one warp store different values here: let only one of them store");
    }
}

/* The length of the run from `lane` on: each lane takes part, and follows the one before it. */
static ALWAYS_INLINE uint32_t run_length(uint32_t followers, uint32_t lane) {
    return (uint32_t)__builtin_ctzll(~((uint64_t)followers >> lane >> 1)) + 1;
}

/* A scattered store mostly finds an empty cell of just its size. False if it does not. */
static ALWAYS_INLINE bool fill_empty_cell(const struct probe *probe, uint64_t offset,
                                          stamp_words stamp) {
    struct shadow_page *page = probe->region->shadow->pages[offset / PAGE_BYTES];
    if (!page || page->depth > 1 || probe->size != 1U << page->cell_bits ||
        (offset & (probe->size - 1)) || cell_at(page, offset)->flags)
        return false;
    *(stamp_words *)cell_at(page, offset) = stamp;
    return true;
}

/* Each lane of a scattered access would miss the cache twice: for its page, and for its cell. */
static void prefetch_cells(const struct probe *probe, const struct reach *reach,
                           const uint32_t *distances, uint32_t lanes) {
    FOR_EACH_LANE(lane, reach->extent > 64 * PAGE_BYTES ? lanes : 0) {
        const uint64_t offset = reach->offset + distances[lane];
        struct shadow_page *page = probe->region->shadow->pages[offset / PAGE_BYTES];
        if (page)
            __builtin_prefetch(cell_at(page, offset));
    }
}

/* Splits any access into runs of lanes at consecutive addresses. */
static void note_lanes(struct probe *probe, const struct reach *reach) {
    _Alignas(32) uint32_t offsets[WARP_SIZE];
    reach_distances(reach, offsets);
    uint32_t lanes = reach->lanes;
    const uint32_t size = (uint32_t)probe->size, shift = (uint32_t)__builtin_ctz(size);
    uint32_t follows[WARP_SIZE], ascends[WARP_SIZE];
    follows[0] = ascends[0] = 0;
    UNROLLED for (uint32_t lane = 1; lane < WARP_SIZE; lane++) {
        follows[lane] = offsets[lane] == offsets[lane - 1] + size;
        ascends[lane] = offsets[lane] > offsets[lane - 1];
    }
    uint32_t followers =
        size == 1U << shift && size <= 16 ? words_ballot(follows) & lanes & lanes << 1 : 0;
    const bool are_distinct =
        !(lanes & (lanes + (lanes & -lanes))) && !(lanes & lanes << 1 & ~words_ballot(ascends));
    /* Lanes that share an address get one stamp: that of the first, with the last as its twin. */
    uint8_t twins[WARP_SIZE] = {0}, seen[2 * WARP_SIZE] = {0};
    uint32_t paired = 0;
    FOR_EACH_LANE(lane, are_distinct ? 0 : lanes) {
        uint32_t slot = (offsets[lane] >> shift) * UINT32_C(0x9e3779b1) >> 26;
        while (seen[slot] && offsets[seen[slot] - 1] != offsets[lane])
            slot = (slot + 1) % COUNT_OF(seen);
        if (!seen[slot]) {
            seen[slot] = (uint8_t)(lane + 1);
            continue;
        }
        const uint32_t first = seen[slot] - 1U;
        compare_lanes(probe, reach->offset + offsets[lane], first, lane);
        twins[first] = (uint8_t)lane;
        paired |= lane_bit(first);
        lanes &= ~lane_bit(lane);
    }
    prefetch_cells(probe, reach, offsets, lanes & ~followers);
    followers &= lanes & ~paired & (lanes & ~paired) << 1;
    const stamp_words of_lane_0 = words_of(probe->stamp),
                      step = words_of((struct stamp){.thread = 1, .twin = 1});
    FOR_EACH_LANE(lane, lanes & ~followers) {
        const uint64_t start = reach->offset + offsets[lane];
        if (run_length(followers, lane) > 1)
            note_neighbours(probe, start, lane, run_length(followers, lane));
        else if (paired & lane_bit(lane))
            note_lane(probe, start, lane, twins[lane]);
        else if (!fill_empty_cell(probe, start, of_lane_0 + (stamp_words){0, step[1] * lane}))
            note_lane(probe, start, lane, lane);
    }
}

static ALWAYS_INLINE void probe_start(struct probe *probe, const struct memory_access *access,
                                      struct region *region) {
    const struct warp *warp = access->warp;
    const bool is_async = access->stage != STAGE_AT_ONCE;
    const struct epoch epoch = !is_async                        ? order_now(warp)
                               : access->stage == STAGE_STARTED ? NEVER
                                                                : access->completion;
    region->shadow->has_stamps = true;
    region->shadow->has_async_stamps |= is_async;
    probe->access = access;
    probe->region = region;
    probe->clock = &order_of(warp)->now;
    probe->stamp = (struct stamp){warp->block->index,
                                  epoch.time,
                                  warp->current->rank,
                                  epoch.agent & 0x7fU,
                                  .flags = stamp_flags(access) & 0x3fU,
                                  .thread = warp->index * WARP_SIZE & 0x7ffU};
    probe->size = access->size;
    probe->needs_proxy_fence = is_async && access->stage != STAGE_COMPLETED &&
                               access->kind == ACCESS_LOAD && region->space == SPACE_SHARED;
    probe->checks_lanes = !is_async && !warp->machine->program.lanes_in_lockstep;
    probe->converged = order_of(warp)->converged;
    probe->checked_depth = probe->fellows = probe->dropped = probe->place = 0;
}

void stamps_note(const struct memory_access *access, struct region *region,
                 const struct reach *reach) {
    struct probe probe;
    probe_start(&probe, access, region);
    probe.is_lane_by_lane = !reach->row;
    const uint32_t lane = lowest_lane(reach->lanes);
    if (is_one_lane(reach->lanes))
        note_lane(&probe, reach->offset, lane, lane);
    else if (reach->extent == probe.size && access->kind == ACCESS_LOAD)
        note_lane(&probe, reach->offset, lane, 31 - (uint32_t)__builtin_clz(reach->lanes));
    else if (reach_is_run(reach) && probe.size <= 16 && !(probe.size & (probe.size - 1)))
        note_neighbours(&probe, reach->offset, 0, WARP_SIZE);
    else
        note_lanes(&probe, reach);
}
