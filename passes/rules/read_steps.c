/* Reads the right side of a rule. PTX statements are kept as pieces of text: the real parser reads
 * them once their captures are filled in. */
#include "analysis/names.h"
#include "passes/rules/reader.h"

static bool is_at_value(const struct reader *reader, uint32_t ahead) {
    return reader_peek(reader, ahead)->kind == '?' &&
           (reader_is_joined(reader, ahead + 1, TOKEN_WORD) ||
            reader_is_joined(reader, ahead + 1, '('));
}

static bool is_in_word(const struct reader *reader) {
    const int kind = reader->token->kind;
    return kind == '.' || kind == '_' || (kind >= TOKEN_WORD && kind <= TOKEN_DECIMAL) ||
           is_at_value(reader, 0);
}

static struct rule_node *read_piece(struct reader *reader, const struct rule_node *previous) {
    struct rule_node *piece = reader_new_node(reader, PIECE_TEXT);
    const bool is_dotted = reader_next_is(reader, ".") && is_at_value(reader, 1);
    if (is_dotted || is_at_value(reader, 0)) {
        piece->kind = PIECE_VALUE;
        piece->operation = is_dotted ? reader_take(reader)->kind : 0;
        piece->a = read_value(reader);
        return piece;
    }
    /* The `x2` of `.?(?t)x2` names nothing. */
    const bool is_pasted = previous && previous->kind == PIECE_VALUE && !piece->is_spaced;
    if (reader_take(reader)->kind == TOKEN_WORD && !is_pasted) {
        piece->kind = PIECE_NAME;
        VECTOR_PUSH(reader->arena, &reader->names, piece);
    }
    return piece;
}

static bool pieces_end(const struct reader *reader, enum piece_end end,
                       const struct rule_node *last, uint32_t depth) {
    const int kind = reader->token->kind;
    const bool closes = kind == ')' || kind == ']' || kind == '}';
    if (kind == TOKEN_END || kind == ';' || kind == TOKEN_ARROW || (closes && depth == 0))
        return true;
    switch (end) {
    case END_OF_WORD:
        return !is_in_word(reader) || (last && reader->token->is_spaced);
    case END_OF_ARGUMENT:
        return depth == 0 && kind == ',';
    case END_OF_LINE:
        return depth == 0 && last && reader->token->starts_line && !text_is(last->text, ",");
    default:
        return end == END_OF_HEADER && kind == '{';
    }
}

struct rule_node *read_pieces(struct reader *reader, enum piece_end end) {
    struct rule_node *first = NULL, *last = NULL;
    for (uint32_t depth = 0; !pieces_end(reader, end, last, depth);) {
        const int kind = reader->token->kind;
        depth += kind == '(' || kind == '[' || kind == '{';
        depth -= kind == ')' || kind == ']' || kind == '}';
        struct rule_node *piece = read_piece(reader, last);
        *(last ? &last->next : &first) = piece;
        last = piece;
    }
    if (!first) {
        reader_expected(reader,
                        end == END_OF_LINE ? "a replacement ('{}' for none)" : "a statement");
        first = reader_new_node(reader, PIECE_TEXT);
    }
    first->is_spaced = false;
    return first;
}

enum { SINGLE_NAME, NUMBERED_NAMES };

static void declare(struct reader *reader, const struct rule_node *name) {
    const struct rule_node *next = name->next;
    const bool is_stem =
        next && (text_is(next->text, "<") || (next->kind == PIECE_VALUE && !next->is_spaced));
    uint32_t *kind = table_slot(reader->arena, reader->declared, name->text);
    *kind = is_stem || *kind == NUMBERED_NAMES ? NUMBERED_NAMES : SINGLE_NAME;
}

/* The names of `.reg .b32 a, b<4>;`, but none in an initializer. */
static void declare_variables(struct reader *reader, const struct rule_node *piece) {
    bool is_wanted = true;
    for (uint32_t depth = 0; piece; piece = piece->next) {
        if (piece->kind == PIECE_NAME && is_wanted) {
            declare(reader, piece);
            is_wanted = false;
        }
        depth += text_is(piece->text, "{");
        depth -= text_is(piece->text, "}");
        is_wanted |= depth == 0 && text_is(piece->text, ",");
    }
}

/* An opcode is no name, even if a register is called `min`. */
static void protect_opcode(struct rule_node *piece) {
    if (text_is(piece->text, "@") && piece->next)
        for (piece = piece->next->next; piece && !piece->is_spaced;)
            piece = piece->next;
    if (piece && piece->kind == PIECE_NAME)
        piece->kind = PIECE_TEXT;
}

static bool take_label(struct reader *reader, struct rule_node *step) {
    const struct token *start = reader->token;
    const uint32_t names = reader->names.count;
    if (start->kind != TOKEN_WORD)
        return false;
    step->a = read_pieces(reader, END_OF_WORD);
    if (reader_take_if(reader, ":")) {
        step->kind = STEP_LABEL;
        declare(reader, step->a);
        return true;
    }
    reader->token = reader->failed ? reader->end : start;
    reader->names.count = names;
    return false;
}

static void read_ptx(struct reader *reader, struct rule_node *step, enum piece_end end) {
    const struct text first = token_text(reader, reader->token);
    const bool is_directive = reader->token->kind == TOKEN_DOT_WORD;
    step->kind = is_directive ? STEP_DIRECTIVE : STEP_INSTRUCTION;
    step->a = read_pieces(reader, end);
    if (!is_directive)
        protect_opcode(step->a);
    else if (space_named(first) != SPACE_GENERIC || text_is(first, ".reg"))
        declare_variables(reader, step->a);
}

static void read_macro_use(struct reader *reader, struct rule_node *step) {
    const uint32_t index = table_get(&reader->rules->macro_names, step->text);
    if (index == NO_INDEX) {
        reader_fail(reader, step->place.span, "no macro '%.*s' is defined before this",
                    TEXT_ARGS(step->text));
        return;
    }
    const struct macro macro = reader->rules->macros.items[index];
    uint32_t count;
    reader->token += 2;
    step->kind = STEP_MACRO;
    step->a = read_arguments(reader, ")", &count);
    step->b = macro.block;
    if (count != macro.parameter_count)
        reader_fail(reader, step->place.span, "'%.*s' takes %u argument%s, not %u",
                    TEXT_ARGS(step->text), macro.parameter_count,
                    macro.parameter_count == 1 ? "" : "s", count);
}

static void read_for(struct reader *reader, struct rule_node *step) {
    const uint32_t captures = reader->captures.count;
    const struct text name = read_capture_name(reader);
    step->kind = reader_take_if(reader, "in") ? STEP_FOR_ITEMS : STEP_FOR_COUNT;
    if (step->kind == STEP_FOR_COUNT && !reader_take_if(reader, "<"))
        reader_expected(reader, "'<' or 'in'");
    step->a = read_expression(reader);
    step->slot = reader_add_capture(reader, name);
    step->b = read_block(reader);
    reader->captures.count = captures;
}

static void read_each(struct reader *reader, struct rule_node *step) {
    const uint32_t captures = reader->captures.count;
    if (reader->owner != OWNER_RULE)
        reader_fail(reader, step->place.span, "'.each' belongs in a rule's own statements");
    step->kind = STEP_EACH;
    reader->rules->has_runs = true;
    step->slot = reader_add_capture(reader, read_capture_name(reader));
    step->b = read_block(reader);
    reader->captures.count = captures;
}

static void read_if(struct reader *reader, struct rule_node *step) {
    step->kind = STEP_IF;
    step->a = read_expression(reader);
    step->b = read_block(reader);
    if (!reader_take_if(reader, ".else"))
        return;
    reader_descend(reader);
    if (reader_take_if(reader, ".if"))
        read_if(reader, step->c = reader_new_node(reader, STEP_IF));
    else
        step->c = read_block(reader);
    reader->depth--;
}

static void read_let(struct reader *reader, struct rule_node *step) {
    const struct text name = read_capture_name(reader);
    reader_expect(reader, "=");
    step->kind = STEP_LET;
    step->a = read_expression(reader);
    step->slot = reader_add_capture(reader, name);
}

static void read_message(struct reader *reader, struct rule_node *step) {
    step->kind = text_is(step->text, ".note") ? STEP_NOTE : STEP_REFUSE;
    if (reader->token->kind != TOKEN_STRING) {
        reader_expected(reader, "a message in quotes");
        return;
    }
    const struct text quoted = token_text(reader, reader_take(reader));
    step->text = (struct text){quoted.data + 1, quoted.size - 2};
}

static bool is_at_macro_use(const struct reader *reader) {
    return reader->token->kind == TOKEN_WORD && reader_is_joined(reader, 1, '(') &&
           !reader_next_is(reader, "call");
}

static struct rule_node *read_step(struct reader *reader, enum piece_end end) {
    if (reader_next_is(reader, "{")) {
        struct rule_node *block = read_block(reader);
        block->operation = '{';
        return block;
    }
    struct rule_node *step = reader_new_node(reader, STEP_INSTRUCTION);
    if (reader_take_if(reader, ".for")) {
        read_for(reader, step);
    } else if (reader_take_if(reader, ".each")) {
        read_each(reader, step);
    } else if (reader_take_if(reader, ".if")) {
        read_if(reader, step);
    } else if (!take_label(reader, step)) {
        if (reader_take_if(reader, ".let"))
            read_let(reader, step);
        else if (reader_take_if(reader, ".refuse") || reader_take_if(reader, ".note"))
            read_message(reader, step);
        else if (is_at_macro_use(reader))
            read_macro_use(reader, step);
        else
            read_ptx(reader, step, end);
        reader_end_node(reader, step);
        if (!reader_take_if(reader, ";") && end != END_OF_LINE)
            reader_expected(reader, "';'");
    }
    return step;
}

static bool is_declared(const struct table *declared, struct text name) {
    return table_get(declared, name) != NO_INDEX ||
           table_get(declared, name_stem(name)) == NUMBERED_NAMES;
}

/* Names are resolved at the end of a block, since a label may be declared after its use. */
static void claim_names(struct reader *reader, uint32_t first) {
    uint32_t kept = first;
    for (uint32_t i = first; i < reader->names.count; i++) {
        struct rule_node *name = reader->names.items[i];
        if (is_declared(reader->declared, name->text))
            name->slot = reader->owner;
        else
            reader->names.items[kept++] = name;
    }
    reader->names.count = kept;
}

static struct rule_node *read_scope(struct reader *reader, enum piece_end end) {
    struct rule_node *block = reader_new_node(reader, STEP_BLOCK), **link = &block->a;
    struct table declared = {0}, *outer = reader->declared;
    const uint32_t names = reader->names.count, captures = reader->captures.count;
    reader->declared = &declared;
    reader_descend(reader);
    if (end == END_OF_LINE) {
        block->a = read_step(reader, end);
    } else {
        reader_expect(reader, "{");
        for (; reader->token != reader->end && !reader_next_is(reader, "}"); link = &(*link)->next)
            *link = read_step(reader, end);
        reader_expect(reader, "}");
    }
    claim_names(reader, names);
    block->operation = declared.count ? '{' : 0;
    reader->depth--;
    reader->declared = outer;
    reader->captures.count = captures;
    return block;
}

struct rule_node *read_block(struct reader *reader) {
    return read_scope(reader, END_OF_STATEMENT);
}

struct rule_node *read_line(struct reader *reader) {
    return read_scope(reader, END_OF_LINE);
}
