/* Reads conditions and computed values, which have C's operators. */
#include "parser/constants.h"
#include "passes/rules/reader.h"

#define THREADS_PER_WARP 32

static struct rule_node *read_capture(struct reader *reader) {
    struct rule_node *node = reader_new_node(reader, EXPRESSION_CAPTURE);
    node->text = read_capture_name(reader);
    node->slot = reader_find_capture(reader, node->text);
    reader->reads_operands |= node->slot >= reader->operand_slots;
    if (text_is(node->text, "this")) {
        node->kind = EXPRESSION_THIS;
    } else if (node->slot == NO_INDEX && !reader->failed) {
        struct nearest nearest = {.wanted = node->text};
        for (uint32_t i = 0; i < reader->captures.count; i++)
            nearest_offer(&nearest, reader->captures.items[i]);
        reader_fail(reader, reader_end_node(reader, node)->place.span, "nothing captures '?%.*s'",
                    TEXT_ARGS(node->text));
        report_nearest(reader->rules->job, &nearest);
    }
    return reader_end_node(reader, node);
}

static struct rule_node *combine(struct reader *reader, enum node_kind kind,
                                 struct rule_node *left) {
    struct rule_node *node = reader_new_node(reader, kind);
    node->operation = reader_take(reader)->kind;
    node->place.span.start = left->place.span.start;
    node->a = left;
    reader_descend(reader);
    return node;
}

struct rule_node *read_value(struct reader *reader) {
    const uint32_t depth = reader->depth;
    struct rule_node *node;
    if (reader_is_joined(reader, 1, '(')) {
        reader->token += 2;
        node = read_expression(reader);
        reader_expect(reader, ")");
    } else {
        node = read_capture(reader);
    }
    while (reader_is_joined(reader, 0, '[')) {
        node = combine(reader, EXPRESSION_ITEM, node);
        node->b = read_expression(reader);
        reader_expect(reader, "]");
        reader_end_node(reader, node);
    }
    reader->depth = depth;
    return node;
}

static struct rule_node *read_operand_pieces(struct reader *reader, enum piece_end end) {
    struct rule_node *node = reader_new_node(reader, EXPRESSION_PIECES);
    node->a = read_pieces(reader, end);
    return reader_end_node(reader, node);
}

struct rule_node *read_arguments(struct reader *reader, const char *closer, uint32_t *count) {
    struct rule_node *first = NULL, **link = &first;
    for (*count = 0; *count ? reader_take_if(reader, ",") : !reader_next_is(reader, closer);
         ++*count) {
        /* Here `!p` is an operand, and not a condition. */
        *link = reader_next_is(reader, "!") ? read_operand_pieces(reader, END_OF_ARGUMENT)
                                            : read_expression(reader);
        link = &(*link)->next;
    }
    reader_expect(reader, closer);
    return first;
}

static struct rule_node *read_function(struct reader *reader) {
#define X(id, name, count) {name, count},
    static const struct {
        const char *name;
        uint32_t count;
    } functions[] = {RULE_FUNCTIONS(X)};
#undef X
    struct rule_node *node = reader_new_node(reader, EXPRESSION_FUNCTION);
    struct nearest nearest = {.wanted = node->text};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        nearest_offer(&nearest, text_of(functions[i].name));
        if (!reader_take_if(reader, functions[i].name))
            continue;
        uint32_t count;
        reader_take(reader);
        node->operation = (int)i;
        reader->rules->asks_barriers |= i == FUNCTION_BARRIERS;
        reader->reads_operands |= i == FUNCTION_CHAINED;
        node->a = read_arguments(reader, ")", &count);
        if (count != functions[i].count)
            reader_fail(reader, node->place.span, "'%s' takes %u argument%s", functions[i].name,
                        functions[i].count, functions[i].count == 1 ? "" : "s");
        return reader_end_node(reader, node);
    }
    reader_fail(reader, node->place.span, "rules have no function '%.*s'", TEXT_ARGS(node->text));
    report_nearest(reader->rules->job, &nearest);
    return node;
}

static struct rule_node *read_word(struct reader *reader) {
    struct rule_node *node = reader_new_node(reader, EXPRESSION_WORD);
    while (reader_take(reader) && reader_is_joined(reader, 0, TOKEN_DOT_WORD))
        continue;
    reader_end_node(reader, node);
    node->text = source_text(reader->source,
                             (struct span){node->place.span.start + 1, node->place.span.end});
    return node;
}

static struct rule_node *read_primary(struct reader *reader) {
    const struct token *token = reader->token;
    struct rule_node *node = reader_new_node(reader, EXPRESSION_INTEGER);
    uint32_t count;
    switch (token->kind) {
    case TOKEN_INTEGER: {
        const struct constant literal = constant_of_token(reader_take(reader)->kind, node->text);
        node->number = (int64_t)literal.bits;
        node->is_unsigned = literal.is_unsigned;
        return node;
    }
    case TOKEN_WARP_SIZE:
        reader_take(reader);
        node->number = THREADS_PER_WARP;
        return node;
    case '?':
        return read_value(reader);
    case '.':
        reader_take(reader);
        return reader_next_is(reader, "?") ? read_value(reader) : read_capture(reader);
    case TOKEN_DOT_WORD:
        return read_word(reader);
    case '(':
        reader_take(reader);
        node = read_expression(reader);
        reader_expect(reader, ")");
        return node;
    case '{':
        reader_take(reader);
        node->kind = EXPRESSION_VECTOR;
        node->a = read_arguments(reader, "}", &count);
        node->number = count;
        return reader_end_node(reader, node);
    case '[':
        return read_operand_pieces(reader, END_OF_ARGUMENT);
    case TOKEN_WORD:
    case TOKEN_F32:
    case TOKEN_F64:
    case TOKEN_DECIMAL:
    case '_':
        return token->kind == TOKEN_WORD && reader_is_joined(reader, 1, '(')
                   ? read_function(reader)
                   : read_operand_pieces(reader, END_OF_WORD);
    default:
        reader_expected(reader, "a value");
        return node;
    }
}

static struct rule_node *read_unary(struct reader *reader) {
    if (!reader_next_is(reader, "!") && !reader_next_is(reader, "-") &&
        !reader_next_is(reader, "~"))
        return read_primary(reader);
    struct rule_node *node = reader_new_node(reader, EXPRESSION_UNARY);
    node->operation = reader_take(reader)->kind;
    reader_descend(reader);
    node->a = read_unary(reader);
    reader->depth--;
    return reader_end_node(reader, node);
}

/* As in C, from 1; 0 if the next token is no binary operator. */
static uint32_t precedence(const struct reader *reader) {
    static const char *const levels[][4] = {
        {"||"},
        {"&&"},
        {"|"},
        {"^"},
        {"&"},
        {"==", "!=", "in"},
        {"<", ">", "<=", ">="},
        {"<<", ">>"},
        {"+", "-"},
        {"*", "/", "%"},
    };
    for (uint32_t i = 0; i < COUNT_OF(levels); i++)
        for (size_t j = 0; j < COUNT_OF(levels[i]) && levels[i][j]; j++)
            if (reader_next_is(reader, levels[i][j]))
                return i + 1;
    return 0;
}

static struct rule_node *read_binary(struct reader *reader, uint32_t least) {
    const uint32_t depth = reader->depth;
    struct rule_node *node = read_unary(reader);
    for (uint32_t level; (level = precedence(reader)) >= least; reader_end_node(reader, node)) {
        const bool is_in = reader_next_is(reader, "in");
        node = combine(reader, is_in ? EXPRESSION_IN : EXPRESSION_BINARY, node);
        node->b = is_in ? read_choices(reader) : read_binary(reader, level + 1);
    }
    reader->depth = depth;
    return node;
}

struct rule_node *read_expression(struct reader *reader) {
    const uint32_t depth = reader->depth;
    reader_descend(reader);
    struct rule_node *node = read_binary(reader, 1);
    if (reader_next_is(reader, "?") && reader_peek(reader, 1)->is_spaced) {
        node = combine(reader, EXPRESSION_CHOICE, node);
        node->b = read_expression(reader);
        reader_expect(reader, ":");
        node->c = read_expression(reader);
        reader_end_node(reader, node);
    }
    reader->depth = depth;
    return node;
}
