/* What a buffer holds before the launch. */
#ifndef COMMANDS_RUN_FILL_H
#define COMMANDS_RUN_FILL_H

#include "commands/run/argument.h"

/* The result is the same on every call and machine. Buffers with different seeds get different
 * random values. The pointers of an aggregate are left null. */
struct text fill_buffer(struct arena *arena, const struct argument *buffer, uint32_t seed);

#endif
