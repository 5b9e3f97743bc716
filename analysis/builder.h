/* What the files that build the graph of pointer flow share. */
#ifndef ANALYSIS_BUILDER_H
#define ANALYSIS_BUILDER_H

#include "analysis/flow.h"
#include "analysis/frames.h"

/* Nodes that every graph starts with. */
enum {
    NODE_NUMBER,
    NODE_INDEX,
    NODE_UNKNOWN,
    NODE_CONSTANTS, /* what .const memory holds */
    NODE_STORED,    /* what is stored through pointers whose variable is unknown */
    NODE_LOADED,    /* what loads through them may see: that, and variables whose address escaped */
    FIXED_NODE_COUNT
};

struct slot_nodes {
    uint32_t stored; /* what is stored with this very offset and size */
    uint32_t pieces; /* what overlapping stores of another offset or size leave in it */
    uint32_t loaded; /* both */
    uint32_t size;
    uint64_t offset;
};

/* A variable on the stack or in .param space. */
struct object {
    /* For accesses at an offset that is not known: what they store, and what they may load. */
    uint32_t any_store, any_load;
    uint32_t pieces; /* the contents of its slots that are narrower or wider than an address */
    VECTOR(struct slot_nodes) slots;
    bool is_argument, is_result; /* of some call that the function makes */
    bool goes_to_driver;         /* as an argument of vprintf or the like */
    bool has_escaped;
};

struct flow_builder {
    const struct flow_plan *plan;
    struct graph *graph;
    uint32_t address_bytes;
    uint32_t tested_spaces; /* see struct flow */
    struct frames frames;
    VECTOR(struct slot_nodes) slots;         /* by slot number */
    VECTOR(struct function_flow *) worklist; /* the functions and their copies */
    uint64_t copy_budget;                    /* in operands */

    /* The function and instruction whose nodes and edges are being added. */
    struct function_flow *flow;
    const struct body *body;
    const struct statement *statement;
};

/* ---- flow.c ---- */

uint64_t flow_facts_of_name(const struct flow_plan *plan, const struct body *body,
                            const struct operand *name);
/* Gives `flow` its nodes, and puts it on the worklist. */
void flow_start_function(struct flow_builder *builder, struct function_flow *flow);

/* ---- instructions.c ---- */

void flow_add_instruction(struct flow_builder *builder);
/* The node of an operand's value. */
uint32_t flow_input_node(struct flow_builder *builder, const struct operand *operand);
/* Makes `node` flow to a register operand; does nothing for any other. */
void flow_write_result(struct flow_builder *builder, const struct operand *operand,
                       enum flow_rule rule, uint32_t node);
/* A new node of this instruction, with one input. */
uint32_t flow_derive(struct flow_builder *builder, enum flow_rule rule, uint32_t input);
/* A new node, fed by every operand that the instruction reads except guards and address bases. */
uint32_t flow_derive_from_data(struct flow_builder *builder, enum flow_rule rule);
/* Makes `node` flow to every register that the instruction writes. */
void flow_write_results(struct flow_builder *builder, uint32_t node);

/* ---- memory.c ---- */

void flow_add_memory(struct flow_builder *builder);
struct object *flow_object_of(struct flow_builder *builder, struct function_flow *flow,
                              uint32_t symbol);
struct slot_nodes flow_slot_of(struct flow_builder *builder, struct object *object, uint64_t offset,
                               uint32_t size);
/* For these two, `object` is NULL if the variable is unknown, and `offset` if the offset is. */
uint32_t flow_load_from(struct flow_builder *builder, struct object *object, const uint64_t *offset,
                        uint64_t size);
void flow_store_to(struct flow_builder *builder, struct object *object, const uint64_t *offset,
                   uint64_t size, uint32_t node);
/* Marks a stack or .param variable as escaped: any unknown pointer may now read or write it. */
void flow_escape(struct flow_builder *builder, const struct operand *name);

/* ---- calls.c ---- */

/* Comes first: finds the variables of calls, and those whose address escapes. */
void flow_add_frame(struct flow_builder *builder);
void flow_add_call(struct flow_builder *builder);
/* Connects the function's parameters and results to its registers and to unseen callers. */
void flow_add_boundary(struct flow_builder *builder);

#endif
