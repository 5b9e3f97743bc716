/* Validates the instructions that a pass wrote or changed, and no others. */
#include "analysis/legality.h"
#include "ir/editor.h"
#include "parser/load.h"
#include "passes/passes.h"

/* Whether the instruction that stood at `offset` was illegal before any pass touched it. */
static bool was_illegal(const struct module *module, uint32_t offset) {
    const struct function *function = module_function_at(module, offset);
    if (!function)
        return false;
    const struct statement *statement = body_statement_at(&function->body, offset);
    return statement->kind == STATEMENT_INSTRUCTION && offset < statement->span.end &&
           !instruction_is_legal(function, statement);
}

static void validate_changes(struct job *job, const struct module *before,
                             const struct module *after) {
    const struct module *whole = NULL; /* `before`, once it is needed */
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
                instruction_is_legal(function, statement))
                continue;
            whole = whole ? whole : module_load(job, job->arena, before);
            if (was_illegal(whole, source_parent_offset(after->source, statement->span.start)))
                continue;
            legality_report(job, function, statement);
            report_note(job, NOWHERE, "the pass '%s' wrote this as: %.*s",
                        pass_context(job)->running, TEXT_ARGS(module_text(after, statement->span)));
        }
    }
}

void written_note_unparsed(struct job *job, const char *pass) {
    report_note(job, NOWHERE, "this is in the text that the pass '%s' wrote, not in yours", pass);
}

static const struct module *parse_and_validate(struct job *job, struct arena *arena,
                                               const struct editor *editor,
                                               const struct source *source) {
    const struct module *module = parse_source(job, arena, source);
    if (module)
        validate_changes(job, editor->module, module);
    else
        written_note_unparsed(job, pass_context(job)->running);
    return module;
}

const struct module *pass_next_round(struct job *job, struct editor *editor) {
    const struct module *module =
        parse_and_validate(job, job->arena, editor, emit_source(editor, job->arena));
    if (module)
        editor_take_over(editor, editor_new(job->arena, module));
    return module;
}

void written_validate(struct job *job, struct editor *editor) {
    struct arena *arena = arena_child(job->arena);
    struct job quiet = {.arena = arena, .threads = job->threads};
    parse_and_validate(&quiet, arena, editor, emit_excerpt(editor, arena));
    if (job_failed(&quiet))
        parse_and_validate(job, arena, editor, emit_source(editor, arena));
    arena_free(arena);
}
