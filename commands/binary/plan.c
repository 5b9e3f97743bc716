/* Makes each fatbin load on the GPU of --target and the driver of --for-cuda. What loads is left
 * alone, and what does not gets one more entry: relabelling the PTX that is there would make other
 * GPUs run code from other __CUDA_ARCH__ branches. */
#include "base/options/options.h"
#include "commands/binary/patch.h"

struct fatbin_view slots_view(struct arena *arena, const struct fatbin_patch *fatbin) {
    struct fatbin_view view = fatbin->before;
    view.items = NEW_ARRAY(arena, struct item, fatbin->slots.count);
    view.count = 0;
    for (uint32_t i = 0; i < fatbin->slots.count; i++)
        if (slot_is_written(&fatbin->slots.items[i]))
            view.items[view.count++] = fatbin->slots.items[i].item;
    return view;
}

bool slots_have_fate(const struct fatbin_patch *fatbin, enum fate fate) {
    for (uint32_t i = 0; i < fatbin->slots.count; i++)
        if (fatbin->slots.items[i].fate == fate)
            return true;
    return false;
}

slot_vector slots_to_make(struct arena *arena, const struct patch *patch, enum entry_kind kind) {
    slot_vector slots = {0};
    for (uint32_t i = 0; i < patch->binary->fatbins.count; i++)
        for (uint32_t k = 0; k < patch->fatbins[i].slots.count; k++) {
            struct slot *slot = &patch->fatbins[i].slots.items[k];
            if (slot->source != NO_INDEX && slot->item.entry.kind == kind)
                VECTOR_PUSH(arena, &slots, slot);
        }
    return slots;
}

bool patch_needs_ptx_version(struct job *job, struct patch *patch, uint32_t fatbin) {
    if (!fatbin_uses_cub(job, patch->binary, patch->fatbins[fatbin].before))
        return false;
    if (patch->cub == CUB_UNKNOWN)
        patch->cub = binary_may_launch_cub(job, patch->binary) ? CUB_LAUNCHES : CUB_IDLE;
    return patch->cub == CUB_LAUNCHES;
}

static void drop_machine_code(struct fatbin_patch *fatbin) {
    for (uint32_t i = 0; i < fatbin->slots.count; i++)
        if (!entry_is_module(&fatbin->slots.items[i].item.entry))
            fatbin->slots.items[i].fate = FATE_DROPPED;
}

/* Under -rdc, nvlink has copied the old code into a cubin of its own. Without that cubin, the
 * driver links the inputs itself, which it cannot do with LTO IR. `changed` is an input whose
 * meaning has changed, or NO_INDEX if inputs only lose their cubins. */
static void plan_device_link(struct job *job, struct patch *patch, uint32_t changed) {
    const struct binary *binary = patch->binary;
    uint32_t links = 0, output = 0;
    bool needs_lto = false;
    for (uint32_t i = 0; i < binary->fatbins.count; i++) {
        links += binary->fatbins.items[i].is_link_output;
        output = binary->fatbins.items[i].is_link_output ? i : output;
    }
    for (uint32_t i = 0; i < binary->items.count; i++) {
        const struct item *item = &binary->items.items[i];
        if (item->entry.kind != ENTRY_LTO_IR || !binary->fatbins.items[item->fatbin].is_link_input)
            continue;
        needs_lto |= !patch->fatbins[item->fatbin].before.has_ptx;
        if (links == 1 && patch->fatbins[item->fatbin].before.has_ptx)
            drop_machine_code(&patch->fatbins[item->fatbin]);
    }
    const bool can_relink = links == 1 && !needs_lto;
    if (can_relink && (options_get(job->options, OPTION_DROP_CUBINS) ||
                       !patch->fatbins[output].before.has_code)) {
        drop_machine_code(&patch->fatbins[output]);
        return;
    }
    if (changed == NO_INDEX || (links == 0 && binary->kind != BINARY_LINKED))
        return;
    report_error(job, binary_place(binary), "stale",
                 "%s is relocatable (-rdc), and the device link has a copy of its old code",
                 fatbin_name(job->arena, binary, changed));
    if (!can_relink)
        report_note(job, NOWHERE, "the driver cannot repeat this link: patch the objects first");
}

/* The driver chooses a cubin even if it cannot read it, and then fails without trying the PTX. */
static void drop_new_cubins(struct job *job, const struct patch *patch,
                            struct fatbin_patch *fatbin) {
    for (uint32_t i = 0; i < fatbin->slots.count && !job_failed(job); i++) {
        struct slot *slot = &fatbin->slots.items[i];
        const struct entry *entry = &slot->item.entry;
        const bool is_used = patch->gpu.sm
                                 ? cubin_runs_on(entry->target, patch->gpu.sm)
                                 : driver_supports(job->arena, patch->release, entry->target);
        if (!slot_is_written(slot) || entry->release <= patch->release || !is_used)
            continue;
        if (machine_code_source(fatbin, entry->target, &entry->origin) != NO_INDEX)
            slot->fate = FATE_DROPPED;
        else if (!options_get(job->options, OPTION_PARTIAL))
            report_error(job, item_place(job->arena, patch->binary, &slot->item), "load",
                         "this needs the driver of CUDA %u.%u, and its PTX is not in the file",
                         VERSION_ARGS(entry->release));
    }
}

static void add_retargeted(struct job *job, struct patch *patch, uint32_t index) {
    const struct binary *binary = patch->binary;
    struct fatbin_patch *fatbin = &patch->fatbins[index];
    const struct real_ptx real = fatbin_real_ptx(fatbin->before, patch->gpu.sm);
    const uint32_t source = (uint32_t)(real.item - fatbin->before.items);
    const struct place place = item_place(job->arena, binary, real.item);
    /* The driver reports the .target of PTX that it compiles, whereas a cubin can keep the old. */
    const bool is_link_input = binary->fatbins.items[index].is_link_input;
    const bool needs_cubin = real.item->entry.origin.sm != patch->gpu.sm &&
                             (is_link_input ? patch_needs_ptx_version(job, patch, index)
                                            : fatbin_uses_cub(job, binary, fatbin->before));
    if (real.is_other_arch && !options_get(job->options, OPTION_OTHER_ARCH))
        report_error(job, place, "architecture",
                     "the nearest code for %s is a cubin whose PTX is not in the file, and this "
                     "PTX was compiled for another __CUDA_ARCH__",
                     target_name(job->arena, patch->gpu));
    else if (needs_cubin && is_link_input)
        report_error(job, place, "architecture",
                     "CUB or Thrust chooses tile sizes by this module's .target, which a device "
                     "link (-rdc) for another one would not keep");
    struct slot slot = {*real.item, needs_cubin ? FATE_SCAFFOLD : FATE_NEW_TEXT, source};
    slot.item.entry.target = patch->gpu;
    VECTOR_PUSH(job->arena, &fatbin->slots, slot);
    if (slot.item.entry.is_text) /* which has room for one module only */
        fatbin->slots.items[source].fate = FATE_DROPPED;
    if (options_get(job->options, OPTION_DROP_CUBINS))
        drop_machine_code(fatbin);
}

/* Whether the PTX that the GPU loads needs another .version. */
static bool needs_version(struct job *job, const struct patch *patch, struct load load) {
    const struct option_list added = options_all(job->options, OPTION_ADD_ARCH);
    bool is_too_new = load.verdict == LOAD_NEW_PTX;
    for (uint32_t i = 0; i < added.count; i++)
        is_too_new &= !cubin_runs_on(target_named(text_of(added.items[i].text)), patch->gpu.sm);
    return load.item && entry_is_module(&load.item->entry) &&
           (is_too_new || options_get(job->options, OPTION_PTX_VERSION));
}

static void plan_target(struct job *job, struct patch *patch, uint32_t index) {
    const struct binary *binary = patch->binary;
    const struct fatbin *stored = &binary->fatbins.items[index];
    struct fatbin_patch *fatbin = &patch->fatbins[index];
    const struct load load =
        fatbin_load(slots_view(job->arena, fatbin), patch->gpu.sm, patch->release);
    const bool is_partial = options_get(job->options, OPTION_PARTIAL) != NULL;
    for (uint32_t i = 0; i < fatbin->slots.count && needs_version(job, patch, load); i++) {
        struct slot *slot = &fatbin->slots.items[i];
        if (slot->item.entry.bytes.data == load.item->entry.bytes.data) {
            slot->fate = slot->fate == FATE_KEPT ? FATE_NEW_TEXT : slot->fate;
            slot->source = i;
        }
    }
    if (load.verdict != LOAD_NO_IMAGE || stored->is_link_output ||
        ((is_partial || stored->is_text) && fatbin_is_optional(binary, stored, patch->gpu.sm)))
        return;
    if (fatbin->before.has_ptx)
        add_retargeted(job, patch, index);
    else if (!is_partial)
        report_error(job, binary_place(binary), "load", "%s does not load on %s, and has no PTX",
                     fatbin_name(job->arena, binary, index), target_name(job->arena, patch->gpu));
}

/* Takes back the dropping of each cubin whose GPU would be left with no code, and counts them. */
static uint32_t keep_needed_cubins(struct job *job, const struct patch *patch,
                                   struct fatbin_patch *fatbin) {
    const struct fatbin_view rest = slots_view(job->arena, fatbin);
    uint32_t count = 0;
    for (uint32_t i = 0; i < fatbin->slots.count && fatbin->before.has_ptx; i++) {
        struct slot *slot = &fatbin->slots.items[i];
        const struct entry *entry = &slot->item.entry;
        if (slot->fate == FATE_DROPPED && entry->kind == ENTRY_CUBIN &&
            !cubin_runs_on(entry->target, patch->gpu.sm) &&
            !fatbin_load(rest, entry->target.sm, 0).item) {
            slot->fate = FATE_KEPT;
            count++;
        }
    }
    return count;
}

bool patch_is_linked_for_gpu(struct job *job, const struct patch *patch) {
    bool is_linked = false;
    for (uint32_t i = 0; i < patch->binary->fatbins.count; i++) {
        if (!patch->binary->fatbins.items[i].is_link_output)
            continue;
        if (!fatbin_load(slots_view(job->arena, &patch->fatbins[i]), patch->gpu.sm, 0).item)
            return false;
        is_linked = true;
    }
    return is_linked;
}

void plan_entries(struct job *job, struct patch *patch) {
    const struct binary *binary = patch->binary;
    const bool drops = options_get(job->options, OPTION_DROP_CUBINS) != NULL;
    bool drops_input = false;
    uint32_t changed_input = NO_INDEX;
    for (uint32_t i = 0; i < binary->fatbins.count; i++) {
        struct fatbin_patch *fatbin = &patch->fatbins[i];
        const bool is_stale = slots_have_fate(fatbin, FATE_NEW_MEANING);
        const bool is_dropped =
            drops && fatbin->before.has_ptx &&
            (patch->only_adapts || is_stale || slots_have_fate(fatbin, FATE_NEW_TEXT));
        if (is_dropped)
            drop_machine_code(fatbin);
        if (binary->fatbins.items[i].is_link_input) {
            drops_input |= is_dropped;
            changed_input = is_stale ? i : changed_input;
        }
    }
    if ((drops_input || changed_input != NO_INDEX) && !options_get(job->options, OPTION_DIFF))
        plan_device_link(job, patch, changed_input);
    const bool is_linked = patch_is_linked_for_gpu(job, patch);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < binary->fatbins.count && !job_failed(job); i++) {
        struct fatbin_patch *fatbin = &patch->fatbins[i];
        if (!fatbin->before.has_code || (is_linked && binary->fatbins.items[i].is_link_input))
            continue;
        if (patch->release)
            drop_new_cubins(job, patch, fatbin);
        if (patch->gpu.sm)
            plan_target(job, patch, i);
        if (drops && !options_get(job->options, OPTION_DROP_GPUS))
            kept += keep_needed_cubins(job, patch, fatbin);
        if (kept && patch->release && !patch->gpu.sm) /* the driver has to read those too */
            drop_new_cubins(job, patch, fatbin);
    }
    if (kept && patch->only_adapts && !job_failed(job))
        report_remark(job, binary_place(binary), "load",
                      "--drop-cubins keeps %u of the cubins, as no PTX suits their GPUs",
                      (unsigned)kept);
}
