/* Calls to kernels, and aliases of them. */
#include "checks/checks.h"
#include "passes/calls/entry_calls/plan.h"

void check_entry_calls(struct job *job, const struct module *module) {
    struct entry_plan plan;
    if (plan_find(&plan, job, module) && reject_entry_calls(&plan))
        report_repair(job, option_name(OPTION_ENTRY_CALLS), "clone");
}
