/* The error for a call to a kernel, with its remedies. */
#include "passes/entry_calls/plan.h"

static void note_kernel(const struct plan *plan, const struct function *kernel) {
    report_note(plan->job, name_place(kernel), "'%.*s' is %s as a kernel here",
                TEXT_ARGS(kernel->name), kernel->is_defined ? "defined" : "declared");
}

static void reject_call(const struct plan *plan, const struct entry_call *entry, bool repairable) {
    struct job *job = plan->job;
    const struct function *kernel = entry->call.callee;
    const struct text written = module_text(plan->module, operand_span(entry->call.target));
    const char *through = text_equal(written, kernel->name)
                              ? ""
                              : text_format(job->arena, " as '%.*s'", TEXT_ARGS(written));
    report_error(job, place_in(plan->module, entry->statement->span), "entry-call",
                 "'%.*s' calls kernel '%.*s'%s, and an .entry can only be launched",
                 TEXT_ARGS(entry->caller->name), TEXT_ARGS(kernel->name), through);
    if (repairable)
        report_repair(job, "entry-calls", "clone");
    note_kernel(plan, kernel);
    report_note(job, NOWHERE,
                "'--entry-calls clone' keeps it an ordinary call: the calling thread runs a copy "
                "of the body, then goes on");
    report_note(job, NOWHERE,
                "'--entry-calls launch --child-grid X --child-block X' makes it a launch: each "
                "calling thread starts a child grid, and does not wait for it");
}

static void reject_alias(const struct plan *plan, const struct entry_alias *alias,
                         bool repairable) {
    report_error(plan->job, place_in(plan->module, alias->statement->span), "entry-alias",
                 "'%.*s' is an alias of kernel '%.*s', and only a .func can have one",
                 TEXT_ARGS(alias->symbol->name), TEXT_ARGS(alias->kernel->name));
    if (repairable)
        report_repair(plan->job, "entry-calls", "clone");
    note_kernel(plan, alias->kernel);
    report_note(plan->job, NOWHERE,
                "'--entry-calls clone' makes '%.*s' a second kernel with the same body",
                TEXT_ARGS(alias->symbol->name));
}

/* The option concerns the whole module, so it is safe for every call or for none. */
static bool clone_is_safe(const struct plan *plan) {
    const struct obstacle *obstacles = find_obstacles(plan, REMEDY_CLONE);
    for (uint32_t i = 0; i < plan->module->function_count; i++)
        if (plan->functions[i].first_caller &&
            (obstacles[i].why || find_exit(plan->module->functions[i])))
            return false;
    for (uint32_t i = 0; i < plan->calls.count; i++)
        if (plan->calls.items[i].misfit.why)
            return false;
    for (uint32_t i = 0; i < plan->aliases.count; i++)
        if (!plan->aliases.items[i].kernel->is_defined)
            return false;
    return true;
}

void check_entry_calls(struct job *job, const struct module *module) {
    struct plan plan;
    if (!plan_find(&plan, job, module))
        return;
    const bool safe = clone_is_safe(&plan);
    for (uint32_t i = 0; i < plan.calls.count; i++)
        reject_call(&plan, &plan.calls.items[i], safe);
    for (uint32_t i = 0; i < plan.aliases.count; i++)
        reject_alias(&plan, &plan.aliases.items[i], safe);
}
