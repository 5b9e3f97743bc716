#include "passes/header/crossing.h"

#include "analysis/threads/warps.h"
#include "parser/load.h"
#include "passes/lower/lower.h"
#include "passes/passes.h"

static const struct {
    const char *first, *second, *remedy;
} hazard_texts[] = {
    [HAZARD_SKIPPED_BARRIER] = {"only some lanes may reach this barrier", "the others wait here",
                                "make all lanes of a warp run each barrier"},
    [HAZARD_EXCHANGE] = {"lanes may exchange data here without a barrier",
                         "another lane may access the same memory here",
                         "put 'bar.warp.sync' between the two"},
    [HAZARD_MASK] = {"this may count on lanes that have joined again after a branch",
                     "they part here",
                     "put 'bar.warp.sync' before it, with a mask of the lanes that are meant"},
    [HAZARD_SPLIT_MEETING] = {"lanes may wait here for others in another branch",
                              "the others wait here", "move the two out of the branch"},
    [HAZARD_WAIT] = {"a lane may wait here for another",
                     "this write may be the one that it waits for",
                     "do both under 'threadIdx.x == 0' in a block of one dimension"},
    [HAZARD_UNKNOWN] = {"it is too large to tell whether its lanes depend on each other", NULL,
                        NULL},
};

static void report_hazard(struct job *job, const struct module *module, const struct hazard *hazard,
                          struct target target) {
    const bool goes_up = target.sm >= FIRST_SM_WITH_INDEPENDENT_LANES;
    const struct span name = function_symbol(hazard->function)->span;
    report_error(job, place_in(module, hazard->first ? hazard->first->span : name), "scheduling",
                 "cannot move '%.*s' to %s: %s, and %s", TEXT_ARGS(hazard->function->name),
                 target_name(job->arena, target), hazard_texts[hazard->kind].first,
                 goes_up ? "from sm_70 on a warp no longer runs in step"
                         : "before sm_70 a warp runs one branch at a time");
    if (hazard->second) {
        report_note(job, place_in(module, hazard->second->span), "%s",
                    hazard_texts[hazard->kind].second);
        report_note(job, NOWHERE, "%s", hazard_texts[hazard->kind].remedy);
    }
    report_note(job, NOWHERE,
                "%sif the code is right under either scheduling, add --any-scheduling",
                goes_up ? "a target below sm_70 also loads on newer GPUs; or, " : "");
}

void crossing_validate_scheduling(struct job *job, const struct module *module,
                                  struct target target) {
    const bool goes_up = target.sm >= FIRST_SM_WITH_INDEPENDENT_LANES;
    if (!module->header.sm || !target.sm || options_get(job->options, OPTION_ANY_SCHEDULING) ||
        goes_up == (module->header.sm >= FIRST_SM_WITH_INDEPENDENT_LANES))
        return;
    const uint32_t kinds = HAZARD_BIT(HAZARD_UNKNOWN) |
                           (goes_up ? HAZARD_BIT(HAZARD_SKIPPED_BARRIER) |
                                          HAZARD_BIT(HAZARD_EXCHANGE) | HAZARD_BIT(HAZARD_MASK)
                                    : HAZARD_BIT(HAZARD_SPLIT_MEETING) | HAZARD_BIT(HAZARD_WAIT));
    module = module_load(job, job->arena, module);
    const hazard_vector hazards = warps_find_hazards(job, module, kinds);
    for (uint32_t i = 0; i < hazards.count; i++)
        report_hazard(job, module, &hazards.items[i], target);
}

static bool would_flush(struct arena *arena, const struct statement *statement) {
    if (statement->kind != STATEMENT_INSTRUCTION ||
        (statement->opcode->types[0] != TYPE_F32 && statement->opcode->types[1] != TYPE_F32))
        return false;
    const char *flushing = text_format(arena, "%s.ftz", statement->opcode->spelling.data);
    return !opcode_has(statement->opcode, ".ftz") &&
           opcode_decode(arena, text_of(flushing))->form_count > 0;
}

void crossing_validate_flushing(struct job *job, const struct module *module,
                                struct target target) {
    for (uint32_t i = 0; i < module->function_count && lower_loses_flush_to_zero(module, target);
         i++) {
        const struct body *body = &module->functions[i]->body;
        for (uint32_t j = 0; j < body->statement_count; j++) {
            if (!would_flush(job->arena, &body->statements[j]))
                continue;
            const char *name = target_name(job->arena, target);
            report_error(job, place_in(module, body->statements[j].span), "header",
                         "sm_1x flushes subnormal f32 numbers to zero, and %s does not", name);
            report_note(job, NOWHERE,
                        "'--target %s --lower', on this module alone, keeps the results the same",
                        name);
            return;
        }
    }
}

/* Lanes that met at a barrier may stay apart after it, so all of the kernel's barriers change. */
void pass_barriers(struct job *job, const struct module *module, struct editor *editor) {
    const hazard_vector hazards = warps_find_hazards(job, module, warps_barrier_hazards(module));
    struct table changed = {0};
    for (uint32_t i = 0; i < hazards.count; i++) {
        for (uint32_t j = 0; j < hazards.items[i].aligned_barriers.count; j++) {
            const struct statement *barrier = hazards.items[i].aligned_barriers.items[j];
            uint32_t *seen =
                table_slot(job->arena, &changed,
                           (struct text){(const char *)&barrier->span, sizeof barrier->span});
            if (*seen != NO_INDEX)
                continue;
            *seen = 0;
            if (statement_is(barrier, OP_BAR))
                edit_mnemonic(editor, barrier, "barrier");
            else
                edit_modifier(editor, barrier, opcode_find(barrier->opcode, ".aligned"), "");
            pass_explain(job, module, barrier->span,
                         "no longer aligned: the lanes of a warp reach different barriers");
        }
    }
}
