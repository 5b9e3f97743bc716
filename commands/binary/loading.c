/* `check --target`: will it load, and if not, which rewrite makes it? */
#include "analysis/header_faults.h"
#include "base/batch.h"
#include "base/options/options.h"
#include "binary/selection.h"
#include "commands/binary/commands.h"
#include "commands/binary/modules.h"
#include "commands/check.h"

struct loader {
    struct job *job;
    const struct binary *binary;
    struct fatbin_view *views;
    struct target gpu;
    const char *gpu_name;
    uint32_t release;   /* 0 without --for-cuda */
    bool needs_inputs;  /* of a device link: there is none, or one has no cubin for the GPU */
    bool may_have_cure; /* some fatbin that fails has PTX, or only the wrong codec */
};

static const char *list_entries(struct arena *arena, struct fatbin_view view) {
    struct builder list = {.arena = arena};
    for (uint32_t i = 0; i < view.count; i++)
        builder_printf(&list, "%s%s %s", i ? ", " : "", entry_kind_name(&view.items[i].entry),
                       target_name(arena, view.items[i].entry.target));
    return builder_text(&list).data;
}

static const char *explain_failure(const struct loader *loader, struct load load) {
    struct arena *arena = loader->job->arena;
    if (load.verdict == LOAD_NO_IMAGE)
        return text_format(arena, "no kernel image is available for %s (error 209)",
                           loader->gpu_name);
    const struct entry *entry = &load.item->entry;
    if (load.verdict == LOAD_NEW_PTX)
        return text_format(arena,
                           "no cubin suits %s, and its PTX is ISA %u.%u, while CUDA %u.%u accepts "
                           "at most %u.%u (error 222)",
                           loader->gpu_name, VERSION_ARGS(entry->version),
                           VERSION_ARGS(loader->release),
                           VERSION_ARGS(release_version(loader->release)));
    const bool is_codec = load.verdict == LOAD_NEW_CODEC;
    return text_format(arena, "the %s of %s needs the driver of CUDA %u.%u or later",
                       is_codec ? "zstd compression" : "ELF ABI", item_name(arena, load.item),
                       VERSION_ARGS(is_codec ? codec_release(entry->codec) : entry->release));
}

static void report_failure(struct loader *loader, uint32_t index, struct fatbin_view view,
                           struct load load) {
    struct job *job = loader->job;
    const struct binary *binary = loader->binary;
    /* A program loads one that has no wrapper itself, and may choose among several. */
    const bool is_optional =
        !binary->fatbins.items[index].has_wrapper && binary->kind != BINARY_FATBIN;
    (is_optional ? report_warning : report_error)(
        job, binary_place(binary), "load", "%s: nothing loads: %s",
        fatbin_name(job->arena, binary, index), explain_failure(loader, load));
    report_note(job, NOWHERE, "it holds: %s", list_entries(job->arena, view));
    if (is_optional)
        report_note(job, NOWHERE, "the host does not register it, so it may never be loaded");
    else if (view.has_ptx || load.verdict == LOAD_NEW_CODEC)
        loader->may_have_cure = true;
    else
        report_note(job, NOWHERE, "it has no PTX, so only a new build can help");
}

static void validate_fatbin(struct loader *loader, uint32_t index) {
    struct job *job = loader->job;
    const struct binary *binary = loader->binary;
    const struct fatbin *fatbin = &binary->fatbins.items[index];
    const struct fatbin_view view = loader->views[index];
    const struct load load = fatbin_load(view, loader->gpu.sm, loader->release);
    const char *verdict;
    if (fatbin->is_link_input && !loader->needs_inputs)
        verdict = "is not needed, since the device link took it in";
    else if (load.verdict == LOAD_OK && load.item->entry.kind == ENTRY_CUBIN)
        verdict = text_format(job->arena, "uses the cubin %s", item_name(job->arena, load.item));
    else if (load.verdict == LOAD_OK)
        verdict = text_format(job->arena, "uses the PTX %s, as no cubin suits %s",
                              item_name(job->arena, load.item), loader->gpu_name);
    else if (!view.has_code)
        verdict = "holds no code, and needs none";
    else if (fatbin->is_link_output && !load.item)
        verdict = "is a device link for other GPUs, so the driver links its inputs again";
    else {
        report_failure(loader, index, view, load);
        return;
    }
    report_remark(job, binary_place(binary), "load", "%s %s",
                  fatbin_name(job->arena, binary, index), verdict);
}

/* ---- The cure ---- */

static void try_rewrite(struct job *job, void *binary) {
    binary_rewrite(job, *(const struct binary **)binary);
}

/* If the rewrite for this GPU and driver succeeds with the option `extra`, which may be NULL, those
 * options become the repair. */
static bool offer_rewrite(const struct loader *loader, const char *extra, const char *value) {
    struct job *job = loader->job;
    const struct binary *binary = loader->binary;
    const struct option *release = options_get(job->options, OPTION_FOR_CUDA);
    const char *const words[][2] = {{release ? "for-cuda" : NULL, release ? release->text : NULL},
                                    {"target", loader->gpu_name},
                                    {extra, value}};
    ptxfix_options *options = options_copy(job, NULL, OPTION_COUNT);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i][0])
            options_add(job, options, words[i][0], words[i][1]);
    const ptxfix_status status =
        job_run((struct job_settings){options, job->threads, false, job->progress}, NULL,
                try_rewrite, (void *)&binary);
    if (status == PTXFIX_NO_MEMORY)
        arena_fail(job->arena);
    for (size_t i = 0; i < COUNT_OF(words) && status == PTXFIX_OK; i++)
        if (words[i][0])
            report_repair(job, words[i][0], words[i][1]);
    return status == PTXFIX_OK;
}

uint32_t binary_release_option(struct job *job, const struct binary *binary, struct target gpu) {
    const uint32_t release = header_option(job, OPTION_FOR_CUDA);
    if (!release || release > release_newest())
        return release;
    if (release_version(release) == 0)
        report_usage(job, NOWHERE, "--for-cuda: there is no CUDA %u.%u", VERSION_ARGS(release));
    else if (gpu.version > release_version(release))
        report_error(job, binary_place(binary), "load",
                     "nothing loads: %s needs the driver of CUDA %u.%u or later",
                     target_name(job->arena, gpu), VERSION_ARGS(version_release(gpu.version)));
    return release;
}

static void inspect_fatbin(struct job *job, struct arena *results, void *context, uint32_t index) {
    const struct loader *loader = context;
    loader->views[index] = fatbin_inspect(job, results, loader->binary, index, false);
}

void binary_check_loading(struct job *job, const struct binary *binary) {
    const uint32_t count = binary->fatbins.count;
    struct loader loader = {job, binary, NEW_ARRAY(job->arena, struct fatbin_view, count),
                            .gpu = header_target_option(job)};
    loader.gpu_name = target_name(job->arena, loader.gpu);
    loader.release = binary_release_option(job, binary, loader.gpu);
    if (count == 0 && !job_failed(job))
        binary_has_ptx(job, binary, PTXFIX_ERROR);
    if (job_failed(job) || !batch_run(job, (struct batch){"reading", count, inspect_fatbin, &loader,
                                                          .stops_at_error = true}))
        return;
    bool is_linked = false;
    for (uint32_t i = 0; i < count; i++) {
        const bool is_link = binary->fatbins.items[i].is_link_output;
        is_linked |= is_link;
        loader.needs_inputs |= is_link && !fatbin_load(loader.views[i], loader.gpu.sm, 0).item;
    }
    loader.needs_inputs |= !is_linked;
    for (uint32_t i = 0; i < count; i++)
        validate_fatbin(&loader, i);
    if (!loader.may_have_cure)
        return;
    if (offer_rewrite(&loader, NULL, NULL) || offer_rewrite(&loader, "lower", NULL) ||
        (loader.release && offer_rewrite(&loader, "add-arch", loader.gpu_name)))
        check_report_command(job, &binary->source);
    else
        report_remark(job, binary_place(binary), "load",
                      "no safe rewrite makes all of it load on %s, not even with --lower",
                      loader.gpu_name);
}
