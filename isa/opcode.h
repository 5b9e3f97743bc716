/* A dotted opcode, decoded and validated once for all the instructions that spell it alike. */
#ifndef ISA_OPCODE_H
#define ISA_OPCODE_H

#include "instructions.h" /* generated: OP_ADD and the like, and the table's sets as SET_ROUND */
#include "isa/roles.h"
#include "isa/versions.h"

enum effect {
    EFFECT_RESULT = 1 << 0,      /* writes its first operand, unless that is an address */
    EFFECT_UPDATES = 1 << 1,     /* also reads what it writes */
    EFFECT_LOADS = 1 << 2,       /* reads memory */
    EFFECT_STORES = 1 << 3,      /* writes memory */
    EFFECT_GLOBAL_ONLY = 1 << 4, /* its address is global memory, or a handle, even if generic */
    EFFECT_JUMPS = 1 << 5,
    EFFECT_LEAVES = 1 << 6,            /* the function, or the thread */
    EFFECT_COLLECTIVE = 1 << 7,        /* involves other threads */
    EFFECT_MORE_RESULTS = 1 << 8,      /* writes a later operand too: see its roles */
    EFFECT_FULL_ADDRESS = 1 << 9,      /* from CUDA 12 on, its global addresses have 64 bits */
    EFFECT_CONVERTS_ADDRESS = 1 << 10, /* to or from a generic one, which has the opcode's type */
};

/* Modifiers that analyses ask about for most instructions. opcode_has finds any other. */
enum trait {
    TRAIT_TO = 1 << 0,
    TRAIT_WIDE = 1 << 1,
    TRAIT_HI = 1 << 2,
    TRAIT_WHOLE = 1 << 3, /* works on whole integers: no float, packed type, .cc, .hi or .sat */
    TRAIT_SAT = 1 << 4,
    TRAIT_EQUALITY = 1 << 5, /* .eq or .ne */
};

/* One list of operands that an opcode takes. `min.f32` has two: of three operands, and of four. */
struct form {
    const struct role *roles;
    uint32_t role_count;
    struct requirement needs;
};

enum { MOST_TYPES = 5 };

struct opcode {
    struct text spelling;         /* "ld.global.u32", without any space or comment between */
    struct text name;             /* "ld" */
    const struct text *modifiers; /* ".global", ".u32" */
    uint32_t modifier_count;
    /* OP_UNKNOWN counts as reading and writing all of its operands, and memory. */
    enum mnemonic mnemonic;
    uint32_t effects, traits;
    enum space spaces[2];        /* the first two that it names */
    enum type types[MOST_TYPES]; /* in order; TYPE_NONE after the last */
    uint32_t vector_length;      /* 1 for a scalar */
    const struct form *forms;
    uint32_t form_count; /* 0 if the table has no such opcode: opcode_explain says why */
};

const struct opcode *opcode_decode(struct arena *arena, struct text spelling);
/* The position of a modifier, given with its dot, or NO_INDEX. */
uint32_t opcode_find(const struct opcode *opcode, const char *modifier);
bool opcode_has(const struct opcode *opcode, const char *modifier);
/* `set` is a list such as SET_ORDERING or "lo|hi". The modifier is given with its dot. */
bool modifier_is_in(struct text modifier, const char *set);
bool opcode_has_any(const struct opcode *opcode, const char *set);
/* Whether each modifier has a place in a list such as "[rn|rz] [ftz] f32", and each place without
 * brackets is filled. If one modifier alone is in the way, `stray` is its index, else NO_INDEX. */
bool opcode_fits(const struct opcode *opcode, const char *places, uint32_t *stray);
/* The number after a letter of the opcode's shape or count: 8 for 'n' in .m16n8k16, 4 for 'x' in
 * .x4, 2 for 'd' in .2d, 2 for 's' and 4 for 't' in .sp::2:4; the vector's length for 'v'; the
 * bits of the first type for 'a', and of the second for 'b'. 0 if there is none. */
uint32_t opcode_number(const struct opcode *opcode, char letter);
/* The space of the instruction's address operand number `nth`, counting addresses from 0. */
enum space opcode_address_space(const struct opcode *opcode, uint32_t nth);

/* Modifiers may come in any order, except that two of the same kind, such as types, cannot swap. */
enum ordered_kind {
    ANY_ORDER,
    ORDER_OF_TYPES,
    ORDER_OF_SPACES,
    ORDER_OF_LAYOUTS,
    ORDER_OF_OPERATIONS,
    ORDERED_KINDS
};
enum ordered_kind modifier_order(struct text modifier);

/* The legal opcode that has the same words in another order, or NULL: mul.lo.u32 for mul.u32.lo. */
const struct opcode *opcode_arrange(struct arena *arena, const struct opcode *opcode);

struct explanation {
    const char *message;
    const char *meant; /* what to write instead, or NULL */
};

/* Why an opcode has no form. */
struct explanation opcode_explain(struct arena *arena, const struct opcode *opcode);

#endif
