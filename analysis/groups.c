#include "analysis/groups.h"

uint32_t disjoint_set_find(uint32_t *parents, uint32_t member) {
    while (parents[member] != NO_INDEX) {
        const uint32_t parent = parents[member];
        if (parents[parent] != NO_INDEX)
            parents[member] = parents[parent];
        member = parents[member];
    }
    return member;
}

void disjoint_set_join(uint32_t *parents, uint32_t a, uint32_t b) {
    a = disjoint_set_find(parents, a);
    b = disjoint_set_find(parents, b);
    if (a != b)
        parents[a > b ? a : b] = a > b ? b : a;
}

bool call_leaves_module(const struct call *call) {
    static const char *const from_driver[] = {"vprintf", "malloc", "free", "__assertfail"};
    if (!call->callee)
        return true;
    for (size_t i = 0; !call->callee->is_defined && i < COUNT_OF(from_driver); i++)
        if (text_is(call->callee->name, from_driver[i]))
            return false;
    return !call->callee->is_defined;
}

static void expose(const struct module *module, bool *exposed, const struct symbol *symbol) {
    const struct function *function = symbol_function(module, symbol);
    if (function && function->is_defined && !function->is_kernel)
        exposed[function->index] = true;
}

static void expose_taken(const struct body *body, bool *exposed) {
    const struct module *module = body->module;
    for (const struct reference *each = body->references;
         each < body->references + body->reference_count; each++)
        if (each->kind == REFERENCE_INITIALIZER && each->symbol != NO_INDEX)
            expose(module, exposed, &(each->local ? body : &module->top)->symbols[each->symbol]);
    for (uint32_t i = 0; i < body->module_use_count; i++) {
        const struct operand *operand = &body->operands[body->module_uses[i]];
        if (module->top.symbols[operand->value].kind != SYMBOL_FUNCTION)
            continue;
        const struct statement *statement = operand_statement(body, operand);
        if (!statement_is(statement, OP_CALL) || statement_call(body, statement).target != operand)
            expose(module, exposed, &module->top.symbols[operand->value]);
    }
}

static void find_calls(struct arena *arena, const struct function *caller, edge_vector *calls) {
    const struct body *body = &caller->body;
    for (uint32_t i = 0; body->call_count && i < body->statement_count; i++) {
        if (!statement_is(&body->statements[i], OP_CALL))
            continue;
        const struct call call = statement_call(body, &body->statements[i]);
        if (call_leaves_module(&call))
            VECTOR_PUSH(arena, calls, (struct edge){caller->index, body->module->function_count});
        else if (call.callee->is_defined)
            VECTOR_PUSH(arena, calls, (struct edge){caller->index, call.callee->index});
    }
}

bool *groups_find_taken(struct arena *arena, const struct module *module) {
    bool *taken = NEW_ARRAY(arena, bool, module->function_count), has_callee = false;
    for (uint32_t i = 0; i < module->function_count; i++)
        has_callee |= module->functions[i]->is_defined && !module->functions[i]->is_kernel;
    expose_taken(&module->top, taken);
    for (uint32_t i = 0; i < module->function_count && has_callee; i++)
        expose_taken(&module->functions[i]->body, taken);
    return taken;
}

struct groups groups_find(struct arena *arena, const struct module *module) {
    const uint32_t outside = module->function_count;
    bool *exposed = groups_find_taken(arena, module);
    struct groups groups = {.module = module, .exposed = exposed};
    for (uint32_t i = 0; i < outside; i++) {
        const struct symbol *symbol = function_symbol(module->functions[i]);
        if (symbol->linkage != LINKAGE_INTERNAL)
            expose(module, exposed, &module->top.symbols[symbol->canonical]);
        find_calls(arena, module->functions[i], &groups.calls);
    }
    bool *called = NEW_ARRAY(arena, bool, outside + 1);
    groups.called = called;
    for (uint32_t i = 0; i < groups.calls.count; i++)
        called[groups.calls.items[i].to] = true;
    for (uint32_t i = 0; i < outside; i++)
        if (exposed[i])
            VECTOR_PUSH(arena, &groups.calls, (struct edge){outside, i});

    uint32_t *parents = no_indices(arena, outside + 1), *numbers = no_indices(arena, outside + 1);
    for (uint32_t i = 0; i < groups.calls.count; i++)
        disjoint_set_join(parents, groups.calls.items[i].from, groups.calls.items[i].to);
    edge_vector members = {0};
    for (uint32_t i = 0; i < outside; i++) {
        if (!module->functions[i]->is_defined)
            continue;
        uint32_t *number = &numbers[disjoint_set_find(parents, i)];
        *number = *number == NO_INDEX ? groups.count++ : *number;
        VECTOR_PUSH(arena, &members, (struct edge){*number, i});
    }
    groups.members = adjacency_build(arena, groups.count, &members, false);
    return groups;
}
