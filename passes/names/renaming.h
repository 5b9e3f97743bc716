/* Legal names, and giving symbols new ones: what --rename and --fix-names have in common. */
#ifndef PASSES_NAMES_RENAMING_H
#define PASSES_NAMES_RENAMING_H

#include "base/job.h"
#include "ir/edit.h"

/* Whether ptxas takes it as an identifier. */
bool name_is_well_formed(struct text name);
/* Whether ptxas has declared it already at module level, where it cannot be declared again. */
bool name_is_predeclared(struct text name);
/* With LLVM's own spelling, "_$_", for each character that cannot be in a name. */
const char *name_made_legal(struct arena *arena, struct text name);
/* Without the digits at its end: the name of the range that it could belong to. */
struct text name_stem(struct text name);

struct new_name {
    struct text from;
    const char *to;
    struct span span; /* of the first declaration */
};

/* All zero is empty. */
struct renaming {
    VECTOR(struct new_name) names;
    struct table indices; /* of `names`, by old name */
    bool every_scope;     /* otherwise a function's own names stay, and hide the module's */
};

void renaming_add(struct arena *arena, struct renaming *renaming, struct new_name name);
/* NULL if the name stays. */
const char *renaming_find(const struct renaming *renaming, struct text name);
/* Edits every declaration and every use. */
void renaming_apply(struct job *job, const struct renaming *renaming, const struct module *module,
                    struct editor *editor);

/* For a check that suggests an option: --fix-names runs first, so others need the name that it
 * gives. `*fixes` starts as NULL, and keeps the renaming between calls. */
const char *name_after_fixing(struct arena *arena, const struct module *module,
                              const struct renaming **fixes, struct text name);
/* What --fix-names would rename. */
struct renaming renaming_of_illegal_names(struct arena *arena, const struct module *module);

#endif
