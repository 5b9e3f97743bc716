/* Finds the rows of the table that an opcode fits. */
#include "isa/table.h"

#include <string.h>

/* "global" for ".global", and "const" for the old ".const[2]". */
static struct text without_dot(struct text modifier) {
    struct text word = {modifier.data + 1, modifier.size - 1};
    return modifier.data[word.size] == ']' ? text_split(&word, '[') : word;
}

bool form_is_choice(struct text word, struct text choices) {
    const char *end = choices.data + choices.size;
    for (const char *at = choices.data; (at = memchr(at, *word.data, (size_t)(end - at))); at++)
        if ((at == choices.data || at[-1] == '|') && word.size <= (size_t)(end - at) &&
            (at + word.size == end || at[word.size] == '|') &&
            memcmp(at, word.data, word.size) == 0)
            return true;
    return false;
}

bool modifier_is_in(struct text modifier, const char *set) {
    return form_is_choice(without_dot(modifier), text_of(set));
}

struct text opcode_word_among(const struct opcode *opcode, struct text choices) {
    for (uint32_t i = 0; i < opcode->modifier_count; i++)
        if (form_is_choice(without_dot(opcode->modifiers[i]), choices))
            return without_dot(opcode->modifiers[i]);
    return form_is_choice(opcode->name, choices) ? opcode->name : (struct text){0};
}

bool opcode_has_any(const struct opcode *opcode, const char *set) {
    return opcode_word_among(opcode, text_of(set)).size != 0;
}

bool opcode_meets(const struct opcode *opcode, struct text term) {
    const bool is_negated = term.data[0] == '!';
    const struct text choices = {term.data + is_negated, term.size - is_negated};
    return (opcode_word_among(opcode, choices).size != 0) != is_negated;
}

/* The first of the terms that the opcode does not meet; empty if it meets all. */
static struct text unmet_term(const struct opcode *opcode, const char *terms) {
    for (struct text rest = text_of(terms); rest.size;) {
        const struct text term = text_split(&rest, ' ');
        if (!opcode_meets(opcode, term))
            return term;
    }
    return (struct text){0};
}

const struct rule_row *form_broken_rule(const struct opcode *opcode, const struct form_row *row,
                                        struct text *term) {
    for (const struct rule_row *rule = row->rules; rule->condition; rule++)
        if (rule->required[0] && !unmet_term(opcode, rule->condition).size &&
            (*term = unmet_term(opcode, rule->required)).size)
            return rule;
    return NULL;
}

static void read_slots(const struct form_row *row, struct slot_match *placement) {
    struct modifier_slot *slot = placement->slots;
    struct text rest = text_of(row->name);
    for (text_split(&rest, '.'); rest.size;)
        *slot++ = (struct modifier_slot){text_split(&rest, '.'), false, NO_INDEX};
    placement->name_slot_count = (uint32_t)(slot - placement->slots);
    for (rest = text_of(row->modifiers); rest.size;) {
        const struct text word = text_split(&rest, ' ');
        const size_t brackets = word.data[0] == '[';
        *slot++ = (struct modifier_slot){
            {word.data + brackets, word.size - 2 * brackets}, brackets, NO_INDEX};
    }
    placement->slot_count = (uint32_t)(slot - placement->slots);
}

enum ordered_kind modifier_order(struct text modifier) {
    const bool is_type = type_spelled(without_dot(modifier)) != TYPE_NONE ||
                         modifier_is_in(modifier, SET_PACKED_FORMAT);
    return is_type                                       ? ORDER_OF_TYPES
           : space_named(modifier) != SPACE_GENERIC      ? ORDER_OF_SPACES
           : modifier_is_in(modifier, SET_LAYOUT)        ? ORDER_OF_LAYOUTS
           : modifier_is_in(modifier, SET_BIT_OPERATION) ? ORDER_OF_OPERATIONS
                                                         : ANY_ORDER;
}

static uint32_t free_slot(const struct slot_match *placement, uint32_t first,
                          struct text modifier) {
    for (uint32_t i = first; i < placement->slot_count; i++)
        if (placement->slots[i].filled_by == NO_INDEX &&
            form_is_choice(without_dot(modifier), placement->slots[i].choices))
            return i;
    return NO_INDEX;
}

static bool is_harmless_repeat(const struct opcode *opcode, uint32_t index) {
    for (uint32_t i = 0; i < index; i++)
        if (text_equal(opcode->modifiers[i], opcode->modifiers[index]))
            return modifier_is_in(opcode->modifiers[i], SET_REPEATABLE);
    return false;
}

void form_place_modifiers(const struct opcode *opcode, const struct form_row *row,
                          uint32_t tolerance, struct slot_match *placement) {
    read_slots(row, placement);
    placement->stray_count = placement->empty_count = 0;
    placement->is_out_of_order = false;
    uint32_t next_of_kind[ORDERED_KINDS] = {0};
    for (uint32_t i = 0; i < opcode->modifier_count && placement->stray_count <= tolerance; i++) {
        const struct text modifier = opcode->modifiers[i];
        uint32_t slot = free_slot(placement, 0, modifier);
        const enum ordered_kind kind = slot == NO_INDEX ? ANY_ORDER : modifier_order(modifier);
        if (kind != ANY_ORDER)
            slot = free_slot(placement, next_of_kind[kind], modifier);
        if (slot != NO_INDEX) {
            placement->slots[slot].filled_by = i;
            placement->is_out_of_order |= slot < placement->name_slot_count && slot != i;
            next_of_kind[kind] = slot + 1;
        } else if (!is_harmless_repeat(opcode, i) && placement->stray_count++ == 0) {
            placement->first_stray = i;
        }
    }
    for (uint32_t i = 0; i < placement->slot_count; i++)
        if (placement->slots[i].filled_by == NO_INDEX && !placement->slots[i].is_optional &&
            placement->empty_count++ == 0)
            placement->first_empty = i;
}

bool form_fits(const struct opcode *opcode, const struct form_row *row,
               struct slot_match *placement) {
    /* Most rows lack the last modifier, which is usually a type. That is far quicker to see. */
    const char *last = strrchr(opcode->spelling.data, '.');
    if (last && !strchr(last, '[') && !strstr(row->modifiers, last + 1) && !strstr(row->name, last))
        return false;
    struct text term;
    form_place_modifiers(opcode, row, 0, placement);
    return !placement->stray_count && !placement->empty_count &&
           !form_broken_rule(opcode, row, &term);
}

bool opcode_fits(const struct opcode *opcode, const char *places, uint32_t *stray) {
    struct slot_match placement;
    form_place_modifiers(opcode, &(struct form_row){.name = "", .modifiers = places}, 1,
                         &placement);
    const bool lacks_only_one = placement.stray_count == 1 && !placement.empty_count;
    *stray = lacks_only_one ? placement.first_stray : NO_INDEX;
    return !placement.stray_count && !placement.empty_count;
}

static void add_needs(const struct opcode *opcode, const struct rule_row *rule,
                      struct requirement *needs) {
    for (; rule->condition; rule++)
        if (rule->needs.terms[0] && !unmet_term(opcode, rule->condition).size)
            requirement_add(needs, rule->needs.terms, rule->needs.successor);
}

static uint32_t effects_of(const struct form_row *row) {
    const struct text operands = text_of(row->operands);
    const bool updates = text_starts_with(operands, "inout ");
    const bool writes = updates || text_starts_with(operands, "out ") ||
                        text_starts_with(operands, "_") || text_is(operands, "call");
    return row->effects | (writes ? EFFECT_RESULT : 0) | (updates ? EFFECT_UPDATES : 0);
}

static struct form make_form(struct arena *arena, struct opcode *opcode,
                             const struct form_row *row) {
    struct form form = {0};
    form_read_roles(arena, opcode, row->operands, &form);
    requirement_add(&form.needs, row->needs.terms, row->needs.successor);
    add_needs(opcode, row->rules, &form.needs);
    add_needs(opcode, common_rules, &form.needs);
    opcode->effects |= effects_of(row);
    for (uint32_t i = 1; i < form.role_count; i++)
        if (form.roles[i].flags & ROLE_OUT)
            opcode->effects |= EFFECT_MORE_RESULTS;
    return form;
}

static bool has_name(const struct opcode *opcode, const char *name) {
    const size_t size = strlen(name);
    return text_starts_with(opcode->spelling, name) &&
           (size == opcode->spelling.size || opcode->spelling.data[size] == '.');
}

/* An opcode that fits no row may be newer than the table. It is taken to do all that the rows of
 * its name do or, failing those, the rows of its mnemonic. */
static uint32_t assumed_effects(const struct opcode *opcode) {
    const struct mnemonic_row *mnemonic = &mnemonic_rows[opcode->mnemonic];
    uint32_t of_name = 0, of_mnemonic = 0;
    for (uint32_t i = 0; i < mnemonic->form_count; i++) {
        const uint32_t effects = effects_of(&mnemonic->forms[i]);
        of_mnemonic |= effects;
        of_name |= has_name(opcode, mnemonic->forms[i].name) ? effects : 0;
    }
    return opcode->mnemonic == OP_UNKNOWN
               ? EFFECT_RESULT | EFFECT_UPDATES | EFFECT_LOADS | EFFECT_STORES
           : of_name ? of_name
                     : of_mnemonic;
}

void opcode_find_forms(struct arena *arena, struct opcode *opcode) {
    const struct mnemonic_row *mnemonic = &mnemonic_rows[opcode->mnemonic];
    VECTOR(struct form) forms = {0};
    for (uint32_t i = 0; i < mnemonic->form_count; i++) {
        const struct form_row *row = &mnemonic->forms[i];
        struct slot_match placement;
        if (has_name(opcode, row->name) && form_fits(opcode, row, &placement))
            VECTOR_PUSH(arena, &forms, make_form(arena, opcode, row));
    }
    opcode->forms = forms.items;
    opcode->form_count = forms.count;
    if (!forms.count)
        opcode->effects = assumed_effects(opcode);
}
