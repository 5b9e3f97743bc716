/* The variables of two modules, after their launches. */
#ifndef API_RUN_VARIABLES_H
#define API_RUN_VARIABLES_H

#include "api/run/compare.h"
#include "api/run/trial.h"

typedef VECTOR(struct comparison) comparison_vector;

/* Pairs by name the variables that either kernel changed, and tells of those that have no pair. */
comparison_vector variables_to_compare(struct job *job, const struct trial *ours,
                                       const struct trial *theirs);

#endif
