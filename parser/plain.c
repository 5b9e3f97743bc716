/* The fast path, which bypasses the grammar. Nine statements in ten are plain instructions or
 * labels, and this gives them the same IR in a third of the time. It is also where an outline omits
 * instructions. tests/unit/test_plain.c checks that both paths agree. */
#include "parser/state.h"

/* The range that declares a register such as `%rd12`, or NULL if it takes the full search. */
static ALWAYS_INLINE const struct recent_range *recent_range(struct parser *parser,
                                                             const struct part *name) {
    struct recent_range *recent =
        &parser->scope.recent[name->stem * 0x9e3779b1U >> (32 - RECENT_RANGE_BITS)];
    if (recent->stem != name->stem) {
        if (!scope_recall_range(parser, parser_text(parser, name->span), recent))
            return NULL;
        recent->stem = name->stem;
    }
    return name->number < recent->range ? recent : NULL;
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
    const struct recent_range *range = part->stem ? recent_range(parser, part) : NULL;
    if (range) {
        uint32_t *slot = &parser->scope.near_slots.items[range->first_slot + part->number];
        *operand =
            new_operand(part->span, OPERAND_REGISTER, number_register(parser, slot, range->symbol));
    } else if (!part->stem && part->number != NO_INDEX) {
        *operand = new_operand(part->span, OPERAND_INTEGER, part->number);
    } else {
        set_other_scalar(parser, part, operand);
        return false;
    }
    return true;
}

/* The result has no opcode if the word is not one. */
static ALWAYS_INLINE struct known_opcode recent_opcode(struct parser *parser,
                                                       const struct plain_instruction *plain) {
    const uint64_t *words = plain->opcode_words;
    const uint64_t hash = words[0] * UINT64_C(0x9e3779b97f4a7c15) +
                          (words[1] + words[2]) * UINT64_C(0xc2b2ae3d27d4eb4f);
    struct recent_opcode *recent = &parser->recent_opcodes[hash >> (64 - OPCODE_CACHE_BITS)];
    if (words[0] && recent->words[0] == words[0] && recent->words[1] == words[1] &&
        recent->words[2] == words[2])
        return recent->known;
    if (!lexer_is_opcode(&parser->lexer, plain->opcode))
        return (struct known_opcode){0};
    const uint32_t known_count = parser->opcodes.list.count;
    *recent = (struct recent_opcode){
        {words[0], words[1], words[2]},
        parser_intern_opcode(parser, parser_text(parser, plain->opcode), plain->opcode)};
    /* A thread meets functions in the order of the text, so some thread keeps the first use. */
    const bool is_first_use = parser->opcodes.list.count > known_count;
    return (struct known_opcode){recent->known.opcode, recent->known.is_wanted || is_first_use};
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
                                   .is_anonymous = is_anonymous});
}

/* A global address in 32 bits needs an old header, so an outline keeps it. */
static bool has_narrow_address(struct parser *parser, const struct plain_instruction *plain,
                               const struct opcode *opcode) {
    if (!(opcode->effects & EFFECT_FULL_ADDRESS) ||
        (opcode->spaces[0] > SPACE_GLOBAL && opcode->spaces[1] != SPACE_GLOBAL))
        return false;
    const char *text = parser->lexer.text, *end = text + plain->span.end;
    for (const char *at = text + plain->opcode.end; (at = memchr(at, '[', (size_t)(end - at)));) {
        struct part name = {0};
        lexer_plain_register(&parser->lexer, (uint32_t)(++at - text), &name);
        const struct recent_range *range = name.stem ? recent_range(parser, &name) : NULL;
        if (!range || type_size(parser->draft.symbols.items[range->symbol].variable->type) < 8)
            return true;
    }
    return false;
}

static bool may_omit(const struct parser *parser) {
    return parser->has_instruction && !parser->has_confusing_name;
}

/* Whether the outline that is being added to has a statement at `start`. */
static ALWAYS_INLINE bool is_in_outline(struct parser *parser, uint32_t start) {
    while (parser->outline_next < parser->outline_last && parser->outline_next->span.start < start)
        parser->outline_next++;
    return parser->outline_next->span.start == start;
}

/* For an instruction whose opcode is not wanted. If it can be left out, sets where it ends. */
static ALWAYS_INLINE bool can_omit(struct parser *parser, struct plain_instruction *plain,
                                   const struct opcode *opcode) {
    const struct lexer *lexer = &parser->lexer;
    if (parser->filter)
        return may_omit(parser) && (!plain->guarded || plain->items[0].stem == 'p') &&
               lexer_simple_operands(lexer, plain) && !has_narrow_address(parser, plain, opcode);
    const uint32_t start = plain->span.start;
    /* If the outline omitted it too, it is known to be plain. */
    const char *end = is_in_outline(parser, start)
                          ? NULL
                          : memchr(lexer->text + start, ';', lexer->limit - start);
    plain->span.end = end ? (uint32_t)(end + 1 - lexer->text) : 0;
    return end != NULL;
}

/* In an edited text, moves past what the earlier outline omitted, up to its next statement. */
static void skip_known_gap(struct parser *parser) {
    const struct source *source = parser->module->source;
    const struct segment *const last = source->segments + source->segment_count - 1;
    struct lexer *lexer = &parser->lexer;
    while (parser->segment < last && parser->segment[1].start <= lexer->cursor)
        parser->segment++;
    const struct segment *segment = parser->segment;
    const uint32_t origin = segment->origin + (lexer->cursor - segment->start);
    if (!segment->copied || !may_omit(parser) || is_in_outline(parser, origin))
        return;
    const struct span next = parser->outline_next->span;
    uint32_t end =
        segment < last && segment[1].start < lexer->limit ? segment[1].start : lexer->limit;
    if (next.start > origin && lexer->cursor + (next.start - origin) < end)
        end = lexer->cursor + (next.start - origin);
    lexer->cursor = end;
    parser->draft.is_outline = true;
}

static void add_plain_instructions(struct parser *parser) {
    struct plain_instruction plain;
    if (parser->segment)
        skip_known_gap(parser);
    while (!parser->stopped && lexer_plain_opcode(&parser->lexer, &plain)) {
        const struct known_opcode known = recent_opcode(parser, &plain);
        if (!known.opcode)
            return;
        if (!known.is_wanted && can_omit(parser, &plain, known.opcode)) {
            parser->draft.is_outline = true;
            parser->lexer.cursor = plain.span.end;
        } else if (lexer_plain_operands(&parser->lexer, &plain)) {
            add_plain(parser, &plain, known.opcode);
            if (parser->segment)
                skip_known_gap(parser);
        } else {
            return;
        }
    }
}

static bool add_plain_label(struct parser *parser) {
    struct span name;
    if (!lexer_plain_label(&parser->lexer, &name))
        return false;
    if (parser->filter ? may_omit(parser) && name_is_block_label(parser_text(parser, name))
                       : parser->load.omits_labels && !is_in_outline(parser, name.start)) {
        parser->draft.is_outline = true;
        return true;
    }
    parser_add_label(parser, name);
    parser_add_statement(parser, STATEMENT_LABEL, (struct span){name.start, name.end + 1});
    return true;
}

void parser_add_plain_statements(struct parser *parser) {
    do {
        add_plain_instructions(parser);
        parser->first_operand = parser->draft.operands.count;
    } while (!parser->stopped && add_plain_label(parser));
}
