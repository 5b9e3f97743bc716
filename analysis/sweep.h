/* A cheap approximation of pointer flow, which spares most functions the solver. It ignores control
 * flow, and gives each register every mark that any instruction may bring into it. */
#ifndef ANALYSIS_SWEEP_H
#define ANALYSIS_SWEEP_H

#include "analysis/facts.h"

/* For a kernel that neither calls nor is called. True if no address of the wrong space or of too
 * little alignment can reach any access, so that pointer flow would prove no fault. */
bool sweep_clears_accesses(struct arena *arena, const struct function *kernel);

/* Most code only adds indices to an array's address, and accesses the sums. If this function does
 * no more, returns true and lists those instructions in `uses`: each is a mov, cvta, add or mad
 * that gives a pointer into the array, or an access that gets no other address. `tracked` is by
 * module symbol. The body needs only the instructions whose opcodes sweep_needs accepts. */
bool sweep_finds_only_sums(struct arena *arena, const struct function *function,
                           const bool *tracked, index_vector *uses);
/* Whether an instruction with this opcode can name a 64-bit register. */
bool sweep_needs(void *unused, const struct opcode *opcode);

#endif
