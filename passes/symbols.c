#include "passes/symbols.h"

#include "passes/passes.h"

#include <fnmatch.h>
#include <string.h>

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
    for (uint32_t i = 0; i < body->operand_count; i++) {
        uint32_t used = operand_in_module(body, &body->operands[i]);
        if (used != NO_INDEX)
            visit(context, used, operand_span(&body->operands[i]));
    }
    visit_initializers(body, 0, body->reference_count, visit, context);
}

bool symbol_is_inner_function(const struct body *body, const struct symbol *symbol) {
    return symbol->kind == SYMBOL_FUNCTION && symbol_in_module(body, symbol) == NO_INDEX;
}

bool symbol_is_undefined_function(const struct symbol *symbol) {
    return symbol->kind == SYMBOL_FUNCTION && !symbol->function->is_defined &&
           symbol->function->alias_of == NO_INDEX;
}

const char *linkage_word(enum linkage linkage) {
    return linkage == LINKAGE_INTERNAL ? "internal" : linkage_name(linkage) + 1;
}

static void choose(struct job *job, const struct module *module, enum option_id id,
                   const char *name, const struct option *option, const struct option **chosen) {
    const struct symbol *symbol = pass_find_symbol(job, module, id, name);
    if (symbol)
        chosen[symbol->canonical] = option;
}

const struct option **symbols_named(struct job *job, const struct module *module,
                                    enum option_id id) {
    const struct option **chosen =
        NEW_ARRAY(job->arena, const struct option *, module->top.symbol_count);
    struct option_list options = options_all(job->options, id);
    for (uint32_t i = 0; i < options.count; i++)
        choose(job, module, id, options.items[i].name, &options.items[i], chosen);
    return chosen;
}

static bool choose_matches(struct job *job, const struct module *module,
                           const struct option *pattern, const struct option **chosen) {
    struct builder name = {.arena = job->arena};
    bool found = false;
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol_in_module(&module->top, symbol) != i)
            continue;
        name.size = 0;
        builder_append(&name, symbol->name);
        if (fnmatch(pattern->text, builder_text(&name).data, 0) != 0)
            continue;
        found = true;
        if (!chosen[i])
            chosen[i] = pattern;
    }
    return found;
}

const struct option **symbols_matching(struct job *job, const struct module *module,
                                       enum option_id id) {
    const struct option **chosen =
        NEW_ARRAY(job->arena, const struct option *, module->top.symbol_count);
    struct option_list options = options_all(job->options, id);
    for (uint32_t i = 0; i < options.count; i++) {
        const struct option *option = &options.items[i];
        if (!strpbrk(option->text, "*?[") || !choose_matches(job, module, option, chosen))
            choose(job, module, id, option->text, option, chosen);
    }
    return chosen;
}

const bool *functions_chosen(struct job *job, const struct module *module) {
    if (!options_get(job->options, OPTION_IN))
        return NULL;
    const struct option **named = symbols_matching(job, module, OPTION_IN);
    bool *chosen = NEW_ARRAY(job->arena, bool, module->function_count);
    for (uint32_t i = 0; i < module->function_count; i++)
        chosen[i] = named[module->top.symbols[module->functions[i]->symbol].canonical] != NULL;
    return chosen;
}
