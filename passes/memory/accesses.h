/* Edits that send an access to another state space, for the passes that move memory. */
#ifndef PASSES_MEMORY_ACCESSES_H
#define PASSES_MEMORY_ACCESSES_H

#include "base/job.h"
#include "ir/edit.h"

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

/* Names `space` in its opcode, or none if that is "", and drops what only global memory allows.
 * False if there was nothing to change. */
bool edit_access_space(struct editor *editor, const struct statement *statement, const char *space);
/* Makes a load see what the same kernel has written. False if it did. */
bool edit_coherent_load(struct editor *editor, const struct statement *statement);

/* ---- fallbacks.c: code that runs in an instruction's place, if its address is in a space that it
 * cannot reach. The space is tested at run time. ---- */

/* Whether an earlier run gave it one. */
bool follows_fallback(const struct body *body, const struct statement *statement);
/* A cp.async from global memory, whose source may be shared. */
bool copy_has_fallback(const struct access *source);
/* An atom or red whose generic address may be local. */
bool atomic_has_fallback(const struct statement *statement);
/* Chooses one of those two kinds. It is replaced whole, so it can have no other edit. */
void fallbacks_add(struct arena *arena, struct table *chosen, const struct statement *statement);
void edit_fallbacks(struct job *job, const struct module *module, struct editor *editor,
                    const struct table *chosen);

/* ---- local_atomics.c ---- */

/* Gives a fallback to each atomic that may be on the stack, in the functions of these names; or in
 * all, for NULL. */
void edit_local_atomics(struct job *job, const struct module *module, struct editor *editor,
                        const struct table *functions);

#endif
