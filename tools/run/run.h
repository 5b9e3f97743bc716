/* `run`: rewrite, load, launch and compare. */
#ifndef TOOLS_RUN_RUN_H
#define TOOLS_RUN_RUN_H

#include "tools/cuda/template.h"

/* Of `module` and `bindable`, one is NULL. */
void run_kernel(struct job *job, const struct module *module, const struct cubin_template *bindable,
                struct builder *output);

#endif
