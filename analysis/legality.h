/* Validates an instruction against the table, as ptxas would. Undeclared names are accepted, and
 * versions and targets are left to features.h. */
#ifndef ANALYSIS_LEGALITY_H
#define ANALYSIS_LEGALITY_H

#include "base/job.h"
#include "ir/module.h"

/* The first form of its opcode that the operands fit, or NULL. It is thread-safe. */
const struct form *instruction_form(const struct function *function,
                                    const struct statement *statement);
/* The type in which an instruction reads one of its operands, or an item of one; TYPE_NONE if that
 * is not known. */
enum type operand_type(const struct function *function, const struct statement *statement,
                       const struct operand *operand);
/* Whether it has a form, or may have one in a .version that is newer than the table. */
bool instruction_is_legal(const struct function *function, const struct statement *statement);
/* Reports what is wrong with an illegal instruction, and what was probably meant. */
void legality_report(struct job *job, const struct function *function,
                     const struct statement *statement);
/* The index of the first instruction from statement `from` on that has no form, or NO_INDEX. */
uint32_t legality_next_formless(const struct function *function, uint32_t from);

/* ---- operands.c ---- */

struct operand_check {
    const struct function *function;
    const struct statement *statement;
    /* After a mismatch: the operand and its role, and the problem unless the role shows it. */
    const struct operand *operand;
    const struct role *role;
    const char *problem;
};

/* The number of operands that fit before the first that does not; NO_INDEX if all do. The form
 * must have as many roles as there are operands, or be a call's. */
uint32_t operands_first_mismatch(struct operand_check *check, const struct form *form);

#endif
