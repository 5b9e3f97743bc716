/* One kernel as a dependence graph, with a copy of each function for every call that reaches it. */
#ifndef ANALYSIS_THREADS_TRACE_H
#define ANALYSIS_THREADS_TRACE_H

#include "analysis/offsets.h"
#include "analysis/threads/memory.h"

/* What the traces of one module share. */
struct function_analysis {
    bool ready;
    bool active; /* it is being traced, so a call to it is recursion */
    struct values values;
    struct dominance post_dominance;
};

/* One call of a function, or the kernel itself. */
struct activation {
    const struct function *function;
    const struct function_analysis *facts;
    struct activation *caller;
    const struct statement *site;  /* the caller's call */
    const struct statement *entry; /* the kernel's call that leads here, or NULL */
    uint64_t identity;
    struct traced_value
        *formals;       /* by symbol: the address of a .param one, the value of a .reg one */
    struct term *terms; /* by value */
    /* Graph nodes. Each of the first three is the first of an array, by value or by block. */
    uint32_t values;
    uint32_t conditions;  /* whether a block runs */
    uint32_t early_exits; /* whether threads have left or taken turns by its end */
    uint32_t early_exit;  /* the same for the whole call */
    uint32_t condition;   /* whether the current statement runs */
    uint32_t next, block, run;
    uint32_t block_points, point; /* in trace->points: that of block 0, and the latest */
};

/* A load or a plain store, in global or shared memory. */
struct traced_access {
    const struct statement *statement, *entry;
    struct traced_value address;
    uint32_t size;
    uint32_t value, condition; /* nodes */
};

/* The start of a block, a branch, a collective instruction, or an access to memory that threads
 * share. A node that it does not have is NO_INDEX. */
struct trace_point {
    const struct statement *statement; /* NULL at the start of a block */
    uint32_t choice;                   /* the guard of a branch or a collective; brx.idx's index */
    struct traced_value address;
    struct traced_value operand; /* the one after the address; a collective's mask */
    uint32_t result, condition;
    uint64_t guard; /* the root of its term, after any `!`; 0 if there is none */
    uint64_t bound; /* likewise, its bound */
};

/* How a term with offset 0 is computed, if it is a sum, a product or a merge. */
struct definition {
    uint64_t root;
    enum mnemonic operation; /* OP_UNKNOWN for a merge, whose earliest input comes first */
    const struct traced_value *inputs;
    uint32_t input_count;
    /* What distance.c last found out about a merge. */
    uint64_t measurement;
    uint32_t scale;
    bool is_examined, drifts;
};

struct trace {
    const struct function *root;
    VECTOR(struct trace_point) points;
    edge_vector steps;  /* from each point to those that can come next */
    edge_vector merges; /* from the node of a value that paths merge, to the point where they do */
    VECTOR(uint64_t) step_bounds; /* by step: the bound of the predicate that is true on it */
    bool keeps_definitions;
    VECTOR(struct definition *) definitions;
    struct table definition_indices; /* by the bytes of a root */
    bool has_rows;                   /* it reads %tid.y or %tid.z */
    uint32_t exit;                   /* the last point */
    struct graph graph;
    struct adjacency sources; /* of each node, once the graph is solved */
    struct thread_memory memory;
    VECTOR(struct traced_access) loads; /* by rising `value` */
    VECTOR(struct traced_access) stores;
    uint32_t clobber; /* a node: the stack may be written where we cannot tell */
    uint64_t work;
    bool incomplete; /* a call was not followed, to stay within the budget */
};

/* ---- trace.c ---- */

struct tracer {
    struct arena *arena;
    struct function_analysis *facts; /* by function index */
    uint64_t budget;                 /* for following calls, in statements */
    bool keeps_definitions;
};

struct tracer tracer_new(struct arena *arena, const struct module *module);
/* The solved graph, in `scratch`. */
const struct trace *trace_kernel(struct tracer *tracer, struct arena *scratch,
                                 const struct function *kernel);

/* Records how a term is computed, if the trace keeps definitions. The inputs are copied. */
void trace_define(struct trace *trace, struct definition definition);
/* NULL if the root has none. */
struct definition *trace_definition(const struct trace *trace, uint64_t root);

#define TAINT_SLICE_LIMIT 128

/* The nearest values that `node` is computed from, itself included; returns how many. */
uint32_t trace_slice(const struct trace *trace, uint32_t node, uint32_t slice[TAINT_SLICE_LIMIT]);

/* ---- lane_forms.c ---- */

struct lane_form lane_form_of_constant(uint64_t number);
struct lane_form lane_form_sum(struct lane_form a, struct lane_form b);
/* Of an instruction's result, from the terms of its first three sources. */
struct lane_form lane_form_of_result(const struct opcode *opcode, const struct traced_value in[3]);

/* ---- instructions.c ---- */

uint32_t special_taint(const struct body *body, const struct operand *special);
/* A value that equals no other. */
struct term unique_term(const struct activation *activation, uint32_t node);
/* Of one of the function's SSA values. */
struct traced_value register_value(const struct activation *activation, uint32_t value);
struct traced_value operand_value(struct trace *trace, const struct activation *activation,
                                  const struct operand *operand);
struct traced_value symbol_value(struct trace *trace, const struct activation *activation,
                                 const struct symbol *symbol);
/* Does nothing unless `operand` is a register that is written. */
void write_register(struct trace *trace, struct activation *activation,
                    const struct operand *operand, struct traced_value value);
/* Any but a call. `condition` includes its guard. */
void trace_instruction(struct trace *trace, struct activation *activation,
                       const struct statement *statement, uint32_t condition);
/* Fills in the point of an instruction. False if it needs none. */
bool describe_point(struct trace *trace, const struct activation *activation,
                    const struct statement *statement, struct trace_point *point);

#endif
