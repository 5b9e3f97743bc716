#include "analysis/symbols.h"

uint32_t symbol_in_module(const struct body *body, const struct symbol *symbol) {
    const struct module *module = body->module;
    if (body == &module->top)
        return symbol->kind == SYMBOL_UNDECLARED ? NO_INDEX : symbol->canonical;
    return symbol->kind == SYMBOL_FUNCTION ? table_get(&module->names, symbol->name) : NO_INDEX;
}

uint32_t operand_in_module(const struct body *body, const struct operand *operand) {
    if (operand->kind == OPERAND_MODULE_SYMBOL)
        return operand->value;
    if (operand->kind == OPERAND_LOCAL_SYMBOL)
        return symbol_in_module(body, &body->symbols[operand->value]);
    return NO_INDEX;
}

uint32_t reference_in_module(const struct body *body, const struct reference *reference) {
    if (reference->symbol == NO_INDEX)
        return NO_INDEX;
    return reference->local ? symbol_in_module(body, &body->symbols[reference->symbol])
                            : reference->symbol;
}

static void visit_initializers(const struct body *body, uint32_t first, uint32_t count,
                               use_visitor *visit, void *context) {
    for (uint32_t i = first; i < first + count; i++) {
        const struct reference *reference = &body->references[i];
        uint32_t used = reference_in_module(body, reference);
        if (reference->kind == REFERENCE_INITIALIZER && used != NO_INDEX)
            visit(context, used, reference->name);
    }
}

void symbol_visit_uses(const struct module *module, const struct symbol *symbol, use_visitor *visit,
                       void *context) {
    if (symbol->kind == SYMBOL_VARIABLE)
        visit_initializers(&module->top, symbol->variable->first_reference,
                           symbol->variable->reference_count, visit, context);
    if (symbol->kind != SYMBOL_FUNCTION)
        return;
    const struct body *body = &symbol->function->body;
    if (symbol->function->alias_of != NO_INDEX)
        visit(context, symbol->function->alias_of, symbol->span);
    /* Only a body with a prototype of its own can use a symbol that module_uses does not list. */
    bool scans_all = false;
    for (uint32_t i = 0; i < body->symbol_count; i++)
        scans_all |= body->symbols[i].kind == SYMBOL_FUNCTION;
    for (uint32_t i = 0; i < (scans_all ? body->operand_count : body->module_use_count); i++) {
        const struct operand *operand = &body->operands[scans_all ? i : body->module_uses[i]];
        const uint32_t used = operand_in_module(body, operand);
        if (used != NO_INDEX)
            visit(context, used, operand_span(operand));
    }
    visit_initializers(body, 0, body->reference_count, visit, context);
}

struct use_collector {
    struct arena *arena;
    edge_vector edges;
    uint32_t user;
    uint32_t *latest_users; /* by symbol */
};

static void collect_use(void *context, uint32_t used, struct span use) {
    struct use_collector *collector = context;
    (void)use;
    if (collector->latest_users[used] != collector->user)
        VECTOR_PUSH(collector->arena, &collector->edges, (struct edge){collector->user, used});
    collector->latest_users[used] = collector->user;
}

struct use_graph use_graph_build(struct arena *arena, const struct module *module) {
    const uint32_t count = module->top.symbol_count;
    struct use_collector collector = {.arena = arena, .latest_users = no_indices(arena, count)};
    for (; collector.user < count; collector.user++)
        if (module->top.symbols[collector.user].canonical == collector.user)
            symbol_visit_uses(module, &module->top.symbols[collector.user], collect_use,
                              &collector);
    return (struct use_graph){adjacency_build(arena, count, &collector.edges, false),
                              adjacency_build(arena, count, &collector.edges, true)};
}

bool symbol_is_inner_function(const struct body *body, const struct symbol *symbol) {
    return symbol->kind == SYMBOL_FUNCTION && symbol_in_module(body, symbol) == NO_INDEX;
}

bool symbol_is_undefined_function(const struct symbol *symbol) {
    return symbol->kind == SYMBOL_FUNCTION && !symbol->function->is_defined &&
           symbol->function->alias_of == NO_INDEX;
}

bool symbol_is_defined(const struct symbol *symbol) {
    return symbol->kind == SYMBOL_FUNCTION ? !symbol_is_undefined_function(symbol)
                                           : symbol->linkage != LINKAGE_EXTERN;
}

void symbols_add_debug_locals(struct arena *arena, const struct module *module,
                              struct table *names) {
    for (uint32_t i = 0; i < module->top.reference_count; i++) {
        const struct reference *reference = &module->top.references[i];
        if (reference->kind == REFERENCE_DEBUG && reference->symbol == NO_INDEX)
            *table_slot(arena, names, module_text(module, reference->name)) = 0;
    }
}

const char *symbol_linkage_word(enum linkage linkage) {
    return linkage == LINKAGE_INTERNAL ? "internal" : linkage_name(linkage) + 1;
}
