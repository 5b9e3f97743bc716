/* --stub: a function's last prototype becomes its definition, since no prototype may follow one. */
#include "isa/externs.h"
#include "passes/name_patterns.h"
#include "passes/names/symbols.h"
#include "passes/passes.h"

static bool some_option_matches(struct job *job, struct text name) {
    const char *word = text_copy(job->arena, name);
    bool is_supplied = extern_origin(word).supplier == SUPPLIER_DRIVER;
    struct option_list options = options_all(job->options, OPTION_STUB);
    for (uint32_t i = 0; i < options.count; i++)
        if (is_supplied ? text_is(name, options.items[i].text)
                        : name_matches(job->arena, options.items[i].text, name))
            return true;
    return false;
}

void pass_declare_inner_functions(struct job *job, const struct module *module,
                                  struct editor *editor,
                                  bool (*is_wanted)(struct job *job, struct text name)) {
    struct table seen = {0};
    for (uint32_t f = 0; f < module->function_count; f++) {
        const struct function *function = module->functions[f];
        const struct body *body = &function->body;
        for (uint32_t i = 0; i < body->symbol_count; i++) {
            const struct symbol *symbol = &body->symbols[i];
            if (!symbol_is_inner_function(body, symbol) ||
                table_get(&seen, symbol->name) != NO_INDEX)
                continue;
            *table_slot(job->arena, &seen, symbol->name) = i;
            if (!is_wanted(job, symbol->name))
                continue;
            uint32_t at = function->header_span.start;
            edit_insert_copy(editor, at, editor_new(job->arena, module),
                             symbol->function->header_span);
            edit_replace(editor, (struct span){at, at}, ";\n\n");
        }
    }
}

void pass_declare_stubs(struct job *job, const struct module *module, struct editor *editor) {
    pass_declare_inner_functions(job, module, editor, some_option_matches);
}

static bool wants_stub(struct job *job, const struct module *module, const struct symbol *symbol,
                       const struct option *option) {
    bool is_named = text_is(symbol->name, option->text);
    struct place place = place_in(module, symbol->span);
    if (symbol->kind != SYMBOL_FUNCTION || symbol->function->is_kernel) {
        if (is_named) {
            report_error(job, place, "stub", "cannot stub '%s', which is not a .func",
                         option->text);
            report_note(job, NOWHERE, "--stub is for functions that are declared without a body");
        }
        return false;
    }
    if (!symbol_is_undefined_function(symbol)) {
        if (is_named)
            report_remark(job, place, "stub", "'%s' is defined already, and stays as it is",
                          option->text);
        return false;
    }
    struct extern_origin origin = extern_origin(text_copy(job->arena, symbol->name));
    if (origin.supplier == SUPPLIER_LIBRARY && !is_named) {
        report_warning(job, place, "stub", "'%.*s' is not a failure handler, but a call now traps",
                       TEXT_ARGS(symbol->name));
        report_note(job, NOWHERE, "%s", origin.advice);
    }
    return origin.supplier != SUPPLIER_DRIVER || is_named;
}

/* A prototype may repeat or omit a parameter's name; a definition may not. */
static void make_parameters_distinct(struct job *job, const struct function *function,
                                     struct editor *editor) {
    struct table seen = {0};
    for (uint32_t i = 0; i < function->result_count + function->parameter_count; i++) {
        const struct symbol *parameter = &function->body.symbols[i];
        uint32_t *slot = table_slot(job->arena, &seen, parameter->name);
        if (*slot != NO_INDEX || parameter->name.size == 0 || text_is(parameter->name, "_"))
            edit_replace(editor, parameter->span, "%s%s", parameter->name.size ? "" : " ",
                         edit_fresh_name(editor, "unused"));
        *slot = i;
    }
}

static void define(struct job *job, const struct module *module, const struct symbol *symbol,
                   struct editor *editor) {
    const struct function *function = symbol->function;
    make_parameters_distinct(job, function, editor);
    if (!span_is_empty(function->body_span))
        edit_remove(editor, function->body_span);
    edit_insert_after(editor, &module->top.statements[symbol->statement], "{\n\ttrap;\n}");
    pass_explain(job, module, symbol->span, "'%.*s' has no body, and gets one that traps",
                 TEXT_ARGS(symbol->name));
}

/* `definitions` holds, for each canonical symbol, the prototype that gets a body, or NULL. */
static void drop_extern(const struct body *body, const struct symbol **definitions,
                        struct editor *editor) {
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        uint32_t index = symbol_in_module(body, symbol);
        if (index == NO_INDEX || !definitions[index])
            continue;
        if (body != &body->module->top && symbol->span.start > definitions[index]->span.start)
            edit_remove_symbol(editor, body, symbol);
        else if (symbol->linkage == LINKAGE_EXTERN)
            edit_qualify_symbol(editor, body, symbol, LINKAGE_INTERNAL, SPACE_GENERIC);
    }
}

void pass_stub(struct job *job, const struct module *module, struct editor *editor) {
    const struct body *top = &module->top;
    const struct option **chosen = symbols_named(job, module, OPTION_STUB);
    const struct symbol **definitions =
        NEW_ARRAY(job->arena, const struct symbol *, top->symbol_count);
    for (uint32_t i = 0; i < top->symbol_count; i++)
        if (chosen[top->symbols[i].canonical])
            definitions[top->symbols[i].canonical] = &top->symbols[i];
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        if (chosen[i] && wants_stub(job, module, &top->symbols[i], chosen[i]) &&
            definitions[i]->kind == SYMBOL_FUNCTION)
            define(job, module, definitions[i], editor);
        else
            definitions[i] = NULL;
    }
    drop_extern(top, definitions, editor);
    for (uint32_t i = 0; i < module->function_count; i++)
        drop_extern(&module->functions[i]->body, definitions, editor);
}
