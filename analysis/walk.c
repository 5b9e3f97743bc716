#include "analysis/walk.h"

struct walk walk_new(struct arena *arena, uint32_t node_count, struct adjacency edges) {
    return (struct walk){edges, no_indices(arena, node_count),
                         arena_alloc_uninitialized(arena, node_count, sizeof(uint32_t)), 0};
}

void walk_from(struct walk *walk, uint32_t root) {
    if (walk_has(walk, root))
        return;
    const struct adjacency edges = walk->edges;
    uint32_t end = walk->count;
    walk->roots[root] = walk->nodes[end++] = root;
    for (; walk->count < end; walk->count++) {
        const uint32_t from = walk->nodes[walk->count];
        for (uint32_t i = edges.first[from]; i < edges.first[from + 1]; i++) {
            if (walk->roots[edges.nodes[i]] != NO_INDEX)
                continue;
            walk->roots[edges.nodes[i]] = root;
            walk->nodes[end++] = edges.nodes[i];
        }
    }
}

void walk_clear(struct walk *walk) {
    while (walk->count > 0)
        walk->roots[walk->nodes[--walk->count]] = NO_INDEX;
}
