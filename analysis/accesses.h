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
/* What holds its address: the operand itself, or the handle of [handle, {x, y}]. */
const struct operand *access_base(const struct access *access);

bool is_prefetch(const struct statement *statement);

/* Answers that are remembered, since each takes as long as the parse of a hundred instructions. */
struct known_forms *known_forms_new(struct arena *arena);
/* Whether the instruction, less its cache hints, has a form with `space`, such as ".shared". */
bool access_has_form(struct known_forms *known, const struct access *access, const char *space);
/* Why it must not be given the generic address of memory that is not global; or NULL. */
const char *why_only_global(struct known_forms *known, const struct access *access);

/* These two can be given a fallback: see passes/memory/fallbacks.rules. */
/* A cp.async from global memory, whose source may be shared. */
bool copy_has_fallback(const struct access *source);
/* An atom or red whose generic address may be local. */
bool atomic_has_fallback(const struct statement *statement);

static inline uint32_t access_size(const struct opcode *opcode) {
    return type_size(opcode->types[0]) * opcode->vector_length;
}

#endif
