/* Any bytes as PTX. What is accepted comes back unchanged, or cleaned once and for all. */
#include "tests/fuzz/target.h"

#include "ir/edit.h"
#include "parser/load.h"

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

/* Registers and constants may be numbered in another order. */
static uint64_t meaning(const struct body *body, const struct operand *operand) {
    if (operand->kind == OPERAND_REGISTER)
        return operand_symbol(body, operand)->statement;
    return operand_is_constant(operand) ? operand_constant(body, operand) : operand->value;
}

static void compare_bodies(struct session *session, const struct body *a, const struct body *b) {
    REQUIRE(session, a->statement_count == b->statement_count && a->call_count == b->call_count);
    REQUIRE(session, a->operand_count == b->operand_count && a->symbol_count == b->symbol_count);
    REQUIRE(session, a->register_count == b->register_count);
    for (uint32_t i = 0; i < a->operand_count; i++) {
        const struct operand *x = &a->operands[i], *y = &b->operands[i];
        REQUIRE(session, x->kind == y->kind && x->flags == y->flags);
        REQUIRE(session, meaning(a, x) == meaning(b, y));
    }
}

/* A space before its ';' sends an instruction through the grammar, not through parser/plain.c. */
static void compare_with_grammar(struct session *session, struct text input,
                                 const ptxfix_module *opened) {
    /* What ranges may stand for depends on the length of the text. */
    if (!is_printable(input) || strstr(session->latest, " range"))
        return;
    struct builder spaced = {.arena = session->arena};
    char *rest = text_copy(session->arena, input);
    while (rest) {
        builder_puts(&spaced, strsep(&rest, ";"));
        builder_puts(&spaced, rest ? " ;" : "");
    }
    const ptxfix_module *other = session_open(session, builder_text(&spaced));
    REQUIRE(session, !other == !opened);
    if (!opened || !other || !opened->ptx)
        return;
    const struct module *whole =
        module_load(&(struct job){.threads = 1}, session->arena, opened->ptx);
    for (uint32_t i = 0; i < whole->function_count; i++)
        compare_bodies(session, &whole->functions[i]->body, &other->ptx->functions[i]->body);
}

void fuzz(struct session *session, struct text input) {
    const ptxfix_module *opened = session_open(session, input);
    compare_with_grammar(session, input, opened);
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
