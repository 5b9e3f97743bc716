/* Reachability in any directed graph: the uses of symbols, calls, or control flow. */
#ifndef ANALYSIS_WALK_H
#define ANALYSIS_WALK_H

#include "analysis/cfg.h"

/* No edge leads into a node whose root is set to this before the walk. It can still be a root. */
#define WALK_EXCLUDED (NO_INDEX - 1)

struct walk {
    struct adjacency edges;
    uint32_t *roots; /* by node: the root that it was first reached from, or NO_INDEX */
    uint32_t *nodes; /* the `count` nodes that were reached, breadth first from each root in turn */
    uint32_t count;
};

struct walk walk_new(struct arena *arena, uint32_t node_count, struct adjacency edges);
/* Adds `root` and every node that it leads to, apart from those that were reached already. */
void walk_from(struct walk *walk, uint32_t root);
/* Forgets what was reached, in time proportional to that and not to the graph. */
void walk_clear(struct walk *walk);

static inline bool walk_has(const struct walk *walk, uint32_t node) {
    return walk->roots[node] < WALK_EXCLUDED;
}

#endif
