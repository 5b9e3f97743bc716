/* A compiler takes a kernel's pointers for global, and its read-only data for unchanged since the
 * launch. In a clone neither holds: its caller may pass the address of its own stack or of shared
 * memory, and may have written what the clone reads. The same goes for the functions that the
 * kernel calls, since compilers carry both assumptions into them. */
#include "analysis/walk.h"
#include "passes/calls/entry_calls/plan.h"
#include "passes/memory/accesses.h"

const struct flow *plan_flow(struct entry_plan *plan) {
    if (!plan->flow) {
        struct flow_plan *whole = NEW(plan->job->arena, struct flow_plan);
        *whole = flow_plan(plan->job->arena, plan->module, NULL);
        plan->flow = flow_of_module(plan->job->arena, whole);
    }
    return plan->flow;
}

const uint32_t *spaces_cloned_callers(struct entry_plan *plan) {
    const struct module *module = plan->module;
    struct arena *arena = plan->job->arena;
    const uint32_t outside = module->function_count;
    const struct adjacency callees =
        adjacency_build(arena, outside + 1, &plan_flow(plan)->plan->groups.calls, false);
    struct walk walk = walk_new(arena, outside + 1, callees);
    /* A cloned kernel is its own root, even if another one calls it. */
    for (uint32_t i = 0; i < outside; i++)
        if (plan->functions[i].first_caller && module->functions[i]->is_defined)
            walk.roots[i] = WALK_EXCLUDED;
    for (uint32_t i = outside; i-- > 0;)
        if (walk.roots[i] == WALK_EXCLUDED)
            walk_from(&walk, i);
    return walk.roots;
}

static uint64_t kinds_besides_global(const struct entry_plan *plan, const struct function *function,
                                     const struct operand *operand) {
    return flow_node(plan->flow, function, operand) == NO_INDEX
               ? 0
               : flow_facts(plan->flow, function, operand) & (ADDRESS_WINDOWS | ADDRESS_MIXED);
}

static bool is_suspect(const struct entry_plan *plan, const struct function *function,
                       const struct access *access) {
    return (access->space == SPACE_GLOBAL || access->space == SPACE_GENERIC) &&
           access->address->kind != OPERAND_TUPLE &&
           kinds_besides_global(plan, function, access->address);
}

struct call_obstacle spaces_find_obstacle(const struct entry_plan *plan,
                                          const struct function *function) {
    for (uint32_t i = 0; i < function->body.statement_count; i++)
        for (struct access access = {.statement = &function->body.statements[i]};
             access_next(&access);)
            if (access.space == SPACE_GLOBAL && is_suspect(plan, function, &access) &&
                access_why_only_global(plan->forms, &access))
                return (struct call_obstacle){access.statement->span,
                                              "this needs global memory, and may get an address in "
                                              "the caller's stack or in shared memory"};
    return (struct call_obstacle){0};
}

static const char *generalize(const struct entry_plan *plan, struct editor *editor,
                              const struct function *function, const struct statement *statement) {
    if (statement_is(statement, OP_CVTA) && statement->opcode->spaces[0] == SPACE_GLOBAL &&
        statement->operand_count == 2 &&
        kinds_besides_global(plan, function, &statement->operands[1])) {
        edit_opcode(editor, statement, "mov%s", type_name(statement->opcode->types[0]));
        return "in a clone, this address may not be global: made a move";
    }
    struct access access = {.statement = statement};
    if (!access_next(&access))
        return NULL;
    if (!is_suspect(plan, function, &access) || access_why_only_global(plan->forms, &access))
        return edit_coherent_load(editor, statement)
                   ? "the caller of a clone may have written this: made an ordinary load"
                   : NULL;
    /* Atomics get their fallbacks in a second round, once they have been made generic. */
    const struct text name = editor == plan->editor
                                 ? function->name
                                 : text_of(plan->functions[function->index].stand_in);
    if (access_atomic_has_fallback(statement) &&
        (kinds_besides_global(plan, function, access.address) & ADDRESS_GENERIC_LOCAL))
        *table_slot(plan->job->arena, plan->with_local_atomics,
                    text_of(text_copy(plan->job->arena, name))) = 0;
    return edit_access_space(editor, statement, "")
               ? "in a clone, this address may not be global: made generic"
               : NULL;
}

void spaces_generalize(const struct entry_plan *plan, struct editor *editor,
                       const struct function *function) {
    for (uint32_t i = 0; i < function->body.statement_count; i++) {
        const struct statement *statement = &function->body.statements[i];
        const char *reason = generalize(plan, editor, function, statement);
        if (reason)
            pass_explain(plan->job, plan->module, statement->span, "%s", reason);
    }
}
