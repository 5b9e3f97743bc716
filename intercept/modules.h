/* The modules that the program has loaded, and their kernels, by the driver's handles. */
#ifndef INTERCEPT_MODULES_H
#define INTERCEPT_MODULES_H

#include "intercept/forward.h"

#include <stdatomic.h>

struct loaded_module {
    struct load_reply result;
    const char *lack;        /* why it could not be patched, or NULL */
    struct message *request; /* kept under --lower, for a launch that needs other code */
    struct message *reply;   /* the driver may read its image until the module is unloaded */
    struct kernel *kernels;
    struct handle *handles;
};

/* A CUkernel and its CUfunctions share one. */
struct kernel {
    struct loaded_module *module;
    struct kernel *next;
    uint32_t more_shared_bytes; /* dynamic, than the program asks for */
    atomic_bool has_run;
    char name[];
};

static inline bool module_is_patched(const struct loaded_module *module) {
    return module->result.outcome == OUTCOME_PATCHED;
}

/* By a CUfunction or a CUkernel. NULL if the handle is bad, or memory is short. */
struct kernel *kernel_find(void *handle);

/* ---- handles.c ---- */

/* `key` is a CUmodule or a CUlibrary if `name` is NULL, and otherwise a kernel. */
struct kernel *handle_add(struct loaded_module *module, void *key, const char *name);
struct loaded_module *handle_module(void *key);
/* Frees it, with its handles and kernels. */
void module_forget(struct loaded_module *module);

#endif
