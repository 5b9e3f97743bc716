/* --rename: all at once, so that two names can be swapped. */
#include "passes/names/renaming.h"
#include "passes/names/symbols.h"
#include "passes/passes.h"

/* Maps each name to the symbol that declares it. Of two ranges with one name, the longer counts. */
struct rename_scope {
    const struct body *body;
    struct table singles, ranges;
};

static uint32_t range_of(const struct rename_scope *scope, uint32_t index) {
    const struct symbol *symbol = &scope->body->symbols[index];
    return symbol->kind == SYMBOL_VARIABLE ? symbol->variable->range : 0;
}

static uint32_t *scope_slot(struct arena *arena, struct rename_scope *scope, struct text name,
                            uint32_t index) {
    return table_slot(arena, range_of(scope, index) ? &scope->ranges : &scope->singles, name);
}

/* Returns the symbol that had the name before, or NO_INDEX. */
static uint32_t scope_add(struct arena *arena, struct rename_scope *scope, struct text name,
                          uint32_t index) {
    uint32_t *slot = scope_slot(arena, scope, name, index);
    uint32_t before = *slot;
    if (before == NO_INDEX || range_of(scope, index) > range_of(scope, before))
        *slot = index;
    return before;
}

/* The symbol that declares the name, or NO_INDEX. */
static uint32_t scope_find(const struct rename_scope *scope, struct text name) {
    uint32_t index = table_get(&scope->singles, name);
    if (index != NO_INDEX)
        return index;
    struct text stem = name_stem(name);
    uint64_t number;
    index = table_get(&scope->ranges, stem);
    if (index == NO_INDEX ||
        !text_to_u64((struct text){name.data + stem.size, name.size - stem.size}, &number))
        return NO_INDEX;
    return number < range_of(scope, index) ? index : NO_INDEX;
}

static void check_options(struct job *job) {
    struct option_list options = options_all(job->options, OPTION_RENAME);
    struct table seen = {0};
    for (uint32_t i = 0; i < options.count; i++) {
        const struct option *option = &options.items[i];
        struct text name = text_of(option->value);
        uint32_t *earlier = table_slot(job->arena, &seen, text_of(option->name));
        if (!name_is_well_formed(name) || name_is_predeclared(name)) {
            report_usage(job, NOWHERE, "--rename %s: '%s' is not a legal name in PTX", option->text,
                         option->value);
            report_note(job, NOWHERE,
                        "use letters, digits, '_' and '$', no digit first, and no reserved word");
        } else if (*earlier != NO_INDEX && !text_is(name, options.items[*earlier].value)) {
            report_usage(job, NOWHERE, "--rename gives '%s' two names, '%s' and '%s'", option->name,
                         options.items[*earlier].value, option->value);
        }
        *earlier = i;
    }
}

static void refuse_collisions(struct job *job, const struct module *module,
                              const struct option **chosen) {
    const struct body *top = &module->top;
    struct rename_scope after = {.body = top};
    for (uint32_t i = 0; i < top->symbol_count; i++)
        if (symbol_in_module(top, &top->symbols[i]) == i && !chosen[i])
            scope_add(job->arena, &after, top->symbols[i].name, i);
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        if (!chosen[i])
            continue;
        struct place place = place_in(module, top->symbols[i].span);
        uint32_t other = scope_find(&after, text_of(chosen[i]->value));
        if (other != NO_INDEX) {
            report_error(job, place, "name-collision", "cannot rename '%s': '%s' is taken",
                         chosen[i]->name, chosen[i]->value);
            report_note(job, place_in(module, top->symbols[other].span),
                        chosen[other] ? "this is given the same name; choose another"
                                      : "choose another name, or rename this one too");
        } else {
            scope_add(job->arena, &after, text_of(chosen[i]->value), i);
        }
    }
}

/* A declaration that is in scope; `symbol` is NO_INDEX for the brace that opens a scope. */
struct scope_entry {
    uint32_t symbol, hidden;
};

/* A walk through one function, for the uses that would find another declaration afterwards. */
struct captures {
    struct job *job;
    const struct option **unreported; /* by module symbol */
    struct table new_names;           /* to module symbols */
    struct arena *scratch;
    struct rename_scope scope; /* the function's own names that are in scope */
    VECTOR(struct scope_entry) in_scope;
};

static void declare(struct captures *captures, uint32_t first, uint32_t count) {
    const struct body *body = captures->scope.body;
    for (uint32_t i = first; i < first + count; i++) {
        if (symbol_in_module(body, &body->symbols[i]) != NO_INDEX)
            continue;
        uint32_t hidden = scope_add(captures->scratch, &captures->scope, body->symbols[i].name, i);
        VECTOR_PUSH(captures->scratch, &captures->in_scope, (struct scope_entry){i, hidden});
    }
}

static void close_scope(struct captures *captures) {
    while (captures->in_scope.count) {
        struct scope_entry last = captures->in_scope.items[--captures->in_scope.count];
        if (last.symbol == NO_INDEX)
            return;
        struct text name = captures->scope.body->symbols[last.symbol].name;
        *scope_slot(captures->scratch, &captures->scope, name, last.symbol) = last.hidden;
    }
}

static void refuse_if_hidden(struct captures *captures, uint32_t symbol, struct span use) {
    const struct body *body = captures->scope.body;
    const struct option *option = symbol == NO_INDEX ? NULL : captures->unreported[symbol];
    uint32_t inner = option ? scope_find(&captures->scope, text_of(option->value)) : NO_INDEX;
    if (inner == NO_INDEX)
        return;
    report_error(captures->job, place_in(body->module, use), "name-collision",
                 "cannot rename '%s': this function uses it, and has a '%s' of its own",
                 option->name, option->value);
    report_note(captures->job, place_in(body->module, body->symbols[inner].span),
                "this would hide it; choose another name");
    captures->unreported[symbol] = NULL;
}

/* In a forward branch, ptxas resolves the label's name to an earlier module-level symbol. */
static void refuse_if_label_is_lost(struct captures *captures, const struct operand *operand) {
    const struct body *body = captures->scope.body;
    const struct symbol *label = &body->symbols[operand->value];
    if (label->kind != SYMBOL_LABEL || label->span.start < operand->start)
        return;
    uint32_t symbol = table_get(&captures->new_names, label->name);
    const struct option *option = symbol == NO_INDEX ? NULL : captures->unreported[symbol];
    if (!option || body->module->top.symbols[symbol].first_declared > operand->start)
        return;
    report_error(captures->job, place_in(body->module, operand_span(operand)), "name-collision",
                 "cannot rename '%s': ptxas would take this '%s' for it", option->name,
                 option->value);
    report_note(captures->job, place_in(body->module, label->span),
                "it means this label; choose another name");
    captures->unreported[symbol] = NULL;
}

static void visit_statement(struct captures *captures, const struct statement *statement) {
    const struct body *body = captures->scope.body;
    if (statement->kind == STATEMENT_OPEN)
        VECTOR_PUSH(captures->scratch, &captures->in_scope,
                    (struct scope_entry){NO_INDEX, NO_INDEX});
    else if (statement->kind == STATEMENT_CLOSE)
        close_scope(captures);
    else if (statement->kind != STATEMENT_INSTRUCTION)
        declare(captures, statement->symbol, statement->symbol_count);
    for (int64_t i = -(int64_t)statement->nested_count; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        refuse_if_hidden(captures, operand_in_module(body, operand), operand_span(operand));
        if (operand->kind == OPERAND_LOCAL_SYMBOL)
            refuse_if_label_is_lost(captures, operand);
    }
}

static void visit_function(struct captures captures, const struct function *function) {
    const struct body *body = &function->body;
    captures.scope.body = body;
    declare(&captures, 0, function->result_count + function->parameter_count);
    uint32_t next = 0;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        visit_statement(&captures, &body->statements[i]);
        for (; next < body->reference_count && body->references[next].statement <= i; next++)
            refuse_if_hidden(&captures, reference_in_module(body, &body->references[next]),
                             body->references[next].name);
    }
    arena_reset(captures.scratch);
}

static void refuse_captures(struct job *job, const struct module *module,
                            const struct option **chosen) {
    struct captures captures = {.job = job, .unreported = chosen};
    for (uint32_t i = 0; i < module->top.symbol_count; i++)
        if (chosen[i])
            *table_slot(job->arena, &captures.new_names, text_of(chosen[i]->value)) = i;
    captures.scratch = arena_child(job->arena);
    for (uint32_t i = 0; i < module->function_count; i++)
        visit_function(captures, module->functions[i]);
    arena_free(captures.scratch);
}

void pass_rename(struct job *job, const struct module *module, struct editor *editor) {
    check_options(job);
    if (job_failed(job))
        return;
    const struct option **chosen = symbols_named(job, module, OPTION_RENAME);
    struct renaming renaming = {0};
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (chosen[i] && text_is(symbol->name, chosen[i]->value))
            chosen[i] = NULL;
        if (!chosen[i])
            continue;
        renaming_add(job->arena, &renaming,
                     (struct new_name){symbol->name, chosen[i]->value, symbol->span});
        pass_explain(job, module, symbol->span, "'%s' becomes '%s', here and in every use",
                     chosen[i]->name, chosen[i]->value);
    }
    refuse_collisions(job, module, chosen);
    refuse_captures(job, module, chosen);
    if (!job_failed(job))
        renaming_apply(job, &renaming, module, editor);
}
