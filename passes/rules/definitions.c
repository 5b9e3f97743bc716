/* The functions and variables of a rule file. Each goes into the module once, if it is used. */
#include "passes/rules/application.h"

/* A definition without linkage is renamed if the module uses its name. One with linkage keeps its
 * name, since the host or the linker looks it up. */
static void give_name(struct job *job, const struct module *module, struct editor *editor,
                      struct definition *definition) {
    const char *name = text_copy(job->arena, definition->name);
    if (definition->is_emitted)
        return;
    definition->given_name =
        editor && definition->linkage == LINKAGE_INTERNAL ? edit_fresh_name(editor, name) : name;
    definition->is_emitted =
        definition->linkage == LINKAGE_EXTERN && module_find(module, definition->name);
}

/* Parses a definition without its body. NULL after an error. */
static const struct module *parse_head(struct matcher *matcher, struct definition definition) {
    struct expansion expansion = expansion_new(matcher, NULL);
    definition.body = NULL;
    write_definition(&expansion, &definition);
    if (expansion.fault) {
        report_fault(matcher, definition.head->place, &expansion);
        return NULL;
    }
    const struct text text = text_of(text_copy(matcher->own, builder_text(&expansion.out)));
    return parse_source(matcher->job, matcher->own,
                        source_at(matcher->own, text, definition.head->place));
}

/* What a definition declares. NULL after an error. */
static const struct symbol *head_symbol(struct matcher *matcher, struct definition definition) {
    const struct module *module = parse_head(matcher, definition);
    const struct symbol *symbol =
        module ? module_find(module, text_of(definition.given_name)) : NULL;
    if (module && !symbol)
        report_error(matcher->job, definition.head->place, "rule", "this declares no '%.*s'",
                     TEXT_ARGS(definition.name));
    return symbol;
}

bool definitions_declare(struct matcher *matcher, struct editor *editor) {
    struct application *application = matcher->application;
    const struct module *module = application->module;
    struct module *context = &application->context;
    struct definition *definitions = application->rules->definitions.items;
    const uint32_t count = application->rules->definitions.count, own = module->top.symbol_count;
    *context = *module;
    for (uint32_t i = 0; i < count; i++) {
        /* A user's definition takes the place of a built-in one of the same name. */
        if (table_get(&application->rules->definition_names, definitions[i].name) != i)
            definitions[i].is_emitted = true;
        give_name(matcher->job, module, editor, &definitions[i]);
    }
    if (count == 0 || !editor)
        return true;
    struct symbol *symbols = NEW_ARRAY(matcher->own, struct symbol, own + count);
    application->heads = NEW_ARRAY(matcher->own, const struct function *, count);
    context->top.symbols = symbols;
    context->names = (struct table){0};
    for (uint32_t i = 0; i < own; i++) {
        symbols[i] = module->top.symbols[i];
        *table_slot(matcher->own, &context->names, symbols[i].name) =
            table_get(&module->names, symbols[i].name);
    }
    for (uint32_t i = 0; i < count; i++) {
        if (definitions[i].is_emitted)
            continue;
        const struct symbol *symbol = head_symbol(matcher, definitions[i]);
        if (!symbol)
            return false;
        symbols[own + i] = *symbol;
        symbols[own + i].canonical = own + i;
        symbols[own + i].first_declared = 0;
        *table_slot(matcher->own, &context->names, symbol->name) = own + i;
        application->heads[i] = symbol->kind == SYMBOL_FUNCTION ? symbol->function : NULL;
    }
    return true;
}

struct emission {
    struct matcher *matcher;
    struct editor *editor;
    uint32_t header_end;
    uint32_t *offsets; /* by definition: where it goes, once that is known */
};

/* The end of the first declaration of a module's name; 0 if it has none. */
static uint32_t declared_by(const struct module *module, struct text name) {
    const struct symbol *symbol = module_find(module, name);
    return symbol && symbol->kind != SYMBOL_LABEL
               ? body_statement_at(&module->top, symbol->first_declared)->span.end
               : 0;
}

static bool is_parameter(const struct function *head, struct text name) {
    for (uint32_t i = 0; head && i < head->body.symbol_count; i++)
        if (text_equal(head->body.symbols[i].name, name))
            return true;
    return false;
}

static uint32_t later(uint32_t a, uint32_t b) {
    return a > b ? a : b;
}

static void refuse_clash(struct matcher *matcher, const struct definition *definition) {
    const struct module *module = matcher->application->module;
    const struct symbol *own = module_find(module, text_of(definition->given_name));
    if (!own)
        return;
    report_error(matcher->job, definition->head->place, "rule",
                 "the module has a '%s' already, and a name with linkage cannot give way",
                 definition->given_name);
    report_note(matcher->job, place_in(module, own->span), "it is declared here");
}

/* A declaration can need a newer header just as an instruction can, as a .b128 variable does. */
static void hold_head_to_header(struct matcher *matcher, const struct definition *definition) {
    const struct application *application = matcher->application;
    const struct module *head =
        application->request.keeps_to_header ? parse_head(matcher, *definition) : NULL;
    const char *lack =
        head ? header_lack(matcher->own, module_features(matcher->job, head), application->header)
             : NULL;
    if (lack)
        report_header_lack(matcher->job, definition->head->place, lack);
}

/* Inserts a definition at the first place after the header and after everything that it names.
 * Returns that offset. */
static uint32_t emit(struct emission *emission, uint32_t index) {
    struct matcher *matcher = emission->matcher;
    const struct application *application = matcher->application;
    struct definition *definition = &application->rules->definitions.items[index];
    uint32_t *offset = &emission->offsets[index];
    if (definition->is_emitted)
        return later(*offset, declared_by(application->module, text_of(definition->given_name)));
    definition->is_emitted = true;
    refuse_clash(matcher, definition);
    hold_head_to_header(matcher, definition);
    struct expansion expansion = expansion_new(matcher, NULL);
    expansion.arena = expansion.out.arena = matcher->own;
    write_definition(&expansion, definition);
    const struct text text = builder_text(&expansion.out);
    if (expansion.fault)
        report_fault(matcher, definition->head->place, &expansion);
    else if (definition->body && application->heads[index])
        validate_definition(matcher, application->heads[index], &expansion);
    uint32_t at = emission->header_end;
    for (uint32_t i = 0; i < expansion.definitions.count; i++)
        at = later(at, emit(emission, expansion.definitions.items[i]));
    for (uint32_t i = 0; i < expansion.other_names.count; i++)
        if (!is_parameter(application->heads[index], expansion.other_names.items[i]))
            at = later(at, declared_by(application->module, expansion.other_names.items[i]));
    if (at)
        edit_insert_after(emission->editor, body_statement_at(&application->module->top, at - 1),
                          "\n%s", text.data);
    else
        edit_replace(emission->editor, (struct span){0, 0}, "%s\n\n", text.data);
    return *offset = at;
}

void definitions_emit(struct matcher *matcher, struct editor *editor) {
    const struct application *application = matcher->application;
    const struct body *top = &application->module->top;
    const uint32_t count = application->rules->definitions.count;
    struct emission emission = {matcher, editor, 0, NEW_ARRAY(matcher->own, uint32_t, count)};
    for (uint32_t i = 0; i < top->statement_count && top->statements[i].kind >= STATEMENT_VERSION &&
                         top->statements[i].kind <= STATEMENT_ADDRESS_SIZE;
         i++)
        emission.header_end = top->statements[i].span.end;
    matcher->function = NULL;
    for (uint32_t i = 0; i < count; i++) {
        if (application->first_users[i] == NO_INDEX)
            continue;
        const struct function *user = application->module->functions[application->first_users[i]];
        const struct definition *definition = &application->rules->definitions.items[i];
        if (emit(&emission, i) <= user->body_span.start || definition->linkage == LINKAGE_EXTERN)
            continue;
        report_error(matcher->job, definition->head->place, "rule",
                     "'%.*s' names something that is declared only after its first user",
                     TEXT_ARGS(definition->name));
        report_note(matcher->job, place_in(application->module, user->header_span), "that is this");
    }
}
