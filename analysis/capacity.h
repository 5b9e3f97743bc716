/* Whether a module's variables fit, and its kernels can be launched. `check` and the passes that
 * choose a target share these. */
#ifndef ANALYSIS_CAPACITY_H
#define ANALYSIS_CAPACITY_H

#include "base/job.h"
#include "ir/module.h"

/* The least dynamic shared memory that a function needs, and the access that shows it. */
struct reach {
    int64_t bytes;
    struct span where;
};

/* For a function with its whole body. */
struct reach capacity_reach(struct arena *arena, const struct function *function);

void capacity_validate_const(struct job *job, const struct module *module);
/* Reports each kernel that provably cannot be launched. `is_exact` says that the GPU is the
 * target's own; otherwise it may be any later one that loads the code. `may_spill` says that
 * dynamic shared memory need not fit. `reaches` is by function, or NULL to measure them here. */
void capacity_validate_launches(struct job *job, const struct module *module, struct target target,
                                bool is_exact, bool may_spill, struct reach *reaches);

#endif
