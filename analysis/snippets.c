#include "analysis/snippets.h"

/* The copies of one label, and its uses. */
struct label_copies {
    index_vector labels, uses;
};

static uint32_t symbol_named(const struct body *body, const struct operand *operand) {
    return operand->kind == OPERAND_REGISTER       ? register_declaration(body, operand->value)
           : operand->kind == OPERAND_LOCAL_SYMBOL ? operand->value
                                                   : NO_INDEX;
}

static bool is_copy(const struct symbol *later, const struct symbol *earlier) {
    return later->kind == earlier->kind && earlier->statement != NO_INDEX &&
           text_equal(later->name, earlier->name) &&
           (later->kind == SYMBOL_LABEL || !later->variable->from_range);
}

static bool is_written(const struct body *body, const struct operand *operand) {
    const struct operand *result = statement_result(operand_statement(body, operand));
    return result && result->start <= operand->start && operand->start < operand_span(result).end;
}

/* A copy that reads its register before writing it may want the value of the copy before. */
static bool copies_write_first(struct arena *arena, const struct body *body) {
    bool *is_seen = NEW_ARRAY(arena, bool, body->register_count);
    for (uint32_t i = 0; i < body->operand_count; i++) {
        const struct operand *operand = &body->operands[i];
        if (operand->kind != OPERAND_REGISTER || is_seen[operand->value] ||
            operand_symbol(body, operand)->clashes_with == NO_INDEX)
            continue;
        const struct statement *statement = operand_statement(body, operand);
        const struct operand *end = statement->operands + statement->operand_count;
        for (const struct operand *use = operand; use < end; use++)
            if (use->kind == OPERAND_REGISTER && use->value == operand->value &&
                !is_written(body, use))
                return false;
        is_seen[operand->value] = true;
    }
    return true;
}

/* Every copy has as many uses, and as many of them before its label, as the first. So in
 * `bra L; L: bra L; L:` the second branch goes forward, and in `L: bra L; L: bra L;` both go back.
 * False if the uses have no such pattern. */
static bool assign_uses(const struct body *body, struct label_copies copies, uint32_t *owners) {
    const uint32_t each = copies.uses.count / copies.labels.count;
    uint32_t passed = 0, forward = 0;
    for (uint32_t i = 0; i < copies.labels.count; i++) {
        const uint32_t position = body->symbols[copies.labels.items[i]].span.start;
        while (passed < copies.uses.count &&
               body->operands[copies.uses.items[passed]].start < position)
            passed++;
        forward = i == 0 ? passed : forward;
        if (passed != i * each + forward || each * copies.labels.count != copies.uses.count)
            return false;
    }
    for (uint32_t i = 0; i < copies.uses.count; i++)
        owners[copies.uses.items[i]] = copies.labels.items[i / each];
    return true;
}

const uint32_t *snippets_separate(struct arena *arena, const struct body *body) {
    uint32_t *originals = NEW_ARRAY(arena, uint32_t, body->symbol_count);
    struct label_copies *copies = NEW_ARRAY(arena, struct label_copies, body->symbol_count);
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        const uint32_t earlier = symbol->clashes_with;
        if (earlier != NO_INDEX && !is_copy(symbol, &body->symbols[earlier]))
            return NULL;
        originals[i] = earlier == NO_INDEX ? i : originals[earlier];
        if (symbol->kind == SYMBOL_LABEL)
            VECTOR_PUSH(arena, &copies[originals[i]].labels, i);
    }
    /* A variable is declared before its uses, so the parser has already found the right copy. */
    uint32_t *owners = NEW_ARRAY(arena, uint32_t, body->operand_count);
    for (uint32_t i = 0; i < body->operand_count; i++) {
        owners[i] = symbol_named(body, &body->operands[i]);
        if (owners[i] != NO_INDEX && body->symbols[owners[i]].kind == SYMBOL_LABEL)
            VECTOR_PUSH(arena, &copies[originals[owners[i]]].uses, i);
    }
    for (uint32_t i = 0; i < body->symbol_count; i++)
        if (copies[i].labels.count > 1 && !assign_uses(body, copies[i], owners))
            return NULL;
    return copies_write_first(arena, body) ? owners : NULL;
}
