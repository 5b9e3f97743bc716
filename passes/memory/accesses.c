#include "passes/memory/accesses.h"

bool edit_coherent_load(struct editor *editor, const struct statement *statement) {
    const uint32_t position = opcode_find(statement->opcode, ".nc");
    if (position != NO_INDEX)
        edit_modifier(editor, statement, position, "");
    if (statement_is(statement, OP_LDU))
        edit_mnemonic(editor, statement, "ld");
    return position != NO_INDEX || statement_is(statement, OP_LDU);
}

static bool drop_cache_hints(struct editor *editor, const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    bool dropped = edit_coherent_load(editor, statement);
    for (uint32_t i = 0; i < opcode->modifier_count; i++) {
        const struct text modifier = opcode->modifiers[i];
        if (!modifier_is_in(modifier, SET_GLOBAL_HINT) || text_is(modifier, ".nc"))
            continue;
        edit_modifier(editor, statement, i, access_is_prefetch(statement) ? ".L2" : "");
        if (text_is(modifier, ".L2::cache_hint") && statement->operand_count > 2)
            edit_remove_operand(editor, statement, statement->operand_count - 1);
        dropped = true;
    }
    return dropped;
}

/* Where compilers write the space: ld.relaxed.gpu.SPACE.ca.u32, but wmma.load.a.sync.SPACE.f16. */
static uint32_t place_for_space(const struct opcode *opcode) {
    const bool comes_first = access_is_sized(opcode);
    uint32_t position = 0;
    while (
        position + 1 < opcode->modifier_count &&
        (!comes_first || modifier_is_in(opcode->modifiers[position], SET_ORDERING "|" SET_SCOPE)))
        position++;
    return position;
}

bool edit_access_space(struct editor *editor, const struct statement *statement,
                       const char *space) {
    const struct opcode *opcode = statement->opcode;
    bool names_space = false;
    for (uint32_t i = 0; i < opcode->modifier_count; i++) {
        if (space_named(opcode->modifiers[i]) != SPACE_GENERIC) {
            edit_modifier(editor, statement, i, space);
            names_space = true;
        }
    }
    if (!names_space && *space)
        edit_add_modifier(editor, statement, place_for_space(opcode), space);
    return drop_cache_hints(editor, statement) || names_space || *space;
}
