/* Aligned barriers that the lanes of one warp reach on different sides of a branch. rustc writes
 * them when LLVM copies a barrier into both arms of an `if`. */
#include "analysis/threads/warps.h"
#include "checks/checks.h"

void check_barriers(struct job *job, const struct module *module) {
    const hazard_vector hazards = warps_find_hazards(job, module, warps_barrier_hazards(module));
    for (uint32_t i = 0; i < hazards.count; i++) {
        const struct hazard *hazard = &hazards.items[i];
        (hazard->depends_on_launch ? report_warning : report_error)(
            job, place_in(module, hazard->first->span), "divergent-barrier",
            "'%.*s' can hang: all lanes of a warp must run an aligned barrier together, "
            "and only some may reach this one",
            TEXT_ARGS(hazard->function->name));
        report_note(job, place_in(module, hazard->second->span), "the others wait here");
        report_note(job, NOWHERE, "--repair writes 'barrier' without .aligned, which allows that");
        report_repair(job, option_name(OPTION_REPAIR), NULL);
    }
}
