/* --repair. */
#ifndef API_REPAIR_H
#define API_REPAIR_H

#include "ir/module.h"
#include "support/job.h"

/* Under --repair, adds to the job's options every repair that the checks name for `module` and for
 * what the passes make of it. False, with the faults that remain reported, if that is not enough.
 * `assembles` says that the result goes to the ptxas at hand, which may be too old for it. */
bool repair_plan(struct job *job, const struct module *module, bool assembles);

#endif
