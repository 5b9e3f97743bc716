#include "analysis/slice.h"

/* A loop may use a register above the line that writes it, and each such step takes a walk. */
#define MOST_WALKS 4

static bool is_in_slice(const bool *slice, const bool *tracked, const struct operand *operand) {
    return operand->kind == OPERAND_REGISTER
               ? slice[operand->value]
               : operand->kind == OPERAND_MODULE_SYMBOL && tracked[operand->value];
}

static inline uint32_t count_uses(const bool *slice, const bool *tracked,
                                  const struct statement *statement, uint32_t *unseen) {
    uint32_t count = 0;
    for (int64_t i = -(int64_t)statement->nested_count; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        count += is_in_slice(slice, tracked, operand);
        if (operand->kind == OPERAND_REGISTER && operand->value >= *unseen)
            *unseen = operand->value + 1;
    }
    return count;
}

bool slice_has(const bool *slice, const bool *tracked, const struct statement *statement) {
    return count_uses(slice, tracked, statement, &(uint32_t){0}) > 0;
}

static bool is_copy_or_sum(const struct statement *statement) {
    return (statement_is(statement, OP_MOV) || statement_is(statement, OP_ADD) ||
            statement_is(statement, OP_MAD) ||
            (statement_is(statement, OP_CVTA) && statement->opcode->spaces[0] == SPACE_GLOBAL)) &&
           statement->operand_count > 1 && statement->operands[0].kind == OPERAND_REGISTER &&
           type_size(statement->opcode->types[0]) == 8;
}

static bool is_access_through(const bool *slice, const bool *tracked,
                              const struct statement *statement) {
    const struct operand *address = statement_address(statement);
    return statement->kind == STATEMENT_INSTRUCTION && address &&
           address->kind == OPERAND_ADDRESS && !statement_is(statement, OP_UNKNOWN) &&
           !statement_is(statement, OP_CP) && statement->opcode->spaces[0] <= SPACE_GLOBAL &&
           is_in_slice(slice, tracked, operand_items(address));
}

/* Sets `members`, by statement, unless it is NULL. */
static const bool *grow_slice(struct arena *arena, const struct function *function,
                              const bool *tracked, bool *members) {
    const struct body *body = &function->body;
    bool *slice = NEW_ARRAY(arena, bool, body->register_count);
    for (uint32_t walk = 0; walk < MOST_WALKS; walk++) {
        bool is_stale = false, has_other_source = false;
        uint32_t unseen = 0; /* no statement so far names a register from this one on */
        for (uint32_t i = 0; i < body->statement_count; i++) {
            const struct statement *statement = &body->statements[i];
            const uint32_t earlier = unseen, uses = count_uses(slice, tracked, statement, &unseen);
            if (members)
                members[i] = uses > 0;
            if (!uses || (uses == 1 && is_access_through(slice, tracked, statement)))
                continue;
            if (!is_copy_or_sum(statement))
                return NULL;
            const uint32_t result = statement->operands->value;
            if (register_declaration(body, result) <
                function->result_count + function->parameter_count)
                return NULL;
            has_other_source |= slice[result] && uses == 1;
            is_stale |= !slice[result] && result < earlier;
            slice[result] = true;
        }
        if (!is_stale)
            return has_other_source ? NULL : slice;
    }
    return NULL;
}

const bool *slice_find(struct arena *arena, const struct function *function, const bool *tracked) {
    return grow_slice(arena, function, tracked, NULL);
}

bool slice_mark(struct arena *arena, const struct function *function, const bool *tracked,
                bool *marks) {
    if (!grow_slice(arena, function, tracked, marks))
        return false;
    bool has_ended = false;
    for (uint32_t i = 0; i < function->body.statement_count; i++) {
        const struct statement *statement = &function->body.statements[i];
        const bool ends = statement->kind == STATEMENT_INSTRUCTION &&
                          (statement->opcode->mnemonic == OP_UNKNOWN ||
                           (statement->opcode->effects & (EFFECT_JUMPS | EFFECT_LEAVES)));
        marks[i] |= ends || has_ended;
        has_ended = ends;
    }
    return true;
}
