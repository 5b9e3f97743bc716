/* Code whose result depends on how the lanes of a warp are scheduled. Before sm_70 they run in
 * step, one side of a branch after the other. From sm_70 on, each lane can run by itself. */
#ifndef ANALYSIS_THREADS_WARPS_H
#define ANALYSIS_THREADS_WARPS_H

#include "analysis/threads/trace.h"
#include "base/job.h"

/* Each says what the hazard's two statements are. */
enum hazard_kind {
    HAZARD_SPLIT_BARRIER, /* aligned barriers on the two sides of a branch that splits a warp */
    /* These go wrong from sm_70 on. */
    HAZARD_SKIPPED_BARRIER, /* a barrier that some lanes skip, and the next, where they wait */
    HAZARD_EXCHANGE,        /* an access, and another lane's access with no barrier in between */
    HAZARD_MASK, /* activemask, or vote or shfl without .sync; and a branch that splits the warp */
    /* These go wrong before sm_70. */
    HAZARD_SPLIT_MEETING, /* barriers or shuffles on the two sides of such a branch */
    HAZARD_WAIT,          /* a read that a loop repeats, and the write that can end the loop */
    /* The kernel is too large to search. It has no statements. */
    HAZARD_UNKNOWN,
};

/* The .target, and not the GPU, decides whether the lanes of a warp run in step. */
#define FIRST_SM_WITH_INDEPENDENT_LANES 70

#define HAZARD_BIT(kind) (1U << (kind))

struct hazard {
    enum hazard_kind kind;
    const struct function *function; /* a kernel, or a function that the module never calls */
    const struct statement *first, *second;
    bool depends_on_launch; /* some inputs or shapes of a block keep each warp together */
    VECTOR(const struct statement *) aligned_barriers; /* all that the function can run */
};

typedef VECTOR(struct hazard) hazard_vector;

/* At most one for each function. `kinds` is a set of HAZARD_BIT. */
hazard_vector warps_find_hazards(struct job *job, const struct module *module, uint32_t kinds);
/* The kinds that hang at an aligned barrier under the module's own target. */
uint32_t warps_barrier_hazards(const struct module *module);
/* Whether a function that calls no other has one of those. Each thread needs its own tracer. */
bool warps_barrier_can_hang(struct tracer *tracer, struct arena *scratch,
                            const struct function *function);
bool warps_has_barrier(const struct function *function);

#endif
