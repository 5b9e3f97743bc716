#include "isa/opcode.h"

#include <string.h>

enum {
    RESULT = EFFECT_RESULT,
    UPDATES = EFFECT_UPDATES,
    LOADS = EFFECT_LOADS,
    STORES = EFFECT_STORES,
    GLOBAL_ONLY = EFFECT_GLOBAL_ONLY,
    JUMPS = EFFECT_JUMPS,
    LEAVES = EFFECT_LEAVES,
    COLLECTIVE = EFFECT_COLLECTIVE,
};

static const struct {
    struct text name;
    uint32_t effects;
} mnemonics[] = {
    {{"", 0}, RESULT | UPDATES | LOADS | STORES},
#define OPCODE(id, mnemonic, effects) {{mnemonic, sizeof(mnemonic) - 1}, effects},
#include "isa/opcode.def"
#undef OPCODE
};

/* Members of a family that do more than its row says. */
static const struct {
    const char *modifier;
    enum mnemonic mnemonic;
    uint32_t effects;
} refinements[] = {
    {".red", OP_BAR, RESULT},  {".red", OP_BARRIER, RESULT}, {".ld", OP_TCGEN05, RESULT},
    {".load", OP_WMMA, LOADS}, {".store", OP_WMMA, STORES},
};

static const struct {
    const char *modifier;
    enum trait trait;
} traits[] = {
    {".to", TRAIT_TO},   {".wide", TRAIT_WIDE},   {".hi", TRAIT_HI},       {".cc", TRAIT_CC},
    {".sat", TRAIT_SAT}, {".eq", TRAIT_EQUALITY}, {".ne", TRAIT_EQUALITY},
};

static void decode_modifier(struct opcode *opcode, struct text modifier) {
    const enum space space = space_named(modifier);
    const enum type type = type_named(modifier);
    if (space != SPACE_GENERIC && opcode->spaces[1] == SPACE_GENERIC)
        opcode->spaces[opcode->spaces[0] != SPACE_GENERIC] = space;
    if (type != TYPE_NONE && opcode->types[1] == TYPE_NONE)
        opcode->types[opcode->types[0] != TYPE_NONE] = type;
    if (vector_length_named(modifier))
        opcode->vector_length = vector_length_named(modifier);
    for (size_t i = 0; i < COUNT_OF(traits); i++)
        if (text_is(modifier, traits[i].modifier))
            opcode->traits |= traits[i].trait;
}

const struct opcode *opcode_decode(struct arena *arena, struct text spelling) {
    struct opcode *opcode = NEW(arena, struct opcode);
    const char *at = text_copy(arena, spelling);
    opcode->spelling = (struct text){at, spelling.size};
    opcode->name = (struct text){at, strcspn(at, ".")};
    opcode->vector_length = 1;
    for (enum mnemonic mnemonic = OP_UNKNOWN + 1; mnemonic < OP_COUNT; mnemonic++)
        if (opcode->name.size == mnemonics[mnemonic].name.size &&
            text_equal(opcode->name, mnemonics[mnemonic].name))
            opcode->mnemonic = mnemonic;
    opcode->effects = mnemonics[opcode->mnemonic].effects;

    text_vector modifiers = {0};
    for (at += opcode->name.size; *at;) {
        const struct text modifier = {at, 1 + strcspn(at + 1, ".")};
        VECTOR_PUSH(arena, &modifiers, modifier);
        decode_modifier(opcode, modifier);
        at += modifier.size;
    }
    opcode->modifiers = modifiers.items;
    opcode->modifier_count = modifiers.count;
    for (size_t i = 0; i < COUNT_OF(refinements); i++)
        if (refinements[i].mnemonic == opcode->mnemonic &&
            opcode_has(opcode, refinements[i].modifier))
            opcode->effects |= refinements[i].effects;
    return opcode;
}

uint32_t opcode_find(const struct opcode *opcode, const char *modifier) {
    const struct text wanted = text_of(modifier);
    for (uint32_t i = 0; i < opcode->modifier_count; i++)
        if (text_equal(opcode->modifiers[i], wanted))
            return i;
    return NO_INDEX;
}

bool opcode_has(const struct opcode *opcode, const char *modifier) {
    return opcode_find(opcode, modifier) != NO_INDEX;
}

enum space opcode_address_space(const struct opcode *opcode, uint32_t nth) {
    /* A copy names its destination's space and its source's; a third address is a barrier. */
    if (opcode->spaces[1] == SPACE_GENERIC || nth == 0)
        return opcode->spaces[0];
    return nth == 1 ? opcode->spaces[1] : SPACE_SHARED;
}
