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
    bool is_verbatim;     /* no fault of ptxas is worked around, as under nvcc */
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

/* ---- Which machine code it is asked for (architecture.c) ---- */

/* Whether --arch is absent or well formed; reported if not. */
bool architecture_check_option(struct job *job);
/* Whether a GPU of that number can run the module's .target; reported if not. */
bool architecture_fits_device(struct job *job, const struct module *module, uint32_t device_sm);
/* That of --arch, else the GPU's (unless `device_sm` is 0), else the .target. NULL after an
 * error. */
const char *architecture_wanted(struct job *job, const struct module *module, uint32_t device_sm);
/* A substitute for assembly->architecture, which ptxas does not know, from the list in its --help.
 * Adds a remark. If there is none it returns NULL, with an error unless `has_fallback` is set. */
const char *architecture_stand_in(struct job *job, const struct module *module,
                                  const struct assembly *assembly, const char *help);

/* ---- Its messages, and those of nvlink and the driver, as diagnostics (messages.c) ---- */

/* The module's text, NUL-terminated, with its #line markers blanked: they would make the compiler
 * name lines of some other file. */
struct text messages_input(struct arena *arena, const struct module *module);
/* Reports each line of a NUL-terminated log about that text. `tool` becomes the code. */
void messages_relay(struct job *job, const struct module *module, const char *tool,
                    const char *log);

#endif
