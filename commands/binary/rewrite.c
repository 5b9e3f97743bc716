/* `rewrite`: the passes on each module, a plan for every entry, the PTX and the cubins that the
 * plan asks for, and then the file. */
#include "analysis/header_faults.h"
#include "base/batch.h"
#include "base/options/options.h"
#include "binary/write.h"
#include "commands/binary/commands.h"
#include "commands/binary/patch.h"
#include "passes/match_counts.h"

/* ---- The request ---- */

static void read_platform(struct job *job, struct patch *patch) {
    patch->gpu = header_target_option(job);
    patch->release = header_option(job, OPTION_FOR_CUDA);
    if (!patch->release || patch->release > release_newest())
        return;
    if (release_version(patch->release) == 0)
        report_usage(job, NOWHERE, "--for-cuda: there is no CUDA %u.%u",
                     VERSION_ARGS(patch->release));
    else if (patch->gpu.version > release_version(patch->release))
        report_error(job, binary_place(patch->binary), "load",
                     "nothing loads: %s needs the driver of CUDA %u.%u or later",
                     target_name(job->arena, patch->gpu),
                     VERSION_ARGS(version_release(patch->gpu.version)));
}

static void read_request(struct job *job, struct patch *patch) {
    static const enum option_id adapting[] = {
        OPTION_TARGET,       OPTION_LOWER,          OPTION_FOR_CUDA,   OPTION_PTX_VERSION,
        OPTION_SHARED_BYTES, OPTION_ANY_SCHEDULING, OPTION_IF_PRESENT, OPTION_ENCODED_TENSOR_MAPS};
    ptxfix_options *rest = options_copy(job, job->options, OPTION_COUNT);
    for (size_t i = 0; i < COUNT_OF(adapting); i++)
        rest->given[adapting[i]].count = 0;
    patch->only_adapts = !options_ask_for_passes(rest);
    rest->given[OPTION_FORMAT].count = rest->given[OPTION_REPAIR].count = 0;
    patch->is_patch = options_ask_for_passes(rest);
    const struct option_list names = options_all(job->options, OPTION_ADD_ARCH);
    for (uint32_t i = 0; i < names.count; i++)
        if (!target_named(text_of(names.items[i].text)).sm)
            report_usage(job, NOWHERE, "--add-arch takes a name such as sm_90, not '%s'",
                         names.items[i].text);
    const bool resizes =
        options_get(job->options, OPTION_DYNAMIC) || options_get(job->options, OPTION_SHARED_BYTES);
    if (resizes && patch->binary->kind != BINARY_FATBIN)
        report_error(job, binary_place(patch->binary), "registered",
                     "--%s needs a launch with another size of dynamic shared memory, and the "
                     "launches of this file are compiled already",
                     options_get(job->options, OPTION_DYNAMIC) ? "dynamic" : "shared-bytes");
}

static void inspect_fatbin(struct job *job, struct arena *results, void *context, uint32_t index) {
    const struct patch *patch = context;
    struct fatbin_patch *fatbin = &patch->fatbins[index];
    fatbin->before = fatbin_inspect(job, results, patch->binary, index, patch->wants_origins);
    const uint32_t count = fatbin->before.count;
    fatbin->slots.items = NEW_ARRAY(results, struct slot, count);
    for (; fatbin->slots.count < count; fatbin->slots.count++)
        fatbin->slots.items[fatbin->slots.count] =
            (struct slot){fatbin->before.items[fatbin->slots.count], FATE_KEPT, NO_INDEX};
}

bool patch_read(struct job *job, struct patch *patch) {
    const uint32_t count = patch->binary->fatbins.count;
    patch->fatbins = NEW_ARRAY(job->arena, struct fatbin_patch, count);
    read_platform(job, patch);
    return !job_failed(job) && batch_run(job, (struct batch){"reading", count, inspect_fatbin,
                                                             patch, .stops_at_error = true});
}

static struct patch patch_copy(struct arena *arena, const struct patch *patch) {
    struct patch copy = *patch;
    copy.fatbins = NEW_ARRAY(arena, struct fatbin_patch, patch->binary->fatbins.count);
    for (uint32_t i = 0; i < patch->binary->fatbins.count; i++) {
        copy.fatbins[i].before = patch->fatbins[i].before;
        for (uint32_t k = 0; k < patch->fatbins[i].slots.count; k++)
            VECTOR_PUSH(arena, &copy.fatbins[i].slots, patch->fatbins[i].slots.items[k]);
    }
    return copy;
}

/* ---- The fatbins ---- */

static uint64_t fatbin_size(const struct fatbin_patch *fatbin) {
    uint64_t size = FATBIN_HEADER_BYTES;
    for (uint32_t i = 0; i < fatbin->slots.count; i++)
        if (slot_is_written(&fatbin->slots.items[i]))
            size += fatbin->slots.items[i].item.entry.bytes.size;
    return size;
}

static bool can_squeeze(const struct slot *slot) {
    return slot->fate != FATE_KEPT && slot_is_written(slot) && slot->item.entry.codec != CODEC_NONE;
}

static void recompress(struct job *job, struct arena *results, const struct binary *binary,
                       struct item *item, enum codec codec, enum codec_effort effort) {
    struct arena *scratch = arena_child(job->arena);
    struct text contents;
    if (codec_require(job, binary->codecs, codec, binary_place(binary)) &&
        item_expand(job, scratch, binary, item, &contents))
        item->entry = entry_recompress(results, scratch, binary->codecs, &item->entry, contents,
                                       codec, effort);
    arena_free(scratch);
}

/* Gives each entry a codec that the driver has. Moving one fatbin copies its whole section, so a
 * near miss is then compressed harder. */
static void compress_fatbin(struct job *job, struct arena *results, void *context, uint32_t index) {
    const struct patch *patch = context;
    const struct binary *binary = patch->binary;
    const struct fatbin *stored = &binary->fatbins.items[index];
    const struct fatbin_patch *fatbin = &patch->fatbins[index];
    uint64_t hope = 0;
    for (uint32_t i = 0; i < fatbin->slots.count; i++) {
        struct slot *slot = &fatbin->slots.items[i];
        if (patch->release && codec_release(slot->item.entry.codec) > patch->release &&
            slot_is_written(slot) && !slot->item.entry.is_opaque) {
            recompress(job, results, binary, &slot->item, CODEC_LZ4, CODEC_USUAL);
            slot->fate = FATE_NEW_TEXT;
        }
        hope += can_squeeze(slot) ? slot->item.entry.payload.size / 2 : 0;
    }
    for (uint32_t i = 0; i < fatbin->slots.count; i++) {
        struct item *item = &fatbin->slots.items[i].item;
        const uint64_t size = fatbin_size(fatbin);
        if (size > stored->room + hope || !fatbin_is_short_of_room(binary, stored, size))
            return;
        if (!can_squeeze(&fatbin->slots.items[i]))
            continue;
        hope -= item->entry.payload.size / 2;
        recompress(job, results, binary, item, item->entry.codec, CODEC_HARDEST);
    }
}

/* Empty if nothing in it has changed. */
static struct rope join_entries(struct arena *arena, const struct fatbin_patch *fatbin) {
    struct rope rope = {0};
    bool has_changed = false;
    if (fatbin->before.count == 0 || !fatbin->before.items[0].entry.is_text)
        rope_add(arena, &rope, fatbin_header(arena, fatbin_size(fatbin) - FATBIN_HEADER_BYTES));
    for (uint32_t i = 0; i < fatbin->slots.count; i++) {
        has_changed |= fatbin->slots.items[i].fate != FATE_KEPT;
        if (slot_is_written(&fatbin->slots.items[i]))
            rope_add(arena, &rope, fatbin->slots.items[i].item.entry.bytes);
    }
    return has_changed ? rope : (struct rope){0};
}

/* Builds the cubins that the plan asks for, and returns the pieces of the new file. */
static text_vector write_file(struct job *job, struct patch *patch) {
    const uint32_t count = patch->binary->fatbins.count;
    struct rope *fatbins = NEW_ARRAY(job->arena, struct rope, count), file = {0};
    if (!machine_code_build(job, patch) ||
        !batch_run(job, (struct batch){"compressing", count, compress_fatbin, patch,
                                       .stops_at_error = true}))
        return file.pieces;
    for (uint32_t i = 0; i < count; i++)
        fatbins[i] = join_entries(job->arena, &patch->fatbins[i]);
    binary_write(job, patch->binary, fatbins, &file);
    return file.pieces;
}

/* ---- The plan, and the remedy for one that is refused ---- */

static bool make_plan(struct job *job, struct patch *patch) {
    plan_entries(job, patch);
    if (options_get(job->options, OPTION_DIFF))
        return !job_failed(job);
    machine_code_plan(job, patch);
    if (!job_failed(job))
        plan_validate(job, patch);
    return !job_failed(job);
}

struct trial {
    const struct patch *stored;
    ptxfix_options *options;
    struct builder added; /* the options that the user did not give, for the note */
    struct patch patch;   /* of the latest try; only what came of it is still valid */
};

/* Building every cubin may take minutes, and one for each GPU shows whether ptxas knows it. */
static void sample_builds(struct arena *arena, const struct patch *patch) {
    const slot_vector cubins = slots_to_make(arena, patch, ENTRY_CUBIN);
    struct table seen = {0};
    for (uint32_t i = 0; i < cubins.count; i++) {
        struct slot *slot = cubins.items[i];
        uint32_t *first =
            table_slot(arena, &seen, text_of(target_name(arena, slot->item.entry.target)));
        if (*first != NO_INDEX)
            *slot = (struct slot){slot->item, FATE_KEPT, NO_INDEX};
        *first = i;
    }
}

static void run_trial(struct job *job, void *context) {
    struct trial *trial = context;
    struct patch *patch = &trial->patch;
    *patch = patch_copy(job->arena, trial->stored);
    patch->is_trial = true;
    read_platform(job, patch);
    read_request(job, patch);
    if (!make_plan(job, patch))
        return;
    ptx_retarget(job, patch);
    patch->lacks_features = job_failed(job);
    sample_builds(job->arena, patch);
    if (!job_failed(job) && !options_get(job->options, OPTION_DIFF))
        write_file(job, patch);
}

/* Runs `work` as a job with other options, and discards its diagnostics. */
static bool succeeds(struct job *job, const ptxfix_options *options,
                     void (*work)(struct job *job, void *context), void *context) {
    const ptxfix_status status =
        job_run((struct job_settings){options, job->threads,
                                      options_settings(options).warnings_fail, job->progress},
                NULL, work, context);
    if (status == PTXFIX_NO_MEMORY)
        arena_fail(job->arena);
    return status == PTXFIX_OK;
}

static void trial_add(struct job *job, struct trial *trial, const char *name, const char *value) {
    options_add(job, trial->options, name, value);
    builder_printf(&trial->added, " --%s%s%s", name, value ? " " : "", value ? value : "");
}

/* Adds --lower and --for-cuda where a failure shows that they are needed. */
static bool trial_succeeds(struct job *job, struct trial *trial) {
    while (!succeeds(job, trial->options, run_trial, trial)) {
        if (trial->patch.lacks_features && !options_get(trial->options, OPTION_LOWER))
            trial_add(job, trial, "lower", NULL);
        else if (trial->patch.needed_release && !options_get(trial->options, OPTION_FOR_CUDA))
            trial_add(job, trial, "for-cuda",
                      text_format(job->arena, "%u.%u", VERSION_ARGS(trial->patch.needed_release)));
        else
            return false;
    }
    return true;
}

/* The GPU to try --target with: that of --add-arch, or of a cubin that an earlier --target made. */
static const char *likely_target(struct job *job, const struct binary *binary) {
    const struct option *arch = options_get(job->options, OPTION_ADD_ARCH);
    for (uint32_t i = 0; i < binary->items.count && !arch; i++)
        if (binary->items.items[i].entry.origin.sm)
            return target_name(job->arena, binary->items.items[i].entry.target);
    return arch ? arch->text : NULL;
}

/* Tries each set of the options that could help, the least drastic first, and names one that works.
 */
static void offer_remedy(struct job *job, const struct patch *stored) {
    const struct {
        const char *name, *value, *effect;
    } remedies[] = {
        {"target", stored->gpu.sm ? NULL : likely_target(job, stored->binary),
         "makes code for that GPU"},
        {"other-arch", NULL, "trusts PTX for another __CUDA_ARCH__ to do the same"},
        {"drop-cubins", NULL, "keeps only the PTX, which the driver then compiles and links"},
        {"partial", NULL, "leaves the code that cannot be reached as it is"},
        {"drop-gpus", NULL, "gives up the GPUs that no PTX suits"},
    };
    struct trial trial = {0};
    for (uint32_t set = 0;
         set < 1U << COUNT_OF(remedies) && !stored->is_trial && !trial.patch.lacks_features;
         set += remedies[0].value ? 1 : 2) {
        trial = (struct trial){stored, options_copy(job, job->options, OPTION_COUNT),
                               .added.arena = job->arena};
        for (uint32_t i = 0; i < COUNT_OF(remedies); i++)
            if (set >> i & 1)
                trial_add(job, &trial, remedies[i].name, remedies[i].value);
        if (!trial_succeeds(job, &trial))
            continue;
        report_note(job, NOWHERE, "to go on, add%s", builder_text(&trial.added).data);
        for (uint32_t i = 0; i < COUNT_OF(remedies); i++)
            if (set >> i & 1)
                report_note(job, NOWHERE, "--%s %s", remedies[i].name, remedies[i].effect);
        if (trial.patch.stranded && !options_get(trial.options, OPTION_TARGET))
            report_note(job, NOWHERE, "it would then no longer load on sm_%u or older GPUs",
                        (unsigned)trial.patch.stranded->entry.target.sm);
        return;
    }
}

/* The pieces of the new file, or under --diff the diffs. */
static text_vector rewrite_fatbins(struct job *job, struct patch stored) {
    const struct binary *binary = stored.binary;
    text_vector diffs = {0};
    read_request(job, &stored);
    if (!patch_read(job, &stored))
        return diffs;
    diffs = ptx_rewrite_all(job, &stored);
    /* A rule may match only while --lower works for the new target. */
    if (!stored.gpu.sm || !options_get(job->options, OPTION_LOWER))
        match_counts_report(job);
    if (job_failed(job))
        return diffs;
    /* Proving origins takes ptxas, so it waits until the plan is known to need it. */
    const slot_vector unproven = machine_code_unproven(job->arena, &stored);
    struct job quiet = {job->arena, job->options, .threads = job->threads};
    struct patch patch = patch_copy(job->arena, &stored);
    if (unproven.count && !make_plan(&quiet, &patch))
        machine_code_prove(job, &stored, unproven);
    patch = patch_copy(job->arena, &stored);
    if (!make_plan(job, &patch)) {
        offer_remedy(job, &stored);
        return diffs;
    }
    const text_vector added = ptx_retarget(job, &patch);
    for (uint32_t i = 0; i < added.count; i++)
        VECTOR_PUSH(job->arena, &diffs, added.items[i]);
    if (patch.gpu.sm && options_get(job->options, OPTION_LOWER))
        match_counts_report(job);
    if (patch.gpu.sm && added.count == 0 && !job_failed(job))
        report_remark(job, binary_place(binary), "load", "no PTX has to change to load on %s",
                      target_name(job->arena, patch.gpu));
    if (job_failed(job) || options_get(job->options, OPTION_DIFF))
        return diffs;
    const text_vector file = write_file(job, &patch);
    if (patch.needed_release)
        offer_remedy(job, &stored);
    return file;
}

static text_vector rewrite_binary(struct job *job, const struct binary *binary, bool is_trial) {
    const bool has_work = options_ask_for_passes(job->options) ||
                          options_get(job->options, OPTION_ADD_ARCH) ||
                          options_get(job->options, OPTION_DROP_CUBINS);
    /* --for-cuda also has work in cubins. */
    const bool needs_ptx = has_work && !options_get(job->options, OPTION_IF_PRESENT) &&
                           !(options_get(job->options, OPTION_FOR_CUDA) && binary->fatbins.count);
    binary_has_ptx(job, binary,
                   needs_ptx || binary->kind == BINARY_CUBIN ? PTXFIX_ERROR : PTXFIX_WARNING);
    if (has_work && !job_failed(job))
        return rewrite_fatbins(job,
                               (struct patch){binary, .wants_origins = true, .is_trial = is_trial});
    struct rope file = {0};
    if (!options_get(job->options, OPTION_DIFF))
        rope_add(job->arena, &file, binary->bytes);
    return file.pieces;
}

text_vector binary_rewrite(struct job *job, const struct binary *binary) {
    return rewrite_binary(job, binary, false);
}

static void try_rewrite(struct job *job, void *binary) {
    rewrite_binary(job, binary, true);
}

bool rewrite_succeeds(struct job *job, const struct binary *binary, const ptxfix_options *options) {
    return succeeds(job, options, try_rewrite, (void *)binary);
}
