/* Independent pieces of work, spread over threads. */
#ifndef BASE_PARALLEL_H
#define BASE_PARALLEL_H

#include "base/job.h"

struct worker {
    struct arena *arena;   /* this thread's own; lives as long as the caller's arena */
    struct arena *scratch; /* this thread's own; freed when parallel_for returns */
    void *shared;          /* the caller's */
    void *state;           /* NULL at first; the work function's to keep between items */
};

/* How many threads are worth starting for `bytes` of PTX, within the job's limit. */
uint32_t parallel_threads(const struct job *job, size_t bytes);
/* Calls `work` once for each index below `count`; each thread sees its indices in rising order. */
void parallel_for(struct arena *arena, uint32_t threads, uint32_t count,
                  void (*work)(struct worker *worker, uint32_t index), void *shared);

#endif
