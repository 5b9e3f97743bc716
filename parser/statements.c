/* Statements, the header directives, and the finished body. */
#include "parser/state.h"

#include <string.h>

bool outline_keeps_all(const struct opcode_filter *filter, const struct opcode *opcode) {
    if (!filter || opcode->mnemonic == OP_CALL || opcode->mnemonic == OP_BAR ||
        opcode->mnemonic == OP_BARRIER)
        return true;
    for (uint32_t i = 1; i < opcode->form_count; i++)
        if (!requirement_equal(&opcode->forms[i].needs, &opcode->forms[0].needs))
            return true;
    /* A jump needs its label, and labels are left to module_load_some. */
    return filter->wants && !(opcode->effects & EFFECT_JUMPS) &&
           filter->wants(filter->context, opcode);
}

static const struct opcode *decode(const struct parser *parser, struct text spelling) {
    const struct opcode_set *known = parser->earlier ? &parser->earlier->opcodes : NULL;
    const uint32_t index = known ? table_get(&known->indices, spelling) : NO_INDEX;
    return index == NO_INDEX ? opcode_decode(parser->opcode_arena, spelling)
                             : known->list.items[index];
}

struct known_opcode parser_intern_opcode(struct parser *parser, struct text spelling,
                                         struct span span) {
    uint32_t index = table_get(&parser->module_opcodes->indices, spelling);
    if (index != NO_INDEX)
        return (struct known_opcode){parser->module_opcodes->list.items[index],
                                     !parser->load.wanted || parser->load.wanted[index]};
    index = table_get(&parser->opcodes.indices, spelling);
    const struct opcode *opcode =
        index != NO_INDEX ? parser->opcodes.list.items[index] : decode(parser, spelling);
    if (opcode->modifier_count > LIMIT_MODIFIERS)
        parser_over_limit(parser, span, "modifiers on one opcode", LIMIT_MODIFIERS);
    else if (index == NO_INDEX)
        opcode_set_add(parser->work, &parser->opcodes, opcode);
    return (struct known_opcode){opcode, outline_keeps_all(parser->filter, opcode)};
}

void opcode_set_add(struct arena *arena, struct opcode_set *set, const struct opcode *opcode) {
    uint32_t *index = table_slot(arena, &set->indices, opcode->spelling);
    if (*index != NO_INDEX)
        return;
    *index = set->list.count;
    VECTOR_PUSH(arena, &set->list, opcode);
}

void parser_extend_spelling(struct parser *parser, struct span word) {
    builder_append(&parser->spelling, parser_text(parser, word));
}

static struct statement *append(struct parser *parser, enum statement_kind kind, struct span span) {
    VECTOR_PUSH(parser->work, &parser->draft.statements,
                (struct statement){.span = span, .kind = (uint8_t)kind});
    return &parser->draft.statements.items[parser->draft.statements.count - 1];
}

void parser_add_instruction(struct parser *parser, const struct opcode *opcode, struct span span) {
    struct statement *statement = append(parser, STATEMENT_INSTRUCTION, span);
    statement->opcode = opcode;
    parser_take_operands(parser, statement);
}

void parser_add_statement(struct parser *parser, enum statement_kind kind, struct span span) {
    struct statement *statement = append(parser, kind, span);
    statement->symbol = parser->first_symbol;
    statement->symbol_count = parser->draft.symbols.count - parser->first_symbol;
    parser->first_symbol = parser->draft.symbols.count;
    parser_take_operands(parser, statement);
}

void parser_abandon_statement(struct parser *parser) {
    parser->pending.count = 0;
    parser->first_operand = parser->draft.operands.count;
    parser->first_symbol = parser->draft.symbols.count;
    parser->guarded = false;
}

void parser_set_version(struct parser *parser, struct span number) {
    const struct text text = parser_text(parser, number);
    const char *dot = memchr(text.data, '.', text.size);
    const size_t major_size = dot ? (size_t)(dot - text.data) : 0;
    struct header *header = &parser->building->header;
    uint64_t major, minor;
    if (!dot || !text_to_u64((struct text){text.data, major_size}, &major) ||
        !text_to_u64((struct text){dot + 1, text.size - major_size - 1}, &minor) || major == 0 ||
        major > 99 || minor > 99) {
        parser_error(parser, number, "expected a version such as 8.0");
    } else if (header->version) {
        parser_error(parser, number,
                     "a module has only one .version; join files with --link, not with cat");
    } else {
        header->version = (uint32_t)(100 * major + minor);
        header->version_span = number;
    }
}

void parser_add_target(struct parser *parser, struct span word) {
    if (!parser->building)
        return;
    VECTOR_PUSH(parser->arena, &parser->targets, word);
    struct header *header = &parser->building->header;
    header->targets = parser->targets.items;
    header->target_count = parser->targets.count;
    const struct text text = parser_text(parser, word);
    header->has_samplers |= text_is(text, "texmode_independent");
    /* ptxas goes by the last GPU that the header names. `check` reports a .target that comes later.
     */
    const uint32_t count = parser->draft.statements.count;
    const bool is_late = count &&
                         parser->draft.statements.items[count - 1].kind != STATEMENT_VERSION &&
                         parser->draft.statements.items[count - 1].kind != STATEMENT_TARGET;
    if ((is_late && !span_is_empty(header->architecture)) ||
        !(text_starts_with(text, "sm_") || text_starts_with(text, "compute_")))
        return;
    const char *digits = strchr(text.data, '_') + 1;
    uint64_t sm;
    header->architecture = word;
    if (text_to_u64((struct text){digits, strspn(digits, "0123456789")}, &sm) && sm < 100000)
        header->sm = (uint32_t)sm;
}

void parser_set_address_size(struct parser *parser, uint64_t bits, struct span span) {
    if (bits == 32 || bits == 64)
        parser->building->header.address_size = (uint32_t)bits;
    else
        parser_error(parser, span, "the address size must be 32 or 64");
}

void parser_add_dwarf_line(struct parser *parser, struct span line) {
    /* A lexer may read past its limit, so a quote or comment that is left open gets a copy. */
    const uint32_t start = line.start + (uint32_t)strlen("@@DWARF");
    struct lexer words = {
        .text = text_copy(parser->scratch, parser_text(parser, (struct span){start, line.end})),
        .limit = line.end - start};
    struct span span;
    for (int kind; (kind = lexer_next(&words, &span)) != TOKEN_END;) {
        const struct span word = {start + span.start, start + span.end};
        if (kind == TOKEN_WORD)
            parser_begin_reference(parser, REFERENCE_DEBUG, word, word);
    }
    parser_add_statement(parser, STATEMENT_DWARF, line);
}

#define KEEP(vector)                                                                               \
    arena_move(parser->arena, (vector).items, &(vector).capacity, (vector).count,                  \
               sizeof *(vector).items)

struct body parser_keep_draft(struct parser *parser) {
    scope_finish(parser);
    struct draft *draft = &parser->draft;
    struct statement *statements = KEEP(draft->statements);
    const struct operand *operands = KEEP(draft->operands), *next = operands;
    index_vector module_uses = {0};
    for (uint32_t i = 0; i < draft->statements.count; i++) {
        struct statement *statement = &statements[i];
        const struct operand *operand = next;
        statement->operands = next + statement->nested_count;
        next = statement->operands + statement->operand_count;
        for (; !statement->is_anonymous && operand < next; operand++)
            if (operand->kind == OPERAND_MODULE_SYMBOL)
                VECTOR_PUSH(parser->scratch, &module_uses, (uint32_t)(operand - operands));
    }
    return (struct body){
        .module = parser->module,
        .statements = statements,
        .operands = operands,
        .symbols = KEEP(draft->symbols),
        .registers = KEEP(draft->registers),
        .references = KEEP(draft->references),
        .constants = KEEP(draft->constants),
        .module_uses = KEEP(module_uses),
        .module_use_count = module_uses.count,
        .statement_count = draft->statements.count,
        .operand_count = draft->operands.count,
        .symbol_count = draft->symbols.count,
        .register_count = draft->registers.count,
        .reference_count = draft->references.count,
        .call_count = draft->call_count,
        .is_outline = draft->is_outline,
    };
}
