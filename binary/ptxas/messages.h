/* The messages of ptxas, nvlink and the driver's compiler, as diagnostics in the user's text. */
#ifndef BINARY_PTXAS_MESSAGES_H
#define BINARY_PTXAS_MESSAGES_H

#include "base/job.h"
#include "ir/module.h"

/* The module's text, NUL-terminated, with its #line markers blanked: they would make the compiler
 * name lines of some other file. */
struct text messages_input(struct arena *arena, const struct module *module);
/* Reports each line of a NUL-terminated log about that text. `tool` becomes the code. */
void messages_relay(struct job *job, const struct module *module, const char *tool,
                    const char *log);

#endif
