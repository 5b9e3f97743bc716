/* The fast path, which bypasses the grammar. Nine statements in ten are plain instructions or
 * labels, and this gives them the same IR in a third of the time. tests/unit/test_plain.c checks
 * that both paths agree. */
#include "parser/state.h"

/* The index of a register such as `%rd12`, or NO_INDEX if it takes the full search. */
static ALWAYS_INLINE uint32_t recent_register(struct parser *parser, const struct part *name) {
    struct recent_range *recent =
        &parser->scope.recent[name->stem * 0x9e3779b1U >> (32 - RECENT_RANGE_BITS)];
    if (recent->stem != name->stem) {
        if (!scope_recall_range(parser, parser_text(parser, name->span), recent))
            return NO_INDEX;
        recent->stem = name->stem;
    }
    if (name->number >= recent->range)
        return NO_INDEX;
    return number_register(
        parser, &parser->scope.near_slots.items[recent->first_slot + name->number], recent->symbol);
}

static inline struct operand new_operand(struct span span, uint32_t kind, uint32_t value) {
    return (struct operand){span.start, value, (span.end - span.start) & LIMIT_OPERAND_BYTES,
                            kind & 31, 0};
}

static void set_other_scalar(struct parser *parser, const struct part *part,
                             struct operand *operand) {
    const bool has_sign = part->kind == '!' || part->kind == '-';
    const struct span bare = {part->span.start + has_sign, part->span.end};
    if (part->kind == '_') {
        *operand = new_operand(part->span, OPERAND_SINK, 0);
    } else if (part->kind == TOKEN_WORD || part->kind == '!') {
        *operand = new_operand(part->span, OPERAND_REGISTER, 0);
        operand->flags = has_sign ? OPERAND_NOT : 0;
        scope_resolve(parser, parser_text(parser, bare), operand);
        if (operand->kind == OPERAND_FORWARD)
            scope_place_forward(parser, (uint32_t)(operand - parser->draft.operands.items));
    } else {
        struct constant value =
            constant_literal(parser, has_sign ? TOKEN_INTEGER : part->kind, bare);
        value.bits = has_sign ? -value.bits : value.bits;
        *operand = new_operand(part->span, value.kind, 0);
        set_constant(parser, operand, value);
    }
}

/* True for a register of a range, or a short integer. */
static ALWAYS_INLINE bool set_scalar(struct parser *parser, const struct part *part,
                                     struct operand *operand) {
    const uint32_t reg = part->stem ? recent_register(parser, part) : NO_INDEX;
    if (reg != NO_INDEX) {
        *operand = new_operand(part->span, OPERAND_REGISTER, reg);
    } else if (!part->stem && part->number != NO_INDEX) {
        *operand = new_operand(part->span, OPERAND_INTEGER, part->number);
    } else {
        set_other_scalar(parser, part, operand);
        return false;
    }
    return true;
}

/* Has no opcode if the word is none. */
static ALWAYS_INLINE struct known_opcode recent_opcode(struct parser *parser,
                                                       const struct plain_instruction *plain) {
    const uint64_t *words = plain->opcode_words;
    const uint64_t hash = words[0] * UINT64_C(0x9e3779b97f4a7c15) +
                          (words[1] + words[2]) * UINT64_C(0xc2b2ae3d27d4eb4f);
    struct recent_opcode *recent = &parser->recent_opcodes[hash >> parser->recent_opcode_shift];
    if (words[0] && recent->words[0] == words[0] && recent->words[1] == words[1] &&
        recent->words[2] == words[2])
        return recent->known;
    if (!lexer_is_opcode(&parser->lexer, plain->opcode))
        return (struct known_opcode){0};
    *recent = (struct recent_opcode){
        {words[0], words[1], words[2]},
        intern_opcode(parser, parser_text(parser, plain->opcode), plain->opcode)};
    return recent->known;
}

static void add_plain(struct parser *parser, const struct plain_instruction *plain,
                      const struct opcode *opcode) {
    struct draft *draft = &parser->draft;
    VECTOR_RESERVE(parser->work, &draft->operands, 2 * MOST_PARTS);
    struct operand *items = draft->operands.items + draft->operands.count;
    struct operand *operands = items + plain->item_count;
    draft->operands.count += plain->item_count + plain->operand_count;
    bool is_anonymous = true;
    for (uint32_t i = 0; i < plain->item_count; i++)
        is_anonymous &= set_scalar(parser, &plain->items[i], &items[i]);
    for (uint32_t i = 0, item = plain->guarded; i < plain->operand_count; i++) {
        const struct part *part = &plain->operands[i];
        if (!part->count) {
            is_anonymous &= set_scalar(parser, part, &operands[i]);
            continue;
        }
        const uint32_t kind = part->kind == ']'   ? OPERAND_ADDRESS
                              : part->kind == '}' ? OPERAND_VECTOR
                                                  : OPERAND_PAIR;
        operands[i] =
            new_operand(part->span, kind, part->count << 16 | (plain->item_count + i - item));
        item += part->count;
    }
    parser->has_instruction = true;
    draft->call_count += opcode->mnemonic == OP_CALL;
    VECTOR_PUSH(parser->work, &draft->statements,
                (struct statement){.span = plain->span,
                                   .opcode = opcode,
                                   .operand_count = plain->operand_count,
                                   .nested_count = (uint16_t)plain->item_count,
                                   .kind = STATEMENT_INSTRUCTION,
                                   .guarded = plain->guarded,
                                   .is_compact = true,
                                   .is_anonymous = is_anonymous});
}

static bool add_plain_label(struct parser *parser) {
    struct span name;
    if (!lexer_plain_label(&parser->lexer, &name))
        return false;
    add_label(parser, name);
    add_statement(parser, STATEMENT_LABEL, (struct span){name.start, name.end + 1});
    return true;
}

static void add_plain_instructions(struct parser *parser) {
    struct plain_instruction plain;
    while (!parser->stopped && lexer_plain_opcode(&parser->lexer, &plain)) {
        const struct known_opcode known = recent_opcode(parser, &plain);
        const bool is_wanted = known.is_wanted || !parser->has_instruction;
        if (!known.opcode)
            return;
        if (!is_wanted && lexer_skip_operands(&parser->lexer, &plain))
            continue;
        if (!lexer_plain_operands(&parser->lexer, &plain))
            return;
        if (is_wanted)
            add_plain(parser, &plain, known.opcode);
    }
}

void add_plain_statements(struct parser *parser) {
    do {
        add_plain_instructions(parser);
        parser->first_operand = parser->draft.operands.count;
    } while (!parser->stopped && add_plain_label(parser));
}
