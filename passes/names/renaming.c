#include "passes/names/renaming.h"

#include "passes/names/symbols.h"

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool name_is_well_formed(struct text name) {
    if (name.size == 0)
        return false;
    char first = name.data[0];
    if (!is_letter(first) && !(name.size > 1 && (first == '_' || first == '$' || first == '%')))
        return false;
    for (size_t i = 1; i < name.size; i++) {
        char c = name.data[i];
        if (!is_letter(c) && !is_digit(c) && c != '_' && c != '$')
            return false;
    }
    return !(first == 'W' && text_is(name, "WARP_SZ")) &&
           !(first == 'f' && text_is(name, "function_name")) &&
           !(first == 'i' && text_is(name, "inlined_at"));
}

bool name_is_predeclared(struct text name) {
    /* No document mentions A7, but every ptxas from 11.8 to 13.5 refuses it. */
    return text_is(name, "A7") ||
           (text_starts_with(name, "%") && special_named(name) != SPECIAL_NONE);
}

const char *name_made_legal(struct arena *arena, struct text name) {
    struct builder out = {.arena = arena};
    for (size_t i = 0; i < name.size; i++) {
        const char pair[] = {'a', name.data[i]};
        bool legal = name_is_well_formed((struct text){pair, 2}) || (i == 0 && pair[1] == '%');
        builder_append(&out, legal ? (struct text){name.data + i, 1} : text_of("_$_"));
    }
    if (text_equal(builder_text(&out), name))
        builder_puts(&out, "_$_");
    return builder_text(&out).data;
}

struct text name_stem(struct text name) {
    while (name.size > 0 && is_digit(name.data[name.size - 1]))
        name.size--;
    return name;
}

void renaming_add(struct arena *arena, struct renaming *renaming, struct new_name name) {
    *table_slot(arena, &renaming->indices, name.from) = renaming->names.count;
    VECTOR_PUSH(arena, &renaming->names, name);
}

const char *renaming_find(const struct renaming *renaming, struct text name) {
    uint32_t index = table_get(&renaming->indices, name);
    return index == NO_INDEX ? NULL : renaming->names.items[index].to;
}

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
