/* The places in global memory that one thread of the host has accessed, as bitmaps.
 *
 * A thread marks its own bitmaps, with no lock. From time to time it merges them into bitmaps that
 * all threads share. A place that is already marked there has been accessed by other blocks. */
#ifndef DEVICE_CPU_FOOTPRINT_H
#define DEVICE_CPU_FOOTPRINT_H

#include "device/cpu/global.h"
#include "device/cpu/slots.h"

#include <stdatomic.h>

#define FOOTPRINT_LOCKS 256

/* The last is for atomics and strong accesses, which are made in the order of the blocks. */
enum mark { MARK_READ, MARK_WRITTEN, MARK_STRONG, MARK_COUNT };

struct footprint_page;

/* A page of a thread's own, and the shared page for the same memory. */
struct footprint_pair {
    struct footprint_page *own, *shared;
};

/* A loop in which each lane reads or writes consecutive elements, as in `row[i] += row[i - 1]`. Its
 * first step is marked at once. Later steps only add to `length`, and are marked when it ends. */
struct footprint_walk {
    const struct region_marks *marks; /* NULL if there is none */
    enum mark mark;
    uint32_t length; /* that each lane has covered */
    uint32_t size;   /* of the first step */
    uint32_t starts[WARP_SIZE];
};

struct footprint {
    struct arena *arena;
    struct footprint_team *team;
    uint32_t thread;
    VECTOR(struct footprint_pair) unmerged;
    VECTOR(struct footprint_page *) started; /* the shared pages that it was the first to fill */
    union footprint_bits *spares;
    struct footprint_walk walks[8]; /* by region and mark */
    /* Some of its strong accesses are reductions that were made late. Then it also conflicts with
     * itself, if it has a plain access to the same place. */
    bool has_queued;
};

/* What the footprints of one grid have in common. The locks start as zero. */
struct footprint_team {
    uint32_t size; /* in threads */
    struct {
        atomic_bool is_taken;
        char rest_of_cache_line[63];
    } locks[FOOTPRINT_LOCKS];
};

/* Marks `size` bytes at `base` plus each offset, which are equally aligned. Returns whether that
 * took a new page. `grain` is the size of one element: the first access to a region decides how
 * many bytes a bit stands for. */
bool footprint_mark(struct footprint *footprint, const struct region *region, enum mark mark,
                    const uint32_t *offsets, uint32_t count, uint64_t base, uint64_t size,
                    uint32_t grain);
/* Quicker ways for one range, and for a warp's lanes. False if they would take a
 * new page. */
bool footprint_mark_range(const struct footprint *footprint, const struct region *region,
                          enum mark mark, uint64_t offset, uint64_t size);
bool footprint_mark_lanes(struct footprint *footprint, const struct region *region, enum mark mark,
                          const uint32_t offsets[WARP_SIZE], uint32_t size);
/* Moves all its marks to the shared bitmaps. Returns whether any conflicted with those there. */
bool footprint_merge(struct footprint *footprint);
/* Gives the same answer, but moves nothing. */
bool footprint_conflicts(struct footprint *footprint);
/* Whether the shared pages that it started are at least half written, as far as a sample shows. */
bool footprint_is_dense(const struct footprint *footprint);
/* Clears its part of the shared bitmaps. No thread of the team may be running. */
void footprint_forget(struct footprint *footprint);

#endif
