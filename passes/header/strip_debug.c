/* --strip-debug and --strip-debug-target. */
#include "analysis/targets.h"
#include "passes/passes.h"

static bool is_debug_statement(const struct statement *statement) {
    return statement->kind == STATEMENT_FILE || statement->kind == STATEMENT_LOC ||
           statement->kind == STATEMENT_SECTION || statement->kind == STATEMENT_DWARF;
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
    bool *used = body_named_symbols(arena, body);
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
            /* An outline may omit the branches to a block. */
            if (!used[statement->symbol] &&
                !(body->is_outline && name_is_block_label(body->symbols[statement->symbol].name)))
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

void pass_strip_debug_target(struct job *job, const struct module *module, struct editor *editor) {
    struct span word = targets_find(module, "debug");
    if (!span_is_empty(word)) {
        targets_remove_debug(editor, module);
        pass_explain(job, module, word, "removed: it asks ptxas for code that is not optimized");
    }
}

void pass_strip_debug(struct job *job, const struct module *module, struct editor *editor) {
    pass_strip_debug_target(job, module, editor);
    struct stripper stripper = {.job = job, .editor = editor, .scratch = arena_child(job->arena)};
    note_debug_names(&stripper, &module->top);
    for (uint32_t i = 0; i < module->function_count; i++)
        note_debug_names(&stripper, &module->functions[i]->body);
    strip_body(&stripper, &module->top);
    for (uint32_t i = 0; i < module->function_count; i++)
        strip_body(&stripper, &module->functions[i]->body);
    arena_free(stripper.scratch);
}
