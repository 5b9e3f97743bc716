/* --prune: marks from the roots, then removes the rest. Debug data keeps nothing alive. */
#include "passes/names/symbols.h"
#include "passes/passes.h"

struct pruner {
    struct job *job;
    const struct module *module;
    bool *reached; /* by canonical symbol */
    index_vector pending;
};

static void reach(struct pruner *pruner, uint32_t symbol) {
    if (symbol == NO_INDEX || pruner->reached[symbol])
        return;
    pruner->reached[symbol] = true;
    VECTOR_PUSH(pruner->job->arena, &pruner->pending, symbol);
}

static void reach_use(void *pruner, uint32_t used, struct span use) {
    (void)use;
    reach(pruner, used);
}

static void follow(struct pruner *pruner, const struct symbol *symbol) {
    symbol_visit_uses(pruner->module, symbol, reach_use, pruner);
    if (symbol->kind != SYMBOL_FUNCTION)
        return;
    /* Without the module's function, a prototype in this body would be unresolved. */
    const struct body *body = &symbol->function->body;
    for (uint32_t i = 0; i < body->symbol_count; i++)
        reach(pruner, symbol_in_module(body, &body->symbols[i]));
}

static bool is_fixed(const struct symbol *symbol) {
    return symbol->kind == SYMBOL_LABEL ||
           (symbol->kind == SYMBOL_VARIABLE && symbol->variable->from_range);
}

/* `symbol` is any declaration: a definition inherits the linkage of its prototype. */
static bool is_root(const struct module *module, const struct symbol *symbol) {
    if (symbol_is_undefined_function(&module->top.symbols[symbol->canonical]))
        return false;
    if (symbol->kind == SYMBOL_FUNCTION && symbol->function->is_kernel)
        return true;
    return symbol->linkage != LINKAGE_INTERNAL && symbol->linkage != LINKAGE_EXTERN;
}

/* With --only, those kernels take the place of all kernels and visible symbols. */
static void mark(struct pruner *pruner, const struct option **kept, const struct option **only) {
    const struct body *top = &pruner->module->top;
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        uint32_t symbol = symbol_in_module(top, &top->symbols[i]);
        if (symbol != NO_INDEX &&
            (kept[symbol] || is_fixed(&top->symbols[i]) ||
             (only ? only[symbol] != NULL : is_root(pruner->module, &top->symbols[i]))))
            reach(pruner, symbol);
    }
    while (pruner->pending.count)
        follow(pruner, &top->symbols[pruner->pending.items[--pruner->pending.count]]);
}

void pass_prune(struct job *job, const struct module *module, struct editor *editor) {
    const struct option **only =
        options_get(job->options, OPTION_ONLY) ? symbols_named(job, module, OPTION_ONLY) : NULL;
    if (!only && !options_get(job->options, OPTION_PRUNE)) {
        report_usage(job, NOWHERE, "--keep has a meaning only with --prune or --only");
        return;
    }
    const struct option **kept = symbols_named(job, module, OPTION_KEEP);
    if (job_failed(job))
        return;
    struct pruner pruner = {.job = job, .module = module};
    pruner.reached = NEW_ARRAY(job->arena, bool, module->top.symbol_count);
    mark(&pruner, kept, only);
    bool *dropped = NEW_ARRAY(job->arena, bool, module->top.symbol_count);
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        const uint32_t canonical = symbol_in_module(&module->top, symbol);
        if (canonical == NO_INDEX || pruner.reached[canonical])
            continue;
        dropped[canonical] = true;
        pass_explain(job, module, symbol->span,
                     "removed: no kernel, visible symbol or --keep reaches '%.*s'",
                     TEXT_ARGS(symbol->name));
    }
    symbols_remove(job, module, editor, dropped);
}
