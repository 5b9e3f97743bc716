/* Every pass. pipeline.c says in which order they run. */
#ifndef PASSES_PASSES_H
#define PASSES_PASSES_H

#include "base/options/options.h"
#include "ir/edit.h"
#include "parser/sieve.h"

/* A pass records edits or reports errors. After an error, all edits are thrown away. */
typedef void pass_function(struct job *job, const struct module *module, struct editor *editor);

pass_function pass_fix_names, pass_rename, pass_strip_debug, pass_stub, pass_entry_calls;
pass_function pass_linkage, pass_shared, pass_pointer, pass_address, pass_prune;
pass_function pass_declare_stubs, pass_launch_bounds, pass_header;
pass_function pass_prepare_lowering, pass_lower, pass_replace;
pass_function pass_set, pass_entry, pass_strip_debug_target;
pass_function pass_link, pass_declare_supplied, pass_builtins, pass_libdevice;
pass_function pass_declare_first, pass_odd_widths, pass_repair_debug, pass_spellings;
pass_function pass_entry_launches, pass_global, pass_dynamic, pass_align, pass_local_atomics;
pass_function pass_size_arrays, pass_standard_calls;

/* Each keeps the instructions that its pass reads. */
struct sieve replace_sieve(struct job *job), shared_sieve(struct job *job);

/* Whether the module calls a kernel, or an option of that pass is given. */
bool entry_calls_have_work(struct job *job, const struct module *module);

/* The one canonical symbol that an option's name or glob stands for. If there is none, reports that
 * with the nearest names, unless "if-present" is set, and returns NULL. */
const struct symbol *pass_find_symbol(struct job *job, const struct module *module,
                                      enum option_id option, const char *name);

/* In a binary, a name or a glob need only be found in one module. */
void pass_count_name(struct job *job, const struct module *module, enum option_id option,
                     const char *name, bool is_found);

/* A function that only bodies declare needs a prototype in the module before it can get a body. */
void declare_inner_functions(struct job *job, const struct module *module, struct editor *editor,
                             bool (*is_wanted)(struct job *job, struct text name));
/* Removes every declaration of the canonical symbols that are marked, and their aliases. */
void symbols_remove(struct job *job, const struct module *module, struct editor *editor,
                    const bool *dropped);

/* Says which bytes were cleaned when the module was read. */
void pass_note_cleaned_bytes(struct job *job, const struct module *module);

/* Under "explain", says why an edit is made, and returns true so that notes can follow. */
bool pass_explain(struct job *job, const struct module *module, struct span span,
                  const char *format, ...) PRINTF_LIKE(4, 5);

#endif
