/* Edits that send an access to another state space, for the passes that move memory. */
#ifndef PASSES_MEMORY_ACCESSES_H
#define PASSES_MEMORY_ACCESSES_H

#include "analysis/accesses.h"
#include "base/job.h"
#include "ir/edit.h"

/* Sets the opcode's state space, where "" means generic, and drops what only global memory allows.
 * False if there was nothing to change. */
bool edit_access_space(struct editor *editor, const struct statement *statement, const char *space);
/* Turns `ld.nc` or `ldu` into `ld`, which sees the kernel's own stores. False if it was neither. */
bool edit_coherent_load(struct editor *editor, const struct statement *statement);

/* ---- fallbacks.c: code that runs in an instruction's place, if its address is in a space that it
 * cannot reach. The space is tested at run time. ---- */

/* Whether an earlier run gave the instruction a fallback already. */
bool fallbacks_exist_for(const struct body *body, const struct statement *statement);
/* Chooses a copy or an atomic for a fallback. It is replaced whole, so it may get no other edit. */
void fallbacks_add(struct arena *arena, struct table *chosen, const struct statement *statement);
void edit_fallbacks(struct job *job, const struct module *module, struct editor *editor,
                    const struct table *chosen);

/* ---- local_atomics.c ---- */

/* Gives a fallback to each atomic that may be on the stack. `functions` has the names of the
 * functions to edit, or is NULL for all. */
void edit_local_atomics(struct job *job, const struct module *module, struct editor *editor,
                        const struct table *functions);

#endif
