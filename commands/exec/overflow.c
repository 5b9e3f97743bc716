/* The options for a copy of one kernel whose shared memory does not fit. A second module has
 * variables of its own, so the copy gets the addresses of those that the program has loaded. */
#include "commands/exec/exec.h"
#include "passes/pipeline.h"

/* Strings and tables that compilers add never change, and the driver may not know their names. */
static bool may_change(const struct symbol *symbol) {
    return symbol->kind == SYMBOL_VARIABLE &&
           (symbol->variable->space == SPACE_GLOBAL || symbol->variable->space == SPACE_CONST) &&
           !text_starts_with(symbol->name, "$") && !text_starts_with(symbol->name, "__unnamed") &&
           !text_starts_with(symbol->name, "__cudart_");
}

static void bind_variable(struct job *job, ptxfix_options *options, const struct module *module,
                          const struct symbol *symbol) {
    const struct variable *variable = symbol->variable;
    const char *name = text_copy(job->arena, symbol->name);
    for (uint32_t i = 0; i < variable->reference_count; i++) {
        const uint32_t named = module->top.references[variable->first_reference + i].symbol;
        if (named != NO_INDEX && module->top.symbols[named].kind == SYMBOL_FUNCTION)
            report_error(job, place_in(module, symbol->span), "lower",
                         "cannot keep shared memory in global memory: '%s' holds function pointers",
                         name);
    }
    if (!span_is_empty(variable->initializer))
        options_add(job, options, "set", text_format(job->arena, "%s=0", name));
    if (variable->space == SPACE_CONST)
        options_add(job, options, "global", name);
}

const struct module *exec_isolate_kernel(struct job *job, const struct module *module,
                                         const struct message *load, struct builder *unbound) {
    const ptxfix_options *users = job->options;
    ptxfix_options *options = options_copy(job, NULL, OPTION_COUNT);
    options_add(job, options, "only", message_part(load, CODE_KERNEL).data);
    job->options = options;
    module = pipeline_module(job, module);

    struct text addresses = message_part(load, CODE_ADDRESSES);
    for (uint32_t i = 0; module && i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol->canonical != i || !may_change(symbol))
            continue;
        if (addresses.size)
            bind_variable(job, options, module, symbol);
        else
            builder_printf(unbound, "%.*s\n", TEXT_ARGS(symbol->name));
    }
    while (addresses.size)
        options_add(job, options, "address", text_copy(job->arena, text_split(&addresses, '\n')));
    module = module && !job_failed(job) ? pipeline_module(job, module) : NULL;
    job->options = users;
    return module;
}
