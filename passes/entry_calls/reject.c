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

/* The first thing that stops a clone. The option concerns the whole module, so it serves every call
 * or none. */
static struct obstacle first_obstacle(const struct plan *plan) {
    const struct obstacle *obstacles = find_obstacles(plan, REMEDY_CLONE);
    for (uint32_t i = 0; i < plan->calls.count; i++) {
        const struct entry_call *entry = &plan->calls.items[i];
        if (obstacles[entry->call.callee->index].why)
            return obstacles[entry->call.callee->index];
        if (entry->misfit.why)
            return entry->misfit;
    }
    for (uint32_t i = 0; i < plan->aliases.count; i++)
        if (!plan->aliases.items[i].kernel->is_defined)
            return (struct obstacle){name_place(plan->aliases.items[i].kernel).span,
                                     "this kernel's body is in another module"};
    return (struct obstacle){0};
}

bool entry_calls_have_repair(struct job *job, const struct module *module) {
    struct plan plan;
    return !plan_find(&plan, job, module) || !first_obstacle(&plan).why;
}

void check_entry_calls(struct job *job, const struct module *module) {
    struct plan plan;
    if (!plan_find(&plan, job, module))
        return;
    const struct obstacle obstacle = first_obstacle(&plan);
    for (uint32_t i = 0; i < plan.calls.count; i++)
        reject_call(&plan, &plan.calls.items[i], !obstacle.why);
    for (uint32_t i = 0; i < plan.aliases.count; i++)
        reject_alias(&plan, &plan.aliases.items[i], !obstacle.why);
    if (obstacle.why)
        report_note(job, place_in(module, obstacle.span), "but 'clone' is refused as it stands: %s",
                    obstacle.why);
}
