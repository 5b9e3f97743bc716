/* Which names ptxas accepts, and the legal names that replace the others. */
#ifndef ANALYSIS_NAMES_H
#define ANALYSIS_NAMES_H

#include "ir/module.h"

/* Whether ptxas takes it as an identifier. */
bool name_is_well_formed(struct text name);
/* Whether ptxas has declared it already at module level, where it cannot be declared again. */
bool name_is_predeclared(struct text name);
/* Replaces each character that a name cannot have with "_$_", as LLVM does. */
const char *name_made_legal(struct arena *arena, struct text name);
/* "%r" for "%r12": the name of the range that it could belong to. */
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

/* For a check that suggests an option: --fix-names runs first, so others need the name that it
 * gives. `*fixes` starts as NULL, and keeps the renaming between calls. */
const char *name_after_fixing(struct arena *arena, const struct module *module,
                              const struct renaming **fixes, struct text name);
/* What --fix-names would rename. */
struct renaming renaming_of_illegal_names(struct arena *arena, const struct module *module);

/* ---- snippets.c ---- */

/* By operand of a whole body: the local symbol that it is meant to name, or NO_INDEX. Returns NULL
 * if some repeated declaration does not look like a pasted copy. */
const uint32_t *snippets_separate(struct arena *arena, const struct body *body);

#endif
