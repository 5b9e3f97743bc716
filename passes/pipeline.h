/* The passes that a job's options ask for, in their fixed order. */
#ifndef PASSES_PIPELINE_H
#define PASSES_PIPELINE_H

#include "base/job.h"
#include "ir/edit.h"

/* What --dynamic adds to each launch of a kernel. */
struct launch_growth {
    const char *kernel;
    uint64_t shared_bytes;
};

/* What the passes of a job are told by their caller, and what they leave for it. */
struct pass_context {
    /* From the caller. */
    bool allows_entry_calls; /* the module is only described, so ptxas need not take it */
    bool
        defers_match_counts; /* the caller reports them, once it has seen all of a file's modules */
    bool spills_at_launch; /* `exec` lowers a kernel again if a launch's shared memory overflows */
    bool launches;         /* the result runs at once, so nobody can weigh a warning first */
    /* For the caller. */
    struct late_symbols *late;         /* the caller sets it while it makes a template */
    struct match_counts *match_counts; /* see match_counts.h */
    uint64_t rule_matches;
    VECTOR(struct launch_growth) launch_growths;

    const char *running; /* the name of the current pass */
};

static inline struct pass_context *pass_context(struct job *job) {
    if (!job->passes)
        job->passes = NEW(job->arena, struct pass_context);
    return job->passes;
}

/* The last pass's editor, ready for the emitter; NULL after an error. */
struct editor *pipeline_edit(struct job *job, const struct module *module);
/* The rewritten module, with whole bodies, in the job's arena. */
const struct module *pipeline_module(struct job *job, const struct module *module);
/* The same, but its bodies may be outlines. It is `module` itself if nothing changed. */
const struct module *pipeline_outline(struct job *job, const struct module *module);

#endif
