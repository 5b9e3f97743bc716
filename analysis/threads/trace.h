/* One kernel as a dependence graph, with a copy of each function for every call that reaches it. */
#ifndef ANALYSIS_THREADS_TRACE_H
#define ANALYSIS_THREADS_TRACE_H

#include "analysis/frames.h"
#include "analysis/offsets.h"
#include "analysis/threads/taint.h"

/* ---- Terms ---- */

/* A value as `root + offset`, where the root is a hash of how it was computed. Two values with
 * equal terms are equal. */
struct term {
    uint64_t root;
    uint64_t offset;
    bool in_frame; /* the root is the start of a variable in the thread's own memory */
    bool has_lane; /* it is a sum or product with %tid.x in it */
    /* Of a predicate that is true only in some lanes: FIRST_LANE_BOUND for `%tid.x == 0`, or
     * bound_of_term(n) for `%tid.x + rest < n`. Its negation has the lowest bit set. Otherwise 0.
     */
    uint64_t bound;
    struct definition *definition; /* of the root; NULL unless the trace keeps definitions */
};

enum { CONSTANT_ROOT = 1, NTID_X_ROOT, TID_X_ROOT, LANEID_ROOT };
#define FIRST_LANE_BOUND 2

static inline bool terms_equal(struct term a, struct term b) {
    return a.root == b.root && a.offset == b.offset;
}

static inline bool term_is_lane(struct term term) {
    return (term.root == TID_X_ROOT || term.root == LANEID_ROOT) && term.offset == 0;
}

static inline uint64_t bound_of_term(struct term limit) {
    return limit.root << 2;
}

struct traced_value {
    uint32_t node;
    struct term term;
};

/* How an integer is computed from others, or merged from the values of several paths. */
struct definition {
    enum mnemonic operation;
    struct traced_value inputs[3];
    const struct activation *activation; /* NULL unless it is a merge */
    const uint32_t *merged;              /* the values of a merge */
    uint32_t count, earliest;
    /* What distance.c last found out about a merge. */
    uint64_t measurement;
    uint32_t scale;
    bool is_examined, drifts;
};

/* ---- memory.c: a thread's own memory, byte by byte. That is its stack slots and the .param
 * variables of calls, where unoptimised code keeps every value. ---- */

/* An access at a term that is `in_frame`. Code that runs straight through has one `run`. */
struct frame_access {
    struct term address;
    uint32_t size;
    uint32_t run; /* NO_INDEX under a guard */
};

struct thread_memory {
    struct graph *graph;
    const struct thread_memory *first_walk; /* or NULL: see thread_memory_finish */
    struct frames frames;
    VECTOR(struct stack_byte) bytes; /* by slot; each slot is one byte */
};

/* Both in the order of the code. */
void thread_memory_store(struct thread_memory *memory, struct frame_access access,
                         struct traced_value value);
/* The result depends on the bytes, and has their term if one store supplied them. */
struct traced_value thread_memory_load(struct thread_memory *memory,
                                       const struct activation *activation,
                                       struct frame_access access);

/* The first walk assumes that a byte with one store so far gets no other. Returns false if a later
 * store proved that wrong: the graph must then be built again, with this as its `first_walk`. */
bool thread_memory_finish(struct thread_memory *memory);

/* ---- The trace ---- */

/* What the traces of one module share. */
struct function_analysis {
    bool active;          /* it is being traced, so a call to it is recursion */
    struct values values; /* all zero until the function is first traced */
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
    struct traced_value *formals; /* by symbol: a .param one's address, a .reg one's value */
    struct term *terms;           /* by value */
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

struct trace {
    const struct tracer *tracer;
    const struct function *root;
    VECTOR(struct trace_point) points;
    edge_vector steps;  /* from each point to those that can come next */
    edge_vector merges; /* from the node of a value that paths merge, to the point where they do */
    VECTOR(uint64_t) step_bounds; /* by step: the bound of the predicate that is true on it */
    bool has_rows;                /* it reads %tid.y or %tid.z */
    uint32_t exit;                /* the last point */
    struct graph graph;
    struct adjacency sources; /* of each node, once the graph is solved */
    struct thread_memory memory;
    VECTOR(struct traced_access) loads; /* by rising `value` */
    VECTOR(struct traced_access) stores;
    uint32_t clobber;       /* a node: the stack may be written where we cannot tell */
    struct activation *top; /* the call that the walk is in; after the walk, the kernel */
    uint32_t activation_count, run_count;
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

#define TAINT_SLICE_LIMIT 128

/* The nearest values that `node` is computed from, itself included; returns how many. */
uint32_t trace_slice(const struct trace *trace, uint32_t node, uint32_t slice[TAINT_SLICE_LIMIT]);

/* ---- instructions.c ---- */

uint32_t special_taint(const struct body *body, const struct operand *special);
/* A value that equals no other. */
struct term trace_unique_term(const struct activation *activation, uint32_t node);
/* Of one of the function's SSA values. */
struct traced_value trace_register_value(const struct activation *activation, uint32_t value);
struct traced_value operand_value(struct trace *trace, const struct activation *activation,
                                  const struct operand *operand);
struct traced_value symbol_value(struct trace *trace, const struct activation *activation,
                                 const struct symbol *symbol);
/* Does nothing unless `operand` is a register that is written. */
void trace_write_register(struct trace *trace, struct activation *activation,
                          const struct operand *operand, struct traced_value value);
/* Any but a call. `condition` includes its guard. */
void trace_instruction(struct trace *trace, struct activation *activation,
                       const struct statement *statement, uint32_t condition);
/* Fills in the point of an instruction. False if it needs none. */
bool trace_describe_point(struct trace *trace, const struct activation *activation,
                          const struct statement *statement, struct trace_point *point);

#endif
