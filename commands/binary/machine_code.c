/* Rebuilds and adds cubins. The driver silently prefers a cubin to PTX, so a stale one would hide
 * a patch. */
#include "base/batch.h"
#include "base/options/options.h"
#include "binary/cubin.h"
#include "binary/ptxas/ptxas.h"
#include "commands/binary/commands.h"
#include "commands/binary/patch.h"

#include <string.h>

uint32_t machine_code_source(const struct fatbin_patch *fatbin, struct target target,
                             const struct target *origin) {
    uint32_t best = NO_INDEX, best_rank = 0;
    for (uint32_t i = 0; i < fatbin->slots.count; i++) {
        const struct entry *ptx = &fatbin->slots.items[i].item.entry;
        const bool suits =
            target_runs_on(ptx->target, target.sm) &&
            (!ptx->target.suffix || target.suffix == 'a' || ptx->target.suffix == target.suffix);
        if (entry_is_module(ptx) && suits && target_rank(ptx->target) > best_rank &&
            (!origin || target_is_same(ptx->origin, *origin))) {
            best = i;
            best_rank = target_rank(ptx->target);
        }
    }
    return best;
}

/* PTX of another origin is a last resort, which plan_validate allows only under --other-arch. */
static uint32_t choose_source(const struct fatbin_patch *fatbin, struct target target,
                              const struct target *origin) {
    const uint32_t own = machine_code_source(fatbin, target, origin);
    return own != NO_INDEX ? own : machine_code_source(fatbin, target, NULL);
}

static void plan_rebuild(struct job *job, const struct binary *binary,
                         const struct fatbin_patch *fatbin, struct slot *slot) {
    struct entry *entry = &slot->item.entry;
    const bool is_cubin = entry->kind == ENTRY_CUBIN;
    const uint32_t ptx = is_cubin ? choose_source(fatbin, entry->target, &entry->origin) : NO_INDEX;
    if (ptx == NO_INDEX) {
        report_error(job, item_place(job->arena, binary, &slot->item), "stale",
                     "this would keep the old code, and cannot be rebuilt: %s%s",
                     is_cubin ? "no PTX in its fatbin suits " : "only cubins can",
                     is_cubin ? target_name(job->arena, entry->target) : "");
        return;
    }
    const struct slot *source = &fatbin->slots.items[ptx];
    if (source->fate == FATE_KEPT && target_is_same(source->item.entry.origin, entry->origin))
        return;
    entry->origin = source->item.entry.origin;
    slot->fate = FATE_REBUILT;
    slot->source = ptx;
}

/* The oldest driver with which that GPU runs the input. UINT32_MAX if it runs with none. */
static uint32_t release_before(const struct fatbin_patch *fatbin, uint32_t sm) {
    const struct item *item = fatbin_load(fatbin->before, sm, 0).item;
    if (item && item->entry.kind == ENTRY_CUBIN)
        return item->entry.release;
    const uint32_t release = item ? version_release(item->entry.version) : 0;
    return release ? release : UINT32_MAX;
}

static void plan_addition(struct job *job, const struct patch *patch, uint32_t index,
                          struct target target) {
    struct fatbin_patch *fatbin = &patch->fatbins[index];
    const struct item *now = fatbin_load(slots_view(job->arena, fatbin), target.sm, 0).item;
    const bool has_cubin = now && now->entry.kind == ENTRY_CUBIN;
    /* --add-arch sm_90 makes a cubin for sm_90a if that is the code that the GPU runs today. */
    if (now && !target.suffix)
        target.suffix = now->entry.target.suffix;
    const uint32_t ptx = choose_source(fatbin, target, now ? &now->entry.origin : NULL);
    const bool is_excused = !fatbin->before.has_ptx && options_get(job->options, OPTION_PARTIAL);
    if (ptx == NO_INDEX && !has_cubin && !is_excused)
        report_error(
            job, binary_place(patch->binary), "architecture", "--add-arch: no PTX in %s suits %s",
            fatbin_name(job->arena, patch->binary, index), target_name(job->arena, target));
    if (ptx == NO_INDEX || (has_cubin && target_is_same(now->entry.target, target)))
        return;
    uint32_t like = ptx; /* whose codec it takes: a cubin's, if there is one */
    for (uint32_t i = 0; i < fatbin->slots.count; i++)
        like = fatbin->slots.items[i].item.entry.kind == ENTRY_CUBIN ? i : like;
    struct slot slot = {fatbin->slots.items[like].item, FATE_REBUILT, ptx};
    slot.item.entry.kind = ENTRY_CUBIN;
    slot.item.entry.target = target;
    slot.item.entry.origin = fatbin->slots.items[ptx].item.entry.origin;
    slot.item.entry.release = patch->release ? patch->release : release_before(fatbin, target.sm);
    VECTOR_PUSH(job->arena, &fatbin->slots, slot);
}

void machine_code_plan(struct job *job, struct patch *patch) {
    const struct option_list names = options_all(job->options, OPTION_ADD_ARCH);
    for (uint32_t i = 0; i < patch->binary->fatbins.count && !job_failed(job); i++) {
        struct fatbin_patch *fatbin = &patch->fatbins[i];
        const bool is_stale = slots_have_fate(fatbin, FATE_NEW_MEANING);
        for (uint32_t k = 0; k < fatbin->slots.count && is_stale && !job_failed(job); k++) {
            struct slot *slot = &fatbin->slots.items[k];
            if (slot->fate == FATE_KEPT && !entry_is_module(&slot->item.entry))
                plan_rebuild(job, patch->binary, fatbin, slot);
        }
        if (slots_have_fate(fatbin, FATE_SCAFFOLD))
            plan_addition(job, patch, i, patch->gpu);
        const bool has_source =
            fatbin->before.has_code && !patch->binary->fatbins.items[i].is_link_output &&
            !(patch->binary->fatbins.items[i].is_text && options_get(job->options, OPTION_PARTIAL));
        for (uint32_t k = 0; k < names.count && has_source; k++)
            plan_addition(job, patch, i, target_named(text_of(names.items[k].text)));
    }
}

/* ---- Running ptxas ---- */

/* Stored options come from an untrusted file, and must not make ptxas read or write other files. */
static bool names_a_file(struct text word) {
    return memchr(word.data, '/', word.size) || text_starts_with(word, "-o=") ||
           text_is(word, "-o") || text_starts_with(word, "-optf") ||
           text_starts_with(word, "--out") || text_starts_with(word, "--options-file") ||
           memmem(word.data, word.size, ",-", 2);
}

/* The stored options, and then the user's. */
static const ptxfix_options *build_options(struct job *job, const struct module *module,
                                           struct text stored, struct target target) {
    ptxfix_options *options = options_copy(job, job->options, OPTION_XPTXAS);
    options_add(job, options, "arch", target_name(job->arena, target));
    while (stored.size) {
        const struct text word = text_split(&stored, ' ');
        if (names_a_file(word))
            report_error(job, place_of_file(module->source), "stale",
                         "its stored ptxas option '%.*s' may name a file", TEXT_ARGS(word));
        else if (word.size && !text_is(word, "-v") && !text_is(word, "--verbose"))
            options_add(job, options, "Xptxas", text_copy(job->arena, word));
    }
    const struct option_list given = options_all(job->options, OPTION_XPTXAS);
    for (uint32_t i = 0; i < given.count; i++)
        options_add(job, options, "Xptxas", given.items[i].text);
    return options;
}

struct builds {
    struct patch *patch;
    slot_vector slots;
};

static void build_cubin(struct job *job, struct arena *results, void *context, uint32_t index) {
    const struct builds *builds = context;
    const struct binary *binary = builds->patch->binary;
    struct slot *slot = builds->slots.items[index];
    const struct fatbin_patch *fatbin = &builds->patch->fatbins[slot->item.fatbin];
    const struct slot *source = &fatbin->slots.items[slot->source];
    const struct entry *ptx = &source->item.entry;
    struct entry *cubin = &slot->item.entry;
    const struct module *module = module_parse(job, binary, &source->item);
    if (!module || !codec_require(job, binary->codecs, cubin->codec, binary_place(binary)))
        return;
    struct assembly assembly = {.is_trial = builds->patch->is_trial};
    job->options = build_options(job, module, ptx->options, cubin->target);
    if (job_failed(job) || !ptxas_assemble(job, module, &assembly)) {
        /* The architecture and the options were the file's choice, not the user's. */
        job->status = job->status == PTXFIX_USAGE ? PTXFIX_REFUSED : job->status;
        report_note(job, place_of_file(module->source),
                    "no cubin for %s could be made of this, as it is once rewritten%s",
                    target_name(job->arena, cubin->target),
                    slot < fatbin->slots.items + fatbin->before.count
                        ? "; --drop-cubins leaves stale ones out"
                        : "");
        return;
    }
    struct entry_draft draft = {cubin, assembly.cubin, ENTRY_CUBIN, .target = cubin->target};
    if (!target_is_same(ptx->origin, ptx->target))
        draft.origin = ptx->origin;
    struct cubin made;
    cubin_read(job->arena, assembly.cubin, &made);
    if (source->fate == FATE_SCAFFOLD && !made.virtual_sm_offset) {
        report_unavailable(job, place_of_file(module->source), "toolkit",
                           "this ptxas does not record the virtual architecture, which CUB reads");
        return;
    }
    if (source->fate == FATE_SCAFFOLD)
        ((char *)assembly.cubin.data)[made.virtual_sm_offset] = (char)ptx->origin.sm;
    const uint32_t old_release = cubin->release;
    *cubin = entry_write(results, job->arena, binary->codecs, &draft);
    const uint32_t release =
        cubin_least_release(cubin->version % 100, cubin->target.sm, made.release);
    if (release <= old_release || release <= builds->patch->release)
        return;
    builds->patch->needed_release = release;
    report_error(
        job, binary_place(binary), "load",
        "the cubin that this ptxas makes for %s would not load on drivers before CUDA %u.%u",
        target_name(job->arena, cubin->target), VERSION_ARGS(release));
    report_note(job, NOWHERE, "to keep older drivers, name an older ptxas with --ptxas");
}

bool machine_code_build(struct job *job, struct patch *patch) {
    struct builds builds = {patch, slots_to_make(job->arena, patch, ENTRY_CUBIN)};
    return batch_run(job, (struct batch){"assembling", builds.slots.count, build_cubin, &builds,
                                         .stops_at_error = true, .uses_temporary_files = true});
}

/* ---- Which PTX a cubin with a suffix came from ---- */

static uint32_t plain_source(const struct fatbin_patch *fatbin, const struct entry *cubin) {
    return machine_code_source(fatbin, cubin->target, &(struct target){.sm = cubin->origin.sm});
}

slot_vector machine_code_unproven(struct arena *arena, const struct patch *patch) {
    slot_vector cubins = {0};
    for (uint32_t i = 0; i < patch->binary->fatbins.count; i++)
        for (uint32_t k = 0; k < patch->fatbins[i].slots.count; k++) {
            const struct fatbin_patch *fatbin = &patch->fatbins[i];
            const struct entry *entry = &fatbin->slots.items[k].item.entry;
            if (entry->kind == ENTRY_CUBIN && plain_source(fatbin, entry) != NO_INDEX &&
                machine_code_source(fatbin, entry->target, &entry->origin) == NO_INDEX)
                VECTOR_PUSH(arena, &cubins, &fatbin->slots.items[k]);
        }
    return cubins;
}

static void compare_cubin(struct job *job, struct arena *results, void *context, uint32_t index) {
    (void)results;
    const struct builds *builds = context;
    const struct binary *binary = builds->patch->binary;
    const struct item *item = &builds->slots.items[index]->item;
    const struct fatbin_patch *fatbin = &builds->patch->fatbins[item->fatbin];
    const struct item *ptx = &fatbin->before.items[plain_source(fatbin, &item->entry)];
    const struct module *module = module_parse(job, binary, ptx);
    struct assembly assembly = {.is_trial = true, .is_verbatim = true};
    struct text stored;
    struct cubin old, new;
    if (!module || !item_expand(job, job->arena, binary, item, &stored))
        return;
    job->options = build_options(job, module, ptx->entry.options, item->entry.target);
    if (job_failed(job) || !ptxas_assemble(job, module, &assembly) ||
        !cubin_read(job->arena, stored, &old) || !cubin_read(job->arena, assembly.cubin, &new) ||
        !cubin_has_same_code(&old, &new))
        job->status = PTXFIX_REFUSED;
}

void machine_code_prove(struct job *job, struct patch *patch, slot_vector cubins) {
    struct job quiet = {job->arena, options_copy(job, job->options, OPTION_XPTXAS), job->threads,
                        .progress = job->progress};
    if (!batch_run(&quiet, (struct batch){"comparing", cubins.count, compare_cubin,
                                          &(struct builds){patch, cubins}, .stops_at_error = true,
                                          .uses_temporary_files = true}))
        return;
    for (uint32_t i = 0; i < cubins.count; i++) {
        struct slot *slot = cubins.items[i];
        const struct fatbin_patch *fatbin = &patch->fatbins[slot->item.fatbin];
        slot->item.entry.origin.suffix = 0;
        fatbin->before.items[slot - fatbin->slots.items].entry.origin.suffix = 0;
    }
}
