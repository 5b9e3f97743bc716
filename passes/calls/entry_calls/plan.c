/* Finds the calls to kernels, and the aliases of kernels. Every rewrite pays for this. */
#include "passes/calls/entry_calls/plan.h"

#include "passes/memory/accesses.h"

const struct statement *plan_declaration(const struct function *function) {
    return &function->body.module->top.statements[function_symbol(function)->statement];
}

static bool is_kernel(const struct function *function) {
    return function && function->is_kernel && function->index != NO_INDEX;
}

static void find_calls(struct entry_plan *plan, const struct function *caller) {
    const struct body *body = &caller->body;
    for (uint32_t i = 0; body->call_count && i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (!statement_is(statement, OP_CALL))
            continue;
        const struct entry_call call = {
            .caller = caller, .statement = statement, .call = statement_call(body, statement)};
        if (is_kernel(call.call.callee))
            VECTOR_PUSH(plan->job->arena, &plan->calls, call);
    }
}

static void find_aliases(struct entry_plan *plan) {
    const struct body *top = &plan->module->top;
    for (uint32_t i = 0; i < top->statement_count; i++) {
        const struct statement *statement = &top->statements[i];
        if (statement->kind != STATEMENT_ALIAS || statement->operand_count != 2)
            continue;
        const struct symbol *symbol = operand_symbol(top, &statement->operands[0]);
        if (!symbol || symbol->kind != SYMBOL_FUNCTION || symbol->function->is_defined)
            continue;
        const struct function *kernel = symbol_function(plan->module, symbol);
        if (is_kernel(kernel) && kernel != symbol->function)
            VECTOR_PUSH(plan->job->arena, &plan->aliases,
                        (struct entry_alias){statement, symbol, kernel});
    }
}

bool plan_find(struct entry_plan *plan, struct job *job, const struct module *module) {
    *plan = (struct entry_plan){.job = job, .module = module};
    for (uint32_t i = 0; i < module->function_count; i++)
        find_calls(plan, module->functions[i]);
    find_aliases(plan);
    if (plan->calls.count == 0 && plan->aliases.count == 0)
        return false;
    plan->forms = NEW(job->arena, struct known_forms);
    plan->forms->arena = job->arena;
    plan->functions = NEW_ARRAY(job->arena, struct function_plan, module->function_count);
    for (uint32_t i = plan->calls.count; i-- > 0;) {
        const struct entry_call *call = &plan->calls.items[i];
        plan->functions[call->caller->index].first_call = i;
        plan->functions[call->caller->index].call_count++;
        plan->functions[call->call.callee->index].first_caller = call->caller;
    }
    for (uint32_t i = 0; i < module->function_count; i++)
        if (plan->functions[i].call_count > 0)
            arguments_match(plan, module->functions[i]);
    return true;
}
