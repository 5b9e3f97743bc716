#include "passes/written.h"

#include "analysis/legality.h"

/* Whether the instruction that stood at `offset` was illegal before any pass touched it. */
static bool was_illegal(const struct module *module, uint32_t offset) {
    const struct statement *owner = body_statement_at(&module->top, offset);
    if (owner->kind != STATEMENT_FUNCTION)
        return false;
    const struct function *function = module->top.symbols[owner->symbol].function;
    if (function->body.statement_count == 0)
        return false;
    const struct statement *statement = body_statement_at(&function->body, offset);
    return statement->kind == STATEMENT_INSTRUCTION && offset < statement->span.end &&
           !instruction_is_legal(function, statement);
}

void validate_written(struct job *job, const char *name, const struct module *before,
                      const struct module *after) {
    const struct segment *segment = after->source->segments;
    const struct segment *last = segment + after->source->segment_count - 1;
    for (uint32_t i = 0; i < after->function_count; i++) {
        const struct function *function = after->functions[i];
        for (uint32_t j = 0; j < function->body.statement_count; j++) {
            const struct statement *statement = &function->body.statements[j];
            while (segment < last && segment[1].start <= statement->span.start)
                segment++;
            const bool is_untouched =
                segment->copied && (segment == last || segment[1].start >= statement->span.end);
            if (is_untouched || statement->kind != STATEMENT_INSTRUCTION ||
                instruction_is_legal(function, statement) ||
                was_illegal(before,
                            segment->origin +
                                (segment->copied ? statement->span.start - segment->start : 0)))
                continue;
            report_illegal(job, function, statement);
            report_note(job, NOWHERE, "the pass '%s' wrote this as: %.*s", name,
                        TEXT_ARGS(module_text(after, statement->span)));
        }
    }
}
