/* A dotted opcode, decoded once for all the instructions that spell it alike. */
#ifndef ISA_OPCODE_H
#define ISA_OPCODE_H

#include "isa/types.h"

enum mnemonic {
    OP_UNKNOWN, /* counts as reading and writing all of its operands, and memory */
#define OPCODE(id, mnemonic, effects) OP_##id,
#include "isa/opcode.def"
#undef OPCODE
    OP_COUNT
};

enum effect {
    EFFECT_RESULT = 1 << 0,      /* writes its first operand, unless that is an address */
    EFFECT_UPDATES = 1 << 1,     /* also reads what it writes */
    EFFECT_LOADS = 1 << 2,       /* reads memory */
    EFFECT_STORES = 1 << 3,      /* writes memory */
    EFFECT_GLOBAL_ONLY = 1 << 4, /* its address is global memory, or a handle, even if generic */
    EFFECT_JUMPS = 1 << 5,
    EFFECT_LEAVES = 1 << 6,     /* the function, or the thread */
    EFFECT_COLLECTIVE = 1 << 7, /* involves other threads */
};

/* Modifiers that analyses ask about for most instructions. opcode_has finds any other. */
enum trait {
    TRAIT_TO = 1 << 0,
    TRAIT_WIDE = 1 << 1,
    TRAIT_HI = 1 << 2,
    TRAIT_CC = 1 << 3,
    TRAIT_SAT = 1 << 4,
    TRAIT_EQUALITY = 1 << 5, /* .eq or .ne */
};

struct opcode {
    struct text spelling;         /* "ld.global.u32", without any space or comment between */
    struct text name;             /* "ld" */
    const struct text *modifiers; /* ".global", ".u32" */
    uint32_t modifier_count;
    enum mnemonic mnemonic;
    uint32_t effects, traits;
    enum space spaces[2];   /* the first two that it names */
    enum type types[2];     /* likewise */
    uint32_t vector_length; /* 1 for a scalar */
};

const struct opcode *opcode_decode(struct arena *arena, struct text spelling);
/* The position of a modifier, given with its dot, or NO_INDEX. */
uint32_t opcode_find(const struct opcode *opcode, const char *modifier);
bool opcode_has(const struct opcode *opcode, const char *modifier);
/* The space of the instruction's address operand number `nth`, counting addresses from 0. */
enum space opcode_address_space(const struct opcode *opcode, uint32_t nth);

#endif
