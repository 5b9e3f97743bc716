/* Memory that does not fit: too much const data, kernels that cannot be launched, and dynamic
 * arrays that overlap. */
#include "analysis/header_faults.h"
#include "analysis/shared_memory.h"
#include "checks/checks.h"

void check_capacity(struct job *job, const struct module *module, struct reach *reaches) {
    const struct option *option = options_get(job->options, OPTION_TARGET);
    const struct target own = header_of(job, module).target;
    const struct target gpu = option ? target_named(text_of(option->text)) : own;
    capacity_validate_const(job, module);
    capacity_validate_launches(job, module, own.suffix && target_runs_on(own, gpu.sm) ? own : gpu,
                               option != NULL, false, reaches);
    /* What --lower --shared-bytes writes names dynamic memory a second time, on purpose. */
    if (!module_find(module, text_of("ptxfix_on_chip")))
        report_overlaps(job, module, NULL, false);
}
