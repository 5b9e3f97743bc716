/* What a GPU, or ptxas, allows a kernel and its launch. */
#ifndef ISA_LIMITS_H
#define ISA_LIMITS_H

#include "isa/versions.h"

/* The first GPU with clusters, programmatic launches and tensor maps. */
#define FIRST_HOPPER_SM 90
#define MAX_BLOCK_THREADS 1024
#define MAX_CLUSTER_BLOCKS 16
#define PORTABLE_CLUSTER_BLOCKS 8 /* a larger cluster needs the launch to opt in */
#define MAX_THREAD_REGISTERS 255
#define MAX_CONST_BYTES (UINT32_C(64) << 10)
#define MAX_STACK_BYTES (UINT32_C(512) << 10) /* the local memory of one thread */
#define MAX_PARAMETER_BYTES 32764
#define SMALL_PARAMETER_BYTES 4352 /* more than this needs PTX 8.1 and sm_70 */
/* A block gets more only if the launch opts in, or the target has the suffix `a`. */
#define DEFAULT_SHARED_BYTES (UINT32_C(48) << 10)

/* In x, y and z. */
extern const uint32_t limits_grid_size[3], limits_block_size[3];

struct gpu_limits {
    uint32_t first_sm;
    uint32_t shared_kib; /* of one block, static and dynamic together, after opting in */
    /* ptxas aligns each parameter as if the first were at this address: for a parameter list of at
     * most SMALL_PARAMETER_BYTES, and for a larger one. */
    uint32_t parameter_base, large_parameter_base;
    uint32_t resident_threads, resident_blocks; /* of one multiprocessor, as ptxas has them */
    uint32_t least_registers;                   /* ptxas raises a lower .maxnreg to this */
};

/* For a number such as 90. A GPU that the table lacks counts as the one before it. */
const struct gpu_limits *gpu_limits(uint32_t sm);
/* A block's static and dynamic shared memory together, if the launch opts in to the most. */
uint32_t max_shared_bytes(uint32_t sm);
/* The same, on whichever GPU has the most. */
uint32_t limits_largest_shared(void);
/* What ptxas lets a kernel declare. */
uint32_t limits_static_shared(struct target target);

#endif
