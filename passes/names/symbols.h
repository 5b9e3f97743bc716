/* Questions about module-level symbols that several repairs ask. */
#ifndef PASSES_NAMES_SYMBOLS_H
#define PASSES_NAMES_SYMBOLS_H

#include "base/options/options.h"
#include "ir/module.h"

/* The canonical module symbol that `symbol` of `body` declares, or NO_INDEX if it is private to a
 * function. A prototype inside a function declares the module's function of that name. */
uint32_t symbol_in_module(const struct body *body, const struct symbol *symbol);
/* The canonical module symbol that these name, or NO_INDEX. */
uint32_t operand_in_module(const struct body *body, const struct operand *operand);
uint32_t reference_in_module(const struct body *body, const struct reference *reference);

typedef void use_visitor(void *context, uint32_t used, struct span use);
/* Visits each canonical symbol that a module symbol's body, initializer or .alias names, as often
 * as it does. Debug data is no use. */
void symbol_visit_uses(const struct module *module, const struct symbol *symbol, use_visitor *visit,
                       void *context);

/* Whether a symbol of a function's body is a prototype of what the module does not declare. */
bool symbol_is_inner_function(const struct body *body, const struct symbol *symbol);
/* Whether a canonical symbol is a function with neither a body nor an .alias. */
bool symbol_is_undefined_function(const struct symbol *symbol);

/* "visible"; "internal" where nothing is written. */
const char *linkage_word(enum linkage linkage);

/* The canonical symbols that match, of the kind that the option is for. Reports nothing. */
index_vector symbols_of_glob(struct arena *arena, const struct module *module, enum option_id id,
                             const char *glob);
/* Those that an option's name or glob stands for. Having none is reported. */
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

#endif
