/* `check --target`: will it load? For each fatbin the driver takes a cubin that suits the GPU, or
 * else compiles the best PTX. If that is too new for it, it tries no other. */
#include "analysis/header_faults.h"
#include "base/options/options.h"
#include "binary/kernels.h"
#include "binary/selection.h"
#include "commands/binary/commands.h"
#include "commands/binary/modules.h"
#include "commands/check.h"
#include "passes/pipeline.h"

#include <string.h>

struct loader {
    struct job *job;
    const struct binary *binary;
    struct target gpu;
    const char *gpu_name, *release; /* the latter is NULL without --for-cuda */
    uint32_t newest_version;
    bool links_at_load;              /* some device link has no cubin for the GPU */
    bool has_new_ptx, has_unfit_ptx; /* what the fatbins that fail suffer from */
};

static const char *list_entries(const struct loader *loader, const struct fatbin *fatbin) {
    struct builder list = {.arena = loader->job->arena};
    const struct item *items = fatbin_items(loader->binary, fatbin);
    for (uint32_t i = 0; i < fatbin->entry_count; i++)
        builder_printf(&list, "%s%s %s", i ? ", " : "", entry_kind_name(&items[i].entry),
                       target_name(list.arena, items[i].entry.target));
    return list.size ? builder_text(&list).data : "no entries";
}

static bool has_ptx(const struct binary *binary, const struct fatbin *fatbin) {
    for (uint32_t i = 0; i < fatbin->entry_count; i++)
        if (entry_is_module(&fatbin_items(binary, fatbin)[i].entry))
            return true;
    return false;
}

static bool holds_no_code(const struct loader *loader, const struct fatbin *fatbin) {
    const struct item *first = fatbin_items(loader->binary, fatbin);
    if (!first || first->entry.kind != ENTRY_CUBIN || first->entry.is_opaque)
        return !first;
    struct arena *scratch = arena_child(loader->job->arena);
    struct text cubin;
    const bool is_empty = item_expand(loader->job, scratch, loader->binary, first, &cubin) &&
                          cubin_is_empty(scratch, cubin);
    arena_free(scratch);
    return is_empty;
}

static void report_nothing(struct loader *loader, const struct fatbin *fatbin, const char *name,
                           const struct item *ptx) {
    struct job *job = loader->job;
    /* A program loads one that has no wrapper itself, and may choose among several. */
    const bool is_optional = !fatbin->has_wrapper && loader->binary->kind != BINARY_FATBIN;
    const char *why =
        ptx ? text_format(job->arena,
                          "no cubin suits %s, and its PTX is ISA %u.%u, while CUDA %s accepts at "
                          "most %u.%u (error 222)",
                          loader->gpu_name, VERSION_ARGS(ptx->entry.version), loader->release,
                          VERSION_ARGS(loader->newest_version))
            : text_format(job->arena, "no kernel image is available for %s (error 209)",
                          loader->gpu_name);
    (is_optional ? report_warning : report_error)(job, binary_place(loader->binary), "load",
                                                  "%s: nothing loads: %s", name, why);
    report_note(job, NOWHERE, "it holds: %s", list_entries(loader, fatbin));
    if (is_optional)
        report_note(job, NOWHERE, "the host does not register it, so it may never be loaded");
    else if (ptx)
        loader->has_new_ptx = true;
    else if (has_ptx(loader->binary, fatbin))
        loader->has_unfit_ptx = true;
    else
        report_note(job, NOWHERE, "it has no PTX, so only a new build can help");
}

static void validate_fatbin(struct loader *loader, uint32_t index, bool is_linked) {
    struct job *job = loader->job;
    const struct binary *binary = loader->binary;
    const struct fatbin *fatbin = &binary->fatbins.items[index];
    const struct item *cubin = fatbin_select(binary, fatbin, ENTRY_CUBIN, loader->gpu);
    const struct item *ptx = fatbin_select(binary, fatbin, ENTRY_PTX, loader->gpu);
    const char *name = fatbin_name(job->arena, binary, index), *verdict;
    if (fatbin->is_link_input && is_linked && !loader->links_at_load)
        verdict = "is not needed, since the device link took it in";
    else if (cubin)
        verdict = text_format(job->arena, "uses the cubin %s", item_name(job->arena, cubin));
    else if (ptx && ptx->entry.version <= loader->newest_version)
        verdict = text_format(job->arena, "uses the PTX %s, as no cubin suits %s",
                              item_name(job->arena, ptx), loader->gpu_name);
    else if (!has_ptx(binary, fatbin) && holds_no_code(loader, fatbin))
        verdict = "holds no code, and needs none";
    else if (fatbin->is_link_output)
        verdict = "is a device link for other GPUs, so the driver links its inputs again";
    else {
        report_nothing(loader, fatbin, name, ptx);
        return;
    }
    report_remark(job, binary_place(binary), "load", "%s %s", name, verdict);
}

/* ---- The cure ---- */

static struct text run_passes(const struct visit *visit) {
    pipeline_edit(visit->job, visit->module);
    return (struct text){0};
}

static void try_passes(struct job *job, void *binary) {
    modules_visit(job, *(const struct binary **)binary,
                  (struct visitor){"seeking a cure", run_passes, .stops_at_error = true});
}

/* `words` are pairs of an option and its value, where NULL leaves the option out and "" is for a
 * flag. If every module takes these passes, they become the repair. */
static bool offer_passes(const struct loader *loader, const char *const *words, size_t count) {
    struct job *job = loader->job;
    const struct binary *binary = loader->binary;
    ptxfix_options *options = options_copy(job, NULL, OPTION_COUNT);
    for (size_t i = 0; i < count; i += 2)
        if (words[i + 1])
            options_add(job, options, words[i], *words[i + 1] ? words[i + 1] : NULL);
    const ptxfix_status status =
        job_run((struct job_settings){options, job->threads, false, job->progress}, NULL,
                try_passes, (void *)&binary);
    if (status == PTXFIX_NO_MEMORY)
        arena_fail(job->arena);
    for (size_t i = 0; i < count && status == PTXFIX_OK; i += 2)
        if (words[i + 1])
            report_repair(job, words[i], *words[i + 1] ? words[i + 1] : NULL);
    return status == PTXFIX_OK;
}

static void offer_cure(const struct loader *loader) {
    struct job *job = loader->job;
    const char *const words[] = {"for-cuda",       loader->release, "target",
                                 loader->gpu_name, "lower",         ""};
    const bool is_cured = (!loader->has_unfit_ptx && offer_passes(loader, words, 2)) ||
                          offer_passes(loader, words, 4) ||
                          (loader->has_unfit_ptx && offer_passes(loader, words, 6));
    if (!is_cured && loader->has_unfit_ptx) {
        report_remark(
            job, binary_place(loader->binary), "load",
            "the PTX needs more than %s has; 'ptxfix rewrite --lower --target %s' says what",
            loader->gpu_name, loader->gpu_name);
        return;
    }
    if (!is_cured)
        report_repair(job, "add-arch", loader->gpu_name);
    check_report_command(job, &loader->binary->source);
}

static bool read_request(struct loader *loader) {
    struct job *job = loader->job;
    const uint32_t release = header_option(job, OPTION_FOR_CUDA);
    loader->gpu = header_target_option(job);
    loader->gpu_name = target_name(job->arena, loader->gpu);
    loader->release = release ? options_get(job->options, OPTION_FOR_CUDA)->text : NULL;
    loader->newest_version =
        release && release <= release_newest() ? release_version(release) : UINT32_MAX;
    if (loader->newest_version == 0)
        report_usage(job, NOWHERE, "--for-cuda: there is no CUDA %s", loader->release);
    else if (loader->gpu.version > loader->newest_version)
        report_error(job, binary_place(loader->binary), "load",
                     "nothing loads: %s needs the driver of CUDA %u.%u or later", loader->gpu_name,
                     VERSION_ARGS(version_release(loader->gpu.version)));
    else if (loader->binary->fatbins.count == 0)
        binary_has_ptx(job, loader->binary, PTXFIX_ERROR);
    return !job_failed(job);
}

void binary_check_loading(struct job *job, const struct binary *binary) {
    struct loader loader = {.job = job, .binary = binary};
    if (!read_request(&loader))
        return;
    bool is_linked = false;
    for (uint32_t i = 0; i < binary->fatbins.count; i++) {
        const struct fatbin *fatbin = &binary->fatbins.items[i];
        is_linked |= fatbin->is_link_output;
        loader.links_at_load |=
            fatbin->is_link_output && !fatbin_select(binary, fatbin, ENTRY_CUBIN, loader.gpu);
    }
    for (uint32_t i = 0; i < binary->fatbins.count; i++)
        validate_fatbin(&loader, i, is_linked);
    if (loader.has_new_ptx || loader.has_unfit_ptx)
        offer_cure(&loader);
}
