/* `check`: every check in turn, then the one command that makes the safe repairs. */
#include "checks/checks.h"

#include "analysis/features.h"
#include "analysis/legality.h"
#include "checks/suspects.h"
#include "parser/parser.h"
#include "passes/passes.h"

#include <string.h>

static void check_bytes(struct job *job, const struct module *module) {
    for (uint32_t i = 0; i < module->byte_fault_count; i++) {
        const struct byte_fault *fault = &module->byte_faults[i];
        report_error(job, place_in(module, (struct span){fault->offset, fault->offset}), "bytes",
                     "ptxas refuses %s", fault->what);
        report_note(job, NOWHERE, "any 'ptxfix rewrite' cleans this");
        report_repair(job, NULL, NULL);
    }
}

static void check_races_if_asked(struct job *job, const struct module *module) {
    if (options_get(job->options, OPTION_RACES))
        check_races(job, module);
}

static check_function *const checks[] = {
    check_header,      check_declarations, check_instructions, check_names,
    check_debug,       check_externs,      check_linkage,      check_launch_bounds,
    check_entry_calls, check_spaces,       check_capacity,     check_races_if_asked,
};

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

reporter *report_unlinked(const struct job *job) {
    return options_get(job->options, OPTION_REPAIR) ? report_error : report_warning;
}

void check_faults(struct job *job, const struct module *module) {
    if (module->abridged_for && entry_calls_have_work(job, module))
        module = module_in_full(job, module);
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        checks[i](job, module);
}

/* A kernel is validated as it is parsed, and only the instructions that a check may speak of stay.
 */
static bool mark_notable(struct sifter *sifter, const struct function *function, bool *keeps) {
    if (!kernel_is_cleared(sifter->scratch, function))
        return false;
    if (!sifter->state)
        sifter->state = survey_new(sifter->arena, sifter->module);
    for (uint32_t i = 0; i < function->body.statement_count; i++) {
        const struct statement *statement = &function->body.statements[i];
        if (statement->kind != STATEMENT_INSTRUCTION)
            continue;
        const struct form *form = instruction_form(function, statement);
        keeps[i] = !form || survey_finds_news(sifter->state, function, statement, form);
    }
    return true;
}

struct sieve check_sieve(const struct job *job) {
    return options_get(job->options, OPTION_RACES) ? NO_SIEVE
                                                   : (struct sieve){"check", .marks = mark_notable};
}

void check_module(struct job *job, const struct module *module) {
    check_bytes(job, module);
    check_faults(job, module);
}
