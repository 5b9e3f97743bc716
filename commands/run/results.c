#include "commands/run/results.h"

#include "base/file.h"
#include "commands/run/compare.h"
#include "commands/run/npy.h"
#include "commands/run/variables.h"

#include <string.h>

void run_say(struct run *run, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *line = text_vformat(run->job->arena, format, arguments);
    va_end(arguments);
    for (uint32_t i = 0; i < run->plan.requests.count; i++) {
        const char *path = run->plan.requests.items[i].path;
        if (path && strcmp(path, "-") == 0) {
            report_remark(run->job, NOWHERE, "run", "%s", line);
            return;
        }
    }
    builder_printable(run->output, text_of(line));
    builder_puts(run->output, "\n");
}

bool run_trial_has(const struct run *run, uint32_t trial, const struct input *input) {
    return input->root < run->plan.argument_count ||
           run->trials[trial].program.binds[input->root - run->plan.argument_count];
}

/* ---- Verdicts ---- */

static void raise_to(enum evidence *best, enum evidence evidence) {
    if (evidence > *best)
        *best = evidence;
}

/* Says how a comparison came out. `total` is how many values there were to compare. */
static enum evidence weigh_evidence(struct run *run, struct comparison comparison, size_t total) {
    comparison.tolerance = run->plan.tolerance;
    const bool agrees = compare_values(run->job, &comparison);
    if (agrees && comparison.other)
        run_say(run, "%s: agrees with %s (%zu values compared)", comparison.label, comparison.other,
                comparison.count);
    else if (agrees)
        run_say(run, "%s: as expected (%zu of %zu values compared)", comparison.label,
                comparison.count, total);
    const char *error = compare_largest_error(run->job->arena, &comparison);
    if (error)
        run_say(run, "%s: %s", comparison.label, error);
    return agrees ? compare_evidence(&comparison) : EVIDENCE_SOME;
}

static void refuse_if_vacuous(struct job *job, enum option_id option, enum evidence evidence) {
    if (evidence == EVIDENCE_SOME)
        return;
    compare_report_vacuous(
        job, NOWHERE, "vacuous", "--%s shows nothing: the kernel %s what was compared",
        option_name(option),
        evidence == EVIDENCE_UNCHANGED ? "changed nothing in" : "left only zeros or NaNs in");
    report_note(job, NOWHERE,
                "check the sizes, --grid and --block, and fill the inputs, as with "
                "--arg f32:1024=random");
}

/* ---- --print, --save and --expect ---- */

static struct comparison comparison_of(const struct run *run, const struct view *view) {
    const struct input *input = &run->plan.inputs.items[view->input];
    const struct trial *owner = &run->trials[run_trial_has(run, 0, input) ? 0 : 1];
    return (struct comparison){.label = view->label,
                               .type = view->type,
                               .count = view->count,
                               .before = input->contents.data + view->offset,
                               .found = owner->results[view->input] + view->offset};
}

static void print_values(struct run *run, const struct comparison *values) {
    struct builder line = {.arena = run->job->arena};
    for (size_t i = 0; i < values->count; i++) {
        builder_puts(&line, i ? ", " : "");
        element_print(&line, values->type, element_load(values->type, values->found, i));
    }
    run_say(run, "%s: %s", values->label, builder_text(&line).data);
}

static void save_values(struct run *run, const struct request *request, const char *bytes) {
    const struct view *view = &request->view;
    const struct npy array = {view->type,
                              run->plan.inputs.items[view->input].given.shape,
                              {bytes, view->count * type_size(view->type)}};
    const struct text pieces[] = {npy_header(run->job->arena, &array), array.elements};
    const size_t first = npy_is_named(request->path) ? 0 : 1;
    file_write(run->job, request->path, pieces + first, COUNT_OF(pieces) - first);
}

static void answer_requests(struct run *run) {
    enum evidence evidence = EVIDENCE_UNCHANGED;
    for (uint32_t i = 0; i < run->plan.requests.count; i++) {
        const struct request *request = &run->plan.requests.items[i];
        struct comparison values = comparison_of(run, &request->view);
        if (request->option == OPTION_PRINT) {
            print_values(run, &values);
        } else if (request->option == OPTION_SAVE) {
            save_values(run, request, values.found);
        } else {
            values.wanted = request->expected.data;
            values.count = request->expected.size / type_size(values.type);
            raise_to(&evidence, weigh_evidence(run, values, request->view.count));
        }
    }
    /* Zeros that the kernel wrote and the user asked for are a result like any other. */
    if (options_get(run->job->options, OPTION_EXPECT) && evidence == EVIDENCE_UNCHANGED)
        refuse_if_vacuous(run->job, OPTION_EXPECT, evidence);
}

/* ---- --against ---- */

static enum evidence compare_view(struct run *run, uint32_t input, const struct member *member) {
    const struct view view = plan_view(run->job->arena, &run->plan, input, member);
    struct comparison comparison = comparison_of(run, &view);
    comparison.wanted = run->trials[1].results[input] + view.offset;
    comparison.other = trial_name(&run->trials[1]);
    return weigh_evidence(run, comparison, view.count);
}

static enum evidence compare_buffers(struct run *run) {
    enum evidence evidence = EVIDENCE_UNCHANGED;
    for (uint32_t i = 0; i < run->plan.inputs.count; i++) {
        const struct input *input = &run->plan.inputs.items[i];
        if (input->is_compared && input->given.members.count == 0)
            raise_to(&evidence, compare_view(run, i, NULL));
        for (uint32_t j = 0; input->is_compared && j < input->given.members.count; j++)
            raise_to(&evidence, compare_view(run, i, &input->given.members.items[j]));
    }
    return evidence;
}

static void compare_trials(struct run *run) {
    const struct trial *ours = &run->trials[0], *theirs = &run->trials[1];
    enum evidence evidence = compare_buffers(run);
    const comparison_vector variables = variables_to_compare(run->job, ours, theirs);
    for (uint32_t i = 0; i < variables.count; i++)
        raise_to(&evidence, weigh_evidence(run, variables.items[i], variables.items[i].count));
    const struct text printed[] = {builder_text(&run->trials[0].output),
                                   builder_text(&run->trials[1].output)};
    if (printed[0].size > 0 || printed[1].size > 0) {
        evidence = EVIDENCE_SOME;
        if (compare_output(run->job, printed[0], printed[1], trial_name(theirs)))
            run_say(run, "printed text: agrees with %s (%zu bytes compared)", trial_name(theirs),
                    printed[0].size);
    }
    refuse_if_vacuous(run->job, OPTION_AGAINST, evidence);
}

void results_report(struct run *run) {
    for (uint32_t i = 0; options_get(run->job->options, OPTION_TIME) && i < run->trial_count; i++)
        run_say(run, "time: %.2f us (median) for '%s' of %s", run->trials[i].microseconds,
                run->trials[i].launch.kernel, trial_name(&run->trials[i]));
    answer_requests(run);
    if (run->trial_count > 1)
        compare_trials(run);
}
