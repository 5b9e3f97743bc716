/* The check for debug data that ptxas refuses, or that slows the code. */
#include "analysis/debug_faults.h"
#include "analysis/targets.h"
#include "checks/checks.h"
#include "lexer/lexer.h"

static struct span file_number(const struct module *module, const struct statement *file) {
    struct lexer lexer = lexer_over(module->source, file->span);
    struct span span;
    lexer_next(&lexer, &span);
    lexer_next(&lexer, &span);
    return span;
}

static void check_files(struct job *job, const struct module *module) {
    struct table numbers = {0};
    for (uint32_t i = 0; i < module->top.statement_count; i++) {
        const struct statement *statement = &module->top.statements[i];
        if (statement->kind != STATEMENT_FILE)
            continue;
        struct span span = file_number(module, statement);
        struct text number = module_text(module, span);
        uint32_t *earlier = table_slot(job->arena, &numbers, number);
        if (*earlier != NO_INDEX &&
            !text_equal(module_text(module, module->top.statements[*earlier].span),
                        module_text(module, statement->span))) {
            report_error(job, place_in(module, span), "debug-data", "file %.*s is declared twice",
                         TEXT_ARGS(number));
            report_note(job, place_in(module, module->top.statements[*earlier].span),
                        "the other is here");
            report_note(job, NOWHERE, "--strip-debug removes it, and all other debug data");
            report_repair(job, option_name(OPTION_STRIP_DEBUG), NULL);
        }
        *earlier = i;
    }
}

/* Reports the first fault of each kind that --repair fixes. True if there was one. */
static bool check_repairable(struct job *job, const struct module *module) {
    static const char *const messages[] = {
        [DEBUG_STRAY_LABEL] = "ptxas refuses a label outside any function or section",
        [DEBUG_RANGES] = "ptxas refuses this index of address ranges",
        [DEBUG_NO_SECTIONS] = "the target says 'debug', but the module has no debug sections",
        [DEBUG_REPEATED_FILE] = "this file is declared twice",
        [DEBUG_SPLIT_PATH] = "ptxas refuses a file's name apart from its folder",
        [DEBUG_LOST_INLINING] = "this .loc names a label that no section defines",
        [DEBUG_LOST_NAME] = "debug data names something that the module lacks",
    };
    const debug_fault_vector faults = debug_faults(job->arena, module);
    bool told[COUNT_OF(messages)] = {0};
    for (uint32_t i = 0; i < faults.count; i++) {
        const struct debug_fault *fault = &faults.items[i];
        if (told[fault->kind])
            continue;
        told[fault->kind] = true;
        report_error(job, place_in(module, fault->span), "debug-data", "%s", messages[fault->kind]);
        report_note(
            job, NOWHERE,
            "--repair fixes this, and keeps the lines; --strip-debug removes all debug data");
        report_repair(job, option_name(OPTION_REPAIR), NULL);
    }
    return faults.count > 0;
}

/* --repair keeps what it can of the debug data, so stripping is not offered beside it. */
static void check_debug_target(struct job *job, const struct module *module, bool is_repaired) {
    struct span word = targets_find(module, "debug");
    for (uint32_t i = 0; i < module->top.statement_count && !span_is_empty(word); i++) {
        if (module->top.statements[i].kind != STATEMENT_SECTION &&
            module->top.statements[i].kind != STATEMENT_DWARF)
            continue;
        report_warning(job, place_in(module, word), "debug-data",
                       "'debug' turns optimisation off, and ptxas refuses it with -O3");
        report_note(job, NOWHERE, "--strip-debug removes it, and all other debug data");
        if (!is_repaired && !options_get(job->options, OPTION_REPAIR))
            report_repair(job, option_name(OPTION_STRIP_DEBUG), NULL);
        return;
    }
}

void check_debug(struct job *job, const struct module *module) {
    check_debug_target(job, module, check_repairable(job, module));
    check_files(job, module);
}
