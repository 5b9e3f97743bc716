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
void report_illegal(struct job *job, const struct function *function,
                    const struct statement *statement);
/* The index of the first instruction from statement `from` on that has no form, or NO_INDEX. */
uint32_t next_formless_instruction(const struct function *function, uint32_t from);

#endif
