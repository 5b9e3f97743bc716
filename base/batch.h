/* Many jobs on all cores. Each has its own memory, which is freed as it ends, and its own
 * diagnostics, which the parent then reports in order. */
#ifndef BASE_BATCH_H
#define BASE_BATCH_H

#include "base/job.h"

struct batch {
    const char *activity; /* for the display of progress, such as "assembling" */
    uint32_t count;
    /* What has to outlast `job` goes in `results`, which lives as long as the parent. */
    void (*work)(struct job *job, struct arena *results, void *context, uint32_t index);
    void *context;
    bool stops_at_error;       /* the jobs after the first that fails count for nothing */
    bool uses_temporary_files; /* Ctrl-C then waits for the running jobs to remove them */
};

/* False if the parent has failed. */
bool batch_run(struct job *parent, struct batch batch);

#endif
