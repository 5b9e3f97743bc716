/* The words of a module's .target directives. */
#ifndef ANALYSIS_TARGETS_H
#define ANALYSIS_TARGETS_H

#include "ir/edit.h"

/* The span of the first occurrence of `word`; empty if there is none. */
struct span targets_find(const struct module *module, const char *word);
/* Removes those for which `unwanted` holds, with their commas, and a directive that is left empty.
 */
void targets_remove(struct editor *editor, const struct module *module,
                    bool (*unwanted)(const struct module *module, struct span word));
void targets_remove_debug(struct editor *editor, const struct module *module);

#endif
