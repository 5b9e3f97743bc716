/* A function or a variable as `diff` sees it: lines without comments, debug data or private names.
 * `add.u32 %r5, %r5, 0x10` is the line "add.u32 .b32 .b32 10", and two uses of one name. */
#ifndef COMMANDS_SEARCH_LISTING_H
#define COMMANDS_SEARCH_LISTING_H

#include "ir/module.h"

struct listed_line {
    struct span span;
    uint32_t first_use;
};

struct listing {
    const struct module *module;
    const struct function *function; /* NULL for a variable or the header */
    struct builder text;
    VECTOR(struct listed_line) lines;
    index_vector uses; /* of private names, each as a number below `name_count` */
    uint32_t name_count;
};

/* Lists a canonical symbol or, for NULL, the module's header and other directives. */
struct listing listing_of_symbol(struct arena *arena, const struct module *module,
                                 const struct symbol *symbol);

#endif
