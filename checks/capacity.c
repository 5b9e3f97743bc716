/* Memory that does not fit: too much const data, kernels that cannot be launched, and dynamic
 * arrays that overlap. */
#include "analysis/header_faults.h"
#include "analysis/overlap.h"
#include "checks/checks.h"

static void check_overlap(struct job *job, const struct module *module) {
    const struct body *top = &module->top;
    bool *dynamic = NEW_ARRAY(job->arena, bool, top->symbol_count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        dynamic[i] = symbol_is_unsized_extern(&top->symbols[i], SPACE_SHARED);
        count += dynamic[i];
    }
    /* What --lower --shared-bytes writes names dynamic memory a second time, on purpose. */
    if (count < 2 || module_find(module, text_of("ptxfix_on_chip")))
        return;
    const struct groups groups = groups_find(job->arena, module);
    report_overlaps(job, &groups, dynamic, false);
}

void check_capacity(struct job *job, const struct module *module, struct reach *reaches) {
    const struct option *option = options_get(job->options, OPTION_TARGET);
    const struct target own = header_of(job, module).target;
    const struct target gpu = option ? target_named(text_of(option->text)) : own;
    validate_const_data(job, module);
    validate_launches(job, module, own.suffix && ptx_runs_on(own, gpu.sm) ? own : gpu,
                      option != NULL, false, reaches);
    check_overlap(job, module);
}
