/* The flow graph: a node for each value and each cell of memory, and an edge for each way that one
 * comes from another. A node's facts can grow only a few dozen times, so solving it is linear. */
#ifndef ANALYSIS_GRAPH_H
#define ANALYSIS_GRAPH_H

#include "analysis/facts.h"
#include "ir/module.h"

struct node {
    uint32_t facts;
    uint32_t left, right; /* the inputs of a binary rule */
    uint32_t first_use;
    /* The input that first made it an address of interest, and where that chain starts. */
    uint32_t cause, origin;
    struct span span; /* of the instruction that makes it; empty for a merge or a cell */
    uint8_t rule;
    bool queued;
    bool may_be_unwritten; /* if nothing reaches it, it is FACT_NULL rather than nothing */
};

struct use {
    uint32_t user, next;
};

/* Nodes that every graph starts with. */
enum {
    NODE_NULL,
    NODE_INTEGER,
    NODE_STORED, /* what is stored through pointers that we cannot place */
    NODE_LOADED, /* what loads through them may see: that, and variables whose address escaped */
};

struct graph {
    struct arena *arena;
    VECTOR(struct node) nodes;
    VECTOR(struct use) uses;
    bool tracks_arrays; /* without arrays, edges that could carry only their facts are left out */
};

void graph_start(struct graph *graph, struct arena *arena, bool tracks_arrays, uint32_t size_hint);
uint32_t graph_add(struct graph *graph, enum rule rule, struct span span);
void graph_link(struct graph *graph, uint32_t from, uint32_t to);
/* Gives `node` a binary rule and its inputs. */
void graph_combine(struct graph *graph, uint32_t node, enum rule rule, uint32_t left,
                   uint32_t right);
void graph_solve(struct graph *graph);

#define LONGEST_TRAIL 8

/* How an address came to a node: its origin, then the last steps, in the order that they run. */
struct trail {
    struct span steps[LONGEST_TRAIL];
    uint32_t count;
    bool has_gap; /* after the first step */
};

struct trail graph_trail(const struct graph *graph, uint32_t node);

#endif
