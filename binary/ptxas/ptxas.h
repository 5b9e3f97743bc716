/* Finding and running ptxas. */
#ifndef BINARY_PTXAS_PTXAS_H
#define BINARY_PTXAS_PTXAS_H

#include "base/job.h"
#include "ir/module.h"

struct assembly {
    uint32_t device_sm;   /* the GPU that it is for; 0 to follow "arch" or the .target */
    bool has_fallback;    /* a GPU that ptxas does not know then fails without a diagnostic */
    bool is_template;     /* addresses are left where a template can patch them */
    bool is_trial;        /* nobody keeps the cubin, so ptxas has a time limit */
    bool is_only_checked; /* the same, and optimizing it would waste time */
    bool is_verbose;      /* the log lists what each function uses */
    /* Results. */
    struct text cubin, log;
    const char *architecture; /* such as "sm_90a" */
    bool linked;              /* with the device runtime */
};

/* All zero if ptxas accepts the module. */
struct ptxas_verdict {
    bool refuses;
    const char *doubt; /* why it cannot tell */
};

/* Assembles a module that is already rewritten. Messages come back at the user's own lines. */
bool ptxas_assemble(struct job *job, const struct module *module, struct assembly *assembly);
/* Only asks whether it assembles, and reports nothing. */
struct ptxas_verdict ptxas_confirm(struct job *job, const struct module *module);
/* The first function of libcudadevrt that the module uses and does not define, or NULL. */
const struct symbol *ptxas_device_runtime_use(const struct module *module);

#endif
