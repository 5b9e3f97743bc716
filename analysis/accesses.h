/* The addresses that an instruction accesses, and the state spaces that it can reach. */
#ifndef ANALYSIS_ACCESSES_H
#define ANALYSIS_ACCESSES_H

#include "ir/module.h"

/* One address operand of an instruction. */
struct access {
    const struct statement *statement;
    const struct operand *address;
    enum space space;
};

/* Steps to the instruction's next address; start with only `statement` set. */
bool access_next(struct access *access);
/* The handle of [handle, {x, y}], or else the address itself. */
const struct operand *access_base(const struct access *access);

bool access_is_prefetch(const struct statement *statement);

/* A cache, since one answer takes as long as parsing 100 instructions. Start with `arena` set. */
struct known_forms {
    struct arena *arena;
    struct table by_spelling;
};

/* How the instruction, less its cache hints, can name shared memory. */
enum shared_form { SHARED_FORM_NONE, SHARED_FORM_QUALIFIED /* .shared::cta */, SHARED_FORM_PLAIN };
enum shared_form access_shared_form(struct known_forms *known, const struct access *access);
/* The reason why the access works only on global memory, or NULL if shared memory will do. */
const char *access_why_only_global(struct known_forms *known, const struct access *access);

/* These two can be given a fallback: see passes/memory/fallbacks.rules. */
/* A cp.async from global memory, whose source may be shared. */
bool access_copy_has_fallback(const struct access *source);
/* An atom or red whose generic address may be local. */
bool access_atomic_has_fallback(const struct statement *statement);

/* Whether access_size is all that the instruction touches at its address. */
static inline bool access_is_sized(const struct opcode *opcode) {
    return opcode->mnemonic == OP_LD || opcode->mnemonic == OP_LDU || opcode->mnemonic == OP_ST ||
           opcode->mnemonic == OP_ATOM || opcode->mnemonic == OP_RED;
}

static inline uint32_t access_size(const struct opcode *opcode) {
    return type_size(opcode->types[0]) * opcode->vector_length;
}

#endif
