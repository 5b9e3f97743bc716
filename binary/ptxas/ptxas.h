/* Finding and running ptxas. */
#ifndef BINARY_PTXAS_PTXAS_H
#define BINARY_PTXAS_PTXAS_H

#include "base/job.h"
#include "ir/module.h"

struct assembly {
    uint32_t device_sm;            /* the GPU that it is for; 0 to follow "arch" or the .target */
    bool needs_absolute_addresses; /* in the instructions, not position-independent code */
    bool has_fallback;    /* a GPU that ptxas does not know then fails without a diagnostic */
    bool is_only_checked; /* nobody runs the cubin, so optimizing it would waste time */
    /* Results. */
    struct text cubin;
    const char *architecture; /* such as "sm_90a" */
    bool linked;              /* with the device runtime */
    bool is_ptxas_too_old;    /* it failed because it does not know the module's .version */
};

/* Assembles a module that is already rewritten. Messages come back at the user's own lines. */
bool ptxas_assemble(struct job *job, const struct module *module, struct assembly *assembly);
/* The first function of libcudadevrt that the module uses and does not define, or NULL. */
const struct symbol *ptxas_device_runtime_use(const struct module *module);

#endif
