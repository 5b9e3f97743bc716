/* --fix-names: renames whatever ptxas refuses. */
#include "passes/names/renaming.h"
#include "passes/passes.h"

void pass_fix_names(struct job *job, const struct module *module, struct editor *editor) {
    struct renaming renaming = renaming_of_illegal_names(job->arena, module);
    renaming_apply(job, &renaming, module, editor);
    for (uint32_t i = 0; i < renaming.names.count; i++) {
        const struct new_name *name = &renaming.names.items[i];
        report_remark(job, place_in(module, name->span), "renamed", "'%.*s' is now '%s'",
                      TEXT_ARGS(name->from), name->to);
    }
}
