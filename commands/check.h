/* `check` of PTX text. */
#ifndef COMMANDS_CHECK_H
#define COMMANDS_CHECK_H

#include "base/job.h"
#include "parser/sieve.h"

/* Every check of the text, as it is once its bytes are cleaned. */
void check_faults(struct job *job, const struct module *module);

/* For the parse of a module that only the checks will see. A check that reads instructions must
 * have this keep them, or ask for module_in_full. */
struct sieve check_sieve(const struct job *job);
/* Every check of the text, and the faults of its bytes. */
void check_module(struct job *job, const struct module *module);
/* Prints the command that makes job->repairs. */
void check_report_command(struct job *job, const struct source *source);

#endif
