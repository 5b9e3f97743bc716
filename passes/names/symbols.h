/* The module-level symbols that an option names, and new names for them. */
#ifndef PASSES_NAMES_SYMBOLS_H
#define PASSES_NAMES_SYMBOLS_H

#include "analysis/names.h"
#include "analysis/symbols.h"
#include "base/options/options.h"
#include "ir/edit.h"

/* The canonical symbols that match, of the kind that the option is for. Reports nothing. */
index_vector symbols_of_glob(struct arena *arena, const struct module *module, enum option_id id,
                             const char *glob);
/* The symbols that an option's name or glob matches. Reports an error if there is none. */
index_vector symbols_called(struct job *job, const struct module *module, enum option_id id,
                            const char *name);
/* The option, with the symbol's own name in the place of a glob. */
const struct option *option_for_symbol(struct job *job, const struct option *option,
                                       const struct symbol *symbol);
/* For each canonical symbol, the last occurrence of the option that stands for it, or NULL. An
 * exact name wins over a glob. */
const struct option **symbols_named(struct job *job, const struct module *module,
                                    enum option_id id);
/* By index, the functions that --in names; NULL without that option. */
const bool *functions_chosen(struct job *job, const struct module *module);

/* Edits every declaration and every use: what --rename and --fix-names have in common. */
void renaming_apply(struct job *job, const struct renaming *renaming, const struct module *module,
                    struct editor *editor);

#endif
