/* What the files that build the flow graph share. */
#ifndef ANALYSIS_BUILDER_H
#define ANALYSIS_BUILDER_H

#include "analysis/flow.h"

/* The function and instruction whose nodes and edges are being added. */
struct site {
    const struct flow_plan *plan;
    struct graph *graph;
    const struct function *function;
    const struct body *body;
    const struct function_flow *flow;
    const struct statement *statement;
    uint32_t address_bytes;
    bool tests_spaces; /* the group has an isspacep, which may keep a conversion from running */
};

/* The items of a vector, or else the operand itself. */
struct lanes {
    const struct operand *items;
    uint32_t count;
};

static inline struct lanes lanes_of(const struct operand *operand) {
    return operand->kind == OPERAND_VECTOR
               ? (struct lanes){operand_items(operand), operand_count(operand)}
               : (struct lanes){operand, 1};
}

/* flow.c */
uint32_t facts_of_name(const struct flow_plan *plan, const struct function *function,
                       const struct operand *name);

/* instructions.c */
void add_instruction_flow(const struct site *site);
/* The node of an operand's value; of an address, its base's. */
uint32_t input_node(const struct site *site, const struct operand *operand);
/* The node that a register operand is written to, or a new one if it is no register. */
uint32_t output_node(const struct site *site, const struct operand *operand, enum rule rule);
/* A new node of this instruction, with one input. */
uint32_t derive(const struct site *site, enum rule rule, uint32_t input);
/* Links every register that the instruction reads, outside its addresses and its guard. */
void link_data_reads(const struct site *site, uint32_t node);
/* Links `node` to every register that the instruction writes. */
void link_writes(const struct site *site, uint32_t node, enum rule rule);

/* memory.c */
void add_memory_flow(const struct site *site);

/* calls.c */
/* Comes before add_call_flow, for every call of the function. */
void mark_call_variables(const struct site *site);
void add_call_flow(const struct site *site);
/* Connects the function's parameters and results to its registers and to unseen callers. */
void add_boundary_flow(const struct site *site);

#endif
