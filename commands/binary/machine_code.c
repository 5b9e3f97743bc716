/* The driver prefers a cubin to PTX without a word, so none may outlive the meaning of its PTX. */
#include "base/batch.h"
#include "base/options/options.h"
#include "binary/ptxas/ptxas.h"
#include "binary/selection.h"
#include "commands/binary/modules.h"
#include "commands/binary/patch.h"

#include <string.h>

/* A run of ptxas. Both are positions among the fatbin's slots. */
struct build {
    uint32_t fatbin, ptx, cubin;
};

struct code_planner {
    struct job *job;
    const struct patch *patch;
    bool drops;     /* --drop-cubins */
    bool drops_all; /* the same with no pass, which can only mean all that PTX stands in for */
    VECTOR(struct target) additions;
    VECTOR(struct build) builds;
    uint32_t changed_link_input; /* a fatbin, or NO_INDEX */
    const struct item *stranded; /* a dropped cubin that no PTX stands in for, or NULL */
    bool strands_link_input;
};

static bool has_fate(const slot_vector *slots, enum fate fate) {
    for (uint32_t i = 0; i < slots->count; i++)
        if (slots->items[i].fate == fate)
            return true;
    return false;
}

/* The PTX to assemble for a target, or NO_INDEX. --target makes several alike, and then their
 * former targets tell which was meant for this one. */
static uint32_t find_ptx(const struct code_planner *planner, uint32_t fatbin,
                         struct target target) {
    const struct binary *binary = planner->patch->binary;
    const slot_vector *slots = &planner->patch->fatbins[fatbin];
    uint32_t best = NO_INDEX;
    uint64_t best_rank = 0;
    for (uint32_t i = 0; i < binary->fatbins.items[fatbin].entry_count; i++) {
        const struct entry *now = &slots->items[i].item.entry;
        const struct target former =
            fatbin_items(binary, &binary->fatbins.items[fatbin])[i].entry.target;
        const uint64_t rank =
            (uint64_t)(ptx_runs_on(former, target.sm) ? target_rank(former, target) : 0) << 32 |
            target_rank(now->target, target);
        if (entry_is_module(now) && ptx_runs_on(now->target, target.sm) && rank > best_rank) {
            best = i;
            best_rank = rank;
        }
    }
    return best;
}

static bool is_same_target(struct target a, struct target b) {
    return a.sm == b.sm && a.suffix == b.suffix;
}

static void refuse_stale(const struct code_planner *planner, const struct item *item) {
    struct job *job = planner->job;
    const bool is_cubin = item->entry.kind == ENTRY_CUBIN;
    const char *target = target_name(job->arena, item->entry.target);
    report_error(job, item_place(job->arena, planner->patch->binary, item), "stale",
                 "this would keep the old code, and cannot be rebuilt: %s",
                 is_cubin ? text_format(job->arena, "no PTX in its fatbin suits %s", target)
                          : "only cubins can");
    report_note(job, NOWHERE, "--drop-cubins removes it%s",
                is_cubin ? text_format(job->arena, "; --target %s would make the PTX suit", target)
                         : "");
}

static void plan_entry(struct code_planner *planner, uint32_t fatbin, uint32_t index) {
    const slot_vector *slots = &planner->patch->fatbins[fatbin];
    struct ptx_slot *slot = &slots->items[index];
    const struct target target = slot->item.entry.target;
    const uint32_t ptx =
        slot->item.entry.kind == ENTRY_CUBIN ? find_ptx(planner, fatbin, target) : NO_INDEX;
    if (ptx == NO_INDEX) {
        refuse_stale(planner, &slot->item);
        return;
    }
    /* A cubin for another target may come from PTX that the file lacks, so it is not trusted. */
    if (slots->items[ptx].fate == FATE_KEPT &&
        is_same_target(slots->items[ptx].item.entry.target, target))
        return;
    slot->fate = FATE_REBUILT;
    VECTOR_PUSH(planner->job->arena, &planner->builds, (struct build){fatbin, ptx, index});
}

static void plan_drop(struct code_planner *planner, uint32_t fatbin, struct ptx_slot *slot) {
    const struct binary *binary = planner->patch->binary;
    const struct entry *entry = &slot->item.entry;
    slot->fate = FATE_DROPPED;
    if (entry->kind != ENTRY_CUBIN || find_ptx(planner, fatbin, entry->target) != NO_INDEX)
        return;
    planner->strands_link_input |= binary->fatbins.items[fatbin].is_link_input;
    if (!planner->stranded || entry->target.sm > planner->stranded->entry.target.sm)
        planner->stranded = &binary->items.items[binary->fatbins.items[fatbin].first_entry +
                                                 (slot - planner->patch->fatbins[fatbin].items)];
}

static void plan_addition(struct code_planner *planner, uint32_t fatbin, struct target target) {
    struct job *job = planner->job;
    slot_vector *slots = &planner->patch->fatbins[fatbin];
    const uint32_t ptx = find_ptx(planner, fatbin, target);
    uint32_t like = ptx; /* whose codec it takes: a cubin's, if there is one */
    bool is_served = false;
    for (uint32_t i = 0; i < slots->count; i++) {
        const struct entry *entry = &slots->items[i].item.entry;
        const bool stays = entry->kind == ENTRY_CUBIN && slots->items[i].fate != FATE_DROPPED;
        if (stays && is_same_target(entry->target, target))
            return;
        is_served |= stays && cubin_runs_on(entry->target, target.sm);
        like = entry->kind == ENTRY_CUBIN ? i : like;
    }
    if (ptx != NO_INDEX) {
        struct ptx_slot slot = {slots->items[like].item, FATE_REBUILT};
        slot.item.entry.target = target;
        VECTOR_PUSH(job->arena, &planner->builds, (struct build){fatbin, ptx, slots->count});
        VECTOR_PUSH(job->arena, slots, slot);
    } else if (!is_served) {
        const char *name = target_name(job->arena, target);
        report_error(job, binary_place(planner->patch->binary), "architecture",
                     "--add-arch: no PTX in %s suits %s",
                     fatbin_name(job->arena, planner->patch->binary, fatbin), name);
        report_note(job, NOWHERE, "add --target %s", name);
    }
}

static void plan_fatbin(struct code_planner *planner, uint32_t fatbin) {
    const slot_vector *slots = &planner->patch->fatbins[fatbin];
    const bool is_stale = has_fate(slots, FATE_NEW_MEANING);
    const bool drops =
        planner->drops_all || (planner->drops && (is_stale || has_fate(slots, FATE_NEW_TEXT)));
    bool has_ptx = false;
    for (uint32_t i = 0; i < slots->count; i++)
        has_ptx |= entry_is_module(&slots->items[i].item.entry);
    if (!has_ptx)
        return;
    if (is_stale && planner->patch->binary->fatbins.items[fatbin].is_link_input)
        planner->changed_link_input = fatbin;
    for (uint32_t i = 0; i < slots->count && !job_failed(planner->job); i++) {
        if (entry_is_module(&slots->items[i].item.entry))
            continue;
        if (drops)
            plan_drop(planner, fatbin, &slots->items[i]);
        else if (is_stale)
            plan_entry(planner, fatbin, i);
    }
    for (uint32_t i = 0; i < planner->additions.count; i++)
        plan_addition(planner, fatbin, planner->additions.items[i]);
}

/* Under -rdc, nvlink has copied the old code into a cubin of its own. Without that cubin, the
 * driver links the inputs itself. */
static void plan_device_link(const struct code_planner *planner) {
    struct job *job = planner->job;
    const struct binary *binary = planner->patch->binary;
    uint32_t links = 0, output = 0;
    bool has_lto = false;
    for (uint32_t i = 0; i < binary->fatbins.count; i++) {
        links += binary->fatbins.items[i].is_link_output;
        output = binary->fatbins.items[i].is_link_output ? i : output;
    }
    for (uint32_t i = 0; i < binary->items.count; i++)
        has_lto |= binary->items.items[i].entry.kind == ENTRY_LTO_IR &&
                   binary->fatbins.items[binary->items.items[i].fatbin].is_link_input;
    if (links == 0 && binary->kind != BINARY_LINKED)
        return;
    /* Such as cudadevrt, whose PTX is for the newest GPUs alone. */
    const bool can_drop = links == 1 && !has_lto && !planner->strands_link_input;
    if (can_drop && planner->drops) {
        for (uint32_t i = 0; i < planner->patch->fatbins[output].count; i++)
            planner->patch->fatbins[output].items[i].fate = FATE_DROPPED;
        return;
    }
    report_error(job, binary_place(binary), "stale",
                 "%s is relocatable (-rdc), and the device link has a copy of its old code",
                 fatbin_name(job->arena, binary, planner->changed_link_input));
    report_note(job, NOWHERE, "patch the objects before they are linked%s",
                can_drop ? ", or add --drop-cubins, so that the driver links at load time" : "");
}

/* ---- Running ptxas ---- */

/* They come from a file that may be anyone's, and must not make ptxas read or write others. */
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

static void build_cubin(struct job *job, struct arena *results, void *context, uint32_t index) {
    const struct code_planner *planner = context;
    const struct binary *binary = planner->patch->binary;
    const struct build *build = &planner->builds.items[index];
    const struct item *ptx = &planner->patch->fatbins[build->fatbin].items[build->ptx].item;
    struct entry *cubin = &planner->patch->fatbins[build->fatbin].items[build->cubin].item.entry;
    const struct module *module = module_parse(job, binary, ptx);
    if (!module || !codec_require(job, binary->codecs, cubin->codec, binary_place(binary)))
        return;
    struct assembly assembly = {0};
    job->options = build_options(job, module, ptx->entry.options, cubin->target);
    if (job_failed(job) || !ptxas_assemble(job, module, &assembly)) {
        /* The architecture and the options were the file's choice, not the user's. */
        job->status = job->status == PTXFIX_USAGE ? PTXFIX_REFUSED : job->status;
        report_note(job, place_of_file(module->source),
                    "no cubin for %s could be made of this, as it is once rewritten; "
                    "--drop-cubins leaves stale ones out",
                    target_name(job->arena, cubin->target));
        return;
    }
    *cubin = entry_write(results, job->arena, binary->codecs,
                         &(struct entry_draft){.like = cubin,
                                               .contents = assembly.cubin,
                                               .kind = ENTRY_CUBIN,
                                               .target = cubin->target});
}

static void read_additions(struct code_planner *planner) {
    const struct option_list names = options_all(planner->job->options, OPTION_ADD_ARCH);
    for (uint32_t i = 0; i < names.count; i++) {
        const struct target target = target_named(text_of(names.items[i].text));
        if (!target.sm)
            report_usage(planner->job, NOWHERE, "--add-arch takes a name such as sm_90, not '%s'",
                         names.items[i].text);
        VECTOR_PUSH(planner->job->arena, &planner->additions, target);
    }
}

bool patch_machine_code(struct job *job, const struct patch *patch) {
    struct code_planner planner = {.job = job, .patch = patch, .changed_link_input = NO_INDEX};
    planner.drops = options_get(job->options, OPTION_DROP_CUBINS) != NULL;
    planner.drops_all = planner.drops && !options_ask_for_passes(job->options);
    read_additions(&planner);
    for (uint32_t i = 0; i < patch->binary->fatbins.count && !job_failed(job); i++)
        plan_fatbin(&planner, i);
    if (planner.changed_link_input != NO_INDEX)
        plan_device_link(&planner);
    if (planner.stranded && !job_failed(job)) {
        report_warning(
            job, item_place(job->arena, patch->binary, planner.stranded), "load",
            "no PTX suits the GPU of this dropped cubin, so the file will not load there");
        report_note(job, NOWHERE, "--target makes the PTX suit an older GPU");
    }
    return batch_run(job, (struct batch){"assembling", planner.builds.count, build_cubin, &planner,
                                         .stops_at_error = true, .uses_temporary_files = true});
}
