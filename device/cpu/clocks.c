#include "device/cpu/clocks.h"
#include "device/cpu/together.h"

#define LEVEL_BITS 2
#define FAN_OUT (1U << LEVEL_BITS)
#define LINE_WORDS 32

/* A node of a radix tree over the numbers of the blocks. A leaf is one block. */
struct clock_tree {
    uint64_t serial;
    uint64_t included; /* the serial number of a node that knows no more than this one, or 0 */
    uint32_t references;
    union {
        struct clock_tree *children[FAN_OUT];
        uint32_t times[CLOCK_ENTRIES]; /* only the store's width of them is allocated */
    };
};

struct release {
    struct clock clock;
    struct clock_tree *whole; /* the whole clock as one tree, once another block has needed it */
    uint64_t serial;
    uint32_t references;
    uint32_t warp; /* whose clock it is a copy of; NO_WARP if it is anything else */
    uint32_t times[];
};

#define NO_WARP UINT32_MAX

/* The releases of 32 consecutive words, since the lanes of a warp often use neighbouring flags. */
struct release_line {
    struct release_line *next; /* in its bucket */
    uint64_t key;
    struct release *words[LINE_WORDS];
};

/* ---- Memory. Freed objects go on a list for their kind. ---- */

struct clock_spare {
    struct clock_spare *next;
};

static void *spare_take(struct clock_store *store, struct clock_spare **list, size_t size) {
    struct clock_spare *spare = *list;
    if (spare) {
        *list = spare->next;
        return spare;
    }
    store->bytes += size;
    return arena_alloc_uninitialized(store->arena, 1, size);
}

static void spare_give(struct clock_spare **list, void *object) {
    memcpy(object, &(struct clock_spare){*list}, sizeof(struct clock_spare));
    *list = object;
}

struct clock_store clock_store_new(struct arena *arena, uint64_t block_count,
                                   uint32_t agent_count) {
    struct clock_store store = {arena, .width = (agent_count + 7) / 8 * 8};
    while ((block_count - 1) >> (LEVEL_BITS * store.height))
        store.height++;
    return store;
}

/* ---- The entries of one block. Most blocks need only eight, which is one vector. ---- */

static size_t times_bytes(const struct clock_store *store) {
    return store->width * sizeof(uint32_t);
}

static const uint32_t NO_TIMES[CLOCK_ENTRIES];

static void times_copy(const struct clock_store *store, uint32_t *to, const uint32_t *from) {
    for (size_t i = 0, width = store->width; i < width; i += 8)
        *(octet *)(to + i) = *(const octet *)(from + i);
}

static void times_join(const struct clock_store *store, uint32_t *into, const uint32_t *from) {
    for (size_t i = 0, width = store->width; i < width; i += 8) {
        const octet ours = *(octet *)(into + i), theirs = *(const octet *)(from + i);
        *(octet *)(into + i) = ours ^ ((ours ^ theirs) & (octet)(theirs > ours));
    }
}

/* Whether no entry of `part` is above that of `whole`. */
static bool times_include(const struct clock_store *store, const uint32_t *whole,
                          const uint32_t *part) {
    octet above = {0};
    for (size_t i = 0; i < store->width; i += 8)
        above |= (octet)(*(const octet *)(part + i) > *(const octet *)(whole + i));
    return !octet_has_any(&above, UINT32_MAX);
}

/* ---- Trees. NULL is the tree that knows nothing. ---- */

static struct clock_tree *node_keep(struct clock_tree *node) {
    if (node)
        node->references++;
    return node;
}

/* Nothing refers to a new node yet. */
static struct clock_tree *node_new(struct clock_store *store, bool is_leaf) {
    struct clock_tree *node =
        spare_take(store, &store->spare_nodes[is_leaf],
                   offsetof(struct clock_tree, times) +
                       (is_leaf ? times_bytes(store) : sizeof node->children));
    node->serial = ++store->serial;
    node->included = node->references = 0;
    return node;
}

static struct clock_tree *leaf_new(struct clock_store *store, const uint32_t *times) {
    struct clock_tree *leaf = node_new(store, true);
    times_copy(store, leaf->times, times);
    return leaf;
}

static struct clock_tree *branch_new(struct clock_store *store,
                                     struct clock_tree *const *children) {
    struct clock_tree *branch = node_new(store, false);
    UNROLLED for (uint32_t i = 0; i < FAN_OUT; i++) branch->children[i] = node_keep(children[i]);
    return branch;
}

static void node_free(struct clock_store *store, struct clock_tree *node, uint32_t height) {
    for (uint32_t i = 0; i < FAN_OUT && height > 0; i++)
        if (node->children[i] && --node->children[i]->references == 0)
            node_free(store, node->children[i], height - 1);
    spare_give(&store->spare_nodes[height == 0], node);
}

static void tree_drop(struct clock_store *store, struct clock_tree *tree) {
    if (tree && --tree->references == 0)
        node_free(store, tree, store->height);
}

static struct clock_tree *node_merge(struct clock_store *store, struct clock_tree *a,
                                     struct clock_tree *b, uint32_t height);

/* Returns a node with the later of the two times for every agent. If `a` or `b` already has them
 * all, it is returned itself, so that trees keep sharing nodes. After a grid barrier every warp
 * joins the same two trees, so the result remembers which node it has absorbed. */
static ALWAYS_INLINE struct clock_tree *node_join(struct clock_store *store, struct clock_tree *a,
                                                  struct clock_tree *b, uint32_t height) {
    if (!b || a == b)
        return a;
    if (!a || b->included == a->serial)
        return b;
    if (a->included == b->serial)
        return a;
    struct clock_tree *joined = node_merge(store, a, b, height);
    joined->included = (joined == a ? b : a)->serial;
    return joined;
}

static struct clock_tree *node_merge(struct clock_store *store, struct clock_tree *a,
                                     struct clock_tree *b, uint32_t height) {
    if (height == 0) {
        if (times_include(store, b->times, a->times))
            return b;
        if (times_include(store, a->times, b->times))
            return a;
        struct clock_tree *leaf = leaf_new(store, a->times);
        times_join(store, leaf->times, b->times);
        return leaf;
    }
    struct clock_tree *children[FAN_OUT];
    bool is_a = true, is_b = true;
    UNROLLED for (uint32_t i = 0; i < FAN_OUT; i++) {
        children[i] = node_join(store, a->children[i], b->children[i], height - 1);
        is_a &= children[i] == a->children[i];
        is_b &= children[i] == b->children[i];
    }
    return is_b ? b : is_a ? a : branch_new(store, children);
}

static void tree_join(struct clock_store *store, struct clock_tree **into,
                      struct clock_tree *from) {
    struct clock_tree *joined = node_join(store, *into, from, store->height);
    if (joined == *into)
        return;
    node_keep(joined);
    tree_drop(store, *into);
    *into = joined;
}

/* The child of a node at that height under which the block lies. */
static uint32_t child_index(uint32_t block, uint32_t height) {
    return (block >> (LEVEL_BITS * (height - 1))) % FAN_OUT;
}

/* Copies the path to the leaf of the clock's block, and gives that leaf the clock's times. */
static struct clock_tree *node_with(struct clock_store *store, const struct clock_tree *node,
                                    uint32_t height, const struct clock *clock) {
    struct clock_tree *children[FAN_OUT] = {0};
    if (height > 0) {
        if (node)
            memcpy((void *)children, (const void *)node->children, sizeof children);
        struct clock_tree **child = &children[child_index(clock->block, height)];
        *child = node_with(store, *child, height - 1, clock);
    }
    struct clock_tree *copy =
        height > 0 ? branch_new(store, children) : leaf_new(store, clock->times);
    copy->included = node ? node->serial : 0;
    return copy;
}

static const uint32_t *tree_times(const struct clock_store *store, const struct clock_tree *tree,
                                  uint32_t block) {
    for (uint32_t height = store->height; tree && height > 0; height--)
        tree = tree->children[child_index(block, height)];
    return tree ? tree->times : NO_TIMES;
}

/* ---- Clocks ---- */

struct clock clock_new(struct clock_store *store) {
    return (struct clock){.times = NEW_ARRAY(store->arena, uint32_t, store->width)};
}

void clock_reset(struct clock_store *store, struct clock *clock, uint32_t block) {
    tree_drop(store, clock->others);
    *clock = (struct clock){block, .times = clock->times};
    times_copy(store, clock->times, NO_TIMES);
}

uint32_t clock_time(const struct clock_store *store, const struct clock *clock, uint32_t block,
                    uint32_t agent) {
    return (block == clock->block ? clock->times : tree_times(store, clock->others, block))[agent];
}

void clock_join(struct clock_store *store, struct clock *into, const struct clock *from) {
    times_join(store, into->times, from->times);
    if (from->others != into->others)
        tree_join(store, &into->others, from->others);
}

/* ---- Releases ---- */

static struct release *release_new(struct clock_store *store, const struct clock *clock,
                                   uint32_t warp) {
    struct release *release =
        spare_take(store, &store->spare_releases, sizeof *release + times_bytes(store));
    release->clock = (struct clock){clock->block, release->times, node_keep(clock->others),
                                    clock->last_acquired};
    release->whole = NULL;
    release->serial = ++store->serial;
    release->references = 1;
    release->warp = warp;
    times_copy(store, release->times, clock->times);
    return release;
}

struct release *release_of_warp(struct clock_store *store, const struct clock *clock,
                                uint32_t warp) {
    return release_new(store, clock, warp);
}

struct release *release_of_epoch(struct clock_store *store, uint32_t block, struct epoch epoch) {
    uint32_t times[CLOCK_ENTRIES] = {0};
    times[epoch.agent] = epoch.time;
    return release_new(store, &(struct clock){block, .times = times}, NO_WARP);
}

void release_drop(struct clock_store *store, struct release *release) {
    if (!release || --release->references > 0)
        return;
    tree_drop(store, release->clock.others);
    tree_drop(store, release->whole);
    spare_give(&store->spare_releases, release);
}

/* A quick test that spares most joins; false may also mean that it cannot tell. A clock that has
 * reached the time at which a warp made a release has learnt all else that the warp knew then. */
static ALWAYS_INLINE bool clock_includes(const struct clock_store *store, const struct clock *clock,
                                         const struct release *release) {
    return !release || clock->last_acquired == release->serial ||
           (release->warp != NO_WARP && clock_time(store, clock, release->clock.block,
                                                   release->warp) >= release->times[release->warp]);
}

static void acquire_one(struct clock_store *store, struct clock *into, struct release *release) {
    const struct clock *from = &release->clock;
    if (from->block == into->block) {
        clock_join(store, into, from);
    } else {
        if (!release->whole)
            release->whole = node_keep(node_with(store, from->others, store->height, from));
        times_join(store, into->times, tree_times(store, from->others, into->block));
        tree_join(store, &into->others, release->whole);
    }
    into->last_acquired = release->serial;
}

/* The newest release goes first, since it is the likeliest to include the others. */
void clock_acquire(struct clock_store *store, struct clock *into, struct release *const *releases,
                   uint32_t count) {
    struct release *newest = NULL;
    for (uint32_t i = 0; i < count; i++)
        if (releases[i] && (!newest || releases[i]->serial > newest->serial))
            newest = releases[i];
    if (!clock_includes(store, into, newest))
        acquire_one(store, into, newest);
    for (uint32_t i = 0; i < count; i++)
        if (releases[i] != newest && !clock_includes(store, into, releases[i]))
            acquire_one(store, into, releases[i]);
}

void release_join(struct clock_store *store, struct release **into, struct release *from) {
    struct release *old = *into;
    if (!from || from == old)
        return;
    if (clock_includes(store, &from->clock, old)) { /* as after an atom, which acquires first */
        from->references++;
        *into = from;
    } else {
        *into = release_new(store, &from->clock, NO_WARP);
        acquire_one(store, &(*into)->clock, old);
    }
    release_drop(store, old);
}

/* ---- Tables of releases ---- */

/* The address without the bits that choose one of a line's 32 words. The lowest two bits stay, so
 * that flags in different bytes of one word get separate releases. */
static uint64_t line_key(uint64_t address) {
    return address & ~(uint64_t)(4 * (LINE_WORDS - 1));
}

static struct release_line **bucket_of(const struct release_table *table, uint64_t key) {
    return &table->buckets[(key * UINT64_C(0x9e3779b97f4a7c15) >> 32) * table->bucket_count >> 32];
}

static ALWAYS_INLINE struct release_line *line_find(struct release_table *table, uint64_t key) {
    if (!table->latest || table->latest->key == key)
        return table->latest;
    struct release_line *line = *bucket_of(table, key);
    while (line && line->key != key)
        line = line->next;
    table->latest = line ? line : table->latest;
    return line;
}

static void line_insert(struct release_table *table, struct release_line *line) {
    struct release_line **bucket = bucket_of(table, line->key);
    line->next = *bucket;
    *bucket = table->latest = line;
}

static void table_grow(struct clock_store *store, struct release_table *table) {
    const struct release_table old = *table;
    table->bucket_count = 4 * (old.bucket_count + 1);
    table->buckets = NEW_ARRAY(store->arena, struct release_line *, table->bucket_count);
    store->bytes += table->bucket_count * sizeof(void *);
    for (uint32_t i = 0; i < old.bucket_count; i++) {
        for (struct release_line *line = old.buckets[i], *next; line; line = next) {
            next = line->next;
            line_insert(table, line);
        }
    }
}

struct release *release_table_get(struct release_table *table, uint64_t address) {
    const struct release_line *line = line_find(table, line_key(address));
    return line ? line->words[address / 4 % LINE_WORDS] : NULL;
}

void release_table_join(struct clock_store *store, struct release_table *table, uint64_t address,
                        struct release *release) {
    struct release_line *line = line_find(table, line_key(address));
    if (!line) {
        if (2 * table->line_count++ >= table->bucket_count)
            table_grow(store, table);
        line = spare_take(store, &store->spare_lines, sizeof *line);
        *line = (struct release_line){.key = line_key(address)};
        line_insert(table, line);
    }
    release_join(store, &line->words[address / 4 % LINE_WORDS], release);
}

void release_table_clear(struct clock_store *store, struct release_table *table) {
    for (struct release_line **bucket = table->buckets; table->line_count > 0; bucket++) {
        for (struct release_line *line; (line = *bucket); table->line_count--) {
            *bucket = line->next;
            for (uint32_t i = 0; i < LINE_WORDS; i++)
                release_drop(store, line->words[i]);
            spare_give(&store->spare_lines, line);
        }
    }
    table->latest = NULL;
}
