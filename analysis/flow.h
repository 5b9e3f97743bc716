/* Pointer flow: what each register may hold, across calls and through memory. */
#ifndef ANALYSIS_FLOW_H
#define ANALYSIS_FLOW_H

#include "analysis/graph.h"
#include "analysis/groups.h"
#include "analysis/values.h"
#include "support/job.h"

struct function_flow {
    struct values values;
    uint32_t first_node; /* of its values, which keep their order */
    struct frame *frame;
};

/* What is the same for every group of one module. */
struct flow_plan {
    struct groups groups;
    const bool *tracked;             /* by module symbol: the arrays to follow; or NULL */
    struct function_flow *functions; /* by index; a group's are valid while its flow is */
};

struct flow {
    const struct flow_plan *plan;
    const uint32_t *members;
    uint32_t member_count;
    struct graph graph;
};

struct flow_plan flow_plan(struct arena *arena, const struct module *module, const bool *tracked);
/* Different groups may be analysed at once, on different threads. */
const struct flow *flow_of_group(struct arena *arena, const struct flow_plan *plan, uint32_t group);
/* Analyses the whole module, in the job's arena. */
const struct flow *flow_of_module(struct job *job, const struct module *module);

/* These take an operand that `function` reads: a register, a symbol, a sum or an address. */

/* The node of its base; NO_INDEX if that is no register. */
uint32_t flow_node(const struct flow *flow, const struct function *function,
                   const struct operand *operand);
uint32_t flow_facts(const struct flow *flow, const struct function *function,
                    const struct operand *operand);
/* Only the enum address_kind bits of its facts. */
uint32_t flow_kinds(const struct flow *flow, const struct function *function,
                    const struct operand *operand);
/* Adds notes that show how the operand came by its address. */
void flow_note_origin(struct job *job, const struct flow *flow, const struct function *function,
                      const struct operand *operand);
void flow_note_trail(struct job *job, const struct module *module, const struct trail *trail);

#endif
