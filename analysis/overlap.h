/* All unsized shared arrays start at one address, so a kernel that reaches two has them overlap. */
#ifndef ANALYSIS_OVERLAP_H
#define ANALYSIS_OVERLAP_H

#include "analysis/groups.h"
#include "base/job.h"

/* `chosen` is by module symbol: unsized arrays that are, or will be, shared. Warns of each kernel
 * that reaches one of them along with any other dynamic shared array. */
void warn_of_overlap(struct job *job, const struct groups *groups, const bool *chosen);

#endif
