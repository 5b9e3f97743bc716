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

static struct clock_tree *node_keep(struct clock_tree *node) {
    if (node)
        node->references++;
    return node;
}

/* With those children, or else a leaf with those times. Nothing refers to it yet. */
static struct clock_tree *node_new(struct clock_store *store, struct clock_tree *const *children,
                                   const uint32_t *times) {
    const bool is_leaf = !children;
    struct clock_tree *node = store->spares[is_leaf];
    if (node) {
        store->spares[is_leaf] = node->next_spare;
    } else {
        const size_t size = sizeof *node + (is_leaf ? TIMES_BYTES : 0);
        node = arena_alloc(store->arena, 1, size);
        store->bytes += size;
    }
    if (is_leaf)
        memcpy(node->times, times, TIMES_BYTES);
    for (uint32_t i = 0; i < FAN_OUT && !is_leaf; i++)
        node->children[i] = node_keep(children[i]);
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

/* Returns `a` or `b` itself where the join equals it, so that trees keep sharing nodes. */
static struct clock_tree *node_join(struct clock_store *store, struct clock_tree *a,
                                    struct clock_tree *b, uint32_t height) {
    if (height == 0) {
        uint32_t times[CLOCK_ENTRIES];
        memcpy(times, a->times, TIMES_BYTES);
        join_times(times, b->times);
        return !memcmp(times, b->times, TIMES_BYTES)   ? b
               : !memcmp(times, a->times, TIMES_BYTES) ? a
                                                       : node_new(store, NULL, times);
    }
    struct clock_tree *children[FAN_OUT];
    bool is_a = true, is_b = true;
    for (uint32_t i = 0; i < FAN_OUT; i++) {
        struct clock_tree *x = a->children[i], *y = b->children[i];
        children[i] = !x ? y : !y || x == y ? x : node_join(store, x, y, height - 1);
        is_a &= children[i] == x;
        is_b &= children[i] == y;
    }
    return is_b ? b : is_a ? a : node_new(store, children, NULL);
}

/* A copy of the path to a block's leaf, which gets those times. */
static struct clock_tree *node_with(struct clock_store *store, const struct clock_tree *node,
                                    uint32_t height, uint32_t block, const uint32_t *times) {
    if (height == 0)
        return node_new(store, NULL, times);
    struct clock_tree *children[FAN_OUT] = {0};
    if (node)
        memcpy((void *)children, (const void *)node->children, sizeof children);
    struct clock_tree **child = &children[(block >> (LEVEL_BITS * (height - 1))) % FAN_OUT];
    *child = node_with(store, *child, height - 1, block, times);
    return node_new(store, children, NULL);
}

void tree_drop(struct clock_store *store, struct clock_tree *tree) {
    node_drop(store, tree, store->height);
}

void tree_join(struct clock_store *store, struct clock_tree **into, struct clock_tree *from) {
    if (!from || from == *into)
        return;
    struct clock_tree *joined =
        node_keep(*into ? node_join(store, *into, from, store->height) : from);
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
    return node_keep(node_with(store, clock->others, store->height, block, clock->times));
}

void clock_import(struct clock_store *store, struct clock *into, struct clock_tree *from,
                  uint32_t block, bool only_own_block) {
    const uint32_t *own = tree_times(store, from, block);
    if (own)
        join_times(into->times, own);
    if (!only_own_block)
        tree_join(store, &into->others, from);
}
