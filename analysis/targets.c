/* The words of a module's .target directives. */
#include "analysis/header_faults.h"

struct span targets_find(const struct module *module, const char *word) {
    for (uint32_t i = 0; i < module->header.target_count; i++)
        if (text_is(module_text(module, module->header.targets[i]), word))
            return module->header.targets[i];
    return (struct span){0, 0};
}

static bool is_unwanted(const struct module *module, struct span word, const char *unwanted) {
    const struct text text = module_text(module, word);
    return unwanted ? text_is(text, unwanted)
                    : word.start != module->header.architecture.start && target_named(text).sm;
}

/* Removes a word with one comma: the one before it if an earlier word stays, else the one after. */
static void remove_word(struct editor *editor, const struct source *source, const struct span *word,
                        bool follows_kept) {
    uint32_t comma = source_skip_trivia(source, follows_kept ? word[-1].end : word->end);
    if (follows_kept)
        edit_replace(editor, (struct span){comma, word->end}, "%s", "");
    else
        edit_remove(editor, (struct span){word->start, comma + 1});
}

void targets_remove(struct editor *editor, const struct module *module, const char *unwanted) {
    const struct span *words = module->header.targets;
    uint32_t next = 0;
    for (uint32_t i = 0; i < module->top.statement_count; i++) {
        const struct statement *statement = &module->top.statements[i];
        if (statement->kind != STATEMENT_TARGET)
            continue;
        uint32_t first = next;
        uint32_t first_kept = NO_INDEX;
        for (; next < module->header.target_count && words[next].end <= statement->span.end; next++)
            if (first_kept == NO_INDEX && !is_unwanted(module, words[next], unwanted))
                first_kept = next;
        if (first_kept == NO_INDEX) {
            edit_remove(editor, statement->span);
            continue;
        }
        for (uint32_t j = first; j < next; j++)
            if (is_unwanted(module, words[j], unwanted))
                remove_word(editor, module->source, &words[j], j > first_kept);
    }
}
