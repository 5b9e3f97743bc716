/* The modules that the program has loaded, their kernels, and launches on their way to the driver.
 */
#ifndef INTERCEPT_MODULES_H
#define INTERCEPT_MODULES_H

#include "base/job.h"
#include "intercept/forward.h"

#include <stdatomic.h>

struct loaded_module {
    struct load_reply result;
    const char *lack;        /* why it could not be patched, or NULL */
    struct message *request; /* kept under --lower and --record, whose launches need the PTX */
    struct message *reply;   /* the driver may read its image until the module is unloaded */
    struct kernel *handles;
};

/* A copy of a kernel, for launches whose shared memory does not fit. */
struct kernel_variant {
    struct kernel_variant *next;
    unsigned long long context;
    uint32_t requested_bytes, launch_bytes;
    CUmodule module;
    CUfunction function;
};

/* What we know of one of the driver's handles. That of a module or a library has no name. */
struct kernel {
    void *handle; /* first, for the tree in handles.c */
    struct loaded_module *module;
    struct kernel *next; /* of the module's handles */
    struct kernel
        *first; /* of this name. It holds the rest for a CUkernel and all its CUfunctions. */
    CUkernel library_kernel; /* or NULL */
    struct kernel_change change;
    struct kernel_variant *variants;
    _Atomic uint32_t bytes_that_fit; /* of dynamic shared memory, as far as is known */
    uint32_t recorded_launches;
    atomic_bool has_run, is_recorded;
    char name[];
};

static inline bool module_is_patched(const struct loaded_module *module) {
    return module->result.outcome == OUTCOME_PATCHED;
}

static inline bool module_can_spill(const struct loaded_module *module) {
    return module->request && !module->lack && forwarding()->lowers;
}

/* Describes the current GPU, for a module that works as it is. */
struct load_request module_request(bool is_for_all_gpus);
/* All zero if the reply says nothing of that kernel. */
struct kernel_change reply_change(const struct message *reply, const char *kernel);

/* Sends the request that loaded the kernel's module again, for that kernel alone. `head` and
 * `addresses` are as in `enum code_part`. The reply, if there is one, lasts as long as the job. */
const struct message *kernel_ask(struct job *job, const struct kernel *kernel,
                                 enum message_kind kind, struct load_request head,
                                 struct text addresses);
/* Tells `exec` that the kernel ran patched or, with a reason, unpatched or unrecorded. */
void kernel_tell(const struct kernel *kernel, const char *reason);

/* ---- handles.c ---- */

/* `handle` is a CUmodule or a CUlibrary if `name` is "", and otherwise a CUfunction or a CUkernel.
 */
struct kernel *handle_add(struct loaded_module *module, void *handle, const char *name);
struct loaded_module *handle_module(void *handle);
/* By a CUfunction or a CUkernel. NULL if the handle is bad, or memory is short. */
struct kernel *kernel_find(void *handle);
/* Frees it, with its handles and kernels. */
void module_forget(struct loaded_module *module);

/* ---- launches.c ---- */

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
/* For a record, replaces each of NVIDIA's maps that starts at a multiple of `step` with ours. */
void tensor_maps_translate(char *bytes, size_t size, size_t step);

#endif
