/* --strip-debug, and the check for debug data that ptxas refuses or that slows the code. */
#include "lexer/lexer.h"
#include "passes/passes.h"
#include "passes/targets.h"

static bool is_debug_statement(const struct statement *statement) {
    return statement->kind == STATEMENT_FILE || statement->kind == STATEMENT_LOC ||
           statement->kind == STATEMENT_SECTION || statement->kind == STATEMENT_DWARF;
}

static bool is_debug_word(const struct module *module, struct span word) {
    return text_is(module_text(module, word), "debug");
}

struct stripper {
    struct job *job;
    struct editor *editor;
    struct arena *scratch;
    struct table debug_names; /* all that debug data names */
};

static void note_debug_names(struct stripper *stripper, const struct body *body) {
    for (uint32_t i = 0; i < body->reference_count; i++)
        if (body->references[i].kind == REFERENCE_DEBUG)
            *table_slot(stripper->job->arena, &stripper->debug_names,
                        module_text(body->module, body->references[i].name)) = 0;
}

static const bool *symbols_that_code_uses(struct arena *arena, const struct body *body) {
    bool *used = NEW_ARRAY(arena, bool, body->symbol_count);
    for (uint32_t i = 0; i < body->operand_count; i++)
        if (body->operands[i].kind == OPERAND_LOCAL_SYMBOL)
            used[body->operands[i].value] = true;
    for (uint32_t i = 0; i < body->reference_count; i++) {
        const struct reference *reference = &body->references[i];
        if (reference->kind != REFERENCE_DEBUG && reference->local && reference->symbol != NO_INDEX)
            used[reference->symbol] = true;
    }
    return used;
}

static void strip_body(struct stripper *stripper, const struct body *body) {
    const bool *used = NULL;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        const char *reason = NULL;
        if (is_debug_statement(statement) ||
            (statement->kind == STATEMENT_LABEL && body == &body->module->top)) {
            reason = "this is debug data";
        } else if (statement->kind == STATEMENT_LABEL &&
                   table_get(&stripper->debug_names, body->symbols[statement->symbol].name) == 0) {
            if (!used)
                used = symbols_that_code_uses(stripper->scratch, body);
            if (!used[statement->symbol])
                reason = "only debug data uses this label";
        }
        if (reason) {
            edit_remove(stripper->editor, statement->span);
            pass_explain(stripper->job, body->module, statement->span, "removed: %s", reason);
        }
    }
    if (used)
        arena_reset(stripper->scratch);
}

void pass_strip_debug(struct job *job, const struct module *module, struct editor *editor) {
    struct span word = targets_find(module, "debug");
    if (!span_is_empty(word)) {
        targets_remove(editor, module, is_debug_word);
        pass_explain(job, module, word, "removed: ptxas allows it only with debug data");
    }
    struct stripper stripper = {.job = job, .editor = editor, .scratch = arena_child(job->arena)};
    note_debug_names(&stripper, &module->top);
    for (uint32_t i = 0; i < module->function_count; i++)
        note_debug_names(&stripper, &module->functions[i]->body);
    strip_body(&stripper, &module->top);
    for (uint32_t i = 0; i < module->function_count; i++)
        strip_body(&stripper, &module->functions[i]->body);
    arena_free(stripper.scratch);
}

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
