/* Whether a module's variables fit: `check` and --lower validate alike. */
#ifndef ANALYSIS_CAPACITY_H
#define ANALYSIS_CAPACITY_H

#include "analysis/groups.h"
#include "base/job.h"

void validate_const_data(struct job *job, const struct module *module);
/* Unless it is NULL, `totals` gets each kernel's bytes, by the function's index. */
void validate_static_shared(struct job *job, const struct groups *groups, struct target target,
                            uint64_t *totals);

#endif
