/* The rows that table.awk makes of isa/instructions, and how the rest of isa/ reads them. */
#ifndef ISA_TABLE_H
#define ISA_TABLE_H

#include "isa/opcode.h"

struct needs_row {
    const char *terms; /* "7.8 sm_90": see requirement_add */
    const char *successor;
};

/* "if relaxed|acquire: cta|gpu !local @6.0". An opcode that meets each term of the condition must
 * meet each required one. */
struct rule_row {
    const char *condition, *required;
    struct needs_row needs;
};

struct form_row {
    const char *name;      /* "mul.lo": these words come first, in this order */
    const char *modifiers; /* "[rn|rz] [ftz] f32" */
    const char *operands;  /* "out t , t , t" */
    struct needs_row needs;
    uint32_t effects;
    const struct rule_row *rules; /* ends with an empty one */
};

struct mnemonic_row {
    struct text name;
    const struct form_row *forms;
    uint32_t form_count;
};

extern const struct mnemonic_row mnemonic_rows[OP_COUNT];
extern const struct rule_row common_rules[];

enum { MOST_SLOTS = 32 };

/* One place for a modifier in a form: "rn|rz", or "[rn|rz]" if it may stay empty. */
struct modifier_slot {
    struct text choices;
    bool is_optional;
    uint32_t filled_by; /* an index into the opcode's modifiers, or NO_INDEX */
};

/* How an opcode's modifiers go into the slots of a form. The words of its name are slots too. */
struct slot_match {
    struct modifier_slot slots[MOST_SLOTS];
    uint32_t slot_count, name_slot_count;
    uint32_t stray_count, first_stray; /* modifiers that have no slot */
    uint32_t empty_count, first_empty; /* required slots that have no modifier */
    bool is_out_of_order;
};

/* Assigns each modifier to a slot. It stops early once more than `tolerance` have found none. */
void form_place_modifiers(const struct opcode *opcode, const struct form_row *row,
                          uint32_t tolerance, struct slot_match *placement);
/* Whether the modifiers, in whatever order, fill the row's slots and keep its rules. */
bool form_fits(const struct opcode *opcode, const struct form_row *row,
               struct slot_match *placement);
/* The first rule that the opcode breaks, with the term that it does not meet; or NULL. */
const struct rule_row *form_broken_rule(const struct opcode *opcode, const struct form_row *row,
                                        struct text *term);
/* Whether `word` is one of "a|b". */
bool form_is_choice(struct text word, struct text choices);
/* The opcode's word that meets "a|b", without its dot; empty if it has none of them. */
struct text opcode_word_among(const struct opcode *opcode, struct text choices);
/* For "a|b", whether the opcode has one of them; for "!a|b", whether it has neither. */
bool opcode_meets(const struct opcode *opcode, struct text term);

/* Sets the opcode's forms and effects. */
void opcode_find_forms(struct arena *arena, struct opcode *opcode);
/* Reads a row's operands for an opcode that fits the row. */
void form_read_roles(struct arena *arena, const struct opcode *opcode, const char *operands,
                     struct form *form);

#endif
