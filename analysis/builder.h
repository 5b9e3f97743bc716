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
    NODE_STORED,    /* what is stored through pointers that we cannot place */
    NODE_LOADED,    /* what loads through them may see: that, and variables whose address escaped */
    FIXED_NODE_COUNT
};

struct slot_nodes {
    uint32_t stored; /* what is stored with this very offset and size */
    uint32_t pieces; /* what other stores may leave in it */
    uint32_t loaded; /* both */
    uint32_t size;
    uint64_t offset;
};

/* A variable on the stack or in .param space. */
struct object {
    /* For accesses at an offset that is not known: what they store, and what they may load. */
    uint32_t any_store, any_load;
    uint32_t pieces; /* what its slots hold that are not of an address's size */
    VECTOR(struct slot_nodes) slots;
    bool is_argument, is_result; /* of some call that the function makes */
    bool goes_to_driver;         /* as an argument of vprintf or the like */
    bool has_escaped;
};

struct flow_builder {
    const struct flow_plan *plan;
    struct graph *graph;
    uint32_t address_bytes;
    bool tests_spaces, tests_local;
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

uint64_t facts_of_name(const struct flow_plan *plan, const struct body *body,
                       const struct operand *name);
/* Gives `flow` its nodes, and puts it on the worklist. */
void start_function(struct flow_builder *builder, struct function_flow *flow);

/* ---- instructions.c ---- */

void add_instruction_flow(struct flow_builder *builder);
/* The node of an operand's value. */
uint32_t input_node(struct flow_builder *builder, const struct operand *operand);
/* Makes `node` flow to a register operand; does nothing for any other. */
void write_result(struct flow_builder *builder, const struct operand *operand, enum flow_rule rule,
                  uint32_t node);
/* A new node of this instruction, with one input. */
uint32_t derive(struct flow_builder *builder, enum flow_rule rule, uint32_t input);
/* A new node of all that the instruction reads, apart from its guard and its addresses' bases. */
uint32_t derive_from_data(struct flow_builder *builder, enum flow_rule rule);
/* Makes `node` flow to every register that the instruction writes. */
void write_results(struct flow_builder *builder, uint32_t node);

/* ---- memory.c ---- */

void add_memory_flow(struct flow_builder *builder);
struct object *object_of(struct flow_builder *builder, struct function_flow *flow, uint32_t symbol);
struct slot_nodes slot_of(struct flow_builder *builder, struct object *object, uint64_t offset,
                          uint32_t size);
/* These take NULL for memory that we cannot place, and NULL for an offset that is not known. */
uint32_t load_from(struct flow_builder *builder, struct object *object, const uint64_t *offset,
                   uint64_t size);
void store_to(struct flow_builder *builder, struct object *object, const uint64_t *offset,
              uint64_t size, uint32_t node);
/* Lets pointers that we cannot place read and write the variable, if it is in the frame. */
void escape(struct flow_builder *builder, const struct operand *name);

/* ---- calls.c ---- */

/* Comes first: finds the variables of calls, and those whose address escapes. */
void add_frame_flow(struct flow_builder *builder);
void add_call_flow(struct flow_builder *builder);
/* Connects the function's parameters and results to its registers and to unseen callers. */
void add_boundary_flow(struct flow_builder *builder);

#endif
