#include "commands/replay/replay.h"

#include "checks/checks.h"
#include "commands/repair.h"
#include "commands/run/compare.h"
#include "commands/run/doubts.h"
#include "commands/run/geometry.h"
#include "commands/run/run.h"
#include "device/cpu/emulator.h"
#include "parser/parser.h"
#include "passes/lower/lower.h"
#include "passes/match_counts.h"
#include "passes/name_patterns.h"
#include "passes/pipeline.h"

#include <inttypes.h>
#include <string.h>

/* How often the unpatched kernel runs, before a difference is blamed on the passes. */
enum { GPU_REPETITIONS = 4, CPU_REPETITIONS = 2 };

/* A kernel before or after the passes. */
struct version {
    const struct function *kernel;
    struct device_module *loaded; /* NULL if this device cannot run it */
    uint32_t more_shared_bytes;
    struct trial trial; /* for the doubts of `run`: which instructions the launches have reached */
};

struct replay {
    struct job *job;
    const struct record *record;
    const ptxfix_options *options; /* without --only, which chooses launches here */
    struct device *device;
    bool has_passes, has_evidence;
    bool is_stopped; /* a failed launch leaves a GPU unusable */
    struct replay_case given;
    struct version unpatched, patched; /* of the latest launch; equal unless it is touched */
};

/* ---- Choosing launches ---- */

static bool is_chosen(struct job *job, const struct record_launch *launch) {
    const struct option *number = options_get(job->options, OPTION_LAUNCH);
    const struct option_list globs = options_all(job->options, OPTION_ONLY);
    bool matches = globs.count == 0;
    for (uint32_t i = 0; i < globs.count; i++)
        matches |= name_matches(job->arena, globs.items[i].text, text_of(launch->kernel));
    return matches && (!number || number->numbers[0] == launch->number);
}

static result_vector choose_launches(struct job *job, const struct record *record) {
    result_vector results = {NEW_ARRAY(job->arena, struct kernel_result, record->launches.count), 0,
                             0};
    struct table by_name = {0};
    for (uint32_t i = 0; i < record->launches.count; i++) {
        const struct record_launch *launch = &record->launches.items[i];
        if (!is_chosen(job, launch))
            continue;
        uint32_t *index = table_slot(job->arena, &by_name, text_of(launch->kernel));
        if (*index == NO_INDEX)
            *index = results.count++;
        results.items[*index].name = launch->kernel;
        VECTOR_PUSH(job->arena, &results.items[*index].launches, i);
    }
    if (results.count == 0)
        report_error(job, NOWHERE, "replay", "the record '%s' has %s", record->name,
                     record->launches.count ? "no such launch; 'ptxfix info' lists them"
                                            : "no launches");
    return results;
}

/* ---- The code ---- */

/* Gives the job the options that `run` would have for this launch. */
static void set_options(const struct replay *replay, const struct record_head *head) {
    static const char *const names[] = {"grid", "block", "cluster"};
    struct job *job = replay->job;
    ptxfix_options *options = options_copy(job, replay->options, OPTION_COUNT);
    const uint32_t *const sizes[] = {head->grid, head->block, head->cluster};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (sizes[i] != head->cluster || head->cluster[0])
            options_add(job, options, names[i],
                        text_format(job->arena, "%" PRIu32 ",%" PRIu32 ",%" PRIu32, sizes[i][0],
                                    sizes[i][1], sizes[i][2]));
    options_add(job, options, "shared-bytes",
                text_format(job->arena, "%" PRIu32, head->shared_bytes));
    if (head->flags & RECORD_COOPERATIVE)
        options_add(job, options, "cooperative", NULL);
    if (head->flags & RECORD_NO_FMAD)
        options_add(job, options, "Xptxas", "--fmad=false");
    if (options_get(options, OPTION_LOWER))
        options_add(job, options, "encoded-tensor-maps", NULL);
    job->options = options;
}

/* The kernel of that name or, since a pass may have renamed it, the first. */
static const struct function *find_kernel(struct job *job, const struct module *module,
                                          const char *name) {
    const struct function *found = NULL;
    for (uint32_t i = 0; module && i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        if (function->is_kernel && function->is_defined &&
            (!found || text_is(function->name, name)))
            found = function;
    }
    if (found)
        check_reachable(job, module, module_find(module, found->name));
    else if (module)
        report_error(job, place_of_file(module->source), "no-kernel", "there is no kernel to run");
    return job_failed(job) ? NULL : found;
}

static bool read_kernel(struct replay *replay, const struct record_launch *launch) {
    struct job *job = replay->job;
    const char *name = text_format(job->arena, "<launch %" PRIu32 ">", launch->number);
    struct text ptx;
    if (record_load_ptx(job, replay->record, launch, &ptx))
        replay->unpatched.kernel =
            find_kernel(job, parse_bytes(job, job->arena, name, ptx), launch->kernel);
    return replay->unpatched.kernel;
}

/* A job whose faults are neither shown nor counted. */
static struct job silent_job(const struct job *job) {
    return (struct job){.arena = job->arena, .options = job->options, .threads = job->threads};
}

static bool patch_and_load(struct replay *replay, const struct record_launch *launch) {
    struct job *job = replay->job;
    struct device *device = replay->device;
    const struct module *before = replay->unpatched.kernel->body.module;
    pass_context(job)->launches = true;
    pass_context(job)->launch_growths.count = 0;
    const struct module *after =
        repair_plan(job, before, true) ? pipeline_module(job, before) : NULL;
    if (!after)
        return false;
    replay->given.is_touched = strcmp(before->source->text, after->source->text) != 0;
    if (!replay->given.is_touched) {
        if (!replay->has_passes)
            replay->unpatched.loaded =
                device->load(job, device, (struct device_image){before, {0}});
        replay->patched = replay->unpatched;
        return !job_failed(job);
    }
    struct version *patched = &replay->patched;
    patched->trial = (struct trial){.program.module = before, .image.module = after};
    patched->kernel = find_kernel(job, after, launch->kernel);
    for (uint32_t i = 0; i < pass_context(job)->launch_growths.count; i++)
        patched->more_shared_bytes =
            (uint32_t)pass_context(job)->launch_growths.items[i].shared_bytes;
    patched->loaded = patched->kernel ? device->load(job, device, patched->trial.image) : NULL;
    if (!patched->loaded)
        return false;
    patched->trial.launch.kernel = text_copy(job->arena, patched->kernel->name);
    trial_observe(
        job->arena, &patched->trial, false,
        device->is_emulated && !options_get(job->options, OPTION_TIME) &&
            (options_get(job->options, OPTION_REPLACE) || options_get(job->options, OPTION_RULES)));
    if (device->is_emulated)
        doubt_assembly(job, &patched->trial);
    /* It may have been recorded on a newer GPU than this one. */
    struct job silent = silent_job(job);
    replay->unpatched.loaded = device->load(&silent, device, (struct device_image){before, {0}});
    return !job_failed(job);
}

static void unload(struct replay *replay) {
    if (replay->patched.loaded && replay->given.is_touched)
        replay->device->unload(replay->patched.loaded);
    if (replay->unpatched.loaded)
        replay->device->unload(replay->unpatched.loaded);
    replay->patched = replay->unpatched = (struct version){0};
}

static bool load_case(struct replay *replay, struct arena *arena,
                      const struct record_launch *launch) {
    struct replay_case *given = &replay->given;
    given->arena = arena;
    given->launch = *launch;
    given->kernel = replay->unpatched.kernel;
    given->layout = kernel_layout_portable(arena, given->kernel);
    if (given->layout.size != launch->head.parameter_bytes)
        return record_report_damage(replay->job, replay->record, launch->head.ptx);
    given->usage = usage_of(arena, given->kernel, launch);
    const struct option *type = options_get(replay->options, OPTION_TYPE);
    for (uint32_t i = 0; type && i <= launch->head.parameter_bytes / RECORD_WORD; i++)
        given->usage.stored[i] = element_type_named(text_of(type->text));
    return record_load_memory(replay->job, arena, replay->record, &given->launch);
}

/* ---- One launch ---- */

static bool launch_version(struct replay *replay, struct job *job, const struct version *version,
                           struct attempt *attempt) {
    struct launch shape = {.kernel = text_copy(job->arena, version->kernel->name),
                           .captures_output = true,
                           .reached = version->trial.launch.reached};
    if (!version->loaded || !geometry_read(job, &shape))
        return false;
    shape.shared_bytes =
        spill_launch_bytes(version->kernel, shape.shared_bytes + version->more_shared_bytes);
    /* Lowering makes each block a cluster of its own. */
    if (version == &replay->patched && replay->given.is_touched &&
        version->kernel->body.module->header.sm < FIRST_HOPPER_SM)
        memset(shape.cluster, 0, sizeof shape.cluster);
    if (!geometry_suits(job, &shape, version->kernel))
        return false;
    const bool succeeded =
        attempt_launch(job, &replay->given, version->loaded, version->kernel, shape, attempt);
    replay->is_stopped |= !succeeded && !replay->device->is_emulated;
    return succeeded;
}

static bool set_limits(const struct replay *replay, const struct record_head *head) {
    if (replay->device->is_emulated && head->heap_bytes <= RECORD_LAUNCH_BYTES)
        emulator_settings(replay->device)->heap_bytes = head->heap_bytes;
    return head->stack_bytes > MAX_STACK_BYTES ||
           replay->device->set_stack_bytes(replay->job, replay->device, head->stack_bytes);
}

/* A record has no printed text, so this is against the unpatched kernel, if that repeats its own.
 */
static bool prints_alike(struct job *job, struct attempt attempts[3]) {
    struct job silent = silent_job(job);
    const struct text wanted = builder_text(&attempts[1].output);
    return !compare_output(&silent, builder_text(&attempts[2].output), wanted, "") ||
           compare_output(job, builder_text(&attempts[0].output), wanted, "the unpatched kernel");
}

static struct finding verify(struct replay *replay, struct kernel_result *result) {
    struct job *job = replay->job, silent = silent_job(job);
    const struct replay_case *given = &replay->given;
    struct attempt attempts[1 + GPU_REPETITIONS];
    if (!set_limits(replay, &given->launch.head) ||
        !launch_version(replay, job, &replay->patched, attempts)) {
        if (given->is_touched && !replay->is_stopped && replay->unpatched.loaded &&
            !launch_version(replay, &silent, &replay->unpatched, attempts))
            report_note(job, NOWHERE, "the unpatched kernel fails too");
        return (struct finding){.verdict = VERDICT_FAILED};
    }
    if (given->launch.head.flags & RECORD_UNFINISHED)
        return (struct finding){.verdict = VERDICT_UNKNOWN};
    struct finding finding = verdict_find(job->arena, given, attempts, 1);
    const bool is_timed = options_get(job->options, OPTION_TIME) != NULL;
    const bool prints =
        given->is_touched && module_find(given->kernel->body.module, text_of("vprintf"));
    uint32_t count = 1, repetitions = is_timed && given->is_touched;
    if (finding.verdict == VERDICT_DIFFERS || prints)
        repetitions = replay->device->is_emulated ? CPU_REPETITIONS : GPU_REPETITIONS;
    while (count <= repetitions &&
           launch_version(replay, &silent, &replay->unpatched, &attempts[count]))
        count++;
    result->microseconds += is_timed ? attempts[0].microseconds : 0;
    if (is_timed && given->is_touched && count > 1)
        result->unpatched_microseconds += attempts[1].microseconds;
    if (finding.verdict == VERDICT_DIFFERS)
        finding = verdict_find(job->arena, given, attempts, count);
    if (prints && count > 2 && finding.verdict != VERDICT_DIFFERS && !prints_alike(job, attempts))
        return (struct finding){VERDICT_DIFFERS, .blames_passes = true};
    return finding;
}

/* ---- One kernel ---- */

static void report_finding(const struct replay *replay, struct finding finding) {
    struct job *job = replay->job;
    const struct record_launch *launch = &replay->given.launch;
    const char *subject = text_format(job->arena, "launch %" PRIu32 " of '%s'", launch->number,
                                      listing_name(job->arena, launch->kernel));
    if (finding.verdict < VERDICT_DIFFERS)
        report_warning(job, NOWHERE, "unrepeatable", "%s does not repeat the record%s", subject,
                       replay->given.is_touched ? " even when it is unpatched" : "");
    else if (finding.place)
        report_error(job, NOWHERE, "mismatch", "%s differs from the record at %s", subject,
                     finding.place);
    else
        report_note(job, NOWHERE, "in %s", subject);
    if (finding.verdict == VERDICT_DIFFERS && finding.may_be_rounding && !replay->given.tolerance)
        report_note(job, NOWHERE,
                    "floats must match bit for bit unless --tolerance, --rtol or --atol is given");
    if (launch->head.flags & RECORD_UNFINISHED)
        report_note(job, NOWHERE, "it did not finish when it was recorded");
    else if (finding.place && replay->given.usage.has_atomics)
        report_note(job, NOWHERE, "it has atomics, whose order may change from launch to launch");
    if (finding.blames_passes)
        return;
    if (finding.place && strcmp(launch->device, replay->device->name) != 0)
        report_note(job, NOWHERE, "it was recorded on %s, which may round differently",
                    launch->device);
    bool is_partial = false;
    for (uint32_t i = 0; i < launch->head.region_count; i++)
        is_partial |= launch->regions[i].extent.is_partial != 0;
    if (is_partial)
        report_note(job, NOWHERE,
                    "the record has only part of a large allocation; if the kernel needs more, "
                    "record it again with a larger --record-reach");
}

static void doubt_approximation(const struct replay *replay) {
    struct job *job = replay->job;
    const struct replay_case *given = &replay->given;
    if (replay->device->is_emulated && replay->given.is_touched &&
        usage_of(job->arena, replay->patched.kernel, &given->launch).approximations >
            given->usage.approximations)
        report_warning(job, NOWHERE, "approx",
                       "the passes put approximate instructions into '%s', and only --device gpu "
                       "shows their error",
                       listing_name(job->arena, given->launch.kernel));
}

static void replay_launch(struct replay *replay, const struct record_launch *launch,
                          struct kernel_result *result) {
    struct job *job = replay->job;
    const struct record_head latest = replay->given.launch.head;
    const bool is_new = !replay->patched.kernel || launch->head.ptx != latest.ptx ||
                        (options_get(replay->options, OPTION_LOWER) &&
                         launch->head.shared_bytes != latest.shared_bytes);
    replay->given.launch = *launch;
    set_options(replay, &launch->head);
    if (is_new)
        unload(replay);
    const bool is_ready =
        !job_failed(job) &&
        (!is_new || (read_kernel(replay, launch) && patch_and_load(replay, launch)));
    if (is_ready && !replay->patched.loaded)
        return;
    struct arena *arena = arena_child(job->arena);
    const bool is_loaded = is_ready && load_case(replay, arena, launch);
    const struct finding finding =
        is_loaded ? verify(replay, result) : (struct finding){.verdict = VERDICT_FAILED};
    if (is_loaded && finding.verdict > result->worst.verdict && finding.verdict > VERDICT_EQUAL)
        report_finding(replay, finding);
    if (is_loaded && result->worst.verdict == VERDICT_UNTOUCHED)
        doubt_approximation(replay);
    if (verdict_is_worse(finding, result->worst)) {
        result->worst = finding;
        result->worst_launch = launch->number;
    }
    /* With no passes, a launch is of use even if it changes nothing, as for --races. */
    replay->has_evidence |= finding.verdict != VERDICT_UNKNOWN &&
                            (finding.verdict != VERDICT_IDLE || !replay->has_passes);
    arena_free(arena);
}

/* Devices and passes stop at a job's first error, so each launch starts without one. */
static void replay_kernels(struct replay *replay, result_vector *results) {
    struct job *job = replay->job;
    ptxfix_status status = PTXFIX_OK;
    uint32_t done = 0;
    for (; done < results->count && !replay->is_stopped; done++) {
        struct kernel_result *result = &results->items[done];
        if (job->progress.show)
            job->progress.show(job->progress.context, "replaying kernels", done, results->count);
        for (uint32_t i = 0; i < result->launches.count &&
                             result->worst.verdict != VERDICT_FAILED && !replay->is_stopped;
             i++) {
            replay_launch(replay, &replay->record->launches.items[result->launches.items[i]],
                          result);
            if (i + 1 == result->launches.count && result->worst.verdict < VERDICT_DIFFERS)
                doubt_edits(job, &replay->patched.trial);
            status = status ? status : job->status;
            job->status = PTXFIX_OK;
        }
        unload(replay);
    }
    if (job->progress.show)
        job->progress.show(job->progress.context, "replaying kernels", done, done);
    job->status = status;
    if (done < results->count)
        report_error(job, NOWHERE, "replay",
                     "a failed launch ends the replay on a GPU; --only chooses other kernels");
    results->count = done;
}

void replay_record(struct job *job, const struct record *record, struct builder *out) {
    const ptxfix_options *options = job->options;
    struct replay replay = {job, record, .options = options_copy(job, options, OPTION_ONLY),
                            .given.tolerance = plan_read_tolerance(job)};
    replay.has_passes = options_ask_for_passes(replay.options);
    const bool exports = options_get(options, OPTION_EXPORT) != NULL;
    if (options_get(options, OPTION_SHARED_BYTES))
        report_usage(job, NOWHERE, "'replay' needs no --shared-bytes: the record has each launch");
    if (exports && !options_get(options, OPTION_LAUNCH))
        report_usage(job, NOWHERE, "--export needs --launch N; 'ptxfix info' lists the launches");
    result_vector results = job_failed(job) ? (result_vector){0} : choose_launches(job, record);
    if (job_failed(job))
        return;
    run_use_plain_numbers(job->arena);
    if (exports) {
        const struct record_launch *launch =
            &record->launches.items[*results.items->launches.items];
        set_options(&replay, &launch->head);
        if (read_kernel(&replay, launch) && load_case(&replay, job->arena, launch))
            export_launch(job, &replay.given, out);
        return;
    }
    replay.device = run_choose_device(job, job->arena, NULL);
    if (!replay.device)
        return;
    pass_context(job)->defers_match_counts = true;
    replay_kernels(&replay, &results);
    listing_of_results(job, replay.device->name, results, out);
    pass_context(job)->defers_match_counts = false;
    if (!job_failed(job))
        match_counts_report(job);
    if (!job_failed(job) && !replay.has_evidence)
        compare_report_vacuous(job, NOWHERE, "vacuous", "%s launch whose results could be compared",
                               replay.has_passes ? "the passes touched no" : "there is no");
}
