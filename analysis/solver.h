/* The one data-flow solver. A graph has a node for each value or slot of memory, and an edge for
 * each way that one comes from another. A domain says what the bits of a node's facts mean, and
 * what each rule makes of them. Facts are only ever added, so solving takes linear time. */
#ifndef ANALYSIS_SOLVER_H
#define ANALYSIS_SOLVER_H

#include "ir/module.h"

struct domain {
    /* The facts that a node with this rule gets from its inputs, which are not 0; `right` is 0
     * unless the node is binary. More facts in must never give fewer out. */
    uint64_t (*transfer)(uint32_t rule, uint64_t left, uint64_t right);
    uint64_t undefined; /* the facts of a value that nothing writes */
    uint64_t traced;    /* the facts whose path graph_trail shows */
};

struct node {
    uint64_t facts;
    uint32_t left, right; /* the inputs of a binary node */
    uint32_t first_use;   /* in graph->uses */
    /* The input that first brought it a traced fact, and where that chain starts. */
    uint32_t cause, origin;
    struct span span; /* of the instruction that makes it; empty for a merge or a slot */
    uint8_t rule;
    bool is_binary, is_queued;
    bool may_be_undefined; /* if nothing reaches it, it gets domain->undefined */
};

struct use {
    uint32_t user, next;
};

/* Start as `struct graph graph = {.arena = arena, .domain = &domain}`. */
struct graph {
    struct arena *arena;
    const struct domain *domain;
    VECTOR(struct node) nodes;
    VECTOR(struct use) uses;
};

uint32_t graph_add(struct graph *graph, uint32_t rule, struct span span);
/* Adds `count` nodes, and returns the first. */
uint32_t graph_add_many(struct graph *graph, uint32_t rule, uint32_t count);
/* The node's rule takes each such input by itself, and the results are joined. */
void graph_link(struct graph *graph, uint32_t from, uint32_t to);
/* Makes `node` binary, with this rule and these inputs. */
void graph_combine(struct graph *graph, uint32_t node, uint32_t rule, uint32_t left,
                   uint32_t right);
void graph_solve(struct graph *graph);

static inline struct node *graph_node(const struct graph *graph, uint32_t node) {
    return &graph->nodes.items[node];
}

#define LONGEST_TRAIL 8

/* How a traced fact came to a node: its origin, then the last steps, in the order that they run. */
struct trail {
    struct span steps[LONGEST_TRAIL];
    uint32_t count;
    bool has_gap; /* after the first step */
};

struct trail graph_trail(const struct graph *graph, uint32_t node);

#endif
