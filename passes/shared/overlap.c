/* All unsized shared arrays start at one address, so a kernel that reaches two has them overlap. */
#include "passes/shared/repair.h"

/* Two are enough to know. */
struct reached {
    uint32_t arrays[2];
    uint32_t count;
};

/* True if that was news. One that is being moved is never crowded out. */
static bool add_array(const struct flow_plan *plan, struct reached *reached, uint32_t array) {
    for (uint32_t i = 0; i < reached->count; i++)
        if (reached->arrays[i] == array)
            return false;
    if (reached->count == 2 && (!plan->tracked[array] || plan->tracked[reached->arrays[0]] ||
                                plan->tracked[reached->arrays[1]]))
        return false;
    reached->count += reached->count < 2;
    reached->arrays[reached->count - 1] = array;
    return true;
}

static void find_named(const struct flow_plan *plan, const struct body *body,
                       struct reached *reached) {
    for (uint32_t i = 0; i < body->operand_count; i++) {
        if (body->operands[i].kind != OPERAND_MODULE_SYMBOL)
            continue;
        const uint32_t index = body->operands[i].value;
        const struct symbol *symbol = &body->module->top.symbols[index];
        if (symbol_is_unsized_extern(symbol, SPACE_SHARED) ||
            (plan->tracked[index] && variable_is_unsized(symbol->variable)))
            add_array(plan, reached, index);
    }
}

void warn_of_overlap(struct job *job, const struct flow_plan *plan) {
    const struct module *module = plan->groups.module;
    const uint32_t count = module->function_count + 1;
    const struct adjacency callers = adjacency_build(job->arena, count, &plan->groups.calls, true);
    struct reached *reached = NEW_ARRAY(job->arena, struct reached, count);
    index_vector changed = {0};
    for (uint32_t i = 0; i < module->function_count; i++) {
        find_named(plan, &module->functions[i]->body, &reached[i]);
        VECTOR_PUSH(job->arena, &changed, i);
    }
    while (changed.count) {
        const uint32_t callee = changed.items[--changed.count];
        for (uint32_t i = callers.first[callee]; i < callers.first[callee + 1]; i++)
            for (uint32_t j = 0; j < reached[callee].count; j++)
                if (add_array(plan, &reached[callers.nodes[i]], reached[callee].arrays[j]))
                    VECTOR_PUSH(job->arena, &changed, callers.nodes[i]);
    }
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *kernel = module->functions[i];
        const uint32_t *arrays = reached[i].arrays;
        if (!kernel->is_kernel || reached[i].count < 2 ||
            !(plan->tracked[arrays[0]] || plan->tracked[arrays[1]]))
            continue;
        report_warning(job, place_in(module, module->top.symbols[kernel->symbol].span),
                       "shared-overlap",
                       "'%.*s' reaches the dynamic shared arrays '%.*s' and '%.*s', which overlap",
                       TEXT_ARGS(kernel->name), TEXT_ARGS(module->top.symbols[arrays[0]].name),
                       TEXT_ARGS(module->top.symbols[arrays[1]].name));
        report_note(job, NOWHERE,
                    "they start at one address; give one of them a size, or offset it by hand");
    }
}
