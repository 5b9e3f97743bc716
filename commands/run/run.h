/* `run`: rewrite, load, launch and compare. */
#ifndef COMMANDS_RUN_RUN_H
#define COMMANDS_RUN_RUN_H

#include "binary/template/template.h"

/* Of `module` and `bindable`, one is NULL. */
void run_kernel(struct job *job, const struct module *module, const struct cubin_template *bindable,
                struct builder *output);
/* As --device and --races ask. The CPU device is closed with `owner`. `bindable` may be NULL. */
struct device *run_choose_device(struct job *job, struct arena *owner,
                                 const struct cubin_template *bindable);
/* Until the arena is freed. A host program's locale may write one and a half as "1,5". */
void run_use_plain_numbers(struct arena *arena);

#endif
