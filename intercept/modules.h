/* The modules that the program has loaded, and their kernels, by the driver's handles. */
#ifndef INTERCEPT_MODULES_H
#define INTERCEPT_MODULES_H

#include "intercept/forward.h"

#include <stdatomic.h>

struct loaded_module {
    struct load_reply result;
    const char *lack;        /* why it could not be patched, or NULL */
    struct message *request; /* kept under --lower and --record, whose launches need the PTX */
    struct message *reply;   /* the driver may read its image until the module is unloaded */
    struct kernel *kernels;
    struct handle *handles;
};

/* A copy of a kernel, for launches whose shared memory does not fit. */
struct kernel_variant {
    struct kernel_variant *next;
    unsigned long long context;
    uint32_t requested_bytes, launch_bytes;
    CUmodule module;
    CUfunction function;
};

/* A CUkernel and its CUfunctions share one. */
struct kernel {
    struct loaded_module *module;
    struct kernel *next;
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

/* By a CUfunction or a CUkernel. NULL if the handle is bad, or memory is short. */
struct kernel *kernel_find(void *handle);

/* ---- handles.c ---- */

/* `key` is a CUmodule or a CUlibrary if `name` is NULL, and otherwise a CUfunction or a CUkernel.
 */
struct kernel *handle_add(struct loaded_module *module, void *key, const char *name);
struct loaded_module *handle_module(void *key);
/* Frees it, with its handles and kernels. */
void module_forget(struct loaded_module *module);

#endif
