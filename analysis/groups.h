/* The call graph, and its connected components, which we call groups. A shared, local or parameter
 * address is valid for one launch only, so it cannot pass from one group to another. */
#ifndef ANALYSIS_GROUPS_H
#define ANALYSIS_GROUPS_H

#include "analysis/cfg.h"

struct groups {
    const struct module *module;
    uint32_t count;
    struct adjacency members; /* the indices of each group's defined functions, in order */
    /* By function: whether code that we cannot see may call it, by name or through a pointer. */
    const bool *exposed;
    const bool *called; /* by function: whether a direct call names it */
    /* From caller to callee. Node function_count stands for all code that we cannot see. */
    edge_vector calls;
};

struct groups groups_find(struct arena *arena, const struct module *module);

struct members {
    const uint32_t *indices; /* of functions */
    uint32_t count;
};

static inline struct members group_members(const struct groups *groups, uint32_t group) {
    const uint32_t *first = &groups->members.first[group];
    return (struct members){groups->members.nodes + first[0], first[1] - first[0]};
}

/* By function: whether the module takes its address, so that an indirect call may reach it. */
bool *groups_find_taken(struct arena *arena, const struct module *module);
/* Whether a call goes to code that we cannot see, and that could keep or return its arguments. */
bool call_leaves_module(const struct call *call);

/* Disjoint sets. parents[n] starts as NO_INDEX, and a set is named by its least member. */
uint32_t disjoint_set_find(uint32_t *parents, uint32_t member);
void disjoint_set_join(uint32_t *parents, uint32_t a, uint32_t b);

#endif
