/* From a place in the PTX to the line of the source program, by .loc and .file. */
#include "device/cpu/machine.h"
#include "lexer/lexer.h"

#define MOST_TOKENS 16

struct tokens {
    struct text items[MOST_TOKENS];
    uint32_t count;
};

static struct tokens tokens_of(const struct module *module, const struct statement *statement) {
    struct lexer lexer = {module->source->text, statement->span.start, statement->span.end, false};
    struct tokens tokens = {0};
    struct span span;
    while (tokens.count < MOST_TOKENS && lexer_next(&lexer, &span) != TOKEN_END)
        tokens.items[tokens.count++] = module_text(module, span);
    return tokens;
}

/* `location` is a file's number, a line and a column. NULL if the file is not declared. */
static const char *spelled(struct arena *arena, const struct module *module,
                           const struct text *location) {
    for (uint32_t i = 0; i < module->top.statement_count; i++) {
        if (module->top.statements[i].kind != STATEMENT_FILE)
            continue;
        /* .file 1 "kernel.cu" */
        const struct tokens file = tokens_of(module, &module->top.statements[i]);
        const struct text path = file.items[2];
        if (text_equal(file.items[1], location[0]) && path.size >= 2)
            return text_format(arena, "%.*s:%.*s", (int)path.size - 2, path.data + 1,
                               TEXT_ARGS(location[1]));
    }
    return NULL;
}

static const struct statement *location_before(const struct module *module, uint32_t offset) {
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        if (offset < function->body_span.start || offset >= function->body_span.end)
            continue;
        const struct statement *found = NULL, *statements = function->body.statements;
        for (uint32_t j = 0; j < function->body.statement_count; j++)
            if (statements[j].kind == STATEMENT_LOC && statements[j].span.start < offset)
                found = &statements[j];
        return found;
    }
    return NULL;
}

void source_line_note(struct job *job, const struct module *module, struct span span) {
    const struct statement *statement = location_before(module, span.start);
    if (!statement)
        return;
    /* .loc 2 107 3, function_name $L__info_string0, inlined_at 1 20 5 */
    const struct tokens tokens = tokens_of(module, statement);
    const char *line = spelled(job->arena, module, &tokens.items[1]);
    const char *caller =
        tokens.count > 4 ? spelled(job->arena, module, &tokens.items[tokens.count - 3]) : NULL;
    /* Line 0 is for code that no line of the source stands for. */
    if (line && !text_is(tokens.items[2], "0"))
        report_note(job, NOWHERE, "in the source, that is %s%s%s", line,
                    caller ? ", inlined at " : "", caller ? caller : "");
}
