/* The edits that a module's functions need once they can see another module's declarations. */
#include "analysis/symbols.h"
#include "parser/constants.h"
#include "passes/link/linker.h"

/* A name inside a function must change in two cases. In a forward branch, ptxas resolves a label's
 * name to a module-level symbol if there is one. And debug sections name labels such as $L__tmp0
 * with no regard to scope, so no earlier unit may have those. */
void link_rename_labels(struct linker *linker) {
    struct arena *arena = linker->job->arena;
    struct unit *first = linker->units.items, *end = first + linker->units.count;
    struct table symbols = {0}, described = {0};
    for (const struct unit *unit = first; unit < end; unit++) {
        symbols_add_debug_locals(arena, unit->module, &described);
        for (uint32_t i = 0; i < unit->module->top.symbol_count; i++)
            if (unit->module->top.symbols[i].kind <= SYMBOL_FUNCTION && !unit->dropped[i])
                *table_slot(arena, &symbols, unit->module->top.symbols[i].name) = 0;
    }
    for (struct unit *unit = first; unit < end; unit++) {
        struct renaming renaming = {.every_scope = true};
        for (uint32_t f = 0; f < unit->module->function_count; f++) {
            const struct function *function = unit->module->functions[f];
            const bool stays = !unit->dropped[function_symbol(function)->canonical];
            for (uint32_t i = 0; i < function->body.symbol_count && stays; i++) {
                const struct symbol *own = &function->body.symbols[i];
                const bool clashes =
                    (own->kind == SYMBOL_LABEL && table_get(&symbols, own->name) != NO_INDEX) ||
                    (own->kind != SYMBOL_UNDECLARED &&
                     table_get(&described, own->name) != NO_INDEX &&
                     table_get(&linker->names, own->name) < unit - first);
                if (clashes && !module_find(unit->module, own->name) &&
                    !renaming_find(&renaming, own->name))
                    linker_rename(linker, unit, &renaming, own);
            }
        }
        renaming_apply(linker->job, &renaming, unit->module, unit->editor);
    }
}

/* `1.5` is an .f32 to one prototype, but the low half of a double to a .b32 parameter. */
static void adapt_operand(struct job *job, const struct unit *unit, const struct body *body,
                          const struct operand *operand, const struct symbol *old,
                          const struct symbol *new) {
    const enum type from = old->variable->type, to = new->variable->type;
    const struct symbol *symbol = operand_symbol(body, operand);
    if (from == to || !from || !to || old->variable->rank)
        return;
    if (operand_is_constant(operand)) {
        struct builder text = {.arena = job->arena};
        const struct constant value = constant_in_type(constant_of_operand(body, operand), from);
        constant_write(&text, constant_in_type(value, to).bits, to);
        edit_operand(unit->editor, operand, "%s", builder_text(&text).data);
    } else if (symbol_variable(symbol) && !operand->flags &&
               (type_registers(from, false) >> symbol->variable->type & 1) &&
               !(type_registers(to, false) >> symbol->variable->type & 1)) {
        report_error(job, place_in(unit->module, operand_span(operand)), "link",
                     "this is a %s, and the other module declares the function with a %s",
                     type_name(symbol->variable->type), type_name(to));
        report_note(job, NOWHERE, "declare it %s", type_name(type_of(CLASS_BITS, type_bits(to))));
    }
}

void link_adapt_calls(struct job *job, const struct unit *unit, callee_finder *find,
                      void *context) {
    for (uint32_t f = 0; f < unit->module->function_count; f++) {
        const struct function *caller = unit->module->functions[f];
        const struct body *body = &caller->body;
        if (unit->dropped[function_symbol(caller)->canonical])
            continue;
        for (uint32_t i = 0; body->call_count && i < body->statement_count; i++) {
            if (!statement_is(&body->statements[i], OP_CALL))
                continue;
            const struct call call = statement_call(body, &body->statements[i]);
            const struct function *old = call.callee;
            const uint32_t own = old ? operand_in_module(body, call.target) : NO_INDEX;
            const struct function *new =
                old && (own == NO_INDEX || unit->dropped[own]) ? find(context, old->name) : NULL;
            if (!new || call.result_count != new->result_count ||
                call.result_count != old->result_count ||
                call.argument_count != new->parameter_count ||
                call.argument_count != old->parameter_count)
                continue;
            for (uint32_t j = 0; j < call.result_count + call.argument_count; j++)
                adapt_operand(job, unit, body,
                              j < call.result_count ? &call.results[j]
                                                    : &call.arguments[j - call.result_count],
                              &old->body.symbols[j], &new->body.symbols[j]);
        }
    }
}
