/* A thread's own memory, byte by byte: stack slots, and the .param variables of calls.
 * Unoptimised code keeps every value there. */
#ifndef ANALYSIS_THREADS_MEMORY_H
#define ANALYSIS_THREADS_MEMORY_H

#include "analysis/frames.h"
#include "analysis/threads/taint.h"

/* A value as `root + offset`, where the root is a hash of how it was computed. Two values with
 * equal terms are equal. */
struct term {
    uint64_t root;
    uint64_t offset;
    bool in_frame; /* the root is the start of a variable in the thread's own memory */
};

#define CONSTANT_ROOT 1

static inline bool term_is_zero(struct term term) {
    return term.root == CONSTANT_ROOT && term.offset == 0;
}

struct traced_value {
    uint32_t node;
    struct term term;
};

uint64_t mix_hash(uint64_t hash, uint64_t value);

/* An access at a term that is `in_frame`. Code that runs straight through has one `run`. */
struct frame_access {
    struct term address;
    uint32_t size;
    uint32_t run; /* NO_INDEX under a guard */
};

struct thread_memory {
    struct graph *graph;
    const struct thread_memory
        *first_walk; /* of the same code, or NULL: see thread_memory_finish */
    struct frames frames;
    VECTOR(struct stack_byte) bytes; /* by slot; each slot is one byte */
};

/* Both in the order of the code. */
void thread_memory_store(struct thread_memory *memory, struct frame_access access,
                         struct traced_value value);
/* Makes `result` depend on the bytes, and gives it their term if one store supplied them. */
void thread_memory_load(struct thread_memory *memory, struct frame_access access,
                        struct traced_value *result);

/* A first walk takes a byte that was stored once so far to be stored only once. False if that was
 * wrong, and the graph must be built again with this as the `first_walk`. */
bool thread_memory_finish(struct thread_memory *memory);

#endif
