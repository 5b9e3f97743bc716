/* `check`: the faults of each module, or with --target whether each fatbin will load. Either ends
 * with a command that repairs the whole file, once that command has been tried. */
#include "commands/check.h"
#include "base/options/options.h"
#include "commands/binary/commands.h"
#include "commands/binary/patch.h"
#include "commands/repair.h"

#include <stdatomic.h>

/* ---- The repair ---- */

/* Offers `rewrite` with the --for-cuda and --target of this check and with the option `extra`,
 * which may be NULL, if that succeeds. */
static bool offer_rewrite(struct job *job, const struct patch *patch, const char *extra,
                          const char *value) {
    const struct option *release = options_get(job->options, OPTION_FOR_CUDA);
    const char *const words[][2] = {
        {release ? "for-cuda" : NULL, release ? release->text : NULL},
        {patch->gpu.sm ? "target" : NULL, target_name(job->arena, patch->gpu)},
        {extra, value}};
    ptxfix_options *options = options_copy(job, NULL, OPTION_COUNT);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i][0])
            options_add(job, options, words[i][0], words[i][1]);
    if (!rewrite_succeeds(job, patch->binary, options))
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (words[i][0])
            report_repair(job, words[i][0], words[i][1]);
    check_report_command(job, &patch->binary->source);
    return true;
}

/* ---- Will it load? ---- */

static const char *list_entries(struct arena *arena, struct fatbin_view view) {
    struct builder list = {.arena = arena};
    for (uint32_t i = 0; i < view.count; i++)
        builder_printf(&list, "%s%s %s", i ? ", " : "", entry_kind_name(&view.items[i].entry),
                       target_name(arena, view.items[i].entry.target));
    return builder_text(&list).data;
}

static const char *explain_failure(struct arena *arena, const struct patch *patch,
                                   struct load load) {
    const char *gpu = target_name(arena, patch->gpu);
    if (load.verdict == LOAD_NO_IMAGE)
        return text_format(arena, "no kernel image is available for %s (error 209)", gpu);
    const struct entry *entry = &load.item->entry;
    if (load.verdict == LOAD_NEW_PTX)
        return text_format(arena,
                           "no cubin suits %s, and its PTX is ISA %u.%u, while CUDA %u.%u accepts "
                           "at most %u.%u (error 222)",
                           gpu, VERSION_ARGS(entry->version), VERSION_ARGS(patch->release),
                           VERSION_ARGS(release_version(patch->release)));
    const bool is_codec = load.verdict == LOAD_NEW_CODEC;
    return text_format(arena, "the %s of %s needs the driver of CUDA %u.%u or later",
                       is_codec ? "zstd compression" : "ELF ABI", item_name(arena, load.item),
                       VERSION_ARGS(is_codec ? codec_release(entry->codec) : entry->release));
}

/* Returns whether a rewrite may cure it. */
static bool report_failure(struct job *job, const struct patch *patch, uint32_t index,
                           struct load load) {
    const struct binary *binary = patch->binary;
    const struct fatbin_view view = patch->fatbins[index].before;
    const struct fatbin *fatbin = &binary->fatbins.items[index];
    const bool is_optional = fatbin_is_optional(binary, fatbin, patch->gpu.sm);
    const bool has_cure = view.has_ptx || fatbin->is_link_output || load.verdict == LOAD_NEW_CODEC;
    (is_optional ? report_warning : report_error)(
        job, binary_place(binary), "load", "%s: nothing loads: %s",
        fatbin_name(job->arena, binary, index), explain_failure(job->arena, patch, load));
    report_note(job, NOWHERE, "it holds: %s", list_entries(job->arena, view));
    if (is_optional || !has_cure)
        report_note(job, NOWHERE,
                    is_optional ? "the host does not register it, so it may never be loaded"
                                : "it has no PTX, so only a new build can help");
    return has_cure && !is_optional;
}

/* Returns whether it fails to load in a way that a rewrite may cure. */
static bool check_fatbin(struct job *job, const struct patch *patch, uint32_t index,
                         bool is_linked) {
    const struct binary *binary = patch->binary;
    const struct fatbin *fatbin = &binary->fatbins.items[index];
    const struct fatbin_view view = patch->fatbins[index].before;
    const struct load load = fatbin_load(view, patch->gpu.sm, patch->release);
    const char *verdict;
    if (fatbin->is_link_input && is_linked)
        verdict = "is not needed, since the device link took it in";
    else if (load.verdict == LOAD_OK && load.item->entry.kind == ENTRY_CUBIN)
        verdict = text_format(job->arena, "uses the cubin %s", item_name(job->arena, load.item));
    else if (load.verdict == LOAD_OK)
        verdict =
            text_format(job->arena, "uses the PTX %s, as no cubin suits %s",
                        item_name(job->arena, load.item), target_name(job->arena, patch->gpu));
    else if (!view.has_code)
        verdict = "holds no code, and needs none";
    else if (fatbin->is_link_output && !load.item)
        verdict = "is a device link for other GPUs, so the driver links its inputs again";
    else
        return report_failure(job, patch, index, load);
    report_remark(job, binary_place(binary), "load", "%s %s",
                  fatbin_name(job->arena, binary, index), verdict);
    return false;
}

static void check_loading(struct job *job, struct patch patch) {
    const struct binary *binary = patch.binary;
    const char *gpu = target_name(job->arena, patch.gpu);
    const bool is_linked = patch_is_linked_for_gpu(job, &patch);
    bool may_have_cure = false;
    for (uint32_t i = 0; i < binary->fatbins.count; i++)
        may_have_cure |= check_fatbin(job, &patch, i, is_linked);
    if (may_have_cure && !offer_rewrite(job, &patch, NULL, NULL) &&
        !offer_rewrite(job, &patch, "lower", NULL) &&
        !(patch.release && offer_rewrite(job, &patch, "add-arch", gpu)) &&
        !(is_linked && offer_rewrite(job, &patch, "drop-cubins", NULL)))
        report_remark(job, binary_place(binary), "load",
                      "no safe rewrite makes all of it load on %s, not even with --lower", gpu);
}

/* ---- Faults ---- */

/* --for-cuda without --target asks about every GPU that has code here and that the driver supports.
 * A lone cubin is for its own GPU or none. The PTX's version is left to check_module. */
static bool check_driver(struct job *job, const struct patch *patch, uint32_t index) {
    const struct fatbin_view view = patch->fatbins[index].before;
    for (uint32_t i = 0; i < view.count && view.has_code; i++) {
        const struct target gpu = view.items[i].entry.target;
        const struct load load = fatbin_load(view, gpu.sm, patch->release);
        if ((load.verdict == LOAD_NEW_CUBIN || load.verdict == LOAD_NEW_CODEC) &&
            (patch->binary->kind == BINARY_CUBIN ||
             driver_supports(job->arena, patch->release, gpu)))
            return report_failure(job, patch, index, load);
    }
    return false;
}

struct binary_findings {
    atomic_bool has_repairs, is_stuck;
};

static struct text check_one(const struct visit *visit) {
    struct binary_findings *findings = visit->context;
    struct job *job = visit->job;
    check_module(job, visit->module);
    if (job->repairs.count)
        findings->has_repairs = true;
    if (job->errors || job->warnings) {
        repairs_generalize(job);
        if (!repairs_suffice(job, visit->module))
            findings->is_stuck = true;
    }
    return (struct text){0};
}

static void check_modules(struct job *job, struct patch patch) {
    const struct binary *binary = patch.binary;
    struct binary_findings findings = {false, false};
    modules_visit(job, binary, binary->modules,
                  (struct visitor){"checking", check_one, .context = &findings});
    for (uint32_t i = 0; i < binary->fatbins.count && patch.release; i++)
        findings.has_repairs |= check_driver(job, &patch, i);
    if (!findings.has_repairs || findings.is_stuck)
        return;
    /* An option would apply to every module, whereas --repair gives each what it needs. */
    repairs_generalize(job);
    if (!offer_rewrite(job, &patch, "repair", NULL))
        report_remark(job, binary_place(binary), "stale", "no safe rewrite repairs all of it");
}

void binary_check(struct job *job, const struct binary *binary) {
    struct patch patch = {.binary = binary};
    const bool has_gpu = options_get(job->options, OPTION_TARGET) != NULL;
    const bool has_platform = has_gpu || options_get(job->options, OPTION_FOR_CUDA);
    if (binary->package)
        package_check(job, binary->package);
    else if ((!has_platform || patch_read(job, &patch)) &&
             ((has_platform && binary->fatbins.count) || binary_has_ptx(job, binary, PTXFIX_ERROR)))
        (has_gpu ? check_loading : check_modules)(job, patch);
}
