/* --local-atomics: a GPU has no atomics on local memory, so one whose generic address may be on the
 * stack gets a load and a store to fall back on. */
#include "analysis/flow.h"
#include "passes/memory/accesses.h"
#include "passes/passes.h"

void edit_local_atomics(struct job *job, const struct module *module, struct editor *editor,
                        const struct table *functions) {
    struct table chosen = {0};
    const struct flow_plan plan = flow_plan(job->arena, module, NULL);
    struct arena *scratch = arena_child(job->arena);
    for (uint32_t group = 0; group < plan.groups.count; group++) {
        arena_reset(scratch);
        const struct flow *flow = flow_of_group(scratch, &plan, group);
        for (uint32_t i = 0; i < flow->member_count; i++) {
            const struct function *function = module->functions[flow->members[i]];
            const struct body *body = &function->body;
            if (functions && table_get(functions, function->name) == NO_INDEX)
                continue;
            for (uint32_t j = 0; j < body->statement_count; j++) {
                const struct statement *statement = &body->statements[j];
                if (!access_atomic_has_fallback(statement) ||
                    statement->opcode->spaces[0] != SPACE_GENERIC ||
                    fallbacks_exist_for(body, statement) ||
                    !(flow_facts(flow, function, statement_address(statement)) &
                      ADDRESS_GENERIC_LOCAL))
                    continue;
                fallbacks_add(job->arena, &chosen, statement);
                pass_explain(job, module, statement->span,
                             "its address may be local: if it is, a load and a store stand in");
            }
        }
    }
    arena_free(scratch);
    edit_fallbacks(job, module, editor, &chosen);
}

void pass_local_atomics(struct job *job, const struct module *module, struct editor *editor) {
    edit_local_atomics(job, module, editor, NULL);
}
