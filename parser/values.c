/* Initializers and debug data. The first parse keeps only the names in them; parse_initializer
 * reads one again, for its values. */
#include "parser/state.h"

static uint64_t apply_mask(uint64_t bits, uint64_t mask) {
    return mask ? (bits & mask) >> __builtin_ctzll(mask) : bits;
}

static struct reference *latest_reference(struct parser *parser) {
    return &parser->draft.references.items[parser->draft.references.count - 1];
}

void parser_begin_reference(struct parser *parser, enum reference_kind kind, struct span name,
                            struct span whole) {
    VECTOR_PUSH(parser->work, &parser->draft.references,
                (struct reference){.kind = kind,
                                   .statement = parser->draft.statements.count,
                                   .span = whole,
                                   .name = name});
    if (parser->goal == GOAL_BODY)
        scope_resolve_reference(parser, latest_reference(parser));
}

void parser_set_generic(struct parser *parser, struct span keyword) {
    if (!text_is(parser_text(parser, keyword), "generic"))
        parser_error(parser, keyword, "expected 'generic' or a mask before '('");
    latest_reference(parser)->generic = true;
}

/* Whatever the ISA says of short rows, ptxas packs the values and pads only at the end. */
static void visit(struct value_walk *walk, struct initial_value value) {
    value.index = walk->index++;
    walk->visit(walk->context, &value);
}

void parser_end_reference(struct parser *parser, struct constant addend, uint64_t mask,
                          struct span whole) {
    struct reference *reference = latest_reference(parser);
    if (addend.kind != OPERAND_INTEGER)
        parser_error(parser, whole, "an offset must be an integer");
    reference->addend = (int64_t)addend.bits;
    reference->mask = mask;
    reference->span = whole;
    if (parser->goal == GOAL_INITIALIZER)
        visit(&parser->walk, (struct initial_value){.kind = OPERAND_INTEGER,
                                                    .reference = parser->walk.next_reference++});
}

void parser_add_value(struct parser *parser, struct constant value, uint64_t mask) {
    if (parser->goal == GOAL_INITIALIZER)
        visit(&parser->walk,
              (struct initial_value){.kind = value.kind, .bits = apply_mask(value.bits, mask)});
}

void parse_initializer(struct arena *arena, const struct body *body,
                       const struct variable *variable,
                       void (*visitor)(void *context, const struct initial_value *value),
                       void *context) {
    if (span_is_empty(variable->initializer))
        return;
    struct arena *work = arena_child(arena);
    struct parser *parser = parser_new(work, work, body->module, GOAL_INITIALIZER);
    parser->lexer = lexer_over(body->module->source, variable->initializer);
    parser->walk =
        (struct value_walk){visitor, context, body->references + variable->first_reference, 0};
    parser_run_grammar(parser);
    arena_free(work);
}
