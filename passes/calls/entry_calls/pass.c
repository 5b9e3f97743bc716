/* --entry-calls: rejects calls to kernels, or sends them to stand-ins. */
#include "analysis/symbols.h"
#include "passes/calls/entry_calls/plan.h"
#include "passes/context.h"
#include "passes/memory/accesses.h"

static const struct {
    const char *verb, *code, *suffix, *stand_in;
} remedies[] = {
    [REMEDY_CLONE] = {"clone", "entry-clone", "_body", "a copy of"},
    [REMEDY_LAUNCH] = {"launch", "entry-launch", "_launch", "which launches"},
};

static const enum option_id child_options[] = {OPTION_CHILD_GRID, OPTION_CHILD_BLOCK,
                                               OPTION_CHILD_SHARED_BYTES};

static void refuse_child_options(struct job *job) {
    for (size_t i = 0; i < COUNT_OF(child_options); i++)
        if (options_get(job->options, child_options[i]))
            report_usage(job, NOWHERE, "--%s needs '--entry-calls launch'",
                         option_name(child_options[i]));
}

bool entry_calls_have_work(struct job *job, const struct module *module) {
    struct entry_plan plan;
    for (size_t i = 0; i < COUNT_OF(child_options); i++)
        if (options_get(job->options, child_options[i]))
            return true;
    return options_get(job->options, OPTION_ENTRY_CALLS) || plan_find(&plan, job, module);
}

static void report_obstacles(struct entry_plan *plan, enum remedy remedy) {
    const struct module *module = plan->module;
    const struct call_obstacle *obstacles = obstacles_find(plan, remedy);
    for (uint32_t i = 0; i < plan->calls.count; i++) {
        const struct entry_call *entry = &plan->calls.items[i];
        const struct function *kernel = entry->call.callee;
        const struct call_obstacle *obstacle = &obstacles[kernel->index];
        if (obstacle->why) {
            report_error(plan->job, place_in(module, entry->statement->span), remedies[remedy].code,
                         "cannot %s kernel '%.*s'", remedies[remedy].verb, TEXT_ARGS(kernel->name));
            report_note(plan->job, place_in(module, obstacle->span), "%s", obstacle->why);
        } else if (entry->mismatch.why) {
            report_error(plan->job, place_in(module, entry->mismatch.span), "entry-arguments",
                         "this call does not fit kernel '%.*s': %s", TEXT_ARGS(kernel->name),
                         entry->mismatch.why);
            report_note(plan->job,
                        entry->mismatch_parameter
                            ? place_in(module, entry->mismatch_parameter->span)
                            : function_name_place(kernel),
                        "make the call agree with this declaration");
        }
    }
    for (uint32_t i = 0; i < plan->aliases.count; i++) {
        const struct entry_alias *alias = &plan->aliases.items[i];
        if (alias->kernel->is_defined)
            continue;
        report_error(plan->job, place_in(module, alias->statement->span), "entry-clone",
                     "cannot copy kernel '%.*s' for its alias", TEXT_ARGS(alias->kernel->name));
        report_note(plan->job, function_name_place(alias->kernel),
                    "its body is in another module; move the .alias there");
    }
}

/* A stand-in follows its kernel, so a caller that does not follow it needs a prototype. */
static void declare_stand_in(struct entry_plan *plan, const struct function *kernel,
                             enum remedy remedy) {
    struct function_plan *own = &plan->functions[kernel->index];
    own->stand_in = edit_fresh_name(
        plan->editor,
        text_format(plan->job->arena, "%.*s%s", TEXT_ARGS(kernel->name), remedies[remedy].suffix));
    if (own->first_caller->index > kernel->index)
        return;
    const uint32_t at = plan_declaration(own->first_caller)->span.start;
    edit_replace(plan->editor, (struct span){at, at}, "%s;\n\n",
                 stand_in_header(plan, kernel, NULL));
}

static void warn_of_exit(const struct entry_plan *plan, const struct function *kernel) {
    const struct statement *exit_statement = obstacles_find_exit(plan->job->arena, kernel);
    if (!exit_statement)
        return;
    report_warning(plan->job, place_in(plan->module, exit_statement->span), "entry-exit",
                   "when '%.*s' is called, 'exit' ends the calling thread",
                   TEXT_ARGS(kernel->name));
    report_note(plan->job, NOWHERE, "write 'ret' if the caller should go on");
}

static void insert_clones(struct entry_plan *plan) {
    const uint32_t *kernels = spaces_cloned_callers(plan);
    for (uint32_t i = 0; i < plan->module->function_count; i++) {
        if (plan->functions[i].first_caller) {
            copy_as_function(plan, plan->module->functions[i]);
            warn_of_exit(plan, plan->module->functions[i]);
        } else if (kernels[i] != NO_INDEX) {
            spaces_generalize(plan, plan->editor, plan->module->functions[i]);
        }
    }
}

static void apply(struct entry_plan *plan, enum remedy remedy) {
    const struct module *module = plan->module;
    symbols_add_debug_locals(plan->job->arena, module, &plan->debug_names);
    for (uint32_t i = 0; i < module->function_count; i++)
        if (plan->functions[i].first_caller)
            declare_stand_in(plan, module->functions[i], remedy);
    for (uint32_t i = 0; i < module->function_count; i++)
        arguments_redirect_calls(plan, plan->editor, module->functions[i]);
    for (uint32_t i = 0; i < plan->calls.count; i++) {
        const struct entry_call *entry = &plan->calls.items[i];
        const struct function *kernel = entry->call.callee;
        pass_explain(plan->job, module, entry->statement->span,
                     "this call goes to '%s', %s kernel '%.*s'",
                     plan->functions[kernel->index].stand_in, remedies[remedy].stand_in,
                     TEXT_ARGS(kernel->name));
    }
    if (remedy == REMEDY_CLONE)
        insert_clones(plan);
    else
        launch_insert_stubs(plan);
    copy_for_aliases(plan);
    rename_hoisted_in_debug_data(plan);
}

static enum remedy chosen_remedy(const struct job *job) {
    const struct option *option = options_get(job->options, OPTION_ENTRY_CALLS);
    return option ? (enum remedy)option->numbers[0] : REMEDY_NONE;
}

static void run(struct job *job, const struct module *module, struct editor *editor) {
    const enum remedy remedy = chosen_remedy(job);
    struct entry_plan plan;
    if (job_failed(job) || (remedy == REMEDY_NONE && pass_context(job)->allows_entry_calls) ||
        !plan_find(&plan, job, module))
        return;
    plan.editor = editor;
    plan.with_local_atomics = NEW(job->arena, struct table);
    if (remedy == REMEDY_NONE)
        reject_entry_calls(&plan);
    else
        report_obstacles(&plan, remedy);
    if (!job_failed(job))
        apply(&plan, remedy);
    if (plan.with_local_atomics->count && !job_failed(job) &&
        (module = pass_next_round(job, editor)))
        edit_local_atomics(job, module, editor, plan.with_local_atomics);
}

void pass_entry_calls(struct job *job, const struct module *module, struct editor *editor) {
    if (chosen_remedy(job) == REMEDY_LAUNCH)
        return;
    refuse_child_options(job);
    run(job, module, editor);
}

void pass_entry_launches(struct job *job, const struct module *module, struct editor *editor) {
    if (chosen_remedy(job) == REMEDY_LAUNCH)
        run(job, module, editor);
}
