/* Gives symbols new names. */
#include "passes/names/symbols.h"
#include "passes/passes.h"

struct renamer {
    struct job *job;
    const struct renaming *renaming;
    struct editor *editor;
    struct arena *scratch;
    const char **module_names; /* by symbol; NULL where the name stays */
};

/* A range's member keeps its number, so only the length of the declared name is replaced. */
static void replace_name(const struct renamer *renamer, uint32_t start, struct text old_name,
                         const char *new_name) {
    if (new_name)
        edit_replace(renamer->editor, (struct span){start, start + (uint32_t)old_name.size}, "%s",
                     new_name);
}

static void refuse_range(const struct renamer *renamer, const struct body *body,
                         const struct symbol *symbol, struct span range) {
    report_error(renamer->job, place_in(body->module, range), "rename",
                 "cannot rename '%.*s', which is named here as part of a range",
                 TEXT_ARGS(symbol->name));
    report_note(renamer->job, NOWHERE, "list the range's names one by one");
}

static const char **rename_declarations(const struct renamer *renamer, const struct body *body) {
    const char **names = NEW_ARRAY(renamer->scratch, const char *, body->symbol_count);
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        if (symbol->kind == SYMBOL_UNDECLARED ||
            (!renamer->renaming->every_scope && symbol_in_module(body, symbol) == NO_INDEX))
            continue;
        names[i] = renaming_find(renamer->renaming, symbol->name);
        if (names[i] && symbol->kind == SYMBOL_VARIABLE && symbol->variable->from_range)
            refuse_range(renamer, body, symbol, symbol->span);
        else
            replace_name(renamer, symbol->span.start, symbol->name, names[i]);
    }
    return names;
}

static void rename_operand(const struct renamer *renamer, const struct body *body,
                           const struct operand *operand, const struct symbol *symbol,
                           const char *name) {
    struct span span = operand_span(operand);
    if (body->module->source->text[span.end - 1] == '>')
        refuse_range(renamer, body, symbol, span);
    else
        replace_name(renamer, operand_name_span(body, operand).start, symbol->name, name);
}

static void rename_uses(const struct renamer *renamer, const struct body *body,
                        const char **names) {
    for (uint32_t i = 0; i < body->operand_count; i++) {
        const struct operand *operand = &body->operands[i];
        const struct symbol *symbol = operand_symbol(body, operand);
        if (!symbol)
            continue;
        const char *name = operand->kind == OPERAND_MODULE_SYMBOL
                               ? renamer->module_names[operand->value]
                               : names[symbol - body->symbols];
        if (name)
            rename_operand(renamer, body, operand, symbol, name);
    }
    for (uint32_t i = 0; i < body->reference_count; i++) {
        const struct reference *reference = &body->references[i];
        struct text name = module_text(body->module, reference->name);
        if (renamer->renaming->every_scope || reference_in_module(body, reference) != NO_INDEX)
            replace_name(renamer, reference->name.start, name,
                         renaming_find(renamer->renaming, name));
    }
}

static void rename_in_function(const struct renamer *renamer, const struct body *body) {
    rename_uses(renamer, body, rename_declarations(renamer, body));
    for (uint32_t i = 0; i < body->symbol_count; i++)
        if (body->symbols[i].kind == SYMBOL_FUNCTION)
            rename_declarations(renamer, &body->symbols[i].function->body);
}

void renaming_apply(struct job *job, const struct renaming *renaming, const struct module *module,
                    struct editor *editor) {
    if (renaming->names.count == 0)
        return;
    struct renamer renamer = {job, renaming, editor, arena_child(job->arena), NULL};
    renamer.module_names = rename_declarations(&renamer, &module->top);
    rename_uses(&renamer, &module->top, renamer.module_names);
    for (uint32_t i = 0; i < module->function_count; i++)
        rename_in_function(&renamer, &module->functions[i]->body);
    arena_free(renamer.scratch);
}

/* --fix-names renames whatever ptxas refuses. */
void pass_fix_names(struct job *job, const struct module *module, struct editor *editor) {
    struct renaming renaming = renaming_of_illegal_names(job->arena, module);
    renaming_apply(job, &renaming, module, editor);
    for (uint32_t i = 0; i < renaming.names.count; i++) {
        const struct new_name *name = &renaming.names.items[i];
        report_remark(job, place_in(module, name->span), "renamed", "'%.*s' is now '%s'",
                      TEXT_ARGS(name->from), name->to);
    }
}
