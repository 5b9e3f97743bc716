/* A cheap approximation of pointer flow, which spares most functions the solver. It ignores control
 * flow, and gives each register every mark that any instruction may bring into it. */
#ifndef ANALYSIS_SWEEP_H
#define ANALYSIS_SWEEP_H

#include "analysis/facts.h"
#include "analysis/values.h"

/* The kinds of address that an access to `space` may take; 0 if any will do. */
uint32_t kinds_for_space(enum space space);

/* For a kernel that neither calls nor is called. True if no address of the wrong space or of too
 * little alignment can reach any access, so that pointer flow would prove no fault. */
bool sweep_clears_accesses(struct arena *arena, const struct function *kernel);

/* Most code only adds indices to an array's address, and accesses the sums. Pointer flow then needs
 * only the slice of registers that hold those. `tracked` is by module symbol. NULL if the function
 * does anything else with the addresses, or gives one of the registers any other value. */
const struct slice *sweep_slice(struct arena *arena, const struct function *function,
                                const bool *tracked);

#endif
