/* A buffer after the launch, against what it should hold. */
#ifndef API_RUN_COMPARE_H
#define API_RUN_COMPARE_H

#include "api/run/argument.h"

/* Compares as many elements as `wanted` has, within the job's tolerance, and reports a mismatch.
 * `other` is the file that gave them, or NULL for --expect. */
bool compare_buffer(struct job *job, const struct argument *buffer, const char *found,
                    struct text wanted, const char *other);

#endif
