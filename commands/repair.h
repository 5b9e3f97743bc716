/* --repair. */
#ifndef COMMANDS_REPAIR_H
#define COMMANDS_REPAIR_H

#include "base/job.h"
#include "ir/module.h"

/* Under --repair, adds to the job's options every repair that the checks name for `module` and for
 * what the passes make of it. False, with the faults that remain reported, if that is not enough.
 * `assembles` says that the result goes to the ptxas at hand, which may be too old for it. */
bool repair_plan(struct job *job, const struct module *module, bool assembles);
/* Under --repair, reports what ptxas still refuses in `result`, or that it could not be asked. */
void repair_confirm(struct job *job, const struct module *result);

/* Whether a rewrite with job->repairs as its options succeeds, and leaves no error for `check`.
 * Also true if it lacks libnvvm, since the rewrite then says what to install. */
bool repairs_suffice(struct job *job, const struct module *module);
/* Makes --repair the job's only repair, with the --for-cuda that `check` was given. */
void repairs_generalize(struct job *job);

#endif
