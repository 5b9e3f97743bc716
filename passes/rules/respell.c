/* Rules of opcodes alone. The modifiers that the pattern names give way to those of the
 * replacement, and the others stay where they are. */
#include "passes/rules/expansion.h"

const struct opcode *opcode_in_table_order(struct arena *arena, const struct opcode *opcode) {
    const struct opcode *arranged = opcode_arrange(arena, opcode);
    return arranged ? arranged : opcode;
}

const struct opcode *opcode_in_legal_order(struct arena *arena, struct text spelling) {
    const struct opcode *opcode = opcode_decode(arena, spelling);
    return opcode->form_count ? opcode : opcode_in_table_order(arena, opcode);
}

enum respelling { STAYS, GOES, IS_REUSED };

/* Types, spaces and layouts mean what they do by their order, so they pair up by kind. */
static bool corresponds(struct text a, struct text b) {
    return modifier_order(a) == ANY_ORDER ? text_equal(a, b)
                                          : modifier_order(a) == modifier_order(b);
}

/* For each modifier as the instruction spells it, whether the pattern names it. */
static enum respelling *find_fates(struct arena *arena, const struct opcode *old,
                                   struct opcode_match match) {
    enum respelling *fates = NEW_ARRAY(arena, enum respelling, old->modifier_count);
    uint64_t paired = 0;
    for (uint32_t i = 0; i < old->modifier_count; i++) {
        for (uint32_t j = 0; j < match.opcode->modifier_count; j++) {
            if ((paired >> j & 1) || !text_equal(old->modifiers[i], match.opcode->modifiers[j]))
                continue;
            paired |= UINT64_C(1) << j;
            fates[i] = match.named >> j & 1 ? GOES : STAYS;
            break;
        }
    }
    return fates;
}

/* The old modifier whose place the new one takes, or that it would double; else NO_INDEX. */
static uint32_t find_place(const struct opcode *old, const enum respelling *fates,
                           struct text modifier) {
    for (uint32_t i = 0; i < old->modifier_count; i++)
        if (fates[i] == GOES && corresponds(old->modifiers[i], modifier))
            return i;
    for (uint32_t i = 0; i < old->modifier_count; i++)
        if (fates[i] == STAYS && text_equal(old->modifiers[i], modifier))
            return i;
    return NO_INDEX;
}

/* Where modifiers go that follow none of the old: at the first that the pattern names, and
 * before the types. */
static uint32_t first_named(const struct opcode *old, const enum respelling *fates) {
    uint32_t first = 0;
    while (first < old->modifier_count && fates[first] == STAYS &&
           modifier_order(old->modifiers[first]) != ORDER_OF_TYPES)
        first++;
    return first < old->modifier_count ? first : 0;
}

struct text respell_opcode(struct expansion *expansion, const struct rule *rule,
                           struct opcode_match match, const struct rule_value *frame) {
    struct arena *arena = expansion->arena;
    const struct opcode *old = expansion->opcode;
    write_pieces(expansion, rule->replacement, frame);
    const struct opcode *written = opcode_decode(arena, builder_text(&expansion->out));
    enum respelling *fates = find_fates(arena, old, match);
    /* Modifier i is in place 2i + 1, and new ones go into the even places around it. */
    const uint32_t count = 2 * old->modifier_count + 1;
    struct builder *places = NEW_ARRAY(arena, struct builder, count);
    for (uint32_t i = 0; i < count; i++) {
        places[i].arena = arena;
        if (i % 2 && fates[i / 2] == STAYS)
            builder_append(&places[i], old->modifiers[i / 2]);
    }
    for (uint32_t i = 0, gap = 2 * first_named(old, fates); i < written->modifier_count; i++) {
        const uint32_t place = find_place(old, fates, written->modifiers[i]);
        if (place == NO_INDEX) {
            builder_append(&places[gap], written->modifiers[i]);
            continue;
        }
        gap = 2 * place + 2;
        if (fates[place] == STAYS)
            continue;
        fates[place] = IS_REUSED;
        builder_append(&places[gap - 1], written->modifiers[i]);
    }
    struct builder spelling = {.arena = arena};
    builder_append(&spelling, written->name.size ? written->name : old->name);
    for (uint32_t i = 0; i < count; i++)
        builder_append(&spelling, builder_text(&places[i]));
    return builder_text(&spelling);
}
