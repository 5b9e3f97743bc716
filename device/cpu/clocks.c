#include "device/cpu/clocks.h"
#include "device/cpu/slots.h"

#include <string.h>

#define LEVEL_BITS 2
#define FAN_OUT (1U << LEVEL_BITS)
#define TIMES_BYTES (CLOCK_ENTRIES * sizeof(uint32_t))

struct clock_store clock_store_new(struct arena *arena, uint64_t block_count) {
    struct clock_store store = {.arena = arena};
    while ((block_count - 1) >> (LEVEL_BITS * store.height))
        store.height++;
    return store;
}

static struct clock_tree *node_new(struct clock_store *store, uint32_t height) {
    const bool is_leaf = height == 0;
    struct clock_tree *node = store->spares[is_leaf];
    if (node) {
        store->spares[is_leaf] = node->next_spare;
    } else {
        const size_t size = sizeof *node + (is_leaf ? TIMES_BYTES : 0);
        node = arena_alloc(store->arena, 1, size);
        store->bytes += size;
    }
    node->references = 1;
    memset((void *)node->children, 0, sizeof node->children);
    return node;
}

static struct clock_tree *node_keep(struct clock_tree *node) {
    if (node)
        node->references++;
    return node;
}

static void node_drop(struct clock_store *store, struct clock_tree *node, uint32_t height) {
    if (!node || --node->references > 0)
        return;
    for (uint32_t i = 0; i < FAN_OUT && height > 0; i++)
        node_drop(store, node->children[i], height - 1);
    node->next_spare = store->spares[height == 0];
    store->spares[height == 0] = node;
}

static void join_times(uint32_t *restrict into, const uint32_t *restrict from) {
    UNROLLED for (uint32_t i = 0; i < CLOCK_ENTRIES; i++) into[i] =
        into[i] > from[i] ? into[i] : from[i];
}

static bool node_equals(const struct clock_tree *a, const struct clock_tree *b, uint32_t height) {
    return height
               ? !memcmp((const void *)a->children, (const void *)b->children, sizeof a->children)
               : !memcmp(a->times, b->times, TIMES_BYTES);
}

/* Returns `a` or `b` itself where the join equals it, so that trees keep sharing nodes. */
static struct clock_tree *node_join(struct clock_store *store, struct clock_tree *a,
                                    struct clock_tree *b, uint32_t height) {
    if (!a || !b || a == b)
        return node_keep(a ? a : b);
    struct clock_tree *joined = node_new(store, height);
    if (height == 0) {
        memcpy(joined->times, a->times, TIMES_BYTES);
        join_times(joined->times, b->times);
    }
    for (uint32_t i = 0; i < FAN_OUT && height > 0; i++)
        joined->children[i] = node_join(store, a->children[i], b->children[i], height - 1);
    struct clock_tree *same = node_equals(joined, b, height)   ? b
                              : node_equals(joined, a, height) ? a
                                                               : NULL;
    if (!same)
        return joined;
    node_drop(store, joined, height);
    return node_keep(same);
}

void tree_drop(struct clock_store *store, struct clock_tree *tree) {
    node_drop(store, tree, store->height);
}

void tree_join(struct clock_store *store, struct clock_tree **into, struct clock_tree *from) {
    if (!from || from == *into)
        return;
    struct clock_tree *joined = node_join(store, *into, from, store->height);
    tree_drop(store, *into);
    *into = joined;
}

const uint32_t *tree_times(const struct clock_store *store, const struct clock_tree *tree,
                           uint32_t block) {
    for (uint32_t height = store->height; tree && height > 0; height--)
        tree = tree->children[(block >> (LEVEL_BITS * (height - 1))) % FAN_OUT];
    return tree ? tree->times : NULL;
}

void clock_clear(struct clock_store *store, struct clock *clock) {
    tree_drop(store, clock->others);
    clock->others = NULL;
    /* An assignment would compile to a slow `rep stos`. */
    for (uint32_t i = 0; i < CLOCK_ENTRIES; i += WARP_SIZE)
        words_fill(clock->times + i, 0);
}

void clock_join(struct clock_store *store, struct clock *into, const struct clock *from) {
    join_times(into->times, from->times);
    tree_join(store, &into->others, from->others);
}

struct clock_tree *clock_export(struct clock_store *store, const struct clock *clock,
                                uint32_t block) {
    struct clock_tree *tree = node_new(store, 0);
    memcpy(tree->times, clock->times, TIMES_BYTES);
    for (uint32_t height = 1; height <= store->height; height++, block /= FAN_OUT) {
        struct clock_tree *parent = node_new(store, height);
        parent->children[block % FAN_OUT] = tree;
        tree = parent;
    }
    tree_join(store, &tree, clock->others);
    return tree;
}

void clock_import(struct clock_store *store, struct clock *into, struct clock_tree *from,
                  uint32_t block, bool only_own_block) {
    const uint32_t *own = tree_times(store, from, block);
    if (own)
        join_times(into->times, own);
    if (!only_own_block)
        tree_join(store, &into->others, from);
}
