/* Holds a plan against two promises: each GPU goes on running the code that was compiled for it,
 * and a patch reaches all of the code. */
#include "base/options/options.h"
#include "commands/binary/patch.h"

enum { NEWEST_SM = 255 }; /* that a cubin can record */

static uint32_t stranded_sm(const struct patch *patch) {
    return patch->stranded ? patch->stranded->entry.target.sm : 0;
}

static void refuse_other_code(struct job *job, struct patch *patch, uint32_t index, uint32_t sm,
                              const struct item *old, const struct item *now) {
    const struct binary *binary = patch->binary;
    const bool uses_cub =
        old->entry.origin.sm != now->entry.origin.sm && patch_needs_ptx_version(job, patch, index);
    if (options_get(job->options, OPTION_OTHER_ARCH) && !uses_cub)
        return;
    report_error(job, item_place(job->arena, binary, old), "architecture",
                 "sm_%u runs this code, which was compiled for %s; it would get code that was "
                 "compiled for %s, with other __CUDA_ARCH__ branches",
                 (unsigned)sm, target_name(job->arena, old->entry.origin),
                 target_name(job->arena, now->entry.origin));
    if (uses_cub)
        report_note(job, NOWHERE,
                    "CUB and Thrust choose tile sizes on the host by that number, so build it "
                    "again with -gencode arch=compute_%u,code=compute_%u",
                    (unsigned)old->entry.origin.sm, (unsigned)old->entry.origin.sm);
}

static void validate_gpus(struct job *job, struct patch *patch, index_vector gpus, uint32_t index) {
    const struct fatbin_patch *fatbin = &patch->fatbins[index];
    const struct fatbin_view after = slots_view(job->arena, fatbin);
    const struct item *lost = NULL;
    bool serves_any = false;
    for (uint32_t i = 0; i < gpus.count && !job_failed(job); i++) {
        const uint32_t sm = gpus.items[i];
        const struct item *old = fatbin_load(fatbin->before, sm, 0).item;
        const struct item *now = fatbin_load(after, sm, 0).item;
        serves_any |=
            old && now && old->entry.kind == ENTRY_CUBIN &&
            (!patch->release || driver_supports(job->arena, patch->release, old->entry.target));
        lost = old && !now ? old : lost;
        if (old && now && !target_is_same(old->entry.origin, now->entry.origin))
            refuse_other_code(job, patch, index, sm, old, now);
    }
    if (lost && !options_get(job->options, OPTION_DROP_GPUS) && !job_failed(job))
        report_error(job, item_place(job->arena, patch->binary, lost), "load",
                     "without this cubin, a GPU that runs it would have no code");
    if (lost && !serves_any && !patch->gpu.sm && !job_failed(job))
        report_error(job, item_place(job->arena, patch->binary, lost), "load",
                     "no GPU that has a cubin here could run this fatbin's PTX in its place");
    if (lost && lost->entry.target.sm > stranded_sm(patch))
        patch->stranded = lost;
}

/* Plain text is replaced, not added to, so the new text has to serve every GPU that the old did. */
static void validate_text(struct job *job, const struct binary *binary,
                          const struct fatbin_patch *fatbin) {
    const struct item *old = fatbin->before.items;
    const struct entry *last = &fatbin->slots.items[fatbin->slots.count - 1].item.entry;
    const bool serves_old =
        target_runs_on(last->target, old->entry.target.sm) &&
        (!last->target.suffix || target_is_same(last->target, old->entry.target));
    if (last->kind == ENTRY_PTX && serves_old)
        return;
    report_error(job, item_place(job->arena, binary, old), "no-room",
                 "this PTX for %s is plain text in the host's data, which has no room for %s for "
                 "%s beside it",
                 target_name(job->arena, old->entry.target),
                 last->kind == ENTRY_PTX ? "a copy" : "a cubin",
                 target_name(job->arena, last->target));
    embedded_note_remedy(job);
}

/* Whether the passes changed the PTX that an earlier --target made this entry from. */
static bool original_has_changed(const struct fatbin_patch *fatbin, const struct entry *copy) {
    const uint32_t original = machine_code_source(fatbin, copy->origin, &copy->origin);
    return original != NO_INDEX && fatbin->slots.items[original].fate == FATE_NEW_MEANING;
}

/* The passes see only PTX. Machine code from other source, or a lowered copy, may do what they look
 * for without their finding it. */
static const char *unreached_code(struct job *job, struct patch *patch, uint32_t index) {
    const struct fatbin_patch *fatbin = &patch->fatbins[index];
    if (!fatbin->before.has_code || patch->binary->fatbins.items[index].is_link_output)
        return NULL;
    if (!fatbin->before.has_ptx)
        return text_format(job->arena, "%s, which has no PTX",
                           fatbin_name(job->arena, patch->binary, index));
    for (uint32_t i = 0; i < fatbin->slots.count; i++) {
        const struct slot *slot = &fatbin->slots.items[i];
        const struct entry *entry = &slot->item.entry;
        if (slot->fate == FATE_KEPT && entry_is_module(entry) &&
            original_has_changed(fatbin, entry))
            return text_format(job->arena, "%s, which --target made of PTX that it does change",
                               item_name(job->arena, &slot->item));
        if (slot->fate == FATE_KEPT && entry->kind == ENTRY_CUBIN &&
            entry->target.sm > stranded_sm(patch) &&
            !options_get(job->options, OPTION_OTHER_ARCH) &&
            machine_code_source(fatbin, entry->target, &entry->origin) == NO_INDEX)
            return text_format(job->arena, "the cubin %s, whose PTX is not in the file",
                               item_name(job->arena, &slot->item));
    }
    return NULL;
}

static void validate_reach(struct job *job, struct patch *patch) {
    enum { MOST_NAMED = 5 };
    const struct binary *binary = patch->binary;
    uint32_t count = 0;
    for (uint32_t i = 0; i < binary->fatbins.count && patch->is_patch; i++) {
        const char *code = unreached_code(job, patch, i);
        if (code && ++count <= MOST_NAMED)
            report_error(job, binary_place(binary), "partial", "the patch cannot reach %s", code);
    }
    if (count > MOST_NAMED)
        report_note(job, NOWHERE, "nor the code of %u more fatbins", (unsigned)count - MOST_NAMED);
    if (!binary->lto_object || !options_ask_for_passes(job->options))
        return;
    report_error(job, binary_place(binary), "partial",
                 "the patch cannot reach the GPU code in the host's LTO IR of '%s', which the "
                 "linker would use",
                 binary->lto_object);
    report_note(job, NOWHERE, "patch the linked file, or compile this one without -flto");
}

void plan_validate(struct job *job, struct patch *patch) {
    const struct binary *binary = patch->binary;
    index_vector gpus = {0};
    bool is_in_file[NEWEST_SM + 1] = {false};
    for (uint32_t i = 0; i < binary->items.count; i++)
        if (binary->items.items[i].entry.target.sm <= NEWEST_SM)
            is_in_file[binary->items.items[i].entry.target.sm] = true;
    for (uint32_t sm = 1; sm <= NEWEST_SM; sm++)
        if (is_in_file[sm] ||
            target_named(text_of(text_format(job->arena, "sm_%u", (unsigned)sm))).version)
            VECTOR_PUSH(job->arena, &gpus, sm);
    for (uint32_t i = 0; i < binary->fatbins.count && !job_failed(job); i++)
        if (binary->fatbins.items[i].is_text)
            validate_text(job, binary, &patch->fatbins[i]);
        else if (patch->fatbins[i].before.has_ptx)
            validate_gpus(job, patch, gpus, i);
    if (!job_failed(job) && !options_get(job->options, OPTION_PARTIAL))
        validate_reach(job, patch);
    if (patch->stranded && !job_failed(job))
        report_remark(job, item_place(job->arena, binary, patch->stranded), "load",
                      "no PTX suits the GPU of this dropped cubin, so the file will not load "
                      "there");
}
