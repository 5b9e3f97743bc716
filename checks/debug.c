/* The check for debug data that ptxas refuses, or that slows the code. */
#include "checks/checks.h"
#include "lexer/lexer.h"
#include "passes/targets.h"

static void suggest_stripping(struct job *job) {
    report_note(job, NOWHERE, "--strip-debug removes it, and all other debug data");
    report_repair(job, option_name(OPTION_STRIP_DEBUG), NULL);
}

static struct span file_number(const struct module *module, const struct statement *file) {
    struct lexer lexer = {module->source->text, file->span.start, file->span.end, false};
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
        if (*earlier != NO_INDEX) {
            report_error(job, place_in(module, span), "debug-data", "file %.*s is declared twice",
                         TEXT_ARGS(number));
            report_note(job, place_in(module, module->top.statements[*earlier].span),
                        "the other is here");
            suggest_stripping(job);
        }
        *earlier = i;
    }
}

/* Cutting the sections out by hand leaves these behind. */
static void check_inlined_names(struct job *job, const struct module *module) {
    for (uint32_t f = 0; f < module->function_count; f++) {
        const struct body *body = &module->functions[f]->body;
        for (uint32_t i = 0; i < body->reference_count; i++) {
            const struct reference *reference = &body->references[i];
            struct text name = module_text(module, reference->name);
            if (reference->symbol != NO_INDEX ||
                body->statements[reference->statement].kind != STATEMENT_LOC)
                continue;
            report_error(job, place_in(module, reference->name), "debug-data",
                         "this .loc names '%.*s', which no section defines", TEXT_ARGS(name));
            suggest_stripping(job);
            return;
        }
    }
}

static void check_debug_target(struct job *job, const struct module *module) {
    struct span word = targets_find(module, "debug");
    if (span_is_empty(word))
        return;
    bool has_data = false;
    for (uint32_t i = 0; i < module->top.statement_count; i++)
        has_data |= module->top.statements[i].kind == STATEMENT_SECTION ||
                    module->top.statements[i].kind == STATEMENT_DWARF;
    if (has_data)
        report_warning(job, place_in(module, word), "debug-data",
                       "'debug' turns optimisation off, and ptxas refuses it with -O3");
    else
        report_error(job, place_in(module, word), "debug-data",
                     "the target says 'debug', but the module has no debug sections");
    suggest_stripping(job);
}

/* LLVM marks the end of its code like this for .debug_aranges, which rustc -g asks for. */
static void check_stray_labels(struct job *job, const struct module *module) {
    for (uint32_t i = 0; i < module->top.statement_count; i++) {
        if (module->top.statements[i].kind != STATEMENT_LABEL)
            continue;
        report_error(job, place_in(module, module->top.statements[i].span), "debug-data",
                     "ptxas refuses a label outside any function or section");
        suggest_stripping(job);
    }
}

void check_debug(struct job *job, const struct module *module) {
    check_stray_labels(job, module);
    check_debug_target(job, module);
    check_files(job, module);
    check_inlined_names(job, module);
}
