/* --prune: marks from the roots, then removes the rest. Debug data keeps nothing alive. */
#include "analysis/walk.h"
#include "passes/names/symbols.h"
#include "passes/passes.h"

/* Labels, and the members of a range such as `g<4>`, cannot be removed one by one. */
static bool is_fixed(const struct symbol *symbol) {
    return symbol->kind == SYMBOL_LABEL ||
           (symbol->kind == SYMBOL_VARIABLE && symbol->variable->from_range);
}

/* `symbol` is any declaration: a definition inherits the linkage of its prototype. */
static bool is_root(const struct module *module, const struct symbol *symbol) {
    if (symbol_is_undefined_function(&module->top.symbols[symbol->canonical]))
        return false;
    return symbol_is_kernel(symbol) ||
           (symbol->linkage != LINKAGE_INTERNAL && symbol->linkage != LINKAGE_EXTERN);
}

/* With --only, those kernels take the place of all kernels and visible symbols. */
static struct walk mark(struct arena *arena, const struct module *module,
                        const struct option **kept, const struct option **only) {
    const struct body *top = &module->top;
    struct walk walk = walk_new(arena, top->symbol_count, use_graph_build(arena, module).uses);
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        const uint32_t symbol = symbol_in_module(top, &top->symbols[i]);
        if (symbol != NO_INDEX &&
            (kept[symbol] || is_fixed(&top->symbols[i]) ||
             (only ? only[symbol] != NULL : is_root(module, &top->symbols[i]))))
            walk_from(&walk, symbol);
    }
    /* A prototype inside a body keeps the module's function too, or it would be unresolved. */
    for (uint32_t i = 0; i < walk.count; i++) {
        if (top->symbols[walk.nodes[i]].kind != SYMBOL_FUNCTION)
            continue;
        const struct body *body = &top->symbols[walk.nodes[i]].function->body;
        for (uint32_t j = 0; j < body->symbol_count; j++) {
            const uint32_t declared = symbol_in_module(body, &body->symbols[j]);
            if (declared != NO_INDEX)
                walk_from(&walk, declared);
        }
    }
    return walk;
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
    const struct walk reached = mark(job->arena, module, kept, only);
    bool *dropped = NEW_ARRAY(job->arena, bool, module->top.symbol_count);
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        const uint32_t canonical = symbol_in_module(&module->top, symbol);
        if (canonical == NO_INDEX || walk_has(&reached, canonical))
            continue;
        dropped[canonical] = true;
        pass_explain(job, module, symbol->span,
                     "removed: no kernel, visible symbol or --keep reaches '%.*s'",
                     TEXT_ARGS(symbol->name));
    }
    symbols_remove(job, module, editor, dropped);
}
