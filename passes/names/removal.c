/* Removes module-level symbols. References to them in debug data become 0, as a linker makes them.
 */
#include "analysis/symbols.h"
#include "passes/names/symbols.h"
#include "passes/passes.h"

#include <string.h>

struct remover {
    struct job *job;
    const struct module *module;
    struct editor *editor;
    const bool *dropped;
};

static bool is_dropped(const struct remover *remover, uint32_t symbol) {
    return symbol != NO_INDEX && remover->dropped[symbol];
}

static void sweep(const struct remover *remover) {
    const struct body *top = &remover->module->top;
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        const struct symbol *symbol = &top->symbols[i];
        if (is_dropped(remover, symbol_in_module(top, symbol)))
            edit_remove_symbol(remover->editor, top, symbol);
    }
    for (uint32_t i = 0; i < top->statement_count; i++) {
        const struct statement *statement = &top->statements[i];
        if (statement->kind == STATEMENT_ALIAS &&
            is_dropped(remover, operand_in_module(top, &statement->operands[0]))) {
            edit_remove(remover->editor, statement->span);
            edit_absorb_inner(remover->editor);
        }
    }
}

/* Maps each name that is private to functions to 1 if all of those are removed, and else to 0. */
static struct table private_names(const struct remover *remover) {
    struct table names = {0};
    for (uint32_t f = 0; f < remover->module->function_count; f++) {
        const struct function *function = remover->module->functions[f];
        bool dropped = remover->dropped[function_symbol(function)->canonical];
        for (uint32_t i = 0; i < function->body.symbol_count; i++) {
            uint32_t *slot =
                table_slot(remover->job->arena, &names, function->body.symbols[i].name);
            *slot = dropped && *slot != 0;
        }
    }
    return names;
}

static bool names_dropped(const struct remover *remover, const struct table *privates,
                          const struct reference *reference) {
    if (reference->symbol != NO_INDEX)
        return is_dropped(remover, reference->symbol);
    return table_get(privates, module_text(remover->module, reference->name)) == 1;
}

static void clear_debug_references(const struct remover *remover) {
    const struct body *top = &remover->module->top;
    struct table privates = {0};
    bool has_privates = false;
    for (uint32_t i = 0; i < top->reference_count; i++) {
        const struct reference *reference = &top->references[i];
        if (reference->kind != REFERENCE_DEBUG)
            continue;
        if (!has_privates)
            privates = private_names(remover);
        has_privates = true;
        struct span value = reference->name;
        bool dropped = names_dropped(remover, &privates, reference);
        if (reference_is_minuend(top, reference)) {
            const struct reference *second = &top->references[++i];
            value.end = second->name.end;
            dropped |= names_dropped(remover, &privates, second);
        }
        if (!dropped)
            continue;
        /* ptxas refuses `0+4` here, so `name+4` becomes `4`. */
        struct span plus = reference_operator(remover->module, reference, '+');
        if (span_is_empty(plus))
            edit_replace(remover->editor, value, "0");
        else
            edit_remove(remover->editor, (struct span){value.start, plus.end});
        edit_absorb_inner(remover->editor);
        pass_explain(remover->job, remover->module, value, "now 0: what it names is removed");
    }
}

void symbols_remove(struct job *job, const struct module *module, struct editor *editor,
                    const bool *dropped) {
    const struct remover remover = {job, module, editor, dropped};
    if (module->top.symbol_count == 0 || !memchr(dropped, true, module->top.symbol_count))
        return;
    sweep(&remover);
    clear_debug_references(&remover);
}
