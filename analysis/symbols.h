/* Which module-level symbol a name stands for, and which symbols use which. */
#ifndef ANALYSIS_SYMBOLS_H
#define ANALYSIS_SYMBOLS_H

#include "analysis/cfg.h"

/* The canonical module symbol that `symbol` of `body` declares, or NO_INDEX if it is private to a
 * function. A prototype inside a function declares the module's function of that name. */
uint32_t symbol_in_module(const struct body *body, const struct symbol *symbol);
/* The canonical module symbol that these name, or NO_INDEX. */
uint32_t operand_in_module(const struct body *body, const struct operand *operand);
uint32_t reference_in_module(const struct body *body, const struct reference *reference);

typedef void use_visitor(void *context, uint32_t used, struct span use);
/* Visits each canonical symbol that a module symbol's body, initializer or .alias names, as often
 * as it does. A name in debug data does not count. */
void symbol_visit_uses(const struct module *module, const struct symbol *symbol, use_visitor *visit,
                       void *context);

/* Which canonical module symbols name which. Each pair is listed once. */
struct use_graph {
    struct adjacency uses, users;
};

struct use_graph use_graph_build(struct arena *arena, const struct module *module);

/* Whether a symbol of a function's body is a prototype of what the module does not declare. */
bool symbol_is_inner_function(const struct body *body, const struct symbol *symbol);
/* Whether a canonical symbol is a function with neither a body nor an .alias. */
bool symbol_is_undefined_function(const struct symbol *symbol);

/* Whether the module has the body of a function, or the storage of a variable. */
bool symbol_is_defined(const struct symbol *symbol);
/* Adds to `names` what debug data names inside functions, such as the label $L__tmp0. */
void symbols_add_debug_locals(struct arena *arena, const struct module *module,
                              struct table *names);

/* "visible"; "internal" where nothing is written. */
const char *symbol_linkage_word(enum linkage linkage);

/* odd_types.c. An integer type that PTX lacks, such as the .u2 of a Zig enum. */
struct odd_type {
    struct span span; /* empty if the type is an ordinary one */
    char letter;      /* 'u', 's' or 'b' */
    uint32_t bits, wider;
};

struct odd_type odd_type_of(const struct module *module, const struct variable *variable);

/* Debug data may add a number to a name, or subtract two names; the IR keeps only the names. This
 * is the `wanted` operator after a debug reference; empty if anything else follows. */
static inline struct span reference_operator(const struct module *module,
                                             const struct reference *reference, char wanted) {
    uint32_t at = source_skip_trivia(module->source, reference->name.end);
    return (struct span){at, at + (module->source->text[at] == wanted)};
}

/* Whether this and the next reference of `body` are `first-second`. */
static inline bool reference_is_minuend(const struct body *body,
                                        const struct reference *reference) {
    struct span minus = reference_operator(body->module, reference, '-');
    return !span_is_empty(minus) && reference + 1 < body->references + body->reference_count &&
           reference[1].name.start == source_skip_trivia(body->module->source, minus.end);
}

#endif
