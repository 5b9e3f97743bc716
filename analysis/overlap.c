#include "analysis/overlap.h"

/* The dynamic shared arrays that a function reaches. Two are enough to prove an overlap. */
struct reached {
    uint32_t arrays[2];
    uint32_t count;
};

/* True if it was added. Once there are two, a chosen array replaces one that is not. */
static bool add_array(const bool *chosen, struct reached *reached, uint32_t array) {
    for (uint32_t i = 0; i < reached->count; i++)
        if (reached->arrays[i] == array)
            return false;
    if (reached->count == 2 &&
        (!chosen[array] || chosen[reached->arrays[0]] || chosen[reached->arrays[1]]))
        return false;
    reached->count += reached->count < 2;
    reached->arrays[reached->count - 1] = array;
    return true;
}

static void find_named(const bool *chosen, const struct body *body, struct reached *reached) {
    for (uint32_t i = 0; i < body->module_use_count; i++) {
        const uint32_t index = body->operands[body->module_uses[i]].value;
        const struct symbol *symbol = &body->module->top.symbols[index];
        if (symbol_is_unsized_extern(symbol, SPACE_SHARED) || chosen[index])
            add_array(chosen, reached, index);
    }
}

void report_overlaps(struct job *job, const struct groups *groups, const bool *chosen,
                     bool refuses_moves) {
    const struct module *module = groups->module;
    const uint32_t count = module->function_count + 1;
    const struct adjacency callers = adjacency_build(job->arena, count, &groups->calls, true);
    struct reached *reached = NEW_ARRAY(job->arena, struct reached, count);
    index_vector changed = {0};
    for (uint32_t i = 0; i < module->function_count; i++) {
        find_named(chosen, &module->functions[i]->body, &reached[i]);
        VECTOR_PUSH(job->arena, &changed, i);
    }
    while (changed.count) {
        const uint32_t callee = changed.items[--changed.count];
        for (uint32_t i = callers.first[callee]; i < callers.first[callee + 1]; i++)
            for (uint32_t j = 0; j < reached[callee].count; j++)
                if (add_array(chosen, &reached[callers.nodes[i]], reached[callee].arrays[j]))
                    VECTOR_PUSH(job->arena, &changed, callers.nodes[i]);
    }
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *kernel = module->functions[i];
        const uint32_t *arrays = reached[i].arrays;
        if (!kernel->is_kernel || reached[i].count < 2 || !(chosen[arrays[0]] || chosen[arrays[1]]))
            continue;
        const struct symbol *a = &module->top.symbols[arrays[0]],
                            *b = &module->top.symbols[arrays[1]];
        const bool is_refused =
            refuses_moves && (symbol_space(a) != SPACE_SHARED || symbol_space(b) != SPACE_SHARED);
        (is_refused ? report_error : report_warning)(
            job, function_name_place(kernel), "shared-overlap",
            "'%.*s' reaches the dynamic shared arrays '%.*s' and '%.*s', which overlap",
            TEXT_ARGS(kernel->name), TEXT_ARGS(a->name), TEXT_ARGS(b->name));
        report_note(job, NOWHERE,
                    "they start at one address; unless that is meant, give one of them storage of "
                    "its own with '--shared %.*s=BYTES'",
                    TEXT_ARGS((chosen[arrays[1]] ? b : a)->name));
        if (is_refused)
            report_note(
                job, NOWHERE,
                "if they are meant as one memory, 'ptxfix rewrite --shared-all' makes them so");
    }
}
