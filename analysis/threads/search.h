/* What the searches for hazards share: the paths that a lane can take through a trace, up to the
 * points where it meets others. */
#ifndef ANALYSIS_THREADS_SEARCH_H
#define ANALYSIS_THREADS_SEARCH_H

#include "analysis/threads/warps.h"

/* How an instruction makes threads wait for each other. */
enum meeting {
    MEETS_WARP = 1 << 0,    /* bar.warp.sync, shfl.sync and the like */
    MEETS_BLOCK = 1 << 1,   /* bar.sync, barrier.red and the like */
    MEETS_ALIGNED = 1 << 2, /* a barrier that all lanes of a warp must run together */
    MEETS_CALLER = 1 << 3,  /* no instruction has this; a caller sets it to stop a search */
};

#define MEETS_OTHERS (MEETS_WARP | MEETS_BLOCK)
#define WARP_LANES 32
/* Lanes of one warp may disagree about a condition with one of these taints. */
#define TAINT_DIVERGES (TAINT_THREAD | TAINT_UNKNOWN)

uint8_t statement_meeting(const struct statement *statement);

/* The points that a search has reached. */
struct point_set {
    index_vector points;
    uint32_t *rounds, round; /* a point is in the set if it has the latest round */
};

struct warp_search {
    const struct trace *trace;
    const struct trace_point *points;
    uint32_t count;
    struct adjacency next, previous;
    uint8_t *meetings;      /* by point */
    uint32_t *merge_points; /* by node: the point where paths merge into that value, or NO_INDEX */
    const uint32_t *joins;  /* by point: its immediate post-dominator; NULL until it is needed */
    int64_t budget;         /* once this is negative, searches find nothing */
    struct point_set before, after;
    VECTOR(struct unbounded_points) unbounded; /* what search_is_bounded has found so far */
    struct hazard hazard;
};

/* The search lives in the trace's arena. */
struct warp_search search_new(const struct trace *trace);
/* Empties the set, and adds `point` unless that is NO_INDEX. */
void search_start(struct warp_search *search, struct point_set *set, uint32_t point);
/* Adds the neighbours of one point. */
void search_step(struct warp_search *search, struct point_set *set, struct adjacency direction,
                 uint32_t point);
/* Adds all that its points lead to. It reaches those that have one of `stops`, but goes no further
 * from them. */
void search_spread(struct warp_search *search, struct point_set *set, struct adjacency direction,
                   uint8_t stops);
/* Makes `search->after` what can follow a point, up to the `stops`. */
void search_onward(struct warp_search *search, uint32_t point, uint8_t stops);
/* Whether only lanes that have passed a test with this bound (see struct term) run the point. */
bool search_is_bounded(struct warp_search *search, const struct trace_point *point, uint64_t bound);
/* Records the two statements of the hazard, and returns true. */
bool search_found(struct warp_search *search, uint32_t first, uint32_t second);

static inline bool set_has(const struct point_set *set, uint32_t point) {
    return set->rounds[point] == set->round;
}

static inline uint64_t taint_of(const struct warp_search *search, uint32_t node) {
    return node == NO_INDEX ? 0 : graph_node(&search->trace->graph, node)->facts;
}

/* ---- exchange.c ---- */

bool exchange_search(struct warp_search *search);
bool exchange_search_waits(struct warp_search *search);

/* ---- distance.c ---- */

/* If some bits of the address hold the lane's number and nothing else, the value of the lowest; or
 * else 0. It is 4 for `&counts[digit][%tid.x]` in `int counts[16][64]`. */
uint32_t distance_own_column(struct warp_search *search, const struct trace_point *access);
/* Whether `load` may read what a nearby lane's `store` wrote, as `a[tid + n]` may after `a[tid]`.
 * `search->after` must hold the points that can run between them. */
bool distance_may_be_short(struct warp_search *search, const struct trace_point *store,
                           const struct trace_point *load);

#endif
