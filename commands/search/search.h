/* `grep` and `diff`, on single modules. Each adds to `out`, and returns how much it found. */
#ifndef COMMANDS_SEARCH_SEARCH_H
#define COMMANDS_SEARCH_SEARCH_H

#include "base/job.h"
#include "ir/module.h"

/* Counts the matches. JSON comes as objects with a comma and a line end before each. */
size_t grep_module(struct job *job, const struct module *module, struct builder *out);
/* Turns what grep_module wrote for all the modules into the final output, such as a JSON array. */
struct text grep_finish(struct job *job, struct text found);

/* Counts the functions and variables that were added, removed or changed, and the header. */
size_t diff_modules(struct job *job, const struct module *before, const struct module *after,
                    struct builder *out);

/* A function or a variable as `diff` sees it: lines without comments, debug data or private names.
 * `add.u32 %r5, %r5, 0x10` is the line "add.u32 .b32 .b32 10", and two uses of one name. */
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
