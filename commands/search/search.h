/* `grep` and `diff`, on single modules. Each adds to `out`, and returns how much it found. */
#ifndef COMMANDS_SEARCH_SEARCH_H
#define COMMANDS_SEARCH_SEARCH_H

#include "base/job.h"
#include "ir/module.h"

/* Counts the matches. JSON comes as objects with a comma and a line end before each. */
size_t grep_module(struct job *job, const struct module *module, struct builder *out);
/* Turns what grep_module wrote for all the modules into the final output, such as a JSON array. */
struct text grep_finish(struct job *job, struct text found);

/* Counts the functions and variables that were added, removed or changed, and the header. */
size_t diff_modules(struct job *job, const struct module *before, const struct module *after,
                    struct builder *out);

#endif
