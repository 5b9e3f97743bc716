/* Validates the sizes of a launch against the limits of GPUs and the kernel's directives. */
#ifndef COMMANDS_RUN_GEOMETRY_H
#define COMMANDS_RUN_GEOMETRY_H

#include "device/device.h"

/* Sets the grid, the block, the cluster, the shared bytes and the timeout from the job's options.
 */
bool geometry_read(struct job *job, struct launch *launch);
bool geometry_suits(struct job *job, const struct launch *launch, const struct function *kernel);
/* Without --block, the block is the one that the kernel requires, if it does. */
bool geometry_default_block(struct job *job, struct launch *launch, const struct function *kernel);

#endif
