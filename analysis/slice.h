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

#endif
