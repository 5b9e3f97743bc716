/* --rename: all at once, so that two names can be swapped. */
#include "passes/passes.h"
#include "passes/renaming.h"
#include "passes/symbols.h"

/* Names, each to the symbol that declares it; of ranges with one name, to the longest. */
struct scope {
    const struct body *body;
    struct table singles, ranges;
};

static uint32_t range_of(const struct scope *scope, uint32_t index) {
    const struct symbol *symbol = &scope->body->symbols[index];
    return symbol->kind == SYMBOL_VARIABLE ? symbol->variable->range : 0;
}

static void scope_add(struct arena *arena, struct scope *scope, struct text name, uint32_t index) {
    uint32_t range = range_of(scope, index);
    uint32_t *slot = table_slot(arena, range ? &scope->ranges : &scope->singles, name);
    if (*slot == NO_INDEX || range > range_of(scope, *slot))
        *slot = index;
}

/* The symbol that declares the name, or NO_INDEX. */
static uint32_t scope_find(const struct scope *scope, struct text name) {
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
    struct scope after = {.body = top};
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

struct captures {
    struct job *job;
    const struct option **unreported; /* by module symbol */
    struct arena *scratch;
    struct scope scope; /* one function's own names, gathered when it first uses a renamed one */
};

static void refuse_capture(struct captures *captures, const struct body *body, uint32_t symbol,
                           struct span use) {
    const struct option *option = symbol == NO_INDEX ? NULL : captures->unreported[symbol];
    if (!option)
        return;
    if (captures->scope.body != body) {
        arena_reset(captures->scratch);
        captures->scope = (struct scope){.body = body};
        for (uint32_t i = 0; i < body->symbol_count; i++)
            if (symbol_in_module(body, &body->symbols[i]) == NO_INDEX &&
                body->symbols[i].kind != SYMBOL_UNDECLARED)
                scope_add(captures->scratch, &captures->scope, body->symbols[i].name, i);
    }
    uint32_t inner = scope_find(&captures->scope, text_of(option->value));
    if (inner == NO_INDEX)
        return;
    report_error(captures->job, place_in(body->module, use), "name-collision",
                 "cannot rename '%s': this function uses it, and has a '%s' of its own",
                 option->name, option->value);
    report_note(captures->job, place_in(body->module, body->symbols[inner].span),
                "this would hide it; choose another name");
    captures->unreported[symbol] = NULL;
}

static void refuse_captures(struct job *job, const struct module *module,
                            const struct option **chosen) {
    struct captures captures = {.job = job, .unreported = chosen};
    captures.scratch = arena_child(job->arena);
    for (uint32_t f = 0; f < module->function_count; f++) {
        const struct body *body = &module->functions[f]->body;
        for (uint32_t i = 0; i < body->operand_count; i++)
            refuse_capture(&captures, body, operand_in_module(body, &body->operands[i]),
                           operand_span(&body->operands[i]));
        for (uint32_t i = 0; i < body->reference_count; i++)
            refuse_capture(&captures, body, reference_in_module(body, &body->references[i]),
                           body->references[i].name);
    }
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
