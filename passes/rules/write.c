/* Writes a replacement: fills in its captures, runs its loops, and makes its own names fresh. */
#include "analysis/legality.h"
#include "isa/floats.h"
#include "lexer/lexer.h"
#include "passes/rules/expansion.h"

#include <inttypes.h>
#include <string.h>

static bool ends_with(const struct builder *out, char byte) {
    return out->size && out->data[out->size - 1] == byte;
}

/* Two '!' cancel, and the editor gives each line its end. */
static void put(struct expansion *expansion, struct text text) {
    if (text.size && text.data[0] == '!' && ends_with(&expansion->out, '!')) {
        expansion->out.size--;
        text = (struct text){text.data + 1, text.size - 1};
    }
    while (text.size)
        builder_append(&expansion->out, text_split(&text, '\r'));
}

static void put_source(struct expansion *expansion, uint32_t start, uint32_t end) {
    put(expansion, module_text(expansion->module, (struct span){start, end}));
}

/* `%t` becomes `%fix1_t` in a rule, and `%fix1m0_t` in the first macro. */
static void put_fresh(struct expansion *expansion, uint32_t owner, struct text name) {
    const size_t sign = name.data[0] == '%' || name.data[0] == '$';
    struct builder *out = &expansion->out;
    builder_append(out, (struct text){name.data, sign});
    builder_number(out, "fix", expansion->generation);
    if (owner >= OWNER_MACRO)
        builder_number(out, "m", owner - OWNER_MACRO);
    builder_puts(out, owner == OWNER_ENGINE ? "x_" : "_");
    builder_append(out, (struct text){name.data + sign, name.size - sign});
}

static void put_name(struct expansion *expansion, const struct rule_node *name) {
    const struct rules *rules = expansion->rules;
    const uint32_t index =
        name->slot == NO_INDEX ? table_get(&rules->definition_names, name->text) : NO_INDEX;
    if (index != NO_INDEX) {
        VECTOR_PUSH(expansion->arena, &expansion->definitions, index);
        builder_puts(&expansion->out, rules->definitions.items[index].given_name);
    } else if (name->slot == NO_INDEX || name->slot == OWNER_DEFINITION) {
        if (!expansion->function && name->slot == NO_INDEX)
            VECTOR_PUSH(expansion->arena, &expansion->other_names, name->text);
        put(expansion, name->text);
    } else {
        put_fresh(expansion, name->slot, name->text);
    }
}

static uint32_t operand_index(const struct statement *statement, const struct operand *operand) {
    return (uint32_t)(operand - statement->operands + statement->nested_count);
}

static void put_copy_name(struct expansion *expansion, const struct operand *operand) {
    put_fresh(expansion, OWNER_ENGINE, text_of("%old"));
    builder_printf(&expansion->out, "%u", operand_index(expansion->statement, operand));
}

/* Notes the reads and writes within an operand. If the sources have copies, writes the text from
 * `cursor` on up to the last of them, and returns where that ends. */
static uint32_t put_copies(struct expansion *expansion, const struct operand *operand,
                           uint32_t cursor) {
    if (!expansion->uses)
        return cursor;
    for (uint32_t i = 0; operand_is_compound(operand) && i < operand_count(operand); i++)
        cursor = put_copies(expansion, &operand_items(operand)[i], cursor);
    const enum operand_use use = expansion->uses[operand_index(expansion->statement, operand)];
    if (use == USE_OVERWRITES && !expansion->first_write)
        expansion->first_write = expansion->marks.count;
    if (use == USE_OVERWRITTEN)
        expansion->last_read = expansion->marks.count;
    if (use != USE_OVERWRITTEN || !expansion->reads_copies)
        return cursor;
    const struct span name = operand_name_span(&expansion->function->body, operand);
    put_source(expansion, cursor, name.start);
    put_copy_name(expansion, operand);
    return name.end;
}

static void put_operand(struct expansion *expansion, struct rule_value value) {
    struct span span = operand_span(value.operand);
    if (value.lacks_sign)
        span.start = operand_name_span(&expansion->function->body, value.operand).start;
    put_source(expansion, put_copies(expansion, value.operand, span.start), span.end);
    if (value.number)
        builder_printf(&expansion->out, "+%" PRId64, value.number);
}

/* The last type in the opcode of the statement that is being written: .f64 after `cvt.rn.f32.f64`.
 */
static enum type type_being_written(struct expansion *expansion) {
    const struct text out = builder_text(&expansion->out);
    const uint32_t count = expansion->marks.count;
    if (!count || expansion->marks.items[count - 1].offset >= out.size)
        return TYPE_NONE;
    struct lexer lexer = {out.data, expansion->marks.items[count - 1].offset, (uint32_t)out.size,
                          false};
    struct span token;
    enum type last = TYPE_NONE;
    for (int kind; (kind = lexer_next(&lexer, &token)) != TOKEN_END && kind != ',';) {
        struct text words = {out.data + token.start, token.end - token.start};
        while (words.size && memchr(out.data + token.start, '.', token.end - token.start)) {
            const enum type type = type_spelled(text_split(&words, '.'));
            last = type ? type : last;
        }
    }
    return last;
}

/* A constant keeps its spelling where that is sure to keep its value. Elsewhere it would not:
 * -8 from a .u32 is another number in a .u64 or in `?b/2`, and ptxas neither negates a 0f constant
 * nor widens it. */
static void put_constant(struct expansion *expansion, struct rule_value value,
                         bool is_in_arithmetic) {
    const struct constant spelled = constant_of_operand(&expansion->function->body, value.operand);
    const struct text text = module_text(expansion->module, operand_span(value.operand));
    enum type type = operand_type(expansion->function, expansion->statement, value.operand);
    const enum type written = type_being_written(expansion);
    uint64_t bits = constant_in_type(spelled, type).bits;
    const bool widens = type == TYPE_F32 && (is_in_arithmetic || written == TYPE_F64);
    const bool is_plain =
        !is_in_arithmetic && (written == type || written == TYPE_NONE ||
                              (spelled.kind == OPERAND_INTEGER
                                   ? type_bits(written) <= type_bits(type) || bits == spelled.bits
                                   : bits == spelled.bits && !widens));
    if (is_plain || type == TYPE_NONE) {
        /* `?n*2` must double all of `1+2`. */
        const bool is_expression =
            1 + strspn(text.data + 1, "0123456789abcdefABCDEFxXU.") < text.size;
        builder_puts(&expansion->out, is_expression ? "(" : "");
        put(expansion, text);
        builder_puts(&expansion->out, is_expression ? ")" : "");
        return;
    }
    if (widens)
        bits = float_bits(&FORMAT_F64, float_value(&FORMAT_F32, bits));
    if (spelled.kind != OPERAND_INTEGER && type_class(type) != CLASS_FLOAT && !is_in_arithmetic)
        type = type_of(CLASS_FLOAT, type_bits(type));
    constant_write(&expansion->out, bits, widens ? TYPE_F64 : type);
}

static bool is_captured_constant(struct rule_value value) {
    return value.kind == VALUE_OPERAND && operand_is_constant(value.operand) && !value.number;
}

static bool is_operator(char byte) {
    return byte && strchr("+-*/%<>=&|^~?:", byte);
}

static bool is_beside_operator(const struct builder *out, const struct rule_node *next) {
    size_t size = out->size;
    while (size && (out->data[size - 1] == ' ' || out->data[size - 1] == '('))
        size--;
    while (next && text_is(next->text, ")"))
        next = next->next;
    return (size && is_operator(out->data[size - 1])) ||
           (next && next->kind == PIECE_TEXT && next->text.size && is_operator(next->text.data[0]));
}

static void put_this(struct expansion *expansion) {
    const struct statement *statement = expansion->statement;
    uint32_t cursor = statement_opcode_word(expansion->module, statement, 0).start;
    for (uint32_t i = 0; i < statement->operand_count; i++)
        cursor = put_copies(expansion, &statement->operands[i], cursor);
    put_source(expansion, cursor, statement->span.end - 1);
}

/* The `()` of a call is present, although it has no items. */
static bool is_absent(struct rule_value value) {
    return value.kind == VALUE_NONE || (value.kind == VALUE_LIST && value.number == 0);
}

static void put_items(struct expansion *expansion, struct rule_value value) {
    builder_puts(&expansion->out, value.kind == VALUE_VECTOR ? "{" : "");
    const size_t start = expansion->out.size;
    for (int64_t i = 0; i < value.number && expansion->out.size <= LIMIT_RULE_STEPS; i++) {
        if (is_absent(value.items[i]))
            continue;
        builder_puts(&expansion->out, expansion->out.size > start ? ", " : "");
        write_value(expansion, value.items[i]);
    }
    builder_puts(&expansion->out, value.kind == VALUE_VECTOR ? "}" : "");
}

void write_value(struct expansion *expansion, struct rule_value value) {
    if (value.kind == VALUE_WORDS)
        put(expansion, value.words);
    if (is_captured_constant(value))
        put_constant(expansion, value, false);
    else if (value.kind == VALUE_OPERAND)
        put_operand(expansion, value);
    if (value.kind == VALUE_THIS)
        put_this(expansion);
    if (value.kind == VALUE_PIECES)
        write_pieces(expansion, value.pieces, value.frame);
    if (value.kind == VALUE_INTEGER || value.is_numbered)
        builder_printf(&expansion->out, "%" PRId64, value.number);
    if (value.kind >= VALUE_VECTOR)
        put_items(expansion, value);
}

/* An absent operand takes a ',' or '|' along: the one before it, or else the one after. Returns
 * the last piece that is dealt with. */
static const struct rule_node *drop_separator(struct builder *out, const struct rule_node *piece) {
    if (ends_with(out, ',') || ends_with(out, '|')) {
        out->size--;
        return piece;
    }
    return piece->next && text_is(piece->next->text, ",") ? piece->next : piece;
}

void write_pieces(struct expansion *expansion, const struct rule_node *piece,
                  const struct rule_value *frame) {
    const uint32_t depth = expansion->depth;
    for (; piece && expansion_enter(expansion, piece); piece = piece->next) {
        const struct rule_value value = piece->kind == PIECE_VALUE
                                            ? evaluate(expansion, piece->a, frame)
                                            : (struct rule_value){0};
        if (piece->kind == PIECE_VALUE && is_absent(value)) {
            piece = piece->operation ? piece : drop_separator(&expansion->out, piece);
        } else {
            builder_puts(&expansion->out, piece->is_spaced ? " " : "");
            builder_puts(&expansion->out, piece->operation ? "." : "");
            if (is_captured_constant(value))
                put_constant(expansion, value, is_beside_operator(&expansion->out, piece->next));
            else if (piece->kind == PIECE_VALUE)
                write_value(expansion, value);
            else if (piece->kind == PIECE_NAME)
                put_name(expansion, piece);
            else
                put(expansion, piece->text);
        }
        expansion->depth = depth;
    }
    expansion->depth = depth;
}

static void new_line(struct expansion *expansion) {
    builder_puts(&expansion->out, "\n");
    builder_repeat(&expansion->out, '\t', expansion->indent);
}

static void write_steps(struct expansion *expansion, const struct rule_node *step,
                        struct rule_value *frame);

static void write_block(struct expansion *expansion, const struct rule_node *block,
                        struct rule_value *frame) {
    const bool has_braces = block->operation == '{';
    if (has_braces) {
        new_line(expansion);
        builder_puts(&expansion->out, "{");
    }
    expansion->indent += has_braces;
    write_steps(expansion, block->a, frame);
    expansion->indent -= has_braces;
    if (has_braces) {
        new_line(expansion);
        builder_puts(&expansion->out, "}");
    }
}

static void write_loop(struct expansion *expansion, const struct rule_node *step,
                       struct rule_value *frame) {
    const bool counts = step->kind == STEP_FOR_COUNT;
    const struct rule_value items =
        counts ? (struct rule_value){0} : evaluate(expansion, step->a, frame);
    const int64_t count = counts ? evaluate_integer(expansion, step->a, frame) : value_count(items);
    for (int64_t i = 0; i < count && !expansion->fault; i++) {
        frame[step->slot] =
            counts ? (struct rule_value){.kind = VALUE_INTEGER, .number = i} : value_item(items, i);
        write_steps(expansion, step->b, frame);
    }
}

static void write_run(struct expansion *expansion, const struct rule_node *step,
                      struct rule_value *frame) {
    const struct statement *current = expansion->statement;
    if (!current)
        expansion_fail(expansion, step, "there is no instruction here for '.each' to start at");
    else if (expansion->run.count == 0)
        expansion_find_run(expansion);
    /* The copies of sources are those of one instruction, so a run has none. */
    expansion->uses = NULL;
    expansion->last_read = 0;
    struct rule_value inner[LIMIT_RULE_CAPTURES];
    memcpy(inner, frame, step->slot * sizeof *inner);
    for (uint32_t i = 0; i < expansion->run.count; i++) {
        expansion->statement = expansion->run.items[i].statement;
        memcpy(inner, expansion->run.items[i].captures,
               expansion->rule->slot_count * sizeof *inner);
        inner[step->slot] = (struct rule_value){.kind = VALUE_INTEGER, .number = i};
        write_steps(expansion, step->b, inner);
    }
    expansion->statement = current;
}

static void write_macro(struct expansion *expansion, const struct rule_node *step,
                        const struct rule_value *frame) {
    struct rule_value inner[LIMIT_RULE_CAPTURES], *next = inner;
    for (const struct rule_node *argument = step->a; argument; argument = argument->next)
        *next++ = evaluate(expansion, argument, frame);
    write_steps(expansion, step->b, inner);
}

static void write_step(struct expansion *expansion, const struct rule_node *step,
                       struct rule_value *frame) {
    switch (step->kind) {
    case STEP_BLOCK:
        write_block(expansion, step, frame);
        break;
    case STEP_FOR_COUNT:
    case STEP_FOR_ITEMS:
        write_loop(expansion, step, frame);
        break;
    case STEP_EACH:
        write_run(expansion, step, frame);
        break;
    case STEP_IF:
        write_steps(expansion, evaluate_condition(expansion, step->a, frame) ? step->b : step->c,
                    frame);
        break;
    case STEP_LET:
        frame[step->slot] = evaluate(expansion, step->a, frame);
        break;
    case STEP_MACRO:
        write_macro(expansion, step, frame);
        break;
    case STEP_REFUSE:
        expansion_fail(expansion, step, "%.*s", TEXT_ARGS(step->text));
        break;
    case STEP_NOTE:
        expansion->note = step;
        break;
    default:
        new_line(expansion);
        VECTOR_PUSH(expansion->arena, &expansion->marks,
                    (struct mark){(uint32_t)expansion->out.size, step});
        write_pieces(expansion, step->a, frame);
        builder_puts(&expansion->out, step->kind == STEP_LABEL ? ":" : ";");
        expansion->has_label |= step->kind == STEP_LABEL;
    }
}

static void write_steps(struct expansion *expansion, const struct rule_node *step,
                        struct rule_value *frame) {
    const uint32_t depth = expansion->depth;
    for (; step && expansion_enter(expansion, step); step = step->next) {
        write_step(expansion, step, frame);
        expansion->depth = depth;
    }
    expansion->depth = depth;
}

/* ---- A destination that is also a source ---- */

static struct text register_key(const struct operand *operand) {
    return (struct text){(const char *)&operand->value, sizeof operand->value};
}

static void mark_written(struct expansion *expansion, const struct operand *operand,
                         enum operand_use *uses, struct table *written) {
    for (uint32_t i = 0; operand->kind >= OPERAND_VECTOR && i < operand_count(operand); i++)
        mark_written(expansion, &operand_items(operand)[i], uses, written);
    if (operand->kind != OPERAND_REGISTER)
        return;
    uses[operand_index(expansion->statement, operand)] = USE_OVERWRITES;
    *table_slot(expansion->arena, written, register_key(operand)) = 0;
}

/* NULL if the instruction reads none of the registers that it writes. */
static const enum operand_use *find_uses(struct expansion *expansion) {
    const struct statement *statement = expansion->statement;
    const struct operand *first = statement->operands - statement->nested_count;
    const uint32_t count = statement->nested_count + statement->operand_count;
    enum operand_use *uses = NEW_ARRAY(expansion->arena, enum operand_use, count);
    struct table written = {0};
    if (statement_result(statement))
        mark_written(expansion, statement_result(statement), uses, &written);
    const struct form *form = statement->opcode->effects & EFFECT_MORE_RESULTS
                                  ? instruction_form(expansion->function, statement)
                                  : NULL;
    for (uint32_t i = 1; form && i < form->role_count; i++)
        if (form->roles[i].flags & ROLE_OUT)
            mark_written(expansion, &statement->operands[i], uses, &written);
    bool overlaps = false;
    for (uint32_t i = 0; i < count; i++) {
        if (first[i].kind != OPERAND_REGISTER || uses[i] == USE_OVERWRITES ||
            table_get(&written, register_key(&first[i])) == NO_INDEX)
            continue;
        uses[i] = USE_OVERWRITTEN;
        overlaps = true;
    }
    return overlaps ? uses : NULL;
}

static void write_copy(struct expansion *expansion, const struct rule *rule,
                       const struct operand *operand) {
    const struct body *body = &expansion->function->body;
    const struct span name = operand_name_span(body, operand);
    const struct symbol *symbol = operand_symbol(body, operand);
    struct builder *out = &expansion->out;
    if (symbol->kind != SYMBOL_VARIABLE) {
        expansion_fail(expansion, rule->replacement,
                       "'%.*s' needs a copy before the rule overwrites it, and is not declared",
                       TEXT_ARGS(module_text(expansion->module, name)));
        return;
    }
    const struct variable *variable = symbol->variable;
    const uint32_t bits = type_bits(variable->type), length = variable->vector_length;
    const char *vector = length > 1 ? text_format(expansion->arena, ".v%u", length) : "";
    builder_printf(out, "\n\t.reg %s%s%s ", vector, *vector ? " " : "", type_name(variable->type));
    put_copy_name(expansion, operand);
    /* There is no mov.b8. */
    builder_printf(out, ";\n\t%s%s%s ", bits == 8 ? "cvt.u8" : "mov", vector,
                   type_name(bits == 1   ? TYPE_PRED
                             : bits == 8 ? TYPE_U8
                                         : type_of(CLASS_BITS, bits)));
    put_copy_name(expansion, operand);
    builder_printf(out, ", %.*s;", TEXT_ARGS(module_text(expansion->module, name)));
}

/* ---- Whole replacements ---- */

/* The guard becomes a branch around the statements, as they may overwrite its predicate. */
static void write_scope(struct expansion *expansion, const struct rule *rule,
                        const struct operand *guard, struct rule_value *frame) {
    const struct statement *statement = expansion->statement;
    expansion->out.size = expansion->marks.count = 0;
    expansion->indent = 1;
    builder_puts(&expansion->out, "{");
    if (guard) {
        builder_puts(&expansion->out, "\n\t@!");
        put_source(expansion, guard->start, operand_span(guard).end);
        builder_puts(&expansion->out, " bra ");
        put_fresh(expansion, OWNER_ENGINE, text_of("$skip;"));
    }
    /* The guard is stored first, and the branch has read it. */
    const uint32_t count = statement ? statement->nested_count + statement->operand_count : 0;
    for (uint32_t i = guard != NULL; expansion->reads_copies && i < count; i++)
        if (expansion->uses[i] == USE_OVERWRITTEN)
            write_copy(expansion, rule, statement->operands - statement->nested_count + i);
    write_steps(expansion, rule->replacement->a, frame);
    if (guard) {
        builder_puts(&expansion->out, "\n");
        put_fresh(expansion, OWNER_ENGINE, text_of("$skip:"));
    }
    builder_puts(&expansion->out, "\n}");
}

/* One instruction needs no braces, and can take the guard itself. */
static void unwrap_single(struct expansion *expansion, const struct operand *guard) {
    const struct mark only = expansion->marks.items[0];
    const struct text written = builder_text(&expansion->out);
    const char *start = written.data + only.offset;
    const char *end = memrchr(written.data, ';', written.size);
    if (only.step->kind != STEP_INSTRUCTION || (guard && *start == '@'))
        return;
    expansion->out = (struct builder){.arena = expansion->arena};
    if (guard)
        put_source(expansion, expansion->statement->span.start,
                   statement_opcode_word(expansion->module, expansion->statement, 0).start);
    builder_append(&expansion->out, (struct text){start, (size_t)(end + 1 - start)});
    expansion->marks.items[0].offset = 0;
}

void write_replacement(struct expansion *expansion, const struct rule *rule,
                       struct rule_value *frame) {
    const struct statement *statement = expansion->statement;
    const struct operand *guard = statement && !rule->guard ? statement_guard(statement) : NULL;
    expansion->uses = statement ? find_uses(expansion) : NULL;
    write_scope(expansion, rule, guard, frame);
    /* A label may start a loop, in which any read can follow any write. */
    if (expansion->first_write && expansion->last_read &&
        (expansion->last_read > expansion->first_write || expansion->has_label)) {
        expansion->reads_copies = true;
        write_scope(expansion, rule, guard, frame);
    } else if (expansion->marks.count == 0) {
        expansion->out.size = 0;
    } else if (expansion->marks.count == 1 && !expansion->fault) {
        unwrap_single(expansion, guard);
    }
}

void write_definition(struct expansion *expansion, const struct definition *definition) {
    struct rule_value frame[LIMIT_RULE_CAPTURES];
    VECTOR_PUSH(expansion->arena, &expansion->marks, (struct mark){0, definition->head});
    write_pieces(expansion, definition->head, frame);
    builder_puts(&expansion->out, definition->body ? "\n{" : ";");
    expansion->indent = 1;
    write_steps(expansion, definition->body ? definition->body->a : NULL, frame);
    builder_puts(&expansion->out, definition->body ? "\n}" : "");
}
