/* --linkage: every declaration of a name changes, since ptxas wants them to agree. */
#include "passes/names/symbols.h"
#include "passes/passes.h"

#include <string.h>

/* LINKAGE_EXTERN if the option's word is none of the choices. */
static enum linkage wanted_linkage(const struct option *option) {
    static const enum linkage choices[] = {LINKAGE_VISIBLE, LINKAGE_WEAK, LINKAGE_INTERNAL};
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (strcmp(option->value, symbol_linkage_word(choices[i])) == 0)
            return choices[i];
    return LINKAGE_EXTERN;
}

static void refuse(struct job *job, const struct module *module, const struct symbol *symbol,
                   const struct option *option, const char *reason, const char *remedy) {
    report_error(job, place_in(module, symbol->span), "linkage", "cannot make '%s' %s: %s",
                 option->name, option->value, reason);
    report_note(job, NOWHERE, "%s", remedy);
}

static void refuse_impossible(struct job *job, const struct module *module,
                              const struct option **chosen) {
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (chosen[i] && symbol->kind == SYMBOL_LABEL)
            refuse(job, module, symbol, chosen[i], "it is a label",
                   "only functions and variables have a linkage");
        else if (chosen[i] && !symbol_is_defined(symbol))
            refuse(job, module, symbol, chosen[i], "this module only declares it",
                   "set its linkage in the module that defines it");
        if (symbol->kind != SYMBOL_FUNCTION || symbol->function->alias_of == NO_INDEX)
            continue;
        const struct option *aliased = chosen[symbol->function->alias_of];
        if (aliased && wanted_linkage(aliased) == LINKAGE_WEAK)
            refuse(job, module, symbol, aliased, "this is an alias of it",
                   "ptxas allows no alias of a weak function; make it visible instead");
    }
}

static void change_declarations(struct job *job, const struct body *body,
                                const struct option **chosen, struct editor *editor) {
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        uint32_t index = symbol_in_module(body, symbol);
        if (index == NO_INDEX || !chosen[index])
            continue;
        enum linkage linkage = wanted_linkage(chosen[index]);
        if (symbol->kind == SYMBOL_VARIABLE && symbol->linkage == LINKAGE_EXTERN) {
            /* A variable has no other way to be declared before its definition. */
            if (linkage == LINKAGE_INTERNAL)
                refuse(job, body->module, symbol, chosen[index], "it is also declared .extern",
                       "remove this declaration, and define it before its first use");
        } else if (symbol->linkage != linkage) {
            edit_qualify_symbol(editor, body, symbol, linkage, symbol_space(symbol));
            pass_explain(job, body->module, symbol->span, "'%s' becomes %s", chosen[index]->name,
                         chosen[index]->value);
        }
    }
}

void pass_linkage(struct job *job, const struct module *module, struct editor *editor) {
    struct option_list options = options_all(job->options, OPTION_LINKAGE);
    for (uint32_t i = 0; i < options.count; i++)
        if (wanted_linkage(&options.items[i]) == LINKAGE_EXTERN)
            report_usage(job, NOWHERE, "--linkage takes NAME=visible|weak|internal, not '%s'",
                         options.items[i].text);
    if (job_failed(job))
        return;
    const struct option **chosen = symbols_named(job, module, OPTION_LINKAGE);
    refuse_impossible(job, module, chosen);
    if (job_failed(job))
        return;
    change_declarations(job, &module->top, chosen, editor);
    for (uint32_t i = 0; i < module->function_count; i++)
        change_declarations(job, &module->functions[i]->body, chosen, editor);
}
