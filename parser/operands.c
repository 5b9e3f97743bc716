/* Operands wait on a stack until their brackets or their statement close, so that the items of each
 * list end up side by side in the draft. */
#include "parser/state.h"

static inline struct operand *push(struct parser *parser, uint32_t kind, uint32_t flags,
                                   struct span span) {
    const uint32_t length = span.end - span.start;
    if (length > LIMIT_OPERAND_BYTES)
        parser_over_limit(parser, span, "bytes in one operand", LIMIT_OPERAND_BYTES);
    VECTOR_PUSH(
        parser->work, &parser->pending,
        (struct operand){span.start, 0, length & LIMIT_OPERAND_BYTES, kind & 31, flags & 15});
    return &parser->pending.items[parser->pending.count - 1];
}

void parser_push_name(struct parser *parser, struct span name, struct span whole, uint32_t flags) {
    scope_resolve(parser, parser_text(parser, name), push(parser, OPERAND_REGISTER, flags, whole));
}

void parser_push_name_range(struct parser *parser, struct span stem, uint64_t count,
                            struct span whole) {
    /* Each of the labels takes at least three bytes to define. */
    parser->declaration.range_labels += count < UINT32_MAX ? count : UINT32_MAX;
    if (parser->declaration.range_labels > parser->scope.near_limit) {
        parser_error(parser, whole, "this range names more labels than the function has");
        return;
    }
    if (!parser_may_expand_range(parser, stem, count, whole))
        return;
    for (uint32_t i = 0; i < count; i++) {
        const char *name =
            text_format(parser->arena, "%.*s%u", TEXT_ARGS(parser_text(parser, stem)), i);
        scope_resolve(parser, text_of(name), push(parser, OPERAND_REGISTER, 0, whole));
    }
}

void parser_push_sink(struct parser *parser, struct span span) {
    push(parser, OPERAND_SINK, 0, span);
}

void parser_push_constant(struct parser *parser, struct constant value, struct span span) {
    set_constant(parser, push(parser, value.kind, 0, span), value);
}

void parser_push_offset(struct parser *parser, struct constant value, struct span span) {
    if (value.kind != OPERAND_INTEGER)
        parser_error(parser, span, "an offset must be an integer");
    parser_push_constant(parser, value, span);
}

/* A pending compound counts its first item from the statement's start; in the draft, from itself.
 */
static inline void move_to_draft(struct parser *parser, uint32_t count) {
    struct draft *draft = &parser->draft;
    VECTOR_RESERVE(parser->work, &draft->operands, count);
    parser->pending.count -= count;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t index = draft->operands.count++;
        struct operand *operand = &draft->operands.items[index];
        *operand = parser->pending.items[parser->pending.count + i];
        if (operand->kind == OPERAND_FORWARD) {
            scope_place_forward(parser, index);
        } else if (operand_is_compound(operand)) {
            const uint32_t distance = index - parser->first_operand - (operand->value & 0xffff);
            if (distance > LIMIT_NESTED_OPERANDS)
                parser_over_limit(parser, operand_span(operand), "operands in one instruction",
                                  LIMIT_NESTED_OPERANDS);
            operand->value = (operand->value & 0xffff0000) | (distance & 0xffff);
        }
    }
}

void parser_push_compound(struct parser *parser, enum operand_kind kind, uint32_t count,
                          struct span span) {
    const uint32_t first = parser->draft.operands.count - parser->first_operand;
    if (first + count > LIMIT_NESTED_OPERANDS)
        parser_over_limit(parser, span, "operands in one instruction", LIMIT_NESTED_OPERANDS);
    move_to_draft(parser, count);
    push(parser, kind, 0, span)->value = count << 16 | (first & 0xffff);
}

void parser_add_suffix(struct parser *parser, struct span suffix) {
    const struct operand address = parser->pending.items[--parser->pending.count];
    push(parser, address.kind, OPERAND_SUFFIX, (struct span){address.start, suffix.end})->value =
        address.value;
}

void parser_take_guard(struct parser *parser) {
    move_to_draft(parser, 1);
    parser->guarded = true;
}

/* The grammar reads the `(7)` of a call as a constant in parentheses. */
static void restore_argument_list(struct parser *parser) {
    const uint32_t count = parser->pending.count;
    for (uint32_t i = 0; i < count; i++) {
        const struct operand constant = parser->pending.items[i];
        const struct span span = operand_span(&constant);
        if (!operand_is_constant(&constant) || parser->lexer.text[span.start] != '(' ||
            parser->lexer.text[span.end - 1] != ')')
            continue;
        push(parser, constant.kind, constant.flags, (struct span){span.start + 1, span.end - 1})
            ->value = constant.value;
        parser_push_compound(parser, OPERAND_LIST, 1, span);
        parser->pending.items[i] = parser->pending.items[--parser->pending.count];
    }
}

void parser_take_operands(struct parser *parser, struct statement *statement) {
    if (statement_is(statement, OP_CALL)) {
        parser->draft.call_count++;
        restore_argument_list(parser);
    }
    statement->nested_count = (uint16_t)(parser->draft.operands.count - parser->first_operand);
    statement->operand_count = parser->pending.count;
    statement->guarded = parser->guarded;
    move_to_draft(parser, parser->pending.count);
    parser->first_operand = parser->draft.operands.count;
    parser->guarded = false;
}
