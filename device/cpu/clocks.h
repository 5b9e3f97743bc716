/* Vector clocks for --races. Every agent that accesses memory, such as a warp, counts its own time.
 * A clock has an entry for each agent: the time up to which that agent's accesses are known to
 * have happened before. If warp 0 stores at its time 3 and then meets warp 1 at a barrier, entry 0
 * of warp 1's clock becomes 3, so warp 1 may load what was stored. */
#ifndef DEVICE_CPU_CLOCKS_H
#define DEVICE_CPU_CLOCKS_H

#include "base/arena.h"

/* The agents of a block are its warps, the tensor cores of each warpgroup, and the copies that each
 * mbarrier tracks. Entry FIRST_PROXIED + w is the time up to which a fence.proxy.async has made the
 * stores of warp w visible to those copies and tensor cores. */
enum {
    FIRST_WARPGROUP = 32,
    FIRST_MBARRIER = FIRST_WARPGROUP + 8,
    FIRST_PROXIED = 64,
    CLOCK_ENTRIES = FIRST_PROXIED + FIRST_WARPGROUP,
};

/* A moment in the life of an agent. Time starts at 1. */
struct epoch {
    uint32_t agent, time;
};

/* No clock ever reaches this epoch. */
#define NEVER ((struct epoch){0, UINT32_MAX})

/* A grid has too many blocks for an array in each clock, so only the clock's own block has one. The
 * entries of other blocks are in an immutable tree, whose nodes are shared between clocks. */
struct clock {
    uint32_t block;
    uint32_t *times;           /* by agent */
    struct clock_tree *others; /* may have entries for `block` too, but none above `times` */
    uint64_t last_acquired;    /* the serial number of a release that it is known to include */
};

/* Owns the memory of all clocks on one thread of the host. */
struct clock_store {
    struct arena *arena;
    uint32_t width;  /* the entries of a block that are in use: a multiple of 8 */
    uint32_t height; /* of every tree, above its leaves */
    uint64_t serial; /* of the latest node or release */
    uint64_t bytes;
    struct clock_spare *spare_nodes[2], *spare_releases, *spare_lines;
};

/* Only the first `agent_count` entries of a block will be used. */
struct clock_store clock_store_new(struct arena *arena, uint64_t block_count, uint32_t agent_count);

struct clock clock_new(struct clock_store *store);
/* Makes it a clock of that block which knows nothing. */
void clock_reset(struct clock_store *store, struct clock *clock, uint32_t block);
uint32_t clock_time(const struct clock_store *store, const struct clock *clock, uint32_t block,
                    uint32_t agent);
/* Both clocks belong to one block. */
void clock_join(struct clock_store *store, struct clock *into, const struct clock *from);

/* ---- A release is a copy of a clock, which a thread of any block can acquire later. It counts its
 * references. NULL is the release that knows nothing. ---- */

/* A copy of the clock of that warp, whose time the caller must then advance. */
struct release *release_of_warp(struct clock_store *store, const struct clock *clock,
                                uint32_t warp);
/* A release that knows only this epoch of the block. */
struct release *release_of_epoch(struct clock_store *store, uint32_t block, struct epoch epoch);
void release_drop(struct clock_store *store, struct release *release);
/* Replaces `*into` with a release that also knows what `from` knows. */
void release_join(struct clock_store *store, struct release **into, struct release *from);
void clock_acquire(struct clock_store *store, struct clock *into, struct release *const *releases,
                   uint32_t count);

/* What has been released through each address. All zero is an empty table. */
struct release_table {
    struct release_line **buckets;
    struct release_line *latest; /* the line that was found last */
    uint32_t bucket_count, line_count;
};

struct release *release_table_get(struct release_table *table, uint64_t address);
void release_table_join(struct clock_store *store, struct release_table *table, uint64_t address,
                        struct release *release);
void release_table_clear(struct clock_store *store, struct release_table *table);

#endif
