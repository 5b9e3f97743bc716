#include "commands/run/doubts.h"

#include "base/toolkit/toolkit.h"
#include "binary/ptxas/ptxas.h"
#include "commands/run/compare.h"

#include <inttypes.h>

enum { MOST_SHOWN = 5 };

/* ---- Edits that were not reached ---- */

/* All the instructions that came from one line of the user's. The edit counts as reached if any of
 * them is, since a replacement may have branches of its own. */
struct edit {
    struct place place;
    bool is_reached, is_in_other_kernel;
};

typedef VECTOR(struct edit) edit_vector;

struct finder {
    struct job *job;
    const struct module *original;
    VECTOR(struct span) instructions; /* of the original, in order */
    edit_vector edits;
    uint32_t last_line;
};

static void add_edit(struct finder *finder, struct edit edit) {
    const uint32_t line = job_line_number(finder->job, edit.place);
    if (finder->edits.count > 0 && line == finder->last_line)
        finder->edits.items[finder->edits.count - 1].is_reached |= edit.is_reached;
    else
        VECTOR_PUSH(finder->job->arena, &finder->edits, edit);
    finder->last_line = line;
}

/* An instruction of the original that stood between two that are now neighbours, or NOWHERE. */
static struct place removed_between(const struct finder *finder, struct place before,
                                    struct place after) {
    before = place_origin(before);
    after = place_origin(after);
    uint32_t low = 0;
    for (uint32_t high = finder->instructions.count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (finder->instructions.items[middle].start > before.span.start)
            high = middle;
        else
            low = middle + 1;
    }
    if (before.source != finder->original->source || after.source != before.source ||
        low == finder->instructions.count || finder->instructions.items[low].end > after.span.start)
        return NOWHERE;
    return place_in(finder->original, finder->instructions.items[low]);
}

static void find_in_function(struct finder *finder, const struct body *body, const bool *reached,
                             bool is_other) {
    const struct statement *previous = NULL;
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (statement->kind != STATEMENT_INSTRUCTION)
            continue;
        const struct place place = place_in(body->module, statement->span);
        const struct place removed =
            previous ? removed_between(finder, place_in(body->module, previous->span), place)
                     : NOWHERE;
        /* A removed instruction counts as reached if the next one is, or if the next one has a
         * guard, which may have kept it from running. */
        if (removed.source)
            add_edit(finder, (struct edit){removed, reached[i] || statement->guarded, is_other});
        if (place_is_edited(place))
            add_edit(finder, (struct edit){place, reached[i], is_other});
        previous = statement;
    }
}

static edit_vector find_edits(struct job *job, const struct trial *trial) {
    struct finder finder = {job, .original = trial->program.module};
    for (uint32_t i = 0; i < finder.original->function_count; i++) {
        const struct body *body = &finder.original->functions[i]->body;
        for (uint32_t j = 0; j < body->statement_count; j++)
            if (body->statements[j].kind == STATEMENT_INSTRUCTION)
                VECTOR_PUSH(job->arena, &finder.instructions, body->statements[j].span);
    }
    const struct module *module = trial->image.module;
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        find_in_function(&finder, &function->body, trial->launch.reached[i],
                         function->is_kernel && !text_is(function->name, trial->launch.kernel));
    }
    return finder.edits;
}

void doubt_edits(struct job *job, const struct trial *trial) {
    if (!trial->launch.reached)
        return;
    const edit_vector edits = find_edits(job, trial);
    uint32_t reached = 0;
    for (uint32_t i = 0; i < edits.count; i++)
        reached += edits.items[i].is_reached;
    /* Edits in other kernels are reported only if this launch reached no edit at all. */
    edit_vector missed = {0};
    for (uint32_t i = 0; i < edits.count; i++)
        if (!edits.items[i].is_reached && (reached == 0 || !edits.items[i].is_in_other_kernel))
            VECTOR_PUSH(job->arena, &missed, edits.items[i]);
    if (missed.count == 0)
        return;
    const bool shows_nothing = reached == 0 && options_get(job->options, OPTION_AGAINST);
    (shows_nothing ? compare_report_vacuous : report_warning)(
        job, missed.items[0].place, "unreached",
        "a pass edited this instruction, but the launch never reached it (%" PRIu32 " of %" PRIu32
        " edits were not reached)",
        missed.count, missed.count + reached);
    for (uint32_t i = 1; i < missed.count && i < MOST_SHOWN; i++)
        report_note(job, missed.items[i].place, "this edit was not reached either");
}

/* ---- Approximations ---- */

struct approximation {
    const struct opcode *opcode;
    uint32_t counts[2]; /* in each trial */
    struct place last[2];
};

struct approximations {
    VECTOR(struct approximation) all;
    struct table by_spelling;
};

static void count_approximations(struct arena *arena, struct approximations *found,
                                 const struct trial *trial, uint32_t side) {
    const struct module *module = trial->image.module;
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct body *body = &module->functions[i]->body;
        for (uint32_t j = 0; j < body->statement_count; j++) {
            const struct statement *statement = &body->statements[j];
            if (!trial->launch.reached[i][j] || statement->kind != STATEMENT_INSTRUCTION ||
                !opcode_has_any(statement->opcode, "approx|full"))
                continue;
            uint32_t *index = table_slot(arena, &found->by_spelling, statement->opcode->spelling);
            if (*index == NO_INDEX) {
                *index = found->all.count;
                VECTOR_PUSH(arena, &found->all,
                            (struct approximation){.opcode = statement->opcode});
            }
            found->all.items[*index].counts[side]++;
            found->all.items[*index].last[side] = place_in(module, statement->span);
        }
    }
}

void doubt_approximations(struct job *job, const struct trial *ours, const struct trial *theirs) {
    struct approximations found = {0};
    count_approximations(job->arena, &found, ours, 0);
    count_approximations(job->arena, &found, theirs, 1);
    for (uint32_t i = 0; i < found.all.count; i++) {
        const struct approximation *each = &found.all.items[i];
        if (each->counts[0] == each->counts[1])
            continue;
        /* No tolerance helps, as the error that it is meant to bound does not arise here. */
        compare_report_vacuous(job, each->last[each->counts[1] > each->counts[0]], "approx",
                               "the two sides differ in '%.*s' (%" PRIu32 " against %" PRIu32
                               "), which the CPU device computes exactly",
                               TEXT_ARGS(each->opcode->spelling), each->counts[0], each->counts[1]);
        report_note(job, NOWHERE, "only --device gpu shows the error of the approximation");
    }
}

/* ---- Assembly ---- */

void doubt_assembly(struct job *job, const struct trial *trial) {
    const struct module *module = trial->image.module;
    const struct ptxas_verdict verdict =
        toolkit_offers_ptxas(job) ? ptxas_confirm(job, module) : (struct ptxas_verdict){0};
    if (verdict.doubt) {
        report_warning(job, place_of_file(module->source), "ptxas",
                       "this ptxas cannot tell whether the code assembles");
        report_note(job, NOWHERE, "%s", verdict.doubt);
    }
    if (!verdict.refuses)
        return;
    report_error(job, place_of_file(module->source), "ptxas",
                 "this ran on the CPU device, but ptxas does not assemble it");
    struct job notes = {
        .arena = job->arena, .options = job->options, .report = job->report, .only_notes = true};
    ptxas_assemble(&notes, module, &(struct assembly){.is_only_checked = true});
    if (module->function_count > 1)
        report_note(job, NOWHERE, "--only KERNEL leaves out the code that the kernel cannot reach");
}
