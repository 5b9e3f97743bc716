/* --strip-debug and --strip-debug-target, and the repairs of debug data. */
#include "analysis/header_faults.h"
#include "passes/passes.h"

static const bool *symbols_that_code_uses(struct arena *arena, const struct body *body) {
    bool *used = body_named_symbols(arena, body);
    for (uint32_t i = 0; i < body->reference_count; i++) {
        const struct reference *reference = &body->references[i];
        if (reference->kind != REFERENCE_DEBUG && reference->local && reference->symbol != NO_INDEX)
            used[reference->symbol] = true;
    }
    return used;
}

/* `described` has all that debug data names. */
static void strip_body(struct job *job, struct arena *scratch, struct editor *editor,
                       const struct body *body, const struct table *described) {
    const bool *used = NULL;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        const enum statement_kind kind = statement->kind;
        const char *reason = NULL;
        if (kind == STATEMENT_FILE || kind == STATEMENT_LOC || kind == STATEMENT_SECTION ||
            kind == STATEMENT_DWARF || (kind == STATEMENT_LABEL && body == &body->module->top)) {
            reason = "this is debug data";
        } else if (kind == STATEMENT_LABEL &&
                   table_get(described, body->symbols[statement->symbol].name) == 0) {
            used = used ? used : symbols_that_code_uses(scratch, body);
            /* An outline may omit the branches to a block. */
            if (!used[statement->symbol] &&
                !(body->is_outline && name_is_block_label(body->symbols[statement->symbol].name)))
                reason = "only debug data uses this label";
        }
        if (reason) {
            edit_remove(editor, statement->span);
            pass_explain(job, body->module, statement->span, "removed: %s", reason);
        }
    }
    if (used)
        arena_reset(scratch);
}

void pass_strip_debug_target(struct job *job, const struct module *module, struct editor *editor) {
    struct span word = targets_find(module, "debug");
    if (!span_is_empty(word)) {
        targets_remove(editor, module, "debug");
        pass_explain(job, module, word, "removed: it asks ptxas for code that is not optimized");
    }
}

void pass_strip_debug(struct job *job, const struct module *module, struct editor *editor) {
    pass_strip_debug_target(job, module, editor);
    struct arena *scratch = arena_child(job->arena);
    struct table described = {0};
    for (uint32_t f = 0; f <= module->function_count; f++) {
        const struct body *body = f ? &module->functions[f - 1]->body : &module->top;
        for (uint32_t i = 0; i < body->reference_count; i++)
            if (body->references[i].kind == REFERENCE_DEBUG)
                *table_slot(job->arena, &described, module_text(module, body->references[i].name)) =
                    0;
    }
    for (uint32_t f = 0; f <= module->function_count; f++)
        strip_body(job, scratch, editor, f ? &module->functions[f - 1]->body : &module->top,
                   &described);
    arena_free(scratch);
}

/* Under --repair. Lines, and all that ptxas takes of the rest, are kept. */
void pass_repair_debug(struct job *job, const struct module *module, struct editor *editor) {
    const debug_fault_vector faults = debug_faults(job->arena, module);
    for (uint32_t i = 0; i < faults.count; i++) {
        const struct debug_fault *fault = &faults.items[i];
        const char *text = fault->kind == DEBUG_LOST_NAME    ? "0"
                           : fault->kind == DEBUG_SPLIT_PATH ? "/"
                                                             : NULL;
        if (fault->kind == DEBUG_CLASHING_FILE)
            continue;
        if (fault->kind == DEBUG_NO_SECTIONS)
            targets_remove(editor, module, "debug");
        else if (text)
            edit_replace(editor, fault->cut, "%s", text);
        else
            edit_remove(editor, fault->cut);
        pass_explain(job, module, fault->cut, "%s%s: ptxas refuses this piece of debug data",
                     text ? "now " : "removed", text ? text : "");
    }
}
