/* Most code only adds indices to the array's address, and accesses the sums. The registers that
 * hold those are then all that pointer flow has to look at. */
#ifndef ANALYSIS_SLICE_H
#define ANALYSIS_SLICE_H

#include "ir/module.h"

/* By register: those that may hold the address of a `tracked` variable. NULL if the function does
 * anything else with one of them, or gives one any other value. */
const bool *slice_find(struct arena *arena, const struct function *function, const bool *tracked);
/* Whether a statement names one of those registers, or of those variables. */
bool slice_has(const bool *slice, const bool *tracked, const struct statement *statement);
/* Marks the statements of the slice, and the first and last of each block, which keep the control
 * flow as it is. False if there is no slice. */
bool slice_mark(struct arena *arena, const struct function *function, const bool *tracked,
                bool *marks);

#endif
