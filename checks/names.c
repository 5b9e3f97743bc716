/* Names that ptxas refuses. */
#include "analysis/names.h"
#include "checks/checks.h"

void check_names(struct job *job, const struct module *module) {
    struct renaming renaming = renaming_of_illegal_names(job->arena, module);
    for (uint32_t i = 0; i < renaming.names.count; i++) {
        const struct new_name *name = &renaming.names.items[i];
        report_error(job, place_in(module, name->span), "illegal-name", "'%.*s' is %s",
                     TEXT_ARGS(name->from),
                     name_is_well_formed(name->from) ? "a name that ptxas keeps for itself"
                                                     : "not a legal name in PTX");
        report_note(job, NOWHERE, "--fix-names renames it to '%s'", name->to);
        report_repair(job, option_name(OPTION_FIX_NAMES), NULL);
    }
}
