#include "commands/info/summary.h"

#include "isa/externs.h"

#include <inttypes.h>

/* What kind of thing another module must supply, or NULL if nothing is missing. */
static const char *unresolved_kind(struct arena *arena, const struct symbol *symbol) {
    if (symbol_is_defined(symbol) || symbol_is_unsized_extern(symbol, SPACE_SHARED))
        return NULL;
    if (symbol->kind == SYMBOL_VARIABLE)
        return "variable";
    if (extern_origin(text_copy(arena, symbol->name)).supplier == SUPPLIER_DRIVER)
        return NULL;
    return symbol_is_kernel(symbol) ? "kernel" : "function";
}

static struct extern_summary summarize_extern(struct arena *arena, const struct symbol *symbols,
                                              struct adjacency users, uint32_t index,
                                              const char *kind) {
    struct extern_summary summary = {.symbol = &symbols[index], .kind = kind};
    for (uint32_t i = users.first[index]; i < users.first[index + 1]; i++)
        VECTOR_PUSH(arena, &summary.users, symbols[users.nodes[i]].name);
    return summary;
}

/* Adds the externs that only prototypes inside this function declare. `listed` finds them again. */
static void add_inner_externs(struct arena *arena, struct summary *summary, struct table *listed,
                              const struct function *function) {
    const struct body *body = &function->body;
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        const char *kind =
            symbol_is_inner_function(body, symbol) ? unresolved_kind(arena, symbol) : NULL;
        if (!kind)
            continue;
        uint32_t *index = table_slot(arena, listed, symbol->name);
        if (*index >= summary->externs.count) {
            *index = summary->externs.count;
            VECTOR_PUSH(arena, &summary->externs,
                        (struct extern_summary){.symbol = symbol, .kind = kind});
        }
        text_vector *users = &summary->externs.items[*index].users;
        if (users->count == 0 || !text_equal(users->items[users->count - 1], function->name))
            VECTOR_PUSH(arena, users, function->name);
    }
}

struct summary summary_build(struct arena *arena, const struct module *module) {
    const struct use_graph graph = use_graph_build(arena, module);
    struct shared_finder *finder = shared_finder_new(arena, module, graph);
    struct summary summary = {0};
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol->canonical != i)
            continue;
        const char *kind = unresolved_kind(arena, symbol);
        if (kind)
            VECTOR_PUSH(arena, &summary.externs,
                        summarize_extern(arena, module->top.symbols, graph.users, i, kind));
        else if (symbol_is_kernel(symbol) && symbol->function->is_defined)
            VECTOR_PUSH(arena, &summary.kernels,
                        (struct kernel_summary){symbol->function,
                                                kernel_layout(arena, symbol->function),
                                                shared_usage_of(finder, symbol->function)});
        if (symbol->kind == SYMBOL_VARIABLE)
            VECTOR_PUSH(arena, &summary.variables, symbol);
    }
    struct table listed = {0};
    for (uint32_t i = 0; i < module->function_count; i++)
        add_inner_externs(arena, &summary, &listed, module->functions[i]);
    return summary;
}

/* ---- Words that the table and the JSON share ---- */

const char *summary_type(struct arena *arena, enum type type, uint32_t vector_length) {
    const char *name = type == TYPE_NONE ? "unknown" : type_name(type) + 1;
    return vector_length > 1 ? text_format(arena, "v%" PRIu32 ".%s", vector_length, name) : name;
}

const char *summary_parameter_type(struct arena *arena, const struct parameter *parameter) {
    return summary_type(arena, parameter->type,
                        parameter->symbol ? parameter->symbol->variable->vector_length : 1);
}

const char *summary_pointee(const struct parameter *parameter) {
    if (!parameter->symbol || span_is_empty(parameter->symbol->variable->pointer_span))
        return NULL;
    const enum space space = parameter->symbol->variable->pointer_space;
    return space == SPACE_GENERIC ? "generic" : space_name(space) + 1;
}

bool summary_shows_directive(const struct function *kernel, const struct directive *directive) {
    for (const struct directive *later = directive + 1;
         later < kernel->directives + kernel->directive_count; later++)
        if (text_equal(later->name, directive->name))
            return false;
    return !text_is(directive->name, ".pragma");
}
