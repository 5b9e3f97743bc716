/* `check`: every check in turn, then the one command that makes the safe repairs. */
#include "commands/check.h"

#include "checks/checks.h"
#include "commands/repair.h"
#include "parser/load.h"
#include "passes/calls/entry_calls/plan.h"
#include "passes/link/library.h"
#include "passes/pipeline.h"
#include "passes/rules/rules.h"
#include "passes/workarounds/faults.h"

#include <string.h>

/* A dry run of --lower, for the GPU and the release that the check is for. */
static bool can_lower(const struct job *job, const struct module *module, struct target target) {
    struct arena *arena = arena_child(job->arena);
    struct job quiet = {.arena = arena, .threads = job->threads};
    ptxfix_options *options = options_copy(&quiet, NULL, OPTION_COUNT);
    const struct option *release = options_get(job->options, OPTION_FOR_CUDA);
    options_add(&quiet, options, option_name(OPTION_LOWER), NULL);
    options_add(&quiet, options, option_name(OPTION_TARGET), target_name(arena, target));
    options_add(&quiet, options, option_name(OPTION_ENTRY_CALLS), "clone");
    if (release)
        options_add(&quiet, options, option_name(OPTION_FOR_CUDA), release->text);
    quiet.options = options;
    const bool succeeds = pipeline_edit(&quiet, module) != NULL;
    arena_free(arena);
    return succeeds;
}

static statement_vector respellable(const struct job *job, const struct module *module) {
    struct job quiet = {.arena = job->arena, .threads = job->threads};
    const rule_match_vector matches = spellings_find(&quiet, module, NULL);
    statement_vector statements = {0};
    for (uint32_t i = 0; i < matches.count; i++)
        if (matches.items[i].rule != NO_INDEX)
            VECTOR_PUSH(job->arena, &statements, matches.items[i].statement);
    return statements;
}

static const struct repair_trials trials = {can_lower, respellable, builtins_have, libdevice_has};

static void check_entry_calls(struct job *job, const struct module *module) {
    struct entry_plan plan;
    if (plan_find(&plan, job, module) && entry_calls_reject(&plan))
        report_repair(job, option_name(OPTION_ENTRY_CALLS), "clone");
}

void check_report_command(struct job *job, const struct source *source) {
    struct builder command = {.arena = job->arena};
    builder_puts(&command, "ptxfix rewrite");
    for (uint32_t i = 0; i < job->repairs.count; i++)
        if (job->repairs.items[i].option)
            builder_printf(&command, " %.*s", TEXT_ARGS(job->repairs.items[i].words));
    if (strcmp(source->name, STANDARD_INPUT_NAME) == 0) {
        builder_puts(&command, " -");
    } else {
        builder_puts(&command,
                     source->name[0] == '-' || source->name[0] == '@' ? " -i ./" : " -i ");
        builder_shell_word(&command, text_of(source->name));
    }
    report_remark(job, NOWHERE, COMMAND_CODE, "%s", builder_text(&command).data);
}

void check_faults(struct job *job, const struct module *module) {
    const bool checks_races = options_get(job->options, OPTION_RACES) != NULL;
    struct arena *bodies = arena_child(job->arena);
    if (checks_races || entry_calls_have_work(job, module))
        module = module_load(job, bodies, module);
    const struct screening screening = screening_run(job, bodies, module);
    module = screening.module;
    check_header(job, module, &trials);
    check_declarations(job, module);
    check_instructions(job, &screening, &trials);
    check_ptxas_faults(job, module);
    check_names(job, module);
    check_debug(job, module);
    check_externs(job, module, &trials);
    check_linkage(job, module);
    check_launch_bounds(job, module);
    check_entry_calls(job, module);
    check_spaces(job, &screening);
    check_capacity(job, module, screening.reaches);
    check_barriers(job, module);
    if (checks_races)
        check_races(job, module);
    arena_free(bodies);
}

void check_module(struct job *job, const struct module *module) {
    for (uint32_t i = 0; i < module->byte_fault_count; i++) {
        const struct byte_fault *fault = &module->byte_faults[i];
        report_error(job, place_in(module, (struct span){fault->offset, fault->offset}), "bytes",
                     "ptxas refuses %s", fault->what);
        report_note(job, NOWHERE, "any 'ptxfix rewrite' cleans this");
        report_repair(job, NULL, NULL);
    }
    check_faults(job, module);
}

/* One repair may uncover the need of another, which only --repair goes on to make. */
void check_text(struct job *job, const struct module *module) {
    check_module(job, module);
    if (job->repairs.count == 0)
        return;
    if (!repairs_suffice(job, module)) {
        repairs_generalize(job);
        if (!repairs_suffice(job, module))
            return;
    }
    check_report_command(job, module->source);
}
