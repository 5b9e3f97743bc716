/* Every check. A check only reports; checks.c says in which order they run. */
#ifndef CHECKS_CHECKS_H
#define CHECKS_CHECKS_H

#include "base/options/options.h"
#include "parser/sieve.h"

typedef void check_function(struct job *job, const struct module *module);

check_function check_declarations, check_instructions, check_header, check_debug;
check_function check_entry_calls, check_capacity;
check_function check_externs, check_spaces, check_races;
check_function check_names, check_linkage, check_launch_bounds;

/* Validates the instructions of a kernel and of every function that it names, directly or not. */
void check_reachable(struct job *job, const struct module *module, const struct symbol *kernel);

typedef void reporter(struct job *job, struct place place, const char *code, const char *format,
                      ...) PRINTF_LIKE(4, 5);
/* For what ptxas refuses unless more is linked later: a warning, but an error under --repair. */
reporter *report_unlinked(const struct job *job);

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
