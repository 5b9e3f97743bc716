/* A kernel and all that it reaches, decoded for the interpreter. */
#ifndef DEVICE_CPU_PROGRAM_H
#define DEVICE_CPU_PROGRAM_H

#include "device/cpu/regions.h"
#include "device/cpu/scalar.h"
#include "device/cpu/slots.h"
#include "device/device.h"

#define UNUSED __attribute__((unused))

#define MAX_OPERATION_SOURCES 4
/* Of any instruction but a matrix product: a vector atomic of eight elements has most. */
#define MAX_SLOTS 16

struct warp;
struct instruction;

/* Runs an instruction for some lanes of a warp. */
typedef void executor(struct warp *warp, const struct instruction *instruction, uint32_t lanes);
/* Computes a result for `lanes` from up to three sources, any of which may be the result's row too.
 * It may compute the other lanes as well, and the caller drops what they give. */
typedef void handler(struct row *result, const struct row *a, const struct row *b,
                     const struct row *c, uint32_t lanes,
                     const struct instruction *restrict instruction);
/* For what is too rare for a handler: one thread's result from its sources, which come extended to
 * 64 bits by their types. */
typedef uint64_t operation(const struct instruction *instruction, const uint64_t *in);
/* A function that the driver supplies. */
typedef uint64_t builtin(struct warp *warp, uint32_t lane, const uint64_t *arguments);

/* The rows of BANK_BLOCK. Those of a program's `specials` follow. */
enum { ROW_ZERO, ROW_SINK, ROW_FIRST_TEMPORARY, BLOCK_ROW_COUNT = ROW_FIRST_TEMPORARY + 48 };
/* The rows of BANK_WARP, likewise. */
enum { ROW_CARRY, WARP_ROW_COUNT };

#define ROW_FRAME_ADDRESS 0 /* of every frame: the local address of its variables */

enum modifier {
    MOD_ROUND = 1 << 0,         /* .rn, .rz, .rm, .rp */
    MOD_ROUND_INTEGER = 1 << 1, /* .rni, .rzi, .rmi, .rpi */
    MOD_FTZ = 1 << 2,
    MOD_SAT = 1 << 3,
    MOD_SATFINITE = 1 << 4,
    MOD_RELU = 1 << 5,
    MOD_NAN = 1 << 6,
    MOD_ABS = 1 << 7,
    MOD_XORSIGN = 1 << 8,
    MOD_CC = 1 << 9,
    MOD_WRAP = 1 << 10,
    MOD_COMPARE = 1 << 11,
    MOD_COMBINE = 1 << 12, /* .and, .or, .xor */
    MOD_SYNC = 1 << 13,
    MOD_STRONG = 1 << 14, /* .volatile, or an ordering: the access is meant for other threads */
    MOD_ACQUIRE = 1 << 15,
    MOD_RELEASE = 1 << 16,
    MOD_CTA = 1 << 17,
    MOD_NONCOHERENT = 1 << 18,
    MOD_ALIGNED = 1 << 19,
    MOD_ARRIVE = 1 << 20,
    MOD_TRANSPOSE = 1 << 21,
    /* The rest are not written, but follow from the opcode or the operands. */
    MOD_READS_CLOCK = 1 << 22,
    MOD_PLAIN_ATOMIC = 1 << 23,  /* an atom or a red that names no ordering */
    MOD_RESULT_UNUSED = 1 << 24, /* of an atom */
};

/* A comparison is the set of relations for which it holds. */
enum relation { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

/* An argument, a parameter or a result: registers, or a .param variable at slots[0]. */
struct passed {
    const struct row_slot *slots;
    uint32_t slot_count; /* 0 for a variable */
    uint64_t size;
    uint64_t offset; /* of a variable in the storage of its frame */
};

/* Results, then parameters. */
struct call_layout {
    const struct passed *items;
    uint32_t result_count, count;
};

/* The slots of one operand: one for each item of a vector, two for a .b128 or for d|p. */
struct operand_slots {
    const struct row_slot *slots;
    uint32_t count;
};

/* How a run ends: see rows.c. The interpreter's loop handles the commonest endings itself. */
enum ending {
    ENDS_IN_STEP,    /* the last instruction is a step like the others, and may divert lanes */
    ENDS_IN_BRANCH,  /* in a bra */
    ENDS_IN_BARRIER, /* in a __syncthreads */
};

struct instruction {
    /* What the interpreter calls when all live lanes are active, and when only some are. NULL if
     * it can call `handle` on the rows themselves. */
    executor *steps[2];
    handler *handle;
    /* Where the handler's result and sources are: so many bytes into those banks. */
    uint8_t row_banks[1 + MAX_OPERATION_SOURCES];
    uint8_t staged;    /* a bit for each of those that needs its slot's formula, and so a buffer */
    uint8_t relations; /* of MOD_COMPARE */
    uint8_t constant;  /* that `prepare` has left for a quicker handler, such as a shift's count */
    uintptr_t row_offsets[1 + MAX_OPERATION_SOURCES];
    /* The first instruction from here on that is a step: neither an invariant nor an ending. */
    const struct instruction *first_step;
    const struct instruction *run_end; /* the instruction after its run */
    uint32_t run_length;               /* from here to there */
    uint32_t rank;                     /* of diverged lanes, those at the lowest rank run first */
    enum ending ending;                /* if it is the last of its run */
    bool has_temporary_results;        /* so it may overwrite idle lanes too */
    bool is_transfer;                  /* a plain ld or st */
    uint8_t recent;                    /* its first entry in a block's cache of regions */
    bool loads_words;                  /* its registers take the words of memory as they are */
    executor *execute;                 /* for the lanes that pass the guard */
    const struct handlers *handlers;   /* of which `handle` is one */
    operation *compute;
    /* What it writes and what it reads, each in the order of the operands. An operand that is
     * both, as wgmma's accumulator is, counts among the results only. */
    const struct row_slot *results, *sources;
    uint32_t result_count, source_count;
    const struct operand_slots *operands; /* the same slots, by the operand's position */
    struct row_slot guard;
    uintptr_t guard_offset; /* of its row, in bytes */
    uint32_t guard_flip;    /* all ones for @!p */
    bool guarded;
    uint32_t modifiers;
    int rounding;        /* FE_TONEAREST or another */
    uint8_t truth_table; /* of MOD_COMBINE: bit 2a+b is the result */
    enum space space;
    struct scalar type, source_type;
    uint32_t size;        /* in bytes, of the first type times the vector's length */
    uint32_t index_scale; /* of an address name[register]; otherwise 0 */
    const struct row_slot *index;
    const void *detail; /* whatever its row's `prepare` left here */
    const struct instruction *const *targets;
    uint32_t target_count;
    struct call_layout call;
    const char *problem; /* why it cannot run, or NULL */
    const struct statement *statement;
    bool *reached; /* set when it runs, or NULL */
};

struct routine {
    const struct function *function;
    const struct instruction *code; /* NULL if it has no body */
    uint32_t code_length;
    builtin *builtin;
    struct call_layout signature;
    struct area locals;   /* its .local and .param variables, from address 0 */
    uint64_t alignment;   /* that their addresses need */
    uint64_t local_bytes; /* of the .local ones alone */
    uint32_t row_count;
    /* If the program `has_dynamic_stack`: its frame on a GPU, and the saved registers in that. */
    uint64_t gpu_frame_bytes, gpu_saved_bytes;
    bool is_unreserved; /* the driver makes no room for that frame beyond the stack's limit */
};

/* A special register, such as %ctaid.y. With SPECIAL_NONE, the address at which the block's shared
 * memory starts. */
struct special_use {
    enum special special;
    uint32_t part; /* the axis, or the number of an %envreg */
};

struct device_code {
    const struct module *module;
    const struct handler_set *handler_set;
    VECTOR(struct routine *) routines;   /* the kernel is the first */
    VECTOR(struct routine *) by_address; /* NULL for a function that the kernel cannot call */
    VECTOR(struct special_use) specials[BANK_FRAME]; /* by bank */
    VECTOR(const struct instruction *) invariants;   /* each writes its own row of BANK_LAUNCH */
    struct area parameters;                          /* a region for each, in their order */
    struct area shared; /* any dynamic memory comes last, and has no size yet */
    const struct area *constant;
    uint32_t block_rows; /* of BANK_BLOCK, up to the last temporary that is used */
    uint64_t static_shared_bytes;
    uint64_t dynamic_alignment; /* 0 without dynamic shared memory */
    bool has_constant_pointers; /* then ptxas lets ld.const read global memory too */
    bool has_noncoherent_loads;
    bool has_strong_loads; /* atomics or volatile loads, through which threads can synchronize */
    bool polls_global;     /* some of those may go to global memory */
    bool has_proxy_reads;  /* by wgmma or a bulk copy, which see a store only after a fence */
    bool has_indirect_calls;
    bool has_dynamic_stack; /* it may recurse, or has an alloca */
    bool changes_heap;      /* then its blocks take turns at the heap */
    bool lanes_in_lockstep; /* before sm_70, lanes that spin never give way to their own warp */
    bool reads_workspace;   /* of a grid barrier */
};

/* NULL unless the program has a function at that address. */
static inline const struct routine *program_routine_at(const struct device_code *program,
                                                       uint64_t address) {
    const uint64_t index = (address - CODE_START) / CODE_STRIDE;
    return address % CODE_STRIDE == 0 && index < program->by_address.count
               ? program->by_address.items[index]
               : NULL;
}

#endif
