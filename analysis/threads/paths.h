/* Searches along the paths that a thread can take, up to the points where it meets others. */
#ifndef ANALYSIS_THREADS_PATHS_H
#define ANALYSIS_THREADS_PATHS_H

#include "analysis/cfg.h"

/* How an instruction makes threads wait for each other. */
enum meeting {
    MEETS_WARP = 1 << 0,    /* bar.warp.sync, shfl.sync and the like */
    MEETS_BLOCK = 1 << 1,   /* bar.sync, barrier.red and the like */
    MEETS_ALIGNED = 1 << 2, /* a barrier that all lanes of a warp must run together */
    MEETS_CALLER = 1 << 3,  /* no instruction has this; a caller sets it to stop a search */
};

#define MEETS_OTHERS (MEETS_WARP | MEETS_BLOCK)

uint8_t statement_meeting(const struct statement *statement);

/* A control-flow graph. Its points are blocks, or single instructions. */
struct paths {
    struct arena *arena;
    uint32_t count, exit;
    struct adjacency next, previous;
    uint8_t *meetings;     /* by point */
    const uint32_t *joins; /* by point: its immediate post-dominator; NULL until it is needed */
    int64_t budget;        /* once this is negative, searches find nothing */
};

/* The points that the latest search reached. It starts as all zero. */
struct path_search {
    index_vector points;
    uint32_t *rounds, round;
};

struct paths paths_new(struct arena *arena, uint32_t count, uint32_t exit, struct adjacency next,
                       struct adjacency previous);
/* Empties the search, and adds `point` unless that is NO_INDEX. */
void search_start(struct paths *paths, struct path_search *search, uint32_t point);
/* Adds the neighbours of one point. */
void search_step(struct paths *paths, struct path_search *search, struct adjacency direction,
                 uint32_t point);
/* Adds all that its points lead to. It reaches those that have one of `stops`, but goes no further
 * from them. */
void search_spread(struct paths *paths, struct path_search *search, struct adjacency direction,
                   uint8_t stops);

static inline bool search_has(const struct path_search *search, uint32_t point) {
    return search->rounds[point] == search->round;
}

/* Whether two sides of a branch both lead to a meeting of these kinds, and never to the same one
 * first. With `before_join`, only the code before the sides join again counts. `met` gets one
 * meeting of each side. */
bool branch_splits_meetings(struct paths *paths, struct path_search sides[2], uint32_t branch,
                            uint8_t kinds, bool before_join, uint32_t met[2]);

#endif
