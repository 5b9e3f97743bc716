/* `run`: rewrite, load, launch and compare. */
#ifndef COMMANDS_RUN_RUN_H
#define COMMANDS_RUN_RUN_H

#include "binary/template/template.h"

/* Of `module` and `bindable`, one is NULL. */
void run_kernel(struct job *job, const struct module *module, const struct cubin_template *bindable,
                struct builder *output);

#endif
