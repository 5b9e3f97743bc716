#include "analysis/accesses.h"

#define WIDEST_SHARED_ACCESS 16

bool access_next(struct access *access) {
    const struct statement *statement = access->statement;
    if (statement->kind != STATEMENT_INSTRUCTION || !statement->nested_count ||
        statement_is_mov_or_cvta(statement))
        return false;
    for (uint32_t i = 0, nth = 0; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        if (operand_is_address(operand) && (!access->address || operand > access->address)) {
            access->address = operand;
            access->space = opcode_address_space(statement->opcode, nth);
            return true;
        }
        nth += operand_is_address(operand);
    }
    return false;
}

const struct operand *access_base(const struct access *access) {
    return access->address->kind == OPERAND_TUPLE ? operand_items(access->address)
                                                  : access->address;
}

bool access_is_prefetch(const struct statement *statement) {
    return statement_is(statement, OP_PREFETCH) || statement_is(statement, OP_PREFETCHU);
}

static bool opcode_has_form(struct arena *arena, const struct opcode *opcode, const char *space) {
    struct builder spelling = {.arena = arena};
    builder_append(&spelling, opcode->mnemonic == OP_LDU ? text_of("ld") : opcode->name);
    for (uint32_t i = 0; i < opcode->modifier_count; i++)
        if (space_named(opcode->modifiers[i]) == SPACE_GENERIC &&
            !modifier_is_in(opcode->modifiers[i], SET_GLOBAL_HINT))
            builder_append(&spelling, opcode->modifiers[i]);
    builder_puts(&spelling, space);
    return opcode->spaces[1] == SPACE_GENERIC &&
           opcode_decode(arena, builder_text(&spelling))->form_count > 0;
}

enum shared_form access_shared_form(struct known_forms *known, const struct access *access) {
    const struct opcode *opcode = access->statement->opcode;
    struct arena *arena = known->arena;
    uint32_t *form = table_slot(arena, &known->by_spelling, opcode->spelling);
    if (*form == NO_INDEX)
        *form = opcode_has_form(arena, opcode, ".shared") ? SHARED_FORM_PLAIN
                : opcode_has_form(arena, opcode, ".shared::cta") ||
                        opcode_has_form(arena, opcode, ".shared::cluster")
                    ? SHARED_FORM_QUALIFIED
                    : SHARED_FORM_NONE;
    return *form;
}

const char *access_why_only_global(struct known_forms *known, const struct access *access) {
    const struct opcode *opcode = access->statement->opcode;
    const bool is_atomic = opcode->mnemonic == OP_ATOM || opcode->mnemonic == OP_RED;
    if (access->address->flags & OPERAND_SUFFIX)
        return "only global memory has unified addresses";
    if ((access_is_prefetch(access->statement) && !opcode_has(opcode, ".tensormap")) ||
        access_shared_form(known, access) >=
            (access->space == SPACE_GENERIC ? SHARED_FORM_QUALIFIED : SHARED_FORM_PLAIN))
        return NULL;
    if (opcode->mnemonic != OP_LD && opcode->mnemonic != OP_ST && !is_atomic)
        return "this operand must be in global memory";
    if (is_atomic && opcode->vector_length > 1)
        return "only global memory has vector atomics";
    return access_size(opcode) > WIDEST_SHARED_ACCESS
               ? "only global memory has 256-bit accesses"
               : "one of its modifiers is not known to work on shared memory";
}

static bool has_plain_addresses(const struct statement *statement) {
    for (struct access access = {.statement = statement}; access_next(&access);)
        if (access.address->kind != OPERAND_ADDRESS)
            return false;
    return statement->opcode->form_count > 0;
}

bool access_copy_has_fallback(const struct access *source) {
    const struct statement *copy = source->statement;
    const uint32_t count = copy->operand_count - opcode_has(copy->opcode, ".L2::cache_hint");
    return statement_is(copy, OP_CP) && copy->opcode->spaces[0] == SPACE_SHARED &&
           source->address == &copy->operands[1] && has_plain_addresses(copy) &&
           operand_items(source->address)->kind == OPERAND_REGISTER && (count == 3 || count == 4);
}

bool access_atomic_has_fallback(const struct statement *statement) {
    if (!statement_is(statement, OP_ATOM) && !statement_is(statement, OP_RED))
        return false;
    const struct operand *address = statement_address(statement);
    return address && has_plain_addresses(statement) && statement->opcode->vector_length == 1 &&
           type_size(statement->opcode->types[0]) <= 8 &&
           !opcode_has(statement->opcode, ".async") &&
           operand_items(address)->kind == OPERAND_REGISTER;
}
