/* The DWARF of linked modules. ptxas reads every compilation unit with the first table of
 * abbreviations, whichever the unit names, so they must all share one. */
#ifndef PASSES_LINK_DWARF_H
#define PASSES_LINK_DWARF_H

#include "passes/link/linker.h"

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
