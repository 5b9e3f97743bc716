/* All unsized shared arrays start at one address, so a kernel that reaches two has them overlap. */
#ifndef ANALYSIS_OVERLAP_H
#define ANALYSIS_OVERLAP_H

#include "analysis/groups.h"
#include "base/job.h"

/* `chosen` is by module symbol: unsized arrays that are, or will be, shared. Reports each kernel
 * that reaches one of them along with any other dynamic shared array.
 *
 * Arrays that are shared already draw a warning: CUDA programs name one memory with several types
 * on purpose, and look no different. With `refuses_moves`, an overlap that arises by moving an
 * array to shared memory is an error. */
void report_overlaps(struct job *job, const struct groups *groups, const bool *chosen,
                     bool refuses_moves);

#endif
