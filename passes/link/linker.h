/* What the parts of the linker share. Each module is edited by itself, and the text of the others
 * is then copied to the end of the first. */
#ifndef PASSES_LINK_LINKER_H
#define PASSES_LINK_LINKER_H

#include "passes/names/symbols.h"
#include "passes/passes.h"

struct debug_section {
    struct editor *editor; /* of its unit */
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
    struct table names; /* maps every name, of any scope, to the first unit that has it */
};

/* The text of one or more modules together, as --link joins them, in the job's arena. */
struct text link_modules(struct job *job, const struct module *const *modules, uint32_t count);

void linker_add(struct linker *linker, const struct module *module, struct editor *editor,
                bool overrides);
/* Adds to `renaming` a name for `symbol` of `unit` that no unit has, and returns it. */
const char *linker_rename(struct linker *linker, struct unit *unit, struct renaming *renaming,
                          const struct symbol *symbol);

/* Gives the first unit a header that suits them all, and removes the others'. */
void link_headers(struct linker *linker);
/* Chooses one definition for each name that units share, and keeps private names apart. */
void link_symbols(struct linker *linker);
/* Keeps file numbers and section offsets meaning what they did. */
void link_debug_data(struct linker *linker);

/* Renames the labels that would clash with the names of another unit. */
void link_rename_labels(struct linker *linker);
/* The function that replaces a unit's dropped declaration of this name, or NULL. */
typedef const struct function *callee_finder(void *context, struct text name);
/* Keeps the values of constant arguments where the parameter's type changes, as from .f32 to .b32.
 */
void link_adapt_calls(struct job *job, const struct unit *unit, callee_finder *find, void *context);

/* How two declarations of one name disagree, such as "the number of parameters"; NULL if calls and
 * accesses written for one suit the other. */
const char *symbols_disagree(struct arena *arena, const struct symbol *a, const struct symbol *b);

/* ---- dwarf.c ---- */

struct abbreviations {
    struct table codes; /* by the bytes that follow the code */
    uint32_t count;
    struct builder text; /* the contents of .debug_abbrev, but for its final 0 */
};

/* Gives the unit's .debug_info the codes of `shared`, and the file numbers that `files` has for its
 * own. False, with no edit made, if it cannot be read or a code has no room. */
bool dwarf_renumber(struct arena *arena, const struct unit *unit, struct abbreviations *shared,
                    const struct table *files);
/* The bytes that the contents of a section stand for. */
uint32_t dwarf_size(struct arena *arena, const struct unit *unit, struct span contents);

#endif
