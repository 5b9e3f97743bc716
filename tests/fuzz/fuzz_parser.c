/* Any bytes as PTX. What is accepted comes back unchanged, or cleaned once and for all. */
#include "tests/fuzz/target.h"

#include "ir/edit.h"

#include <string.h>

struct emission {
    struct session *session;
    const struct module *module;
    struct text text;
};

/* Without the pipeline, which may refuse what the parser accepts. */
static void emit(struct job *job, void *context) {
    struct emission *emission = context;
    const struct source *source =
        emit_source(editor_new(job->arena, emission->module), emission->session->arena);
    emission->text = (struct text){source->text, source->size};
}

static void check_spans(struct session *session, const struct body *body, struct span bounds) {
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        REQUIRE(session, bounds.start <= statement->span.start);
        REQUIRE(session, statement->span.start < statement->span.end);
        REQUIRE(session, statement->span.end <= bounds.end);
        bounds.start = statement->span.end;
        for (int64_t j = -statement->nested_count; j < statement->operand_count; j++) {
            const struct span span = operand_span(&statement->operands[j]);
            REQUIRE(session, statement->span.start <= span.start && span.end <= bounds.start);
        }
    }
}

void fuzz(struct session *session, struct text input) {
    const ptxfix_module *opened = session_open(session, input);
    if (!opened || !opened->ptx)
        return;
    const struct module *module = opened->ptx;
    check_spans(session, &module->top, (struct span){0, module->source->size});
    for (uint32_t i = 0; i < module->function_count; i++)
        check_spans(session, &module->functions[i]->body, module->functions[i]->body_span);

    struct emission emission = {session, module, {0}};
    session_work(session, NULL, emit, &emission);
    if (module->byte_fault_count == 0) {
        const struct text before_nul = {input.data, strnlen(input.data, input.size)};
        REQUIRE(session, text_equal(emission.text, before_nul));
        return;
    }
    const ptxfix_module *cleaned = session_open(session, emission.text);
    REQUIRE(session, cleaned && cleaned->ptx->byte_fault_count == 0);
}
