/* Reads the left side of a rule: `@?p add{.ftz}.?t(f32|f64) ?d, ?a, 1.0 if ...`. */
#include "passes/rules/expansion.h"
#include "passes/rules/reader.h"

static uint32_t capture_word(struct reader *reader) {
    const struct span span = reader_peek(reader, 1)->span;
    const struct text name = read_capture_name(reader);
    if (text_is(name, "_"))
        return NO_INDEX;
    if (reader_find_capture(reader, name) != NO_INDEX)
        reader_fail(reader, span, "'?%.*s' is captured twice; compare two names with 'if'",
                    TEXT_ARGS(name));
    return reader_add_capture(reader, name);
}

/* What follows a dot, or stands for the opcode's name: `?t`, `?t(a|b)`, `(a|b)`, `*`, `?rest*`. */
static struct rule_node *read_open_term(struct reader *reader) {
    struct rule_node *term = reader_new_node(reader, TERM_ONE);
    const bool captures = reader_next_is(reader, "?");
    if (captures)
        term->slot = capture_word(reader);
    if (captures ? reader_is_joined(reader, 0, '*') : reader_next_is(reader, "*")) {
        reader_take(reader);
        term->kind = TERM_REST;
    } else if (!captures || reader_is_joined(reader, 0, '(')) {
        term->a = read_choices(reader);
    }
    return term;
}

static struct rule_node *read_plain_term(struct reader *reader) {
    struct rule_node *term = reader_new_node(reader, TERM_ONE);
    term->a = reader_new_node(reader, EXPRESSION_WORD);
    const size_t dot = reader_take(reader)->kind == TOKEN_DOT_WORD;
    term->a->text = text_of(text_copy(reader->arena, term->text) + dot);
    return term;
}

static struct rule_node *read_term(struct reader *reader) {
    const bool is_optional = reader_take_if(reader, "{");
    struct rule_node *term;
    if (reader->token->kind == TOKEN_DOT_WORD) {
        term = read_plain_term(reader);
        if (is_optional && reader_find_capture(reader, term->a->text) == NO_INDEX)
            term->slot = reader_add_capture(reader, term->a->text);
    } else {
        reader_expect(reader, ".");
        term = read_open_term(reader);
    }
    term->is_optional = is_optional;
    if (is_optional)
        reader_expect(reader, "}");
    return term;
}

static bool is_at_term(const struct reader *reader) {
    const int kind = reader_peek(reader, reader_next_is(reader, "{"))->kind;
    return kind == '.' ? !reader_is_joined(reader, reader_next_is(reader, "{") + 1, '.')
                       : kind == TOKEN_DOT_WORD;
}

static void read_opcode(struct reader *reader, struct rule *rule) {
    if (reader->token->kind == TOKEN_WORD)
        rule->name = read_plain_term(reader);
    else if (reader_next_is(reader, "?") || reader_next_is(reader, "(") ||
             reader_next_is(reader, "*"))
        rule->name = read_open_term(reader);
    else if (!is_at_term(reader))
        reader_expected(reader, "an opcode");
    struct rule_node *first = NULL, **link = &first;
    for (uint32_t count = 1; is_at_term(reader); link = &(*link)->next, count++) {
        *link = read_term(reader);
        if (count > LIMIT_MODIFIERS)
            reader_over_limit(reader, (*link)->place.span, LIMIT_MODIFIERS, "modifiers");
    }
    rule->terms = first;
}

static bool is_float(int kind) {
    return kind == TOKEN_F32 || kind == TOKEN_F64 || kind == TOKEN_DECIMAL;
}

static struct rule_node *read_constant(struct reader *reader) {
    struct rule_node *node = reader_new_node(reader, PATTERN_CONSTANT);
    const bool is_negative = reader_next_is(reader, "-");
    const struct token *token = reader_peek(reader, is_negative);
    struct constant constant = {.kind = OPERAND_INTEGER};
    if (is_float(token->kind)) {
        reader->token = token + 1;
        constant = constant_of_token(token->kind, token_text(reader, token));
        if (is_negative)
            constant_apply_unary('-', &constant);
    } else {
        const struct rule_node *expression = read_expression(reader);
        if (!reader->failed && !evaluate_to_constant(expression, &constant))
            reader_fail(reader, reader_end_node(reader, node)->place.span,
                        "this is no constant; capture the operand, and compare it after 'if'");
    }
    node->operation = constant.kind;
    node->number = (int64_t)constant.bits;
    return node;
}

static bool take_dots(struct reader *reader) {
    if (!reader_next_is(reader, ".") || !reader_is_joined(reader, 1, '.') ||
        !reader_is_joined(reader, 2, '.'))
        return false;
    reader->token += 3;
    return true;
}

static struct rule_node *read_scalar(struct reader *reader) {
    const bool is_signed = reader_next_is(reader, "!") || reader_next_is(reader, "-");
    const int kind = reader_peek(reader, is_signed)->kind;
    if (kind != '?' && kind != '_' && kind != TOKEN_WORD)
        return read_constant(reader);
    struct rule_node *node = reader_new_node(reader, kind == '?' ? PATTERN_ANY : PATTERN_NAME);
    if (is_signed)
        node->signs = reader_take(reader)->kind == '!' ? OPERAND_NOT : OPERAND_MINUS;
    if (kind == '?') {
        const struct text name = read_capture_name(reader);
        node->slot = reader_find_capture(reader, name);
        if (node->slot == NO_INDEX && !text_is(name, "_"))
            node->slot = reader_add_capture(reader, name);
        node->kind = take_dots(reader) ? PATTERN_REST : PATTERN_ANY;
        return node;
    }
    struct span span = reader_take(reader)->span;
    while (reader_is_joined(reader, 0, TOKEN_DOT_WORD))
        span.end = reader_take(reader)->span.end;
    node->text = source_text(reader->source, span);
    return node;
}

static struct rule_node *compound(struct reader *reader, enum operand_kind kind,
                                  struct rule_node *items) {
    struct rule_node *node = reader_new_node(reader, PATTERN_COMPOUND);
    node->operation = (int)kind;
    node->a = items;
    return node;
}

/* Takes "," or "{,", and likewise for "|". */
static bool take_separator(struct reader *reader, char separator, bool *is_optional) {
    *is_optional = reader_next_is(reader, "{");
    if (reader_peek(reader, *is_optional)->kind != separator)
        return false;
    reader->token += 1 + *is_optional;
    return true;
}

static struct rule_node *read_operands(struct reader *reader);

static struct rule_node *read_brackets(struct reader *reader) {
    const int opener = reader_take(reader)->kind;
    const char *closer = opener == '[' ? "]" : opener == '{' ? "}" : ")";
    reader_descend(reader);
    struct rule_node *items =
        opener == '(' && reader_next_is(reader, ")") ? NULL : read_operands(reader);
    reader->depth--;
    reader_expect(reader, closer);
    if (opener != '[')
        return compound(reader, opener == '{' ? OPERAND_VECTOR : OPERAND_LIST, items);
    if (items->next)
        return compound(reader, OPERAND_TUPLE, items);
    const bool is_sum = items->kind == PATTERN_COMPOUND && items->operation == OPERAND_SUM;
    return compound(reader, OPERAND_ADDRESS, is_sum ? items->a : items);
}

static struct rule_node *read_operand(struct reader *reader) {
    if (take_dots(reader))
        return reader_new_node(reader, PATTERN_REST);
    const bool opens =
        reader_next_is(reader, "[") || reader_next_is(reader, "{") || reader_next_is(reader, "(");
    struct rule_node *node = opens ? read_brackets(reader) : read_scalar(reader);
    bool is_optional;
    if (reader_take_if(reader, "+")) {
        node->next = read_scalar(reader);
        return compound(reader, OPERAND_SUM, node);
    }
    if (!take_separator(reader, '|', &is_optional))
        return node;
    node->next = read_scalar(reader);
    node->next->is_optional = is_optional;
    if (is_optional)
        reader_expect(reader, "}");
    return compound(reader, OPERAND_PAIR, node);
}

static struct rule_node *read_operands(struct reader *reader) {
    struct rule_node *first = read_operand(reader), *last = first;
    bool has_rest = first->kind == PATTERN_REST;
    for (bool is_optional; take_separator(reader, ',', &is_optional);) {
        const struct span span = reader->token->span;
        last = last->next = read_operand(reader);
        last->is_optional = is_optional;
        if (has_rest && (last->kind == PATTERN_REST || is_optional))
            reader_fail(reader, span, "only operands that must be there can follow a '...'");
        has_rest |= last->kind == PATTERN_REST;
        if (is_optional)
            reader_expect(reader, "}");
    }
    return first;
}

static bool is_at_end(const struct reader *reader, uint32_t ahead) {
    const struct token *token = reader_peek(reader, ahead);
    return token->kind == TOKEN_ARROW || token == reader->end ||
           text_is(token_text(reader, token), "if");
}

static void read_instruction(struct reader *reader, struct rule *rule) {
    if (reader_take_if(reader, "@"))
        rule->guard = read_scalar(reader);
    read_opcode(reader, rule);
    reader->operand_slots = rule->guard ? 0 : reader->captures.count;
    rule->has_operands = !is_at_end(reader, 0);
    if (rule->has_operands && !reader_next_is(reader, ";"))
        rule->operands = read_operands(reader);
    reader_take_if(reader, ";");
}

void read_pattern(struct reader *reader, struct rule *rule) {
    struct rule_node *whole = reader_new_node(reader, PATTERN_ANY);
    const int kind = reader->token->kind;
    if ((reader_next_is(reader, ".entry") || reader_next_is(reader, ".func")) &&
        is_at_end(reader, 1)) {
        rule->subject = reader_next_is(reader, ".entry") ? SUBJECT_KERNEL : SUBJECT_FUNCTION;
        reader_take(reader);
    } else if (kind == TOKEN_INTEGER || kind == '-' || is_float(kind) ||
               text_starts_with(whole->text, "%")) {
        rule->subject = SUBJECT_OPERAND;
        rule->operands = read_scalar(reader);
        if (rule->operands->kind == PATTERN_ANY || rule->operands->kind == PATTERN_REST)
            reader_fail(reader, rule->operands->place.span,
                        "an operand on its own must be a constant or a register, not a capture");
    } else {
        read_instruction(reader, rule);
    }
    rule->slot_count = reader->captures.count;
    reader->reads_operands = false;
    if (reader_take_if(reader, "if"))
        rule->condition = read_expression(reader);
    rule->condition_reads_operands = reader->reads_operands;
    rule->place = reader_end_node(reader, whole)->place;
}
