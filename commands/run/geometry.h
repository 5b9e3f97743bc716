/* The shape of a launch, against what every GPU allows and what the kernel asks for. */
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
