/* Says why an opcode fits no row of the table, by the row that it comes nearest to. */
#include "isa/table.h"

enum { MOST_LISTED = 8 };

static struct text spell_in_slot_order(struct arena *arena, const struct opcode *opcode,
                                       const struct slot_match *placement) {
    struct builder out = {.arena = arena};
    builder_append(&out, opcode->name);
    for (uint32_t i = 0; i < placement->slot_count; i++)
        if (placement->slots[i].filled_by != NO_INDEX)
            builder_append(&out, opcode->modifiers[placement->slots[i].filled_by]);
    return builder_text(&out);
}

const struct opcode *opcode_arrange(struct arena *arena, const struct opcode *opcode) {
    const struct mnemonic_row *mnemonic = &mnemonic_rows[opcode->mnemonic];
    for (uint32_t i = 0; i < mnemonic->form_count; i++) {
        struct slot_match placement;
        if (form_fits(opcode, &mnemonic->forms[i], &placement))
            return opcode_decode(arena, spell_in_slot_order(arena, opcode, &placement));
    }
    return NULL;
}

/* "a|b|c" as "'.a', '.b' or '.c'". */
static const char *list_choices(struct arena *arena, struct text choices) {
    struct builder out = {.arena = arena};
    for (uint32_t count = 0; choices.size && count < MOST_LISTED; count++) {
        const struct text word = text_split(&choices, '|');
        builder_printf(&out, "%s'.%.*s'",
                       !count         ? ""
                       : choices.size ? ", "
                                      : " or ",
                       TEXT_ARGS(word));
    }
    builder_puts(&out, choices.size ? " or another like them" : "");
    return builder_text(&out).data;
}

/* The opcode with `word` in the place of one modifier. */
static const char *respell(struct arena *arena, const struct opcode *opcode, uint32_t index,
                           struct text word) {
    const struct text old = opcode->modifiers[index];
    return text_format(arena, "%.*s%s%.*s%s", (int)(old.data - opcode->spelling.data),
                       opcode->spelling.data, word.size ? "." : "", TEXT_ARGS(word),
                       old.data + old.size);
}

static const char *if_legal(struct arena *arena, const char *spelling) {
    return opcode_decode(arena, text_of(spelling))->form_count ? spelling : NULL;
}

/* Offers every modifier of the mnemonic; true if `nearest` wants one of them. */
static bool offer_modifiers(const struct opcode *opcode, struct nearest *nearest) {
    const struct mnemonic_row *mnemonic = &mnemonic_rows[opcode->mnemonic];
    for (uint32_t i = 0; i < mnemonic->form_count; i++) {
        struct slot_match placement;
        form_place_modifiers(opcode, &mnemonic->forms[i], 0, &placement);
        for (uint32_t j = 0; j < placement.slot_count; j++) {
            for (struct text rest = placement.slots[j].choices; rest.size;) {
                const struct text word = text_split(&rest, '|');
                if (text_equal(word, nearest->wanted))
                    return true;
                nearest_offer(nearest, word);
            }
        }
    }
    return false;
}

static struct explanation explain_stray(struct arena *arena, const struct opcode *opcode,
                                        const struct slot_match *placement) {
    const uint32_t index = placement->first_stray;
    const struct text stray = opcode->modifiers[index];
    const char *without = respell(arena, opcode, index, text_of(""));
    struct nearest nearest = {.wanted = {stray.data + 1, stray.size - 1}};
    const bool is_known = offer_modifiers(opcode, &nearest);
    const bool is_type = type_spelled(nearest.wanted) != TYPE_NONE;
    if (!is_known && !is_type && nearest.best.size)
        return (struct explanation){text_format(arena, "'%.*s' has no modifier '%.*s'",
                                                TEXT_ARGS(opcode->name), TEXT_ARGS(stray)),
                                    text_format(arena, ".%.*s", TEXT_ARGS(nearest.best))};
    if (placement->empty_count) {
        struct text choices = placement->slots[placement->first_empty].choices;
        if (modifier_is_in(stray, text_copy(arena, choices)))
            return (struct explanation){text_format(arena, "'%.*s' has '%.*s' in the wrong place",
                                                    TEXT_ARGS(opcode->spelling), TEXT_ARGS(stray)),
                                        NULL};
        /* and.u32 was meant to be and.b32. */
        struct explanation explanation = {text_format(arena, "'%.*s' has '%.*s' where it needs %s",
                                                      TEXT_ARGS(opcode->spelling), TEXT_ARGS(stray),
                                                      list_choices(arena, choices)),
                                          NULL};
        while (is_type && choices.size && !explanation.meant) {
            const struct text word = text_split(&choices, '|');
            if (type_bits(type_spelled(word)) == type_bits(type_spelled(nearest.wanted)))
                explanation.meant = if_legal(arena, respell(arena, opcode, index, word));
        }
        return explanation;
    }
    const bool is_repeat = opcode_find(opcode, text_copy(arena, stray)) != index;
    return (struct explanation){
        is_repeat ? text_format(arena, "'%.*s' has '%.*s' once too often",
                                TEXT_ARGS(opcode->spelling), TEXT_ARGS(stray))
                  : text_format(arena, "'%s' takes no '%.*s'", without, TEXT_ARGS(stray)),
        if_legal(arena, without)};
}

static const char *explain_rule(struct arena *arena, const struct opcode *opcode,
                                const struct form_row *row) {
    struct text term = {0}, condition = text_of(form_broken_rule(opcode, row, &term)->condition);
    const struct text cause = opcode_word_among(opcode, text_split(&condition, ' '));
    const char *with = cause.size ? text_format(arena, " with '.%.*s'", TEXT_ARGS(cause)) : "";
    if (term.data[0] != '!')
        return text_format(arena, "'%.*s'%s needs %s", TEXT_ARGS(opcode->name), with,
                           list_choices(arena, term));
    const struct text banned =
        opcode_word_among(opcode, (struct text){term.data + 1, term.size - 1});
    return text_format(arena, "'%.*s'%s takes no '.%.*s'", TEXT_ARGS(opcode->name), with,
                       TEXT_ARGS(banned));
}

/* Every modifier that alone would complete the opcode in any row: "lo|hi|wide" for mul.s32. */
static struct text completions(struct arena *arena, const struct opcode *opcode) {
    const struct mnemonic_row *mnemonic = &mnemonic_rows[opcode->mnemonic];
    struct builder out = {.arena = arena};
    for (uint32_t i = 0; i < mnemonic->form_count; i++) {
        struct slot_match placement;
        form_place_modifiers(opcode, &mnemonic->forms[i], 0, &placement);
        if (placement.stray_count || placement.empty_count != 1)
            continue;
        for (struct text rest = placement.slots[placement.first_empty].choices; rest.size;) {
            const struct text word = text_split(&rest, '|');
            if (!form_is_choice(word, builder_text(&out)))
                builder_printf(&out, "%s%.*s", out.size ? "|" : "", TEXT_ARGS(word));
        }
    }
    return builder_text(&out);
}

static struct explanation explain_mnemonic(struct arena *arena, const struct opcode *opcode) {
    struct nearest nearest = {.wanted = opcode->name};
    for (enum mnemonic mnemonic = OP_UNKNOWN + 1; mnemonic < OP_COUNT; mnemonic++)
        nearest_offer(&nearest, mnemonic_rows[mnemonic].name);
    return (struct explanation){
        text_format(arena, "unknown instruction '%.*s'", TEXT_ARGS(opcode->name)),
        nearest.best.size ? nearest.best.data : NULL};
}

/* A wrong type says more about which row was meant than any other modifier. */
static uint32_t distance(const struct opcode *opcode, const struct slot_match *placement) {
    const struct text stray =
        placement->stray_count ? opcode->modifiers[placement->first_stray] : text_of(".");
    const bool is_type = type_spelled((struct text){stray.data + 1, stray.size - 1}) != TYPE_NONE;
    return 3 * placement->stray_count + 2 * placement->empty_count + is_type;
}

struct explanation opcode_explain(struct arena *arena, const struct opcode *opcode) {
    const struct mnemonic_row *mnemonic = &mnemonic_rows[opcode->mnemonic];
    const struct form_row *row = NULL;
    struct slot_match best = {0}, placement;
    for (uint32_t i = 0; i < mnemonic->form_count; i++) {
        form_place_modifiers(opcode, &mnemonic->forms[i], UINT32_MAX, &placement);
        if (!row || distance(opcode, &placement) < distance(opcode, &best)) {
            row = &mnemonic->forms[i];
            best = placement;
        }
    }
    if (!row)
        return explain_mnemonic(arena, opcode);
    if (best.stray_count)
        return explain_stray(arena, opcode, &best);
    if (best.empty_count)
        return (struct explanation){
            text_format(arena, "'%.*s' needs %s", TEXT_ARGS(opcode->spelling),
                        list_choices(arena, best.empty_count == 1
                                                ? completions(arena, opcode)
                                                : best.slots[best.first_empty].choices)),
            NULL};
    if (!best.is_out_of_order)
        return (struct explanation){explain_rule(arena, opcode, row), NULL};
    return (struct explanation){
        text_format(arena, "'%.*s' must start with '%s'", TEXT_ARGS(opcode->spelling), row->name),
        if_legal(arena, spell_in_slot_order(arena, opcode, &best).data)};
}
