/* A function's control-flow graph, and dominance in any graph. Nothing here recurses. */
#ifndef ANALYSIS_CFG_H
#define ANALYSIS_CFG_H

#include "ir/module.h"

struct edge {
    uint32_t from, to;
};

typedef VECTOR(struct edge) edge_vector;

/* The neighbours of node n are nodes[first[n]] up to, but without, nodes[first[n + 1]]. */
struct adjacency {
    const uint32_t *first, *nodes;
};

/* Keeps the order of the edges. `reversed` groups them by `to`. */
struct adjacency adjacency_build(struct arena *arena, uint32_t node_count, const edge_vector *edges,
                                 bool reversed);

#define CFG_ENTRY 0 /* an empty block with no predecessor */

/* Block b is statements [starts[b], starts[b + 1]). A guarded branch, ret, exit or trap ends its
 * block and has two successors. Code that nothing reaches is made a successor of the entry, so
 * every block has a dominator. */
struct cfg {
    uint32_t block_count;
    uint32_t exit; /* the last block, which is empty: ret, exit and trap lead to it */
    const uint32_t *starts;
    const uint32_t *block_of; /* by statement */
    struct adjacency successors, predecessors;
};

struct cfg cfg_build(struct arena *arena, const struct body *body);

/* Swap the two directions and start from the exit for post-dominance; the frontier of a block is
 * then the branches that decide whether it runs. */
struct dominance {
    const uint32_t *parent; /* the immediate dominator; NO_INDEX for the root and the unreached */
    const uint32_t *enter, *leave; /* when a walk of the tree enters and leaves each node */
    /* Thousands of overlapping loops would make the frontiers quadratic. Each join then lists only
     * the next join, so the iterated frontier has them all: a safe overestimate. */
    struct adjacency frontier;
};

struct dominance dominance_build(struct arena *arena, uint32_t node_count, uint32_t root,
                                 struct adjacency forward, struct adjacency backward);

static inline bool dominance_holds(const struct dominance *tree, uint32_t over, uint32_t under) {
    return tree->enter[over] <= tree->enter[under] && tree->enter[under] < tree->leave[over];
}

#endif
