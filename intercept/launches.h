/* A launch on its way to the driver. */
#ifndef INTERCEPT_LAUNCHES_H
#define INTERCEPT_LAUNCHES_H

#include "intercept/modules.h"

enum { MOST_LAUNCH_ATTRIBUTES = 32 };

enum launch_function { LAUNCH_PLAIN, LAUNCH_EX, LAUNCH_COOPERATIVE };

/* A launch or a kernel node, whichever function it came through. */
struct kernel_launch {
    void *function; /* a CUfunction or a CUkernel */
    enum launch_function how;
    CUlaunchConfig config;
    void **parameters, **extra;
    struct kernel *kernel;                            /* or NULL */
    CUlaunchAttribute fitted[MOST_LAUNCH_ATTRIBUTES]; /* room for config.attrs */
};

/* Lowering has made each block a cluster of its own, and dropped each griddepcontrol. */
static inline bool kernel_lost_clusters(const struct kernel *kernel) {
    const struct load_reply *result = &kernel->module->result;
    return result->source_sm >= FIRST_HOPPER_SM && result->target_sm < FIRST_HOPPER_SM;
}

struct kernel_launch launch_of_node(const CUDA_KERNEL_NODE_PARAMS *node);
/* Fails the run, since the kernel's new target lacks that feature. */
CUresult kernel_refuse(const struct kernel *kernel, const char *feature);

/* ---- shared_memory.c ---- */

/* Of a CUfunction or a CUkernel, in the current context. */
CUfunction kernel_function(const struct kernel *kernel, void *handle);
/* The dynamic shared bytes that a block of the kernel can have on the GPU. */
uint32_t shared_room(const struct kernel *kernel, void *handle);
/* Gives the launch the dynamic shared memory that the patched kernel needs. If that does not fit,
 * it gets other code as well. */
CUresult shared_fit(struct kernel_launch *launch);

/* ---- tensor_maps.c ---- */

/* Refuses to give a map for lowered code to a kernel that was not lowered. */
CUresult tensor_maps_check(const struct kernel_launch *launch);

#endif
