#include "commands/replay/replay.h"

#include "checks/checks.h"
#include "commands/repair.h"
#include "commands/run/compare.h"
#include "commands/run/doubts.h"
#include "commands/run/geometry.h"
#include "commands/run/run.h"
#include "device/cpu/emulator.h"
#include "parser/parser.h"
#include "passes/lower/spill.h"
#include "passes/match_counts.h"
#include "passes/name_patterns.h"
#include "passes/pipeline.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* How often the unpatched kernel runs on a GPU, before a difference is blamed on the passes. */
enum { REPETITIONS = 4 };
/* Up to this share of the largest result, the unpatched kernel's error is taken for rounding. The
 * patched one may then be NOISE_MARGIN times as far off. */
#define ROUNDING_SHARE (1.0 / 32)
#define NOISE_MARGIN 4

/* A kernel before or after the passes. */
struct version {
    const struct function *kernel;
    struct device_module *loaded; /* NULL if this device cannot run it */
    uint32_t more_shared_bytes;
};

struct replay {
    struct job *job;
    const struct record *record;
    const ptxfix_options *options; /* without --only, which chooses launches here */
    struct device *device;
    bool has_passes, has_evidence;
    bool is_stopped; /* a failed launch leaves a GPU unusable */
    bool is_blamed; /* the unpatched kernel repeats the latest launch, so the passes are at fault */
    struct replay_case given;
    struct version unpatched, patched; /* of the latest launch; equal if no pass changed it */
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

static struct text text_of_module(const struct module *module) {
    return (struct text){module->source->text, module->source->size};
}

static bool is_touched(const struct replay *replay) {
    return replay->patched.kernel != replay->unpatched.kernel;
}

static bool read_kernel(struct replay *replay, const struct record_launch *launch) {
    struct job *job = replay->job;
    struct text ptx;
    if (!record_load_ptx(job, replay->record, launch, &ptx))
        return false;
    const char *name = text_format(job->arena, "<launch %" PRIu32 ">", launch->number);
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
    pass_context(job)->launch_growths.count = 0;
    const struct module *after =
        repair_plan(job, before, true) ? pipeline_module(job, before) : NULL;
    if (!after)
        return false;
    if (text_equal(text_of_module(before), text_of_module(after))) {
        if (!replay->has_passes)
            replay->unpatched.loaded =
                device->load(job, device, (struct device_image){before, {0}});
        replay->patched = replay->unpatched;
        return !job_failed(job);
    }
    const struct device_image image = {after, {0}};
    replay->patched.kernel = find_kernel(job, after, launch->kernel);
    for (uint32_t i = 0; i < pass_context(job)->launch_growths.count; i++)
        replay->patched.more_shared_bytes =
            (uint32_t)pass_context(job)->launch_growths.items[i].shared_bytes;
    replay->patched.loaded = replay->patched.kernel ? device->load(job, device, image) : NULL;
    if (!replay->patched.loaded)
        return false;
    if (device->is_emulated)
        doubt_assembly(job, &(struct trial){.image = image});
    /* It may have been recorded on a newer GPU than this one. */
    struct job silent = silent_job(job);
    replay->unpatched.loaded = device->load(&silent, device, (struct device_image){before, {0}});
    return !job_failed(job);
}

static void unload(struct replay *replay) {
    if (replay->patched.loaded && is_touched(replay))
        replay->device->unload(replay->patched.loaded);
    if (replay->unpatched.loaded)
        replay->device->unload(replay->unpatched.loaded);
    replay->patched = replay->unpatched = (struct version){0};
}

static bool load_case(struct replay *replay, struct arena *arena,
                      const struct record_launch *launch) {
    struct replay_case *given = &replay->given;
    given->launch = *launch;
    given->kernel = replay->unpatched.kernel;
    if (kernel_layout_portable(arena, given->kernel).size != launch->head.parameter_bytes)
        return record_report_damage(replay->job, replay->record,
                                    "a launch's arguments do not fit its kernel");
    given->usage = usage_of(arena, given->kernel, launch);
    return record_load_memory(replay->job, arena, replay->record, &given->launch);
}

/* ---- One launch ---- */

static bool launch_version(const struct replay *replay, struct job *job,
                           const struct version *version, struct attempt *attempt) {
    struct launch shape = {.kernel = text_copy(job->arena, version->kernel->name),
                           .captures_output = true};
    if (!version->loaded || !geometry_read(job, &shape))
        return false;
    shape.shared_bytes =
        spill_launch_bytes(version->kernel, shape.shared_bytes + version->more_shared_bytes);
    /* Lowering makes each block a cluster of its own. */
    if (version == &replay->patched && is_touched(replay) &&
        version->kernel->body.module->header.sm < FIRST_HOPPER_SM)
        memset(shape.cluster, 0, sizeof shape.cluster);
    return geometry_suits(job, &shape, version->kernel) &&
           attempt_launch(job, &replay->given, version->loaded, version->kernel, shape, attempt);
}

static bool launch_unpatched(const struct replay *replay, struct attempt *attempt) {
    struct job silent = silent_job(replay->job);
    return launch_version(replay, &silent, &replay->unpatched, attempt);
}

/* The results differ from the record. The unpatched kernel shows whether the passes are to blame.
 */
static enum verdict assign_blame(struct replay *replay, const struct attempt *patched) {
    struct attempt first, again;
    if (!launch_unpatched(replay, &first))
        return VERDICT_DIFFERS;
    double noise = is_touched(replay) ? first.share : fmax(first.share, patched->share);
    bool repeats = is_touched(replay) || first.checksum == patched->checksum;
    for (int i = 1; i < REPETITIONS && !replay->device->is_emulated; i++) {
        if (!launch_unpatched(replay, &again))
            return VERDICT_DIFFERS;
        noise = fmax(noise, again.share);
        repeats &= again.checksum == first.checksum;
    }
    replay->is_blamed = is_touched(replay) && noise == 0 && repeats;
    if (is_touched(replay) && first.checksum == patched->checksum)
        return VERDICT_SAME;
    if (noise > ROUNDING_SHARE)
        return repeats && !replay->given.usage.has_atomics ? VERDICT_DIFFERS : VERDICT_UNKNOWN;
    return noise > 0 && patched->share <= NOISE_MARGIN * noise ? VERDICT_CLOSE : VERDICT_DIFFERS;
}

static bool has_results(const struct record_launch *launch) {
    for (uint32_t i = 0; i < launch->head.region_count; i++)
        if (record_region_changed(&launch->regions[i]))
            return true;
    return false;
}

static bool set_limits(const struct replay *replay, const struct record_head *head) {
    if (replay->device->is_emulated && head->heap_bytes <= RECORD_LAUNCH_BYTES)
        emulator_settings(replay->device)->heap_bytes = head->heap_bytes;
    return head->stack_bytes > MAX_STACK_BYTES ||
           replay->device->set_stack_bytes(replay->job, replay->device, head->stack_bytes);
}

static enum verdict verify(struct replay *replay, struct kernel_result *result,
                           struct attempt *attempt) {
    struct job *job = replay->job;
    const struct record_launch *launch = &replay->given.launch;
    replay->is_blamed = false;
    if (!set_limits(replay, &launch->head) ||
        !launch_version(replay, job, &replay->patched, attempt)) {
        replay->is_stopped = !replay->device->is_emulated;
        return VERDICT_FAILED;
    }
    struct attempt unpatched;
    const bool is_timed = options_get(job->options, OPTION_TIME) != NULL;
    result->microseconds += is_timed ? attempt->microseconds : 0;
    if (is_timed && is_touched(replay) && launch_unpatched(replay, &unpatched))
        result->unpatched_microseconds += unpatched.microseconds;
    const enum verdict verdict = launch->head.flags & RECORD_UNFINISHED ? VERDICT_UNKNOWN
                                 : attempt->mismatches ? assign_blame(replay, attempt)
                                                       : VERDICT_EQUAL;
    replay->has_evidence |= verdict != VERDICT_UNKNOWN && has_results(launch);
    return verdict;
}

/* ---- One kernel ---- */

static void note_causes(const struct replay *replay, enum verdict verdict) {
    struct job *job = replay->job;
    const struct record_launch *launch = &replay->given.launch;
    bool is_partial = false;
    for (uint32_t i = 0; i < launch->head.region_count; i++)
        is_partial |= launch->regions[i].extent.is_partial != 0;
    struct attempt attempt;
    if (verdict == VERDICT_FAILED && is_touched(replay) && !replay->is_stopped &&
        replay->unpatched.loaded && !launch_unpatched(replay, &attempt))
        report_note(job, NOWHERE, "the unpatched kernel fails too");
    if (launch->head.flags & RECORD_UNFINISHED)
        report_note(job, NOWHERE, "it did not finish when it was recorded");
    else if (verdict != VERDICT_FAILED && replay->given.usage.has_atomics)
        report_note(job, NOWHERE, "it has atomics, whose order may change from launch to launch");
    if (replay->is_blamed)
        return;
    if (verdict != VERDICT_FAILED && strcmp(launch->device, replay->device->name) != 0)
        report_note(job, NOWHERE, "it was recorded on %s, which may round differently",
                    launch->device);
    if (is_partial)
        report_note(job, NOWHERE,
                    "the record has only part of a large allocation; if the kernel needs more, "
                    "record it again with a larger --record-reach");
}

static void report_verdict(const struct replay *replay, enum verdict verdict,
                           const struct attempt *attempt) {
    struct job *job = replay->job;
    const char *subject =
        text_format(job->arena, "launch %" PRIu32 " of '%s'", replay->given.launch.number,
                    listing_name(job->arena, replay->given.launch.kernel));
    if (verdict == VERDICT_FAILED)
        report_note(job, NOWHERE, "in %s", subject);
    else if (verdict == VERDICT_DIFFERS)
        report_error(job, NOWHERE, "mismatch", "%s: %" PRIu64 " %s from the record", subject,
                     attempt->mismatches,
                     attempt->mismatches == 1 ? "value differs" : "values differ");
    else
        report_warning(job, NOWHERE, "unrepeatable", "%s does not repeat the record%s", subject,
                       is_touched(replay) ? " even when it is unpatched" : "");
    if (verdict == VERDICT_DIFFERS)
        report_note(job, NOWHERE, "%s", attempt->place);
    if (verdict == VERDICT_DIFFERS && attempt->share < ROUNDING_SHARE && !replay->given.tolerance)
        report_note(job, NOWHERE,
                    "floats must match bit for bit unless --tolerance, --rtol or --atol is given");
    note_causes(replay, verdict);
}

static void doubt_approximation(const struct replay *replay) {
    struct job *job = replay->job;
    const struct replay_case *given = &replay->given;
    if (replay->device->is_emulated && is_touched(replay) &&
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
    struct attempt attempt = {0};
    const bool is_loaded = is_ready && load_case(replay, arena, launch);
    const enum verdict verdict = is_loaded ? verify(replay, result, &attempt) : VERDICT_FAILED;
    if (is_loaded && verdict > result->verdict && verdict > VERDICT_EQUAL)
        report_verdict(replay, verdict, &attempt);
    if (is_loaded && result->verdict == VERDICT_UNTOUCHED)
        doubt_approximation(replay);
    if (verdict > result->verdict ||
        (verdict == result->verdict && attempt.error > result->attempt.error)) {
        result->verdict = verdict;
        result->worst_launch = launch->number;
        result->attempt = attempt;
    }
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
        for (uint32_t i = 0; i < result->launches.count && result->verdict != VERDICT_FAILED; i++) {
            replay_launch(replay, &replay->record->launches.items[result->launches.items[i]],
                          result);
            status = status ? status : job->status;
            job->status = PTXFIX_OK;
        }
        unload(replay);
    }
    if (job->progress.show)
        job->progress.show(job->progress.context, "replaying kernels", done, done);
    if (done < results->count)
        report_remark(job, NOWHERE, "replay",
                      "a failed launch ends the replay on a GPU; --only chooses other kernels");
    results->count = done;
    job->status = status;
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
    if (!job_failed(job) && replay.has_passes && !replay.has_evidence)
        compare_report_vacuous(job, NOWHERE, "vacuous",
                               "the passes touched no launch whose results could be compared");
}
