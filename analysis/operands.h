/* Whether an instruction's operands fit the roles of a form. */
#ifndef ANALYSIS_OPERANDS_H
#define ANALYSIS_OPERANDS_H

#include "ir/module.h"

struct operand_check {
    const struct function *function;
    const struct statement *statement;
    /* After a mismatch: the operand and its role, and what is wrong if the role does not show it.
     */
    const struct operand *operand;
    const struct role *role;
    const char *problem;
};

/* The number of operands that fit before the first that does not; NO_INDEX if all do. The form
 * must have as many roles as there are operands, or be a call's. */
uint32_t operands_first_mismatch(struct operand_check *check, const struct form *form);

#endif
