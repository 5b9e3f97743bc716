/* A thread's own memory, byte by byte: stack slots, and the .param variables of calls.
 * Unoptimised code keeps every value there. */
#ifndef ANALYSIS_THREADS_MEMORY_H
#define ANALYSIS_THREADS_MEMORY_H

#include "analysis/frames.h"
#include "analysis/threads/taint.h"

/* A value as `stride * %tid.x + rest`, where a shared variable's address counts as 0. For
 * `&counts[digit][%tid.x]` in `int counts[16][64]`, the stride is 4 and the low 8 bits of the rest
 * are clear, so no two lanes of a warp have the same cell. All zero says nothing. */
struct lane_form {
    uint32_t stride;
    uint32_t clear; /* the bits of the rest that are known to be 0 */
};

/* A value as `root + offset`, where the root is a hash of how it was computed. Two values with
 * equal terms are equal. */
struct term {
    uint64_t root;
    uint64_t offset;
    bool in_frame; /* the root is the start of a variable in the thread's own memory */
    struct lane_form form;
    /* Of a predicate that is true only in some lanes: FIRST_LANE_BOUND for `%tid.x == 0`, or
     * bound_of_term(n) for `%tid.x + rest < n`. Its negation has the lowest bit set. Otherwise 0.
     */
    uint64_t bound;
};

#define CONSTANT_ROOT 1
#define BLOCK_WIDTH_ROOT 2 /* of %ntid.x */
#define FIRST_LANE_BOUND 2

static inline bool terms_equal(struct term a, struct term b) {
    return a.root == b.root && a.offset == b.offset;
}

static inline bool term_is_lane(struct term term) {
    return term.form.stride == 1 && term.form.clear == UINT32_MAX;
}

static inline uint64_t bound_of_term(struct term limit) {
    return limit.root << 2;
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

/* The first walk assumes that a byte with one store so far gets no other. Returns false if a later
 * store proved that wrong: the graph must then be built again, with this as its `first_walk`. */
bool thread_memory_finish(struct thread_memory *memory);

#endif
