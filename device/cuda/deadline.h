/* A timeout for driver calls, which block for ever on a kernel that never ends. */
#ifndef DEVICE_CUDA_DEADLINE_H
#define DEVICE_CUDA_DEADLINE_H

#include <stddef.h>

enum deadline_outcome { DEADLINE_MET, DEADLINE_MISSED, DEADLINE_NO_THREAD };

/* Runs `work` on another thread, on a copy of `state` that is copied back if it ends in time.
 * Otherwise the thread is detached, and frees the copy if it ever ends. */
enum deadline_outcome deadline_call(void (*work)(void *state), void *state, size_t size,
                                    double seconds);

#endif
