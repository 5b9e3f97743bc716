/* Pointer flow: what each register may hold, across calls and through memory. */
#ifndef ANALYSIS_FLOW_H
#define ANALYSIS_FLOW_H

#include "analysis/facts.h"
#include "analysis/groups.h"
#include "analysis/offsets.h"
#include "parser/parser.h"

/* A function's part of the graph. A small function has one more for each call, which gives that
 * call a result of its own. */
struct function_flow {
    const struct function *function;
    const struct values *values;
    struct offsets offsets;
    uint32_t first_node;     /* of its values, which keep their order */
    struct object **objects; /* by symbol: its stack and .param variables, once they are used */
    uint32_t depth;          /* how many calls lead to this copy; 0 for the function itself */
};

/* What is the same for every group of one module. */
struct flow_plan {
    struct groups groups;
    const bool *tracked;             /* by module symbol: the arrays to follow; or NULL */
    uint64_t initializer_facts;      /* set if an initializer holds a tracked address */
    struct function_flow *functions; /* by index; a group's are valid while its flow is */
};

struct flow {
    const struct flow_plan *plan;
    const uint32_t *members;
    uint32_t member_count;
    struct graph graph;
    /* As 1 << space: those that an isspacep tests for, which may keep an instruction from running.
     */
    uint32_t tested_spaces;
};

struct flow_plan flow_plan(struct arena *arena, const struct module *module, const bool *tracked);
/* Flow needs whole bodies. For a module of outlines, this first loads a group's into
 * plan->functions: see function_load. */
struct members flow_load_group(const struct flow_plan *plan, uint32_t group, struct parser *parser,
                               struct arena *arena);
/* Different groups may be analysed at once, on different threads. */
const struct flow *flow_of_group(struct arena *arena, const struct flow_plan *plan, uint32_t group);
const struct flow *flow_of_module(struct arena *arena, const struct flow_plan *plan);

/* These take an operand that `function` reads: a register, a symbol, a sum or an address. */

/* The node of its base; NO_INDEX if that is no register. */
uint32_t flow_node(const struct flow *flow, const struct function *function,
                   const struct operand *operand);
uint64_t flow_facts(const struct flow *flow, const struct function *function,
                    const struct operand *operand);
/* The instructions through which the address reached it. */
struct trail flow_trail(const struct flow *flow, const struct function *function,
                        const struct operand *operand);
void flow_note_trail(struct job *job, const struct module *module, const struct trail *trail);

/* The nodes of all that a call's argument holds: one for a register, and one for each slot of a
 * .param variable. */
index_vector flow_argument(struct arena *arena, const struct flow *flow,
                           const struct function *function, const struct operand *argument);

#endif
