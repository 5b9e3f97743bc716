/* --rename: all at once, so that two names can be swapped. */
#include "parser/parser.h"
#include "passes/names/symbols.h"
#include "passes/passes.h"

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
    struct table after = {0};
    for (uint32_t i = 0; i < top->symbol_count; i++)
        if (symbol_in_module(top, &top->symbols[i]) == i && !chosen[i])
            *table_slot(job->arena, &after, top->symbols[i].name) = i;
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        uint32_t *owner =
            chosen[i] ? table_slot(job->arena, &after, text_of(chosen[i]->value)) : NULL;
        if (owner && *owner == NO_INDEX) {
            *owner = i;
        } else if (owner) {
            report_error(job, place_in(module, top->symbols[i].span), "name-collision",
                         "cannot rename '%s': '%s' is taken", chosen[i]->name, chosen[i]->value);
            report_note(job, place_in(module, top->symbols[*owner].span),
                        chosen[*owner] ? "this is given the same name; choose another"
                                       : "choose another name, or rename this one too");
        }
    }
}

/* Whether some function declares one of the new names, or a range that may hold one. */
static bool may_capture(struct arena *arena, const struct module *module,
                        const struct renaming *renaming) {
    struct table names = {0};
    for (uint32_t i = 0; i < renaming->names.count; i++) {
        const struct text name = text_of(renaming->names.items[i].to);
        *table_slot(arena, &names, name) = 0;
        *table_slot(arena, &names, name_stem(name)) = 0;
    }
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct body *body = &module->functions[i]->body;
        for (uint32_t j = 0; j < body->symbol_count; j++)
            if (table_get(&names, body->symbols[j].name) != NO_INDEX)
                return true;
    }
    return false;
}

/* A use that was of module symbol `*option` finds the function's own `inner` afterwards. Each
 * option is reported once. */
static void refuse_hidden(struct job *job, const struct option **option, struct place use,
                          struct span inner) {
    report_error(job, use, "name-collision",
                 "cannot rename '%s': this function uses it, and has a '%s' of its own",
                 (*option)->name, (*option)->value);
    report_note(job, (struct place){use.source, inner}, "this would hide it; choose another name");
    *option = NULL;
}

/* The two bodies differ only in names, so their operands and symbols have the same indices. */
static void refuse_captures(struct job *job, const struct body *before, const struct body *after,
                            const struct option **chosen) {
    for (uint32_t i = 0; i < before->symbol_count && i < after->symbol_count; i++) {
        const struct symbol *own = &before->symbols[i];
        const uint32_t is = symbol_in_module(after, &after->symbols[i]);
        /* A prototype of another module's function would become one of the renamed symbol. */
        if (is != NO_INDEX && chosen[is] && symbol_in_module(before, own) == NO_INDEX)
            refuse_hidden(job, &chosen[is], place_in(before->module, own->span), own->span);
    }
    for (uint32_t i = 0; i < before->operand_count && i < after->operand_count; i++) {
        const struct operand *old = &before->operands[i], *new = &after->operands[i];
        const struct place use = place_in(before->module, operand_span(old));
        const uint32_t was = operand_in_module(before, old), is = operand_in_module(after, new);
        if (was != NO_INDEX && is == NO_INDEX && chosen[was] && operand_symbol(after, new)) {
            refuse_hidden(job, &chosen[was], use,
                          before->symbols[operand_symbol(after, new) - after->symbols].span);
        } else if (was == NO_INDEX && old->kind == OPERAND_LOCAL_SYMBOL && is != NO_INDEX &&
                   chosen[is]) {
            /* In a forward branch, ptxas resolves the label's name to an earlier module symbol. */
            report_error(job, use, "name-collision",
                         "cannot rename '%s': ptxas would take this '%s' for it", chosen[is]->name,
                         chosen[is]->value);
            report_note(job, place_in(before->module, before->symbols[old->value].span),
                        "it means this label; choose another name");
            chosen[is] = NULL;
        }
    }
    for (uint32_t i = 0; i < before->reference_count && i < after->reference_count; i++) {
        const uint32_t was = reference_in_module(before, &before->references[i]);
        if (was != NO_INDEX && chosen[was] &&
            reference_in_module(after, &after->references[i]) == NO_INDEX)
            refuse_hidden(job, &chosen[was], place_in(before->module, before->references[i].name),
                          before->symbols[after->references[i].symbol].span);
    }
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
    if (!job_failed(job))
        renaming_apply(job, &renaming, module, editor);
    if (job_failed(job) || !may_capture(job->arena, module, &renaming))
        return;
    /* The parser knows the rules of scope, so it is asked what each name means afterwards. */
    const struct module *renamed = parse_source(job, job->arena, emit_source(editor, job->arena));
    for (uint32_t i = 0; renamed && i < module->function_count; i++)
        refuse_captures(job, &module->functions[i]->body, &renamed->functions[i]->body, chosen);
}
