/* Inline assembly without braces declares its registers and labels again wherever it is pasted.
 * This finds which copy each use belongs to. */
#include "analysis/names.h"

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

/* Whether two variables are used by the same instructions in the same order, as pasted text is. */
static bool are_used_alike(const struct body *body, index_vector first, index_vector second) {
    for (uint32_t i = 0; i < first.count && i < second.count; i++) {
        const struct statement *a = operand_statement(body, &body->operands[first.items[i]]);
        const struct statement *b = operand_statement(body, &body->operands[second.items[i]]);
        if (a->kind != b->kind || a->guarded != b->guarded ||
            (a->kind == STATEMENT_INSTRUCTION && a->opcode->mnemonic != b->opcode->mnemonic))
            return false;
    }
    return first.count == second.count;
}

/* Whether every thread that passes the declaration of a register also runs `statement`. */
static bool always_follows(const struct body *body, const struct symbol *symbol,
                           const struct statement *statement) {
    for (const struct statement *at = &body->statements[symbol->statement]; at < statement; at++)
        if (statement_is(at, OP_BRA) || statement_is(at, OP_BRX))
            return false;
    return !statement->guarded;
}

/* By symbol: true for a variable that is used unlike the copy before it, and so may come from
 * another snippet. Returns NULL if the two may also be meant as one variable: they are in memory,
 * or the earlier register is left with a value that nothing has read. */
static const bool *find_unlike_copies(struct arena *arena, const struct body *body,
                                      const uint32_t *originals, const uint32_t *owners) {
    index_vector *uses = NEW_ARRAY(arena, index_vector, body->symbol_count);
    for (uint32_t i = 0; i < body->operand_count; i++)
        if (owners[i] != NO_INDEX)
            VECTOR_PUSH(arena, &uses[owners[i]], i);
    bool *is_unlike = NEW_ARRAY(arena, bool, body->symbol_count);
    index_vector *latest = NEW_ARRAY(arena, index_vector, body->symbol_count);
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        if (body->symbols[i].kind != SYMBOL_VARIABLE || uses[i].count == 0)
            continue;
        const index_vector earlier = latest[originals[i]];
        latest[originals[i]] = uses[i];
        if (earlier.count == 0 || are_used_alike(body, earlier, uses[i]))
            continue;
        const struct operand *last = &body->operands[earlier.items[earlier.count - 1]];
        if (last->kind != OPERAND_REGISTER || is_written(body, last))
            return NULL;
        is_unlike[i] = true;
    }
    return is_unlike;
}

/* A copy that reads its register before writing it may want the value of the copy before. */
static bool copies_write_first(struct arena *arena, const struct body *body,
                               const bool *is_unlike) {
    bool *is_seen = NEW_ARRAY(arena, bool, body->register_count);
    for (uint32_t i = 0; i < body->operand_count; i++) {
        const struct operand *operand = &body->operands[i];
        if (operand->kind != OPERAND_REGISTER || is_seen[operand->value] ||
            operand_symbol(body, operand)->clashes_with == NO_INDEX)
            continue;
        const struct statement *statement = operand_statement(body, operand);
        if (is_unlike[symbol_named(body, operand)] &&
            !always_follows(body, operand_symbol(body, operand), statement))
            return false;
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
    const bool *is_unlike = find_unlike_copies(arena, body, originals, owners);
    return is_unlike && copies_write_first(arena, body, is_unlike) ? owners : NULL;
}
