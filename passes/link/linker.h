/* What the parts of the linker share. Each module is edited by itself, and the text of the others
 * is then copied to the end of the first. */
#ifndef PASSES_LINK_LINKER_H
#define PASSES_LINK_LINKER_H

#include "passes/names/renaming.h"
#include "passes/passes.h"

struct debug_section {
    struct text name;
    struct span whole, contents; /* the latter between the braces */
    bool is_dropped;
};

struct unit {
    const struct module *module;
    struct editor *editor;
    bool overrides;
    bool *dropped; /* by canonical symbol: another unit's takes its place */
    VECTOR(struct debug_section) sections;
};

struct linker {
    struct job *job;
    VECTOR(struct unit) units;
    struct table names; /* of every scope of every unit, each to the first unit that has it */
};

void linker_add(struct linker *linker, const struct module *module, struct editor *editor,
                bool overrides);
/* Adds to `renaming` a name for `symbol` of `unit` that no unit has, and returns it. */
const char *linker_rename(struct linker *linker, struct unit *unit, struct renaming *renaming,
                          const struct symbol *symbol);

/* Gives the first unit a header that suits them all, and removes the others'. */
void link_headers(struct linker *linker);
/* Chooses one definition for each name that units share, and keeps private names apart. */
void link_symbols(struct linker *linker);
/* Keeps file numbers, labels and section offsets meaning what they did. */
void link_debug_data(struct linker *linker);

/* How two declarations of one name disagree, such as "the number of parameters"; NULL if calls and
 * accesses written for one suit the other. */
const char *symbols_disagree(struct arena *arena, const struct symbol *a, const struct symbol *b);

#endif
