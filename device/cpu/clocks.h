/* Vector clocks: how much of what each warp has done is known to have happened before. */
#ifndef DEVICE_CPU_CLOCKS_H
#define DEVICE_CPU_CLOCKS_H

#include "base/arena.h"

/* Who accesses memory in a block: its warps, the tensor cores for each of its warpgroups, and the
 * copies that its mbarriers track. Entry FIRST_PROXIED + w is what a fence.proxy.async has made
 * visible of warp w. */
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

/* Is never known to have happened. */
#define NEVER ((struct epoch){0, UINT32_MAX})

/* A grid has too many blocks for an array in each clock. Their entries are in an immutable radix
 * tree, whose nodes clocks share, so a join skips all that two have in common. */
struct clock_tree {
    uint32_t references;
    union {
        struct clock_tree *children[4];
        struct clock_tree *next_spare;
    };
    uint32_t times[]; /* only in a leaf, which is one block */
};

struct clock {
    uint32_t times[CLOCK_ENTRIES]; /* of its own block */
    struct clock_tree *others;     /* its entries for the own block never pass `times` */
};

struct clock_store {
    struct arena *arena;
    uint32_t height;              /* of every tree, above its leaves */
    struct clock_tree *spares[2]; /* inner nodes, and leaves */
    uint64_t bytes;
};

struct clock_store clock_store_new(struct arena *arena, uint64_t block_count);

/* NULL is the tree that knows nothing. A function that returns a tree gives one reference. */
void tree_drop(struct clock_store *store, struct clock_tree *tree);
void tree_join(struct clock_store *store, struct clock_tree **into, struct clock_tree *from);
/* The entries of a block, or NULL if they are all 0. */
const uint32_t *tree_times(const struct clock_store *store, const struct clock_tree *tree,
                           uint32_t block);

void clock_clear(struct clock_store *store, struct clock *clock);
void clock_join(struct clock_store *store, struct clock *into, const struct clock *from);
/* Between a clock of `block` and a tree, which any block can use. */
struct clock_tree *clock_export(struct clock_store *store, const struct clock *clock,
                                uint32_t block);
void clock_import(struct clock_store *store, struct clock *into, struct clock_tree *from,
                  uint32_t block, bool only_own_block);

#endif
