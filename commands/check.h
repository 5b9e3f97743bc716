/* `check` of PTX text. */
#ifndef COMMANDS_CHECK_H
#define COMMANDS_CHECK_H

#include "base/job.h"
#include "ir/module.h"

/* Every check of the text, as it is once its bytes are cleaned. */
void check_faults(struct job *job, const struct module *module);
/* Every check of the text, and the faults of its bytes. */
void check_module(struct job *job, const struct module *module);
/* The same, and then the command that makes the safe repairs, if it leaves no error. */
void check_text(struct job *job, const struct module *module);
/* Prints the command that makes job->repairs. */
void check_report_command(struct job *job, const struct source *source);

#endif
