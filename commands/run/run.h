/* `run`: rewrite, load, launch and compare. */
#ifndef COMMANDS_RUN_RUN_H
#define COMMANDS_RUN_RUN_H

#include "binary/template/template.h"

/* Exactly one of `module` and `bindable` is NULL. */
void run_kernel(struct job *job, const struct module *module, const struct cubin_template *bindable,
                struct builder *output);
/* Opens the device that --device and --races ask for. The CPU device is closed with `owner`.
 * `bindable` may be NULL. */
struct device *run_choose_device(struct job *job, struct arena *owner,
                                 const struct cubin_template *bindable);
/* Uses the C locale until the arena is freed. A host program's locale may write 1.5 as "1,5". */
void run_use_plain_numbers(struct arena *arena);

#endif
