/* What the same instructions do differently under another .target. */
#ifndef PASSES_HEADER_CROSSING_H
#define PASSES_HEADER_CROSSING_H

#include "base/job.h"
#include "ir/module.h"

/* If `target` lies on the other side of sm_70 from the module's own, refuses each kernel whose
 * result may depend on how its lanes are scheduled. */
void crossing_validate_scheduling(struct job *job, const struct module *module,
                                  struct target target);
/* Refuses f32 arithmetic that flushes subnormals under sm_1x, and would not under `target`. */
void crossing_validate_flushing(struct job *job, const struct module *module, struct target target);

#endif
