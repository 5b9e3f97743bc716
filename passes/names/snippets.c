/* Part of --repair: gives each further copy of a pasted snippet its own registers and labels. */
#include "analysis/names.h"
#include "passes/passes.h"

static void rename_copies(struct job *job, const struct body *body, struct editor *editor,
                          const uint32_t *owners) {
    const char **names = NEW_ARRAY(job->arena, const char *, body->symbol_count);
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        if (symbol->clashes_with == NO_INDEX)
            continue;
        /* The name ends in a letter, since the numbers of a range follow it. */
        names[i] = edit_fresh_name(editor, text_format(job->arena, "%.*s_%u_copy",
                                                       TEXT_ARGS(symbol->name), symbol->statement));
        if (name_stem(text_of(names[i])).size != strlen(names[i]))
            names[i] = edit_fresh_name(editor, text_format(job->arena, "%s_", names[i]));
        edit_replace(editor, symbol->span, "%s", names[i]);
        pass_explain(job, body->module, symbol->span, "declared again: now '%s'", names[i]);
    }
    for (uint32_t i = 0; i < body->operand_count; i++) {
        if (owners[i] == NO_INDEX || !names[owners[i]])
            continue;
        struct span stem = operand_name_span(body, &body->operands[i]);
        stem.end = stem.start + (uint32_t)body->symbols[owners[i]].name.size;
        edit_replace(editor, stem, "%s", names[owners[i]]);
    }
}

static bool repeats_a_name(const struct body *body) {
    for (uint32_t i = 0; i < body->symbol_count; i++)
        if (body->symbols[i].clashes_with != NO_INDEX)
            return true;
    return false;
}

void pass_snippets(struct job *job, const struct module *module, struct editor *editor) {
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct body *body = &module->functions[i]->body;
        const uint32_t *owners = repeats_a_name(body) ? snippets_separate(job->arena, body) : NULL;
        if (owners)
            rename_copies(job, body, editor, owners);
    }
}
