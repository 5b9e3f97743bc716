/* The bytes of global memory that a chunk of blocks has accessed, as a bit for each. */
#ifndef DEVICE_CPU_FOOTPRINT_H
#define DEVICE_CPU_FOOTPRINT_H

#include "base/arena.h"

#define FOOTPRINT_BUCKETS 8192

/* The last is for atomics and strong accesses, which are made in the order of the blocks. */
enum mark { MARK_READ, MARK_WRITTEN, MARK_STRONG, MARK_COUNT };

/* A hash table that is never cleared. Each chain has the pages of the latest chunks first, and a
 * search stops where they get too old. All zero is empty. */
struct footprint_table {
    struct footprint_link {
        struct footprint_page *page;
        uint32_t chunk_end; /* the index of the page's chunk, plus 1 */
    } buckets[FOOTPRINT_BUCKETS];
};

struct footprint {
    struct footprint_page *pages, *spares;
    uint32_t chunk, page_count;
    uint64_t marks, lookups, comparisons; /* what it has cost */
};

/* Empties the footprint, and keeps its memory. */
void footprint_start(struct footprint *footprint, uint32_t chunk);
/* Marks `size` bytes at `base` plus each offset. `own` is the table of the running thread. */
void footprint_mark(struct arena *arena, struct footprint *footprint, struct footprint_table *own,
                    enum mark mark, const uint32_t *offsets, uint32_t count, uint64_t base,
                    uint64_t size);
/* True only if all these bytes have that mark, or are written, which conflicts with even more. */
bool footprint_covers(const struct footprint *footprint, const struct footprint_table *own,
                      enum mark mark, uint64_t address, uint64_t size);
/* Moves a finished footprint to the table of all threads. Chunks must come in their order. */
void footprint_publish(struct footprint *footprint, struct footprint_table *published);
/* Whether it may race with a published one from chunk `oldest` on. With `is_queued`, its strong
 * accesses are yet to be made, so it may also race with itself. */
bool footprint_conflicts(struct footprint *footprint, const struct footprint_table *published,
                         uint32_t oldest, bool is_queued);

#endif
