/* What instructions compute. Which are legal, and with what operands, is for isa/instructions to
 * say. An opcode runs by the first row that has a place for every one of its modifiers, types too,
 * so a modifier whose meaning nobody implemented is refused and never ignored. */
#ifndef DEVICE_CPU_SEMANTICS_H
#define DEVICE_CPU_SEMANTICS_H

#include "device/cpu/handlers.h"

/* Works out once, after the operands are decoded, what `execute` would otherwise work out each
 * time. It may set the instruction's `detail`, `execute` or `problem`. */
typedef void preparer(struct arena *arena, const struct body *body,
                      struct instruction *instruction);
#define PREPARER(name)                                                                             \
    void name(struct arena *arena UNUSED, const struct body *body UNUSED,                          \
              struct instruction *instruction)

/* For example {"min", SET_INT, .handlers = &minimum}. */
struct semantics {
    const char *mnemonics;
    const char *modifiers; /* as in isa/instructions: each word is a place, optional in brackets */
    operation *compute;
    executor *execute; /* NULL stores what the handler, or else `compute`, gives */
    preparer *prepare;
    bool takes_parts; /* it gets operands such as %r1.b2 and -%r1, as whole registers */
    const struct handlers *handlers;
};

/* Each ends with a row of zeros. */
extern const struct semantics INTEGER_SEMANTICS[], BIT_SEMANTICS[], FLOAT_SEMANTICS[],
    COMPARE_SEMANTICS[], CONVERT_SEMANTICS[], TRANSFER_SEMANTICS[], ACCESS_SEMANTICS[],
    CLUSTER_SEMANTICS[], CONTROL_SEMANTICS[], ATOMIC_SEMANTICS[], ASYNC_SEMANTICS[],
    COLLECTIVE_SEMANTICS[], MATRIX_SEMANTICS[], MMA_SEMANTICS[], WGMMA_SEMANTICS[],
    MBARRIER_SEMANTICS[], VIDEO_SEMANTICS[];

struct block;

/* What some warp of a block did in a round, as bits. */
enum round { ROUND_IDLE = 0, ROUND_RAN = 1, ROUND_USED_A_TURN = 2 };

/* The way into one copy of the code that handlers.mk lists. */
struct handler_set {
    /* Fills in all that the opcode alone decides. NULL, with `problem` set, if no row fits. */
    const struct semantics *(*find)(struct arena *arena, const struct opcode *opcode,
                                    struct instruction *instruction);
    /* Once the instruction is decoded in full. */
    void (*choose_steps)(struct instruction *instruction);
    /* Runs each warp until every lane has ended, waits, or has used up a turn. */
    enum round (*run)(struct block *block);
    executor *execute_handler; /* this copy's, by which others recognize plain arithmetic */
};

extern const struct handler_set HANDLER_SET;
void steps_choose(struct instruction *at);
enum round warps_run(struct block *block);

#define FLOATS "f32|f64"
#define HALVES SET_HALF "|" SET_BHALF
#define ALL_FLOATS FLOATS "|f32x2|" HALVES
#define IN_SHARED "[" SET_SHARED "]"
#define ORDERED "[mmio] [" SET_ORDERING "] [" SET_SCOPE "] "
#define MBARRIER ORDERED IN_SHARED " b64"
/* These change no result. */
#define HINTS                                                                                      \
    "[" SET_LOAD_CACHE "|" SET_STORE_CACHE "] [" SET_L1_EVICTION "] [" SET_L2_EVICTION             \
    "] [" SET_L2_PREFETCH "] [L2::cache_hint] "

/* The head of an operation; most need only one of its parameters. */
#define OPERATION(name)                                                                            \
    static uint64_t name(const struct instruction *instruction UNUSED, const uint64_t *in)

/* What several tables use. */
executor execute_handler, execute_operation, execute_nothing, execute_call, execute_return,
    execute_problem, execute_bulk_copy, execute_async_store;
extern const struct handlers COPY;
/* libm's functions for a whole warp. Once rounded to f32 or less, the results equal libm's. */
extern const struct handlers ESTIMATE_EXP2, ESTIMATE_LOG2, ESTIMATE_SIN, ESTIMATE_COS,
    ESTIMATE_TANH;

#endif
