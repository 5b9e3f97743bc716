/* The variables of two modules, after their launches. */
#ifndef COMMANDS_RUN_VARIABLES_H
#define COMMANDS_RUN_VARIABLES_H

#include "commands/run/compare.h"
#include "commands/run/trial.h"

typedef VECTOR(struct comparison) comparison_vector;

/* Pairs by name the variables that either kernel changed, and reports those that have no partner.
 */
comparison_vector variables_to_compare(struct job *job, const struct trial *ours,
                                       const struct trial *theirs);

#endif
