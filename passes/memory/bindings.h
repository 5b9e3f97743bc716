/* What --address and --pointer have in common: symbols that are given an address, now or late. */
#ifndef PASSES_MEMORY_BINDINGS_H
#define PASSES_MEMORY_BINDINGS_H

#include "analysis/symbols.h"
#include "passes/passes.h"

struct binding {
    const struct option *option;
    uint32_t symbol;         /* canonical, in module->top.symbols */
    const char *placeholder; /* the variable that stands in for a late address, or NULL */
};

/* Sorted by symbol, then by offset, without repeats. */
struct bindings {
    struct binding *items;
    uint32_t count;
    const uint32_t *first_of; /* by module symbol: its first binding, or NO_INDEX */
};

/* A template's maker learns through the pass context which placeholders the passes have defined. */
struct late_symbol {
    const char *name; /* NAME or NAME+OFFSET */
    const char *placeholder;
    uint32_t alignment;
    bool is_pointer;
};

struct late_symbols {
    VECTOR(struct late_symbol) list;
};

/* Resolves every occurrence of OPTION_ADDRESS or OPTION_POINTER. Those at fault are reported and
 * left out. */
struct bindings bindings_collect(struct job *job, const struct module *module, enum option_id id);

/* The first binding of the variable that an operand names, or NULL. */
const struct binding *binding_of_operand(const struct bindings *bindings,
                                         const struct operand *operand);
/* Likewise for a canonical symbol, or NO_INDEX. */
const struct binding *binding_of_symbol(const struct bindings *bindings, uint32_t symbol);

/* Defines the placeholder of a late binding. ptxas may rely on `alignment`. */
void binding_define_placeholder(struct job *job, const struct module *module, struct editor *editor,
                                struct binding *binding, enum option_id id, uint32_t alignment);
/* The address plus `offset`, as the source of a mov or as an initial value. */
const char *binding_spell(struct arena *arena, const struct binding *binding, int64_t offset);
/* NAME, or NAME+OFFSET. */
const char *binding_name(struct arena *arena, const struct option *option);

#endif
