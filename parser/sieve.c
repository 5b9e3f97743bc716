/* Takes the instructions that a sieve does not mark out of a body's draft. */
#include "parser/state.h"

static bool names_symbol(const struct statement *statement) {
    bool any = false;
    for (int64_t i = -(int64_t)statement->nested_count; i < statement->operand_count; i++)
        any |= statement->operands[i].kind == OPERAND_MODULE_SYMBOL ||
               statement->operands[i].kind == OPERAND_LOCAL_SYMBOL;
    return any;
}

/* Returns the new index of each statement that stays. */
static const uint32_t *close_gaps(struct parser *parser, const bool *keeps) {
    struct draft *draft = &parser->draft;
    const uint32_t count = draft->statements.count;
    uint32_t *indices = arena_alloc_uninitialized(parser->scratch, count, sizeof *indices);
    bool has_instruction = false;
    draft->statements.count = draft->operands.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct statement *statement = &draft->statements.items[i];
        if (!keeps[i] && statement->kind == STATEMENT_INSTRUCTION && has_instruction &&
            statement->opcode->mnemonic != OP_CALL &&
            (statement->is_anonymous || !names_symbol(statement)))
            continue;
        has_instruction |= statement->kind == STATEMENT_INSTRUCTION;
        for (int64_t j = -(int64_t)statement->nested_count; j < statement->operand_count; j++)
            draft->operands.items[draft->operands.count++] = statement->operands[j];
        indices[i] = draft->statements.count;
        draft->statements.items[draft->statements.count++] = *statement;
    }
    return indices;
}

bool sift_draft(struct parser *parser, const struct function *function) {
    struct draft *draft = &parser->draft;
    struct function whole = *function;
    whole.body = draft_as_body(parser);
    bool *keeps = NEW_ARRAY(parser->scratch, bool, draft->statements.count);
    if (!parser->sieve.marks(&parser->sifter, &whole, keeps))
        return false;
    const uint32_t *indices = close_gaps(parser, keeps);
    for (uint32_t i = 0; i < draft->symbols.count; i++) {
        uint32_t *statement = &draft->symbols.items[i].statement;
        *statement = *statement == NO_INDEX ? NO_INDEX : indices[*statement];
    }
    for (uint32_t i = 0; i < draft->references.count; i++)
        draft->references.items[i].statement = indices[draft->references.items[i].statement];
    return true;
}
