#include "isa/table.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *modifier;
    enum trait trait;
} traits[] = {
    {".to", TRAIT_TO},   {".wide", TRAIT_WIDE},   {".hi", TRAIT_HI},
    {".sat", TRAIT_SAT}, {".eq", TRAIT_EQUALITY}, {".ne", TRAIT_EQUALITY},
};

static void decode_modifier(struct opcode *opcode, struct text modifier) {
    const enum space space = space_named(modifier);
    const enum type type = type_spelled((struct text){modifier.data + 1, modifier.size - 1});
    if (space != SPACE_GENERIC && opcode->spaces[1] == SPACE_GENERIC)
        opcode->spaces[opcode->spaces[0] != SPACE_GENERIC] = space;
    uint32_t type_count = 0;
    while (type_count < MOST_TYPES && opcode->types[type_count] != TYPE_NONE)
        type_count++;
    if (type_count < MOST_TYPES)
        opcode->types[type_count] = type;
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
        if (opcode->name.size == mnemonic_rows[mnemonic].name.size &&
            text_equal(opcode->name, mnemonic_rows[mnemonic].name))
            opcode->mnemonic = mnemonic;

    text_vector modifiers = {0};
    for (at += opcode->name.size; *at;) {
        const struct text modifier = {at, 1 + strcspn(at + 1, ".")};
        VECTOR_PUSH(arena, &modifiers, modifier);
        decode_modifier(opcode, modifier);
        at += modifier.size;
    }
    opcode->modifiers = modifiers.items;
    opcode->modifier_count = modifiers.count;
    if (type_class(opcode->types[0]) != CLASS_FLOAT && !type_is_packed(opcode->types[0]) &&
        !opcode_has_any(opcode, "cc|hi|sat"))
        opcode->traits |= TRAIT_WHOLE;
    opcode_find_forms(arena, opcode);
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

uint32_t opcode_number(const struct opcode *opcode, char letter) {
    if (letter == 'v')
        return opcode->vector_length;
    if (letter == 'a' || letter == 'b')
        return type_bits(opcode->types[letter - 'a']);
    for (uint32_t i = 0; i < opcode->modifier_count; i++) {
        const struct text word = opcode->modifiers[i];
        if (letter == 'd' && modifier_is_in(word, SET_DIMENSIONS))
            return (uint32_t)(word.data[1] - '0');
        if ((letter == 's' || letter == 't') && modifier_is_in(word, SET_SPARSITY))
            return (uint32_t)strtoul(word.data + strlen(letter == 's' ? ".sp::" : ".sp::1:"), NULL,
                                     10);
        const bool is_count = word.size > 2 && word.data[1] == (letter == 'x' ? 'x' : 'm') &&
                              isdigit((unsigned char)word.data[2]);
        const char *at = is_count ? memchr(word.data, letter, word.size) : NULL;
        if (at)
            return (uint32_t)strtoul(at + 1, NULL, 10);
    }
    return 0;
}

enum space opcode_address_space(const struct opcode *opcode, uint32_t nth) {
    /* A copy names its destination's space and its source's; a third address is a barrier. */
    if (opcode->spaces[1] == SPACE_GENERIC || nth == 0)
        return opcode->spaces[0];
    return nth == 1 ? opcode->spaces[1] : SPACE_SHARED;
}
