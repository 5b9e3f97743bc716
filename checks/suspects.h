/* A quick look at a kernel, which spares most of them the pointer flow of spaces.c. */
#ifndef CHECKS_SUSPECTS_H
#define CHECKS_SUSPECTS_H

#include "analysis/flow.h"

/* The kinds of address that an access to `space` may take; 0 if it is not validated. */
uint32_t kinds_for_space(enum space space);

static inline uint32_t access_bytes(const struct opcode *opcode) {
    return type_size(opcode->types[0]) * opcode->vector_length;
}

/* True only for a kernel without calls, in which pointer flow would find no fault. */
bool kernel_is_cleared(struct arena *scratch, const struct function *function);
/* False only if pointer flow would find no fault in any access of the group. */
bool group_is_suspect(struct arena *scratch, const struct flow_plan *plan, uint32_t group);

#endif
