/* --prune: marks from the roots, then removes the rest. Debug data keeps nothing alive; where it
 * names what goes, it gets 0, as from a linker. */
#include "ir/references.h"
#include "passes/passes.h"
#include "passes/symbols.h"

struct pruner {
    struct job *job;
    const struct module *module;
    struct editor *editor;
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

static bool is_dropped(const struct pruner *pruner, uint32_t symbol) {
    return symbol != NO_INDEX && !pruner->reached[symbol];
}

static bool function_is_dropped(const struct pruner *pruner, const struct function *function) {
    return is_dropped(pruner, pruner->module->top.symbols[function->symbol].canonical);
}

static void sweep(const struct pruner *pruner) {
    const struct body *top = &pruner->module->top;
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        const struct symbol *symbol = &top->symbols[i];
        if (!is_dropped(pruner, symbol_in_module(top, symbol)))
            continue;
        edit_remove_symbol(pruner->editor, top, symbol);
        pass_explain(pruner->job, pruner->module, symbol->span,
                     "removed: no kernel, visible symbol or --keep reaches '%.*s'",
                     TEXT_ARGS(symbol->name));
    }
    for (uint32_t i = 0; i < top->statement_count; i++) {
        const struct statement *statement = &top->statements[i];
        if (statement->kind == STATEMENT_ALIAS &&
            is_dropped(pruner, operand_in_module(top, &statement->operands[0])))
            edit_remove(pruner->editor, statement->span);
    }
}

/* The labels, parameters and variables of functions, each to 1 if no function that stays has it. */
static struct table private_names(const struct pruner *pruner) {
    struct table names = {0};
    for (uint32_t f = 0; f < pruner->module->function_count; f++) {
        const struct function *function = pruner->module->functions[f];
        bool dropped = function_is_dropped(pruner, function);
        for (uint32_t i = 0; i < function->body.symbol_count; i++) {
            uint32_t *slot = table_slot(pruner->job->arena, &names, function->body.symbols[i].name);
            *slot = dropped && *slot != 0;
        }
    }
    return names;
}

static bool names_dropped(const struct pruner *pruner, const struct table *privates,
                          const struct reference *reference) {
    if (reference->symbol != NO_INDEX)
        return is_dropped(pruner, reference->symbol);
    return table_get(privates, module_text(pruner->module, reference->name)) == 1;
}

static void clear_debug_references(const struct pruner *pruner) {
    const struct body *top = &pruner->module->top;
    struct table privates = {0};
    bool has_privates = false;
    for (uint32_t i = 0; i < top->reference_count; i++) {
        const struct reference *reference = &top->references[i];
        if (reference->kind != REFERENCE_DEBUG)
            continue;
        if (!has_privates)
            privates = private_names(pruner);
        has_privates = true;
        struct span value = reference->name;
        bool dropped = names_dropped(pruner, &privates, reference);
        if (reference_is_minuend(top, reference)) {
            const struct reference *second = &top->references[++i];
            value.end = second->name.end;
            dropped |= names_dropped(pruner, &privates, second);
        }
        if (!dropped)
            continue;
        /* ptxas takes no 0+4 here, so the number stands alone. */
        struct span plus = reference_operator(pruner->module, reference, '+');
        if (span_is_empty(plus))
            edit_replace(pruner->editor, value, "0");
        else
            edit_remove(pruner->editor, (struct span){value.start, plus.end});
        pass_explain(pruner->job, pruner->module, value, "now 0: what it names is removed");
    }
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
    struct pruner pruner = {.job = job, .module = module, .editor = editor};
    pruner.reached = NEW_ARRAY(job->arena, bool, module->top.symbol_count);
    mark(&pruner, kept, only);
    sweep(&pruner);
    if (editor_has_edits(editor))
        clear_debug_references(&pruner);
}
