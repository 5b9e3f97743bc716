/* Aligned barriers that the lanes of one warp reach on different sides of a branch. rustc writes
 * them when LLVM copies a barrier into both arms of an `if`. */
#include "analysis/threads/warps.h"
#include "checks/checks.h"

/* A loop up to `n` keeps each warp together if the launch gives a multiple of 32, as correct
 * programs do. The file cannot tell, so that is a warning; the CPU device fails if the lanes do
 * part. */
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
        repairs_offer(job, OPTION_REPAIR, NULL,
                      "--repair writes 'barrier' without .aligned, which allows that");
    }
}
