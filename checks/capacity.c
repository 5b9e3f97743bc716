/* Memory that does not fit: too much const data, too much static shared memory, and dynamic arrays
 * that overlap. */
#include "analysis/capacity.h"
#include "analysis/overlap.h"
#include "checks/checks.h"

static void check_overlap(struct job *job, const struct groups *groups) {
    const struct body *top = &groups->module->top;
    bool *dynamic = NEW_ARRAY(job->arena, bool, top->symbol_count);
    uint32_t count = 0;
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        dynamic[i] = symbol_is_unsized_extern(&top->symbols[i], SPACE_SHARED);
        count += dynamic[i];
    }
    if (count > 1)
        warn_of_overlap(job, groups, dynamic);
}

void check_capacity(struct job *job, const struct module *module) {
    const struct groups groups = groups_find(job->arena, module);
    validate_const_data(job, module);
    validate_static_shared(job, &groups,
                           target_named(module_text(module, module->header.architecture)), NULL);
    check_overlap(job, &groups);
}
