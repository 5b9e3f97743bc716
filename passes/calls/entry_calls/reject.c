/* The error for a call to a kernel, with its remedies. */
#include "passes/calls/entry_calls/plan.h"

static void note_kernel(const struct entry_plan *plan, const struct function *kernel) {
    report_note(plan->job, function_name_place(kernel), "'%.*s' is %s as a kernel here",
                TEXT_ARGS(kernel->name), kernel->is_defined ? "defined" : "declared");
}

static void reject_call(const struct entry_plan *plan, const struct entry_call *entry) {
    struct job *job = plan->job;
    const struct function *kernel = entry->call.callee;
    const struct text written = module_text(plan->module, operand_span(entry->call.target));
    const char *through = text_equal(written, kernel->name)
                              ? ""
                              : text_format(job->arena, " as '%.*s'", TEXT_ARGS(written));
    report_error(job, place_in(plan->module, entry->statement->span), "entry-call",
                 "'%.*s' calls kernel '%.*s'%s, and an .entry can only be launched",
                 TEXT_ARGS(entry->caller->name), TEXT_ARGS(kernel->name), through);
    note_kernel(plan, kernel);
    report_note(job, NOWHERE,
                "'--entry-calls clone' keeps it an ordinary call: the calling thread runs a copy "
                "of the body, then goes on");
    report_note(job, NOWHERE,
                "'--entry-calls launch --child-grid X --child-block X' makes it a launch: each "
                "calling thread starts a child grid, and does not wait for it");
}

static void reject_alias(const struct entry_plan *plan, const struct entry_alias *alias) {
    report_error(plan->job, place_in(plan->module, alias->statement->span), "entry-alias",
                 "'%.*s' is an alias of kernel '%.*s', and only a .func can have one",
                 TEXT_ARGS(alias->symbol->name), TEXT_ARGS(alias->kernel->name));
    note_kernel(plan, alias->kernel);
    report_note(plan->job, NOWHERE,
                "'--entry-calls clone' makes '%.*s' a second kernel with the same body",
                TEXT_ARGS(alias->symbol->name));
}

bool reject_entry_calls(struct entry_plan *plan) {
    const struct call_obstacle obstacle = obstacles_first_for_clone(plan);
    for (uint32_t i = 0; i < plan->calls.count; i++)
        reject_call(plan, &plan->calls.items[i]);
    for (uint32_t i = 0; i < plan->aliases.count; i++)
        reject_alias(plan, &plan->aliases.items[i]);
    if (obstacle.why)
        report_note(plan->job, place_in(plan->module, obstacle.span),
                    "but 'clone' is refused as it stands: %s", obstacle.why);
    return !obstacle.why;
}
