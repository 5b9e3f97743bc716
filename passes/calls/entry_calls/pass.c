/* --entry-calls: rejects calls to kernels, or sends them to stand-ins. */
#include "analysis/symbols.h"
#include "passes/calls/entry_calls/plan.h"
#include "passes/memory/accesses.h"
#include "passes/pipeline.h"

static const struct {
    const char *verb, *code, *suffix, *stand_in;
} remedies[] = {
    [REMEDY_CLONE] = {"clone", "entry-clone", "_body", "a copy of"},
    [REMEDY_LAUNCH] = {"launch", "entry-launch", "_launch", "which launches"},
};

/* The first of the options that only a launch takes, or OPTION_COUNT if none is given. */
static enum option_id child_option(const struct job *job) {
    return options_get(job->options, OPTION_CHILD_GRID)           ? OPTION_CHILD_GRID
           : options_get(job->options, OPTION_CHILD_BLOCK)        ? OPTION_CHILD_BLOCK
           : options_get(job->options, OPTION_CHILD_SHARED_BYTES) ? OPTION_CHILD_SHARED_BYTES
                                                                  : OPTION_COUNT;
}

bool entry_calls_have_work(struct job *job, const struct module *module) {
    struct entry_plan plan;
    return child_option(job) != OPTION_COUNT || options_get(job->options, OPTION_ENTRY_CALLS) ||
           plan_find(&plan, job, module);
}

/* ---- Refusals ---- */

static void note_kernel(struct job *job, const struct function *kernel) {
    report_note(job, function_name_place(kernel), "'%.*s' is %s as a kernel here",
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
    note_kernel(job, kernel);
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
    note_kernel(plan->job, alias->kernel);
    report_note(plan->job, NOWHERE,
                "'--entry-calls clone' makes '%.*s' a second kernel with the same body",
                TEXT_ARGS(alias->symbol->name));
}

bool entry_calls_reject(struct entry_plan *plan) {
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

/* ---- Remedies ---- */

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
                 arguments_stand_in_header(plan, kernel, NULL));
}

static void insert_clones(struct entry_plan *plan) {
    const uint32_t *kernels = spaces_cloned_callers(plan);
    for (uint32_t i = 0; i < plan->module->function_count; i++) {
        if (plan->functions[i].first_caller) {
            copy_as_function(plan, plan->module->functions[i]);
            obstacles_warn_of_exit(plan, plan->module->functions[i]);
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
    copy_rename_in_debug_data(plan);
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
        entry_calls_reject(&plan);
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
    if (child_option(job) != OPTION_COUNT)
        report_usage(job, NOWHERE, "--%s needs '--entry-calls launch'",
                     option_name(child_option(job)));
    run(job, module, editor);
}

void pass_entry_launches(struct job *job, const struct module *module, struct editor *editor) {
    if (chosen_remedy(job) == REMEDY_LAUNCH)
        run(job, module, editor);
}
