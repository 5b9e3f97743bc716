#include "device/cpu/footprint.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define PAGE_WORDS 16
#define PAGE_BITS (UINT64_C(64) * PAGE_WORDS)
/* With this grain, a page of a footprint covers one page of the journal. */
#define WIDEST_GRAIN (JOURNAL_PAGE_BYTES / PAGE_BITS)

union footprint_bits {
    uint64_t words[PAGE_WORDS];
    union footprint_bits *next_spare;
};

struct footprint_page {
    union footprint_bits *bits[MARK_COUNT]; /* NULL where nothing has that mark */
};

/* The bitmaps of one region. An access that is narrower than the grain marks its neighbours too,
 * which at worst looks like a conflict. */
struct region_marks {
    uint32_t grain_shift;
    struct footprint_page *shared;
    struct footprint_page *by_thread[]; /* each is NULL until its thread comes here */
};

/* ---- Marking ---- */

/* calloc leaves a large table untouched, so only the pages in use cost anything. */
static struct footprint_page *table_new(struct arena *arena, const struct region *region,
                                        uint32_t grain_shift) {
    const uint64_t count = (region->padded_size >> grain_shift) / PAGE_BITS + 1;
    struct footprint_page *table = calloc(count, sizeof *table);
    if (!table)
        arena_fail(arena);
    arena_defer(arena, free, table);
    return table;
}

static struct region_marks *marks_of(const struct footprint *footprint, const struct region *region,
                                     uint32_t grain) {
    struct touch *touch = region->touch;
    if (!touch->marks) {
        struct region_marks *marks = arena_alloc(
            footprint->arena, 1, sizeof *marks + footprint->team->size * sizeof(void *));
        marks->grain_shift = (uint32_t)__builtin_ctz(grain | WIDEST_GRAIN);
        marks->shared = table_new(footprint->arena, region, marks->grain_shift);
        atomic_compare_exchange_strong(&touch->marks, &(struct region_marks *){NULL}, marks);
    }
    struct region_marks *marks = touch->marks;
    if (!marks->by_thread[footprint->thread])
        marks->by_thread[footprint->thread] =
            table_new(footprint->arena, region, marks->grain_shift);
    return marks;
}

static bool is_empty(const struct footprint_page *page) {
    return !page->bits[MARK_READ] && !page->bits[MARK_WRITTEN] && !page->bits[MARK_STRONG];
}

static __attribute__((noinline)) void add_bits(struct footprint *footprint,
                                               const struct region_marks *marks, uint64_t index,
                                               enum mark mark) {
    struct footprint_page *page = &marks->by_thread[footprint->thread][index];
    if (is_empty(page))
        VECTOR_PUSH(footprint->arena, &footprint->unmerged,
                    (struct footprint_pair){page, &marks->shared[index]});
    union footprint_bits *bits = footprint->spares;
    if (bits)
        footprint->spares = bits->next_spare;
    page->bits[mark] =
        bits ? memset(bits, 0, sizeof *bits) : NEW(footprint->arena, union footprint_bits);
}

/* From bit `first` to bit `last` of a region, which lie in this page. */
static ALWAYS_INLINE void set_range(union footprint_bits *bits, uint64_t first, uint64_t last) {
    uint64_t mask = UINT64_MAX << first % 64;
    for (uint64_t word = first / 64; word < last / 64; word++, mask = UINT64_MAX)
        bits->words[word % PAGE_WORDS] |= mask;
    bits->words[last / 64 % PAGE_WORDS] |= mask & UINT64_MAX >> (63 - last % 64);
}

static ALWAYS_INLINE bool mark_in_page(const struct footprint_page *pages, uint32_t shift,
                                       enum mark mark, uint64_t offset, uint64_t size) {
    const uint64_t first = offset >> shift, last = (offset + size - 1) >> shift;
    union footprint_bits *bits = pages[first / PAGE_BITS].bits[mark];
    if (!bits || first / PAGE_BITS != last / PAGE_BITS)
        return false;
    set_range(bits, first, last);
    return true;
}

bool footprint_mark_range(const struct footprint *footprint, const struct region *region,
                          enum mark mark, uint64_t offset, uint64_t size) {
    const struct region_marks *marks = region->touch->marks;
    const struct footprint_page *pages = marks ? marks->by_thread[footprint->thread] : NULL;
    return pages && mark_in_page(pages, marks->grain_shift, mark, offset, size);
}

static void end_walk(const struct footprint *footprint, struct footprint_walk *walk) {
    const struct region_marks *marks = walk->marks;
    for (uint32_t lane = 0; marks && walk->length > walk->size && lane < WARP_SIZE; lane++)
        mark_in_page(marks->by_thread[footprint->thread], marks->grain_shift, walk->mark,
                     walk->starts[lane], walk->length);
    walk->marks = NULL;
}

static void end_walks(struct footprint *footprint) {
    for (size_t i = 0; i < COUNT_OF(footprint->walks); i++)
        end_walk(footprint, &footprint->walks[i]);
}

/* False unless all lanes have gone equally far, with no gap, and are still in their first pages. */
static bool extend_walk(struct footprint_walk *walk, const uint32_t *offsets, uint32_t size) {
    const uint32_t distance = offsets[0] - walk->starts[0];
    if (distance > walk->length)
        return false;
    uint32_t astray = 0;
    FOR_ALL_LANES(lane) {
        astray |= (offsets[lane] - walk->starts[lane]) ^ distance;
        astray |= ((offsets[lane] + size - 1) ^ walk->starts[lane]) / (uint32_t)PAGE_BITS;
    }
    if (!astray && distance + size > walk->length)
        walk->length = distance + size;
    return !astray;
}

/* Scattered words are the commonest, and they get a loop of their own. */
static bool mark_each_lane(const struct footprint_page *pages, uint32_t shift, enum mark mark,
                           const uint32_t *offsets, uint32_t size) {
    const bool are_words = shift == 2 && size == 4 && offsets[0] % 4 == 0;
    for (uint32_t lane = 0; are_words && lane < WARP_SIZE; lane++) {
        union footprint_bits *bits = pages[offsets[lane] / 4 / PAGE_BITS].bits[mark];
        if (!bits)
            return false;
        bits->words[offsets[lane] / 4 / 64 % PAGE_WORDS] |= UINT64_C(1) << offsets[lane] / 4 % 64;
    }
    for (uint32_t lane = 0; !are_words && lane < WARP_SIZE; lane++)
        if (!mark_in_page(pages, shift, mark, offsets[lane], size))
            return false;
    return true;
}

bool footprint_mark(struct footprint *footprint, const struct region *region, enum mark mark,
                    const uint32_t *offsets, uint32_t count, uint64_t base, uint64_t size,
                    uint32_t grain) {
    const struct region_marks *marks = marks_of(footprint, region, grain);
    const struct footprint_page *pages = marks->by_thread[footprint->thread];
    const uint32_t shift = marks->grain_shift;
    if (count == WARP_SIZE && base == 0 &&
        mark_each_lane(pages, shift, mark, offsets, (uint32_t)size))
        return false;
    bool has_new_page = false;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t last = (base + offsets[i] + size - 1) >> shift;
        for (uint64_t first = (base + offsets[i]) >> shift, end; first <= last; first = end + 1) {
            const uint64_t index = first / PAGE_BITS;
            end = last / PAGE_BITS == index ? last : first | (PAGE_BITS - 1);
            if (!pages[index].bits[mark]) {
                add_bits(footprint, marks, index, mark);
                has_new_page = true;
            }
            set_range(pages[index].bits[mark], first, end);
        }
    }
    return has_new_page;
}

bool footprint_mark_lanes(struct footprint *footprint, const struct region *region, enum mark mark,
                          const uint32_t offsets[WARP_SIZE], uint32_t size) {
    const struct region_marks *marks = region->touch->marks;
    const struct footprint_page *pages = marks ? marks->by_thread[footprint->thread] : NULL;
    if (!pages)
        return false;
    const size_t slot = 2 * ((uintptr_t)region / sizeof *region) + mark;
    struct footprint_walk *walk = &footprint->walks[slot % COUNT_OF(footprint->walks)];
    if (walk->marks == marks && walk->mark == mark && extend_walk(walk, offsets, size))
        return true;
    end_walk(footprint, walk);
    if (!mark_each_lane(pages, marks->grain_shift, mark, offsets, size))
        return false;
    walk->marks = marks;
    walk->mark = mark;
    walk->length = walk->size = size;
    memcpy(walk->starts, offsets, sizeof walk->starts);
    return true;
}

/* ---- Comparing and merging ---- */

static bool overlap(const union footprint_bits *a, const union footprint_bits *b) {
    if (!a || !b)
        return false;
    uint64_t both = 0;
    for (uint32_t i = 0; i < PAGE_WORDS; i++)
        both |= a->words[i] & b->words[i];
    return both;
}

/* Loads agree with loads, and strong accesses with strong ones. */
static bool pair_conflicts(const struct footprint *footprint, struct footprint_pair pair) {
    union footprint_bits *const *own = pair.own->bits;
    bool conflicts = footprint->has_queued && (overlap(own[MARK_STRONG], own[MARK_READ]) ||
                                               overlap(own[MARK_STRONG], own[MARK_WRITTEN]));
    for (enum mark ours = 0; ours < MARK_COUNT; ours++)
        for (enum mark theirs = 0; own[ours] && theirs < MARK_COUNT; theirs++)
            conflicts |= (ours != theirs || ours == MARK_WRITTEN) &&
                         overlap(own[ours], pair.shared->bits[theirs]);
    return conflicts;
}

/* Returns the lock, which the caller clears. Neighbouring pages share one, so that a thread mostly
 * finds it in its own cache. */
static atomic_bool *lock_page(struct footprint_team *team, const struct footprint_page *page) {
    atomic_bool *lock = &team->locks[(uintptr_t)page / 256 % FOOTPRINT_LOCKS].is_taken;
    while (atomic_exchange_explicit(lock, true, memory_order_acquire))
        sched_yield();
    return lock;
}

static void release_bits(struct footprint *footprint, union footprint_bits **bits) {
    if (!*bits)
        return;
    (*bits)->next_spare = footprint->spares;
    footprint->spares = *bits;
    *bits = NULL;
}

static void move_bits(struct footprint *footprint, union footprint_bits **from,
                      union footprint_bits **to) {
    if (!*to) {
        *to = *from;
        *from = NULL;
        return;
    }
    for (uint32_t i = 0; i < PAGE_WORDS; i++)
        (*to)->words[i] |= (*from)->words[i];
    release_bits(footprint, from);
}

bool footprint_merge(struct footprint *footprint) {
    end_walks(footprint);
    /* Nothing may run out of memory while it holds a lock. */
    VECTOR_RESERVE(footprint->arena, &footprint->started, footprint->unmerged.count);
    bool conflicts = false;
    for (uint32_t i = 0; i < footprint->unmerged.count; i++) {
        const struct footprint_pair pair = footprint->unmerged.items[i];
        atomic_bool *lock = lock_page(footprint->team, pair.shared);
        conflicts |= pair_conflicts(footprint, pair);
        if (is_empty(pair.shared))
            footprint->started.items[footprint->started.count++] = pair.shared;
        for (enum mark mark = 0; mark < MARK_COUNT; mark++)
            if (pair.own->bits[mark])
                move_bits(footprint, &pair.own->bits[mark], &pair.shared->bits[mark]);
        atomic_store_explicit(lock, false, memory_order_release);
    }
    footprint->unmerged.count = 0;
    footprint->has_queued = false;
    return conflicts;
}

bool footprint_conflicts(struct footprint *footprint) {
    end_walks(footprint);
    bool conflicts = false;
    for (uint32_t i = 0; i < footprint->unmerged.count; i++) {
        atomic_bool *lock = lock_page(footprint->team, footprint->unmerged.items[i].shared);
        conflicts |= pair_conflicts(footprint, footprint->unmerged.items[i]);
        atomic_store_explicit(lock, false, memory_order_release);
    }
    return conflicts;
}

bool footprint_is_dense(const struct footprint *footprint) {
    enum { SAMPLES = 16 };
    const uint32_t count = footprint->started.count;
    uint64_t all = 0, marked = 0;
    for (uint32_t i = 0; i < count; i += count / SAMPLES | 1) {
        const union footprint_bits *bits = footprint->started.items[i]->bits[MARK_WRITTEN];
        for (uint32_t word = 0; bits && word < PAGE_WORDS; word++, all += 64)
            marked += (uint64_t)__builtin_popcountll(bits->words[word]);
    }
    return 2 * marked >= all;
}

void footprint_forget(struct footprint *footprint) {
    for (uint32_t i = 0; i < footprint->started.count; i++)
        for (enum mark mark = 0; mark < MARK_COUNT; mark++)
            release_bits(footprint, &footprint->started.items[i]->bits[mark]);
    footprint->started.count = 0;
}
