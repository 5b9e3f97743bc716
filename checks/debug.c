/* The check for debug data that ptxas refuses, or that slows the code. */
#include "analysis/header_faults.h"
#include "checks/checks.h"

#define STRIP_ADVICE "--strip-debug removes it, and all other debug data"

/* Reports the first fault of each kind that --repair fixes, and each other one. True if --repair is
 * needed. */
static bool check_faults(struct job *job, const struct module *module) {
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
    bool told[COUNT_OF(messages)] = {0}, needs_repair = false;
    for (uint32_t i = 0; i < faults.count; i++) {
        const struct debug_fault *fault = &faults.items[i];
        if (told[fault->kind] || fault->kind == DEBUG_CLASHING_FILE)
            continue;
        told[fault->kind] = needs_repair = true;
        report_error(job, place_in(module, fault->span), "debug-data", "%s", messages[fault->kind]);
        repairs_offer(
            job, OPTION_REPAIR, NULL,
            "--repair fixes this, and keeps the lines; --strip-debug removes all debug data");
    }
    for (const struct debug_fault *fault = faults.items; fault < faults.items + faults.count;
         fault++) {
        if (fault->kind != DEBUG_CLASHING_FILE)
            continue;
        report_error(job, place_in(module, fault->span), "debug-data",
                     "file %.*s is declared twice", TEXT_ARGS(module_text(module, fault->span)));
        report_note(job, place_in(module, fault->cut), "the other is here");
        repairs_offer(job, OPTION_STRIP_DEBUG, NULL, STRIP_ADVICE);
    }
    return needs_repair;
}

void check_debug(struct job *job, const struct module *module) {
    const bool is_repaired = check_faults(job, module);
    struct span word = targets_find(module, "debug");
    for (uint32_t i = 0; i < module->top.statement_count && !span_is_empty(word); i++) {
        if (module->top.statements[i].kind != STATEMENT_SECTION &&
            module->top.statements[i].kind != STATEMENT_DWARF)
            continue;
        report_warning(job, place_in(module, word), "debug-data",
                       "'debug' turns optimisation off, and ptxas refuses it with -O3");
        report_note(job, NOWHERE, STRIP_ADVICE);
        /* --repair keeps what it can of the debug data, so stripping is not offered beside it. */
        if (!is_repaired && !options_get(job->options, OPTION_REPAIR))
            report_repair(job, option_name(OPTION_STRIP_DEBUG), NULL);
        return;
    }
}
