/* What every pass may need. */
#include "passes/passes.h"

const struct symbol *pass_find_symbol(struct job *job, const struct module *module,
                                      enum option_id option, const char *name) {
    const struct symbol *symbol = module_find(module, text_of(name));
    if (symbol && symbol->kind == SYMBOL_VARIABLE && symbol->variable->from_range) {
        report_error(job, place_in(module, symbol->variable->declarator), "name",
                     "--%s cannot change '%s' alone, since it is one of a range",
                     option_name(option), name);
        report_note(job, NOWHERE, "declare it by itself");
        return NULL;
    }
    if (symbol)
        return symbol;
    report_error(job, place_of_file(module->source), "name",
                 "--%s names '%s', which this module does not declare", option_name(option), name);
    struct nearest nearest = {.wanted = text_of(name)};
    for (uint32_t i = 0; i < module->top.symbol_count && !job->muted; i++)
        if (module->top.symbols[i].kind != SYMBOL_UNDECLARED)
            nearest_offer(&nearest, module->top.symbols[i].name);
    report_nearest(job, &nearest);
    return NULL;
}

bool pass_explain(struct job *job, const struct module *module, struct span span,
                  const char *format, ...) {
    if (!options_get(job->options, OPTION_EXPLAIN))
        return false;
    va_list arguments;
    va_start(arguments, format);
    const char *reason = text_vformat(job->arena, format, arguments);
    va_end(arguments);
    report_remark(job, place_in(module, span), "explain", "%s (pass '%s')", reason, job->activity);
    return true;
}
