/* What the CPU device refuses. docs/cpu-device.md lists these for users. */
#ifndef DEVICE_CPU_LIMITS_H
#define DEVICE_CPU_LIMITS_H

#include "isa/limits.h"

/* As on a GPU. */
#define LIMIT_STACK_BYTES ((uint64_t)MAX_STACK_BYTES)
/* The defaults of struct emulator_settings. The last two are CUDA's. */
#define DEFAULT_MEMORY_BYTES (UINT64_C(8) << 30)
#define DEFAULT_HEAP_BYTES (UINT64_C(8) << 20)
#define DEFAULT_STACK_BYTES 1024

/* The interpreter's own. */
#define LIMIT_LAUNCH_THREADS (UINT64_C(1) << 30)
/* Registers and stacks of the running threads, and their copies in flight. */
#define LIMIT_WORKING_BYTES (UINT64_C(384) << 20)
#define LIMIT_RACE_BYTES (UINT64_C(2) << 30) /* what --races remembers */
#define LIMIT_CALL_DEPTH 4096
#define LIMIT_RESIDENT_BLOCKS 1024
#define LIMIT_OUTPUT_BYTES (UINT64_C(64) << 20)

#endif
