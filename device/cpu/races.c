/* Shadow memory: the latest accesses to each byte, against which a new one is held. */
#include "device/cpu/races.h"
#include "device/cpu/limits.h"

#include <inttypes.h>
#include <stdlib.h>

#define PAGE_BITS 10
#define PAGE_BYTES (1U << PAGE_BITS)
#define WIDEST_CELL_BITS 4
/* When more accesses than this to one byte are unordered, an earlier load is forgotten. */
#define MOST_STAMPS 4

enum stamp_flag {
    STAMP_USED = 1 << 0,
    STAMP_WRITES = 1 << 1,
    STAMP_STRONG = 1 << 2,
    STAMP_FOR_BLOCK = 1 << 3, /* strong only among the threads of its block */
    STAMP_ASYNC = 1 << 4,
};

/* One access. */
struct stamp {
    uint32_t block, time, rank; /* the last is its instruction's */
    uint8_t agent, flags;
    uint16_t thread;
};

/* A cell holds the stamps of 2^cell_bits bytes. A page starts with wide cells of one stamp, and
 * is split when an access is narrower, and deepened when a cell is full. */
struct shadow_page {
    uint32_t cell_bits, depth;
    struct shadow_page *next_spare;
    struct stamp stamps[];
};

/* An access that is being noted. */
struct probe {
    const struct memory_access *access;
    struct region *region;
    const struct clock *clock;
    struct stamp stamp;
    bool needs_proxy_fence;
    /* The cell that was checked last, as it was found, and what became of it. Its neighbours mostly
     * hold the same stamps but for their lanes, and then need no check. */
    struct stamp checked[MOST_STAMPS];
    uint32_t checked_depth;  /* 0 if there is none */
    uint32_t place, dropped; /* of the new stamp; and a bit for each other one that went */
};

/* A store that races with an earlier one unless it leaves `bytes` as they are. */
struct doubtful_store {
    struct warp *warp;
    const struct region *region;
    uint64_t offset, size;
    struct stamp earlier, later;
    uint8_t bytes[1 << WIDEST_CELL_BITS];
};

void races_start(struct machine *machine) {
    machine->races = NEW(machine->arena, struct races);
    machine->races->clocks = clock_store_new(machine->arena, volume(machine->launch->grid));
}

void races_reserve(struct machine *machine, uint64_t bytes) {
    machine->races->bytes += bytes;
    if (machine->races->bytes + machine->races->clocks.bytes <= LIMIT_RACE_BYTES)
        return;
    report_unavailable(machine->job, place_of_file(machine->program.module->source), "limit",
                       "--races needs more than its %" PRIu64 " GiB to remember the accesses",
                       LIMIT_RACE_BYTES >> 30);
    report_note(machine->job, NOWHERE, "use a smaller --grid, and smaller buffers");
    longjmp(machine->stop, 1);
}

/* ---- Reports ---- */

static const struct instruction *instruction_ranked(const struct machine *machine, uint32_t rank) {
    for (uint32_t i = 0; i < machine->program.routines.count; i++) {
        const struct routine *routine = machine->program.routines.items[i];
        for (uint32_t j = 0; j < routine->code_length; j++)
            if (routine->code[j].rank == rank)
                return &routine->code[j];
    }
    return machine->program.routines.items[0]->code;
}

static struct place place_of(const struct machine *machine, const struct stamp *stamp) {
    return place_in(machine->program.module,
                    instruction_ranked(machine, stamp->rank)->statement->span);
}

static const char *kind_of(const struct stamp *stamp) {
    if (stamp->flags & STAMP_ASYNC)
        return stamp->flags & STAMP_WRITES ? "asynchronous store" : "asynchronous load";
    return stamp->flags & STAMP_WRITES ? "store" : "load";
}

static const char *remedy_for(const struct stamp *earlier, const struct stamp *later) {
    if (earlier->flags & STAMP_ASYNC)
        return "wait for it first, with wait_group or its mbarrier; after a wait_group, other "
               "warps also need a barrier";
    if (later->flags & STAMP_ASYNC)
        return "if the other access is meant to come after this one, make it wait, with wait_group "
               "or the mbarrier; if before, put a barrier between them";
    return earlier->block == later->block
               ? "put a barrier between them, or make both atomic"
               : "blocks are ordered only by atomics, or by release and acquire at .gpu scope";
}

static _Noreturn void report_race(struct warp *warp, const struct region *region, uint64_t offset,
                                  const struct stamp *earlier, const struct stamp *later,
                                  const char *remedy) {
    struct machine *machine = warp->machine;
    const struct place there = place_of(machine, earlier);
    report_error(machine->job, place_of(machine, later), "race",
                 "data race: this %s at offset %" PRIu64
                 " of %s (%s memory), in %s, is not ordered after the %s of line %u",
                 kind_of(later), offset, region->label, space_name(region->space),
                 thread_name(machine, later->block, later->thread), kind_of(earlier),
                 job_line_number(machine->job, there));
    source_line_note(machine->job, machine->program.module, place_of(machine, later).span);
    report_note(machine->job, there, "the %s, in %s", kind_of(earlier),
                thread_name(machine, earlier->block, earlier->thread));
    source_line_note(machine->job, machine->program.module, there.span);
    fault_stop(warp, later->thread % WARP_SIZE, remedy ? remedy : remedy_for(earlier, later));
}

void races_compare_stores(struct machine *machine) {
    for (uint32_t i = 0; i < machine->races->doubtful.count; i++) {
        const struct doubtful_store *store = &machine->races->doubtful.items[i];
        if (memcmp(store->region->bytes + store->offset, store->bytes, store->size) != 0)
            report_race(store->warp, store->region, store->offset, &store->earlier, &store->later,
                        NULL);
    }
    machine->races->doubtful.count = 0;
}

/* ---- Pages ---- */

static uint32_t size_class(uint32_t cell_bits, uint32_t depth) {
    return PAGE_BITS - cell_bits + (uint32_t)__builtin_ctz(depth);
}

static struct shadow_page *page_new(struct machine *machine, uint32_t cell_bits, uint32_t depth) {
    const size_t size = sizeof(struct stamp) << size_class(cell_bits, depth);
    struct shadow_page **spare = &machine->races->spare_pages[size_class(cell_bits, depth)];
    struct shadow_page *page = *spare;
    if (page) {
        *spare = page->next_spare;
        memset(page->stamps, 0, size);
    } else {
        races_reserve(machine, size);
        page = arena_alloc(machine->arena, 1, sizeof *page + size);
    }
    page->cell_bits = cell_bits;
    page->depth = depth;
    return page;
}

static void page_drop(struct machine *machine, struct shadow_page *page) {
    if (!page)
        return;
    struct shadow_page **spare =
        &machine->races->spare_pages[size_class(page->cell_bits, page->depth)];
    page->next_spare = *spare;
    *spare = page;
}

static void page_reshape(struct machine *machine, struct shadow_page **page, uint32_t cell_bits,
                         uint32_t depth) {
    struct shadow_page *old = *page;
    *page = page_new(machine, cell_bits, depth);
    for (size_t cell = 0; old && cell < PAGE_BYTES >> cell_bits; cell++)
        for (size_t i = 0; i < old->depth; i++)
            (*page)->stamps[cell * depth + i] =
                old->stamps[(cell >> (old->cell_bits - cell_bits)) * old->depth + i];
    page_drop(machine, old);
}

static uint64_t page_count(const struct region *region) {
    return region->padded_size / PAGE_BYTES + 1;
}

void races_forget(struct machine *machine, struct region *region) {
    for (uint64_t i = 0; region->shadow && i < page_count(region); i++) {
        page_drop(machine, region->shadow[i]);
        region->shadow[i] = NULL;
    }
    if (region->space == SPACE_GLOBAL)
        region->shadow = NULL;
}

/* ---- Holding one access against another ---- */

static bool conflict(const struct stamp *a, const struct stamp *b) {
    const bool are_strong = (a->flags & b->flags & STAMP_STRONG) &&
                            (a->block == b->block || !((a->flags | b->flags) & STAMP_FOR_BLOCK));
    return ((a->flags | b->flags) & STAMP_WRITES) && !are_strong;
}

/* Whether all that conflicts with `earlier` also does with `later`. */
static bool covers(const struct stamp *later, const struct stamp *earlier) {
    return !(earlier->flags & ~later->flags & (STAMP_WRITES | STAMP_FOR_BLOCK)) &&
           !(later->flags & ~earlier->flags & STAMP_STRONG);
}

static bool is_known(const struct probe *probe, const struct stamp *earlier) {
    return order_knows(probe->access->warp, probe->clock, earlier->block,
                       (struct epoch){earlier->agent, earlier->time});
}

static bool is_in_flight(const struct stamp *stamp) {
    return stamp->time == NEVER.time;
}

/* Compilers let several warps store the same value, which is harmless. Whether a copy does is
 * known only when it completes; anything else about a copy was validated when it started. */
static void check_conflict(const struct probe *probe, const struct stamp *earlier, uint64_t offset,
                           uint64_t size) {
    const struct memory_access *access = probe->access;
    const bool both_store = access->kind == ACCESS_STORE && (earlier->flags & STAMP_WRITES);
    const bool both_copy = both_store && (earlier->flags & probe->stamp.flags & STAMP_ASYNC);
    if (access->stage == STAGE_COMPLETED ? !both_copy || is_in_flight(earlier) : both_copy)
        return;
    if (!both_store || access->stage == STAGE_STARTED || is_in_flight(earlier))
        report_race(access->warp, probe->region, offset, earlier, &probe->stamp, NULL);
    struct machine *machine = access->warp->machine;
    struct doubtful_store store = {access->warp, probe->region, offset,
                                   size,         *earlier,      .later = probe->stamp};
    memcpy(store.bytes, probe->region->bytes + offset, size);
    VECTOR_PUSH(machine->arena, &machine->races->doubtful, store);
}

static void check_proxy(const struct probe *probe, const struct stamp *earlier, uint64_t offset) {
    if ((earlier->flags & (STAMP_WRITES | STAMP_ASYNC)) == STAMP_WRITES &&
        earlier->block == probe->stamp.block &&
        earlier->time > probe->clock->times[FIRST_PROXIED + earlier->agent])
        report_race(probe->access->warp, probe->region, offset, earlier, &probe->stamp,
                    "bulk copies and wgmma see a store only after a fence.proxy.async");
}

/* Whether the new stamp is the same operation's, at a later stage or in a later round. */
static bool continues(const struct probe *probe, const struct stamp *earlier) {
    if (probe->access->stage == STAGE_MATRIX_OPERAND)
        return earlier->agent == probe->stamp.agent;
    return probe->access->stage == STAGE_COMPLETED && is_in_flight(earlier) &&
           earlier->rank == probe->stamp.rank && earlier->block == probe->stamp.block &&
           earlier->thread / WARP_SIZE == probe->stamp.thread / WARP_SIZE;
}

/* Drops the stamps that the new one stands for. Returns a free place, or NULL. */
static struct stamp *check_cell(const struct probe *probe, struct stamp *cell, uint32_t depth,
                                uint64_t offset, uint64_t size) {
    struct stamp *vacant = NULL;
    for (struct stamp *earlier = cell; earlier < cell + depth; earlier++) {
        if (!earlier->flags) {
        } else if (is_known(probe, earlier)) {
            if (probe->needs_proxy_fence)
                check_proxy(probe, earlier, offset);
            if (!covers(&probe->stamp, earlier))
                continue;
        } else if (!(earlier->flags & STAMP_ASYNC) || !continues(probe, earlier)) {
            if (conflict(earlier, &probe->stamp))
                check_conflict(probe, earlier, offset, size);
            continue;
        }
        *earlier = (struct stamp){0};
        vacant = vacant ? vacant : earlier;
    }
    return vacant;
}

/* The last load, or else the last stamp: the oldest ones stay. */
static struct stamp *least_useful(struct stamp *cell) {
    for (uint32_t i = MOST_STAMPS; i-- > 0;)
        if (!(cell[i].flags & STAMP_WRITES))
            return &cell[i];
    return &cell[MOST_STAMPS - 1];
}

static struct stamp *cell_at(struct shadow_page *page, uint64_t offset) {
    return &page->stamps[(offset % PAGE_BYTES >> page->cell_bits) * page->depth];
}

static void note_in_cell(struct probe *probe, struct shadow_page **page, uint64_t offset,
                         uint16_t thread) {
    struct machine *machine = probe->access->warp->machine;
    const uint32_t depth = (*page)->depth, doubtful = machine->races->doubtful.count;
    struct stamp *cell = cell_at(*page, offset);
    for (uint32_t i = 0; i < depth; i++)
        probe->checked[i] = cell[i];
    probe->stamp.thread = thread;
    struct stamp *place = check_cell(probe, cell, depth, offset, UINT64_C(1) << (*page)->cell_bits);
    if (!place && depth < MOST_STAMPS) {
        page_reshape(machine, page, (*page)->cell_bits, 2 * depth);
        cell = cell_at(*page, offset);
        place = cell + depth;
    }
    place = place ? place : least_useful(cell);
    *place = probe->stamp;
    probe->place = (uint32_t)(place - cell);
    probe->checked_depth =
        (*page)->depth == depth && machine->races->doubtful.count == doubtful ? depth : 0;
    probe->dropped = 0;
    for (uint32_t i = 0; i < depth; i++)
        probe->dropped |= probe->checked[i].flags && !cell[i].flags ? 1U << i : 0;
}

static ALWAYS_INLINE bool are_alike(const struct stamp *a, const struct stamp *b, uint32_t depth) {
    static const union {
        struct stamp stamp;
        uint64_t words[2];
    } LANE = {.stamp.thread = WARP_SIZE - 1};
    uint64_t difference[2] = {0};
    UNROLLED for (uint32_t i = 0; i < depth; i++) {
        uint64_t first[2], second[2];
        memcpy(first, &a[i], sizeof first);
        memcpy(second, &b[i], sizeof second);
        difference[0] |= first[0] ^ second[0];
        difference[1] |= first[1] ^ second[1];
    }
    return !(difference[0] | (difference[1] & ~LANE.words[1]));
}

static ALWAYS_INLINE void note(struct probe *probe, uint64_t offset, uint32_t lane) {
    const uint16_t thread = (uint16_t)(probe->access->warp->index * WARP_SIZE + lane);
    const uint64_t end = offset + probe->access->size;
    const uint32_t bits = (uint32_t)__builtin_ctzll(offset | end | 1U << WIDEST_CELL_BITS);
    while (offset < end) {
        struct shadow_page **page = &probe->region->shadow[offset / PAGE_BYTES];
        if (!*page || (*page)->cell_bits > bits)
            page_reshape(probe->access->warp->machine, page, bits, *page ? (*page)->depth : 1);
        const uint32_t depth = (*page)->depth, size = 1U << (*page)->cell_bits;
        struct stamp *cell = cell_at(*page, offset);
        if (depth == probe->checked_depth &&
            (depth == MOST_STAMPS ? are_alike(cell, probe->checked, MOST_STAMPS)
                                  : are_alike(cell, probe->checked, depth))) {
            for (uint32_t left = probe->dropped; left; left &= left - 1)
                cell[__builtin_ctz(left)] = (struct stamp){0};
            cell[probe->place] = probe->stamp;
            cell[probe->place].thread = thread;
        } else {
            note_in_cell(probe, page, offset, thread);
        }
        offset += size;
    }
}

/* False for memory that nothing can write. */
static bool probe_start(const struct memory_access *access, struct region *region,
                        struct probe *probe) {
    const struct warp *warp = access->warp;
    if (region->space != SPACE_GLOBAL && region->space != SPACE_SHARED)
        return false;
    if (!region->shadow) {
        races_reserve(warp->machine, page_count(region) * sizeof(void *));
        region->shadow = NEW_ARRAY(warp->machine->arena, struct shadow_page *, page_count(region));
    }
    const uint32_t modifiers = warp->current->modifiers;
    const bool is_async = access->stage != STAGE_AT_ONCE;
    const bool is_strong = access->is_mbarrier || (modifiers & MOD_STRONG);
    const struct epoch epoch = !is_async                        ? order_now(warp)
                               : access->stage == STAGE_STARTED ? NEVER
                                                                : access->completion;
    const int flags = STAMP_USED | (access->kind & ACCESS_STORE ? STAMP_WRITES : 0) |
                      (is_strong ? STAMP_STRONG : 0) | (is_async ? STAMP_ASYNC : 0) |
                      ((modifiers & MOD_CTA) && !access->is_mbarrier ? STAMP_FOR_BLOCK : 0);
    *probe = (struct probe){
        .access = access,
        .region = region,
        .clock = &warp->block->order->warps[warp->index].now,
        .stamp = {warp->block->index, epoch.time, warp->current->rank, (uint8_t)epoch.agent,
                  .flags = (uint8_t)flags},
        .needs_proxy_fence = is_async && access->stage != STAGE_COMPLETED &&
                             access->kind == ACCESS_LOAD && region->space == SPACE_SHARED,
    };
    return true;
}

void races_note(const struct memory_access *access, struct region *region, uint32_t lane,
                uint64_t offset) {
    struct probe probe;
    if (!probe_start(access, region, &probe))
        return;
    note(&probe, offset, lane);
}

void races_note_lanes(const struct memory_access *access, struct region *region, uint32_t lanes,
                      const uint32_t *offsets) {
    struct probe probe;
    if (!probe_start(access, region, &probe))
        return;
    /* Lanes often share addresses, and the first of them speaks for the rest. */
    uint32_t seen[WARP_SIZE];
    memset(seen, 0xff, sizeof seen);
    const uint32_t shift = (uint32_t)__builtin_ctzll(access->size);
    FOR_EACH_LANE(lane, lanes) {
        uint32_t *slot = &seen[(offsets[lane] >> shift) % WARP_SIZE];
        if (*slot == offsets[lane])
            continue;
        *slot = offsets[lane];
        note(&probe, offsets[lane], lane);
    }
}
