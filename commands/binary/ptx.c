/* The passes on the PTX of a binary. To save memory, each changed entry is compressed at once. */
#include "base/diff.h"
#include "base/options/options.h"
#include "commands/binary/commands.h"
#include "commands/binary/patch.h"
#include "commands/format.h"
#include "commands/repair.h"
#include "passes/pipeline.h"

#include <string.h>

/* The text around the numbers of .version and .target. */
static void split_at_header(const struct module *module, struct text parts[3]) {
    const struct span version = module->header.version_span, target = module->header.architecture;
    const struct span first = version.start < target.start ? version : target;
    const struct span second = version.start < target.start ? target : version;
    parts[0] = module_text(module, (struct span){0, first.start});
    parts[1] = module_text(module, (struct span){first.end, second.start});
    parts[2] = module_text(module, (struct span){second.end, module->source->size});
}

/* Cubins stay right if only .version and .target changed. Comparing the text spares each pass from
 * reporting that. */
static bool differs_past_header(const struct module *before, const struct module *after) {
    struct text old[3], new[3];
    split_at_header(before, old);
    split_at_header(after, new);
    return !text_equal(old[0], new[0]) || !text_equal(old[1], new[1]) ||
           !text_equal(old[2], new[2]);
}

static bool is_kernel(const struct symbol *symbol) {
    return symbol_is_kernel(symbol) && symbol->function->is_defined;
}

static bool is_device_variable(const struct symbol *symbol) {
    return symbol && symbol->kind == SYMBOL_VARIABLE && symbol->linkage != LINKAGE_EXTERN &&
           (symbol->variable->space == SPACE_GLOBAL || symbol->variable->space == SPACE_CONST);
}

/* The host looks these up by name, and would get cudaErrorSymbolNotFound. */
static void check_registered_names(struct job *job, const struct binary *binary,
                                   const struct item *item, const struct module *before,
                                   const struct module *after) {
    for (uint32_t i = 0; i < before->top.symbol_count && binary->kind != BINARY_FATBIN; i++) {
        const struct symbol *symbol = &before->top.symbols[i];
        const struct symbol *now = module_find(after, symbol->name);
        const bool is_lost = is_kernel(symbol)
                                 ? !is_kernel(now)
                                 : is_device_variable(symbol) && !is_device_variable(now) &&
                                       binary_mentions(binary, &binary->fatbins.items[item->fatbin],
                                                       text_copy(job->arena, symbol->name));
        if (!is_lost || symbol->canonical != i)
            continue;
        report_error(job, place_in(before, symbol->span), "registered",
                     "the host registers '%.*s' by name, so it cannot be renamed or removed",
                     TEXT_ARGS(symbol->name));
        report_note(job, NOWHERE, "the program would fail with cudaErrorSymbolNotFound");
    }
}

/* Stores what the passes make of `before` in the slot. Returns the diff, if one is asked for. */
static struct text rewrite_slot(struct job *job, struct arena *results, const struct patch *patch,
                                const struct module *before, struct slot *slot) {
    const struct module *after =
        repair_plan(job, before, false) ? pipeline_module(job, before) : NULL;
    if (!after)
        return (struct text){0};
    const struct text text = options_get(job->options, OPTION_FORMAT)
                                 ? text_join(job->arena, format_module(job, after))
                                 : (struct text){after->source->text, after->source->size};
    if (slot->fate == FATE_KEPT && text_equal(text, before->original))
        return (struct text){0};
    repair_confirm(job, after);
    check_registered_names(job, patch->binary, &slot->item, before, after);
    struct entry *entry = &slot->item.entry;
    const struct target origin = entry->origin;
    const struct text name = module_text(after, after->header.architecture);
    struct entry_draft draft = {entry, text, ENTRY_PTX, after->header.version, entry->target, {0}};
    if (target_named(name).sm &&
        !text_equal(name, module_text(before, before->header.architecture)))
        draft.target = target_named(name);
    if (!target_is_same(origin, draft.target))
        draft.origin = origin;
    if (draft.target.sm != entry->target.sm && strstr(before->source->text, CUB_PROBE_KERNEL))
        report_error(job, place_in(before, before->header.architecture), "architecture",
                     "the passes change this .target, by which CUB or Thrust chooses tile sizes");
    if (slot->fate == FATE_KEPT)
        slot->fate = !patch->only_adapts && differs_past_header(before, after) ? FATE_NEW_MEANING
                                                                               : FATE_NEW_TEXT;
    if (options_get(job->options, OPTION_DIFF))
        return diff_texts(job->arena, before->source->name, before->original, text);
    *entry = entry->is_text ? embedded_write(job, results, &draft, place_of_file(before->source))
                            : entry_write(results, job->arena, patch->binary->codecs, &draft);
    entry->origin = origin;
    return (struct text){0};
}

static struct text rewrite_in_place(const struct visit *visit) {
    const struct patch *patch = visit->context;
    const uint32_t item = patch->binary->modules.items[visit->index];
    const uint32_t fatbin = patch->binary->items.items[item].fatbin;
    const uint32_t slot = item - patch->binary->fatbins.items[fatbin].first_entry;
    return rewrite_slot(visit->job, visit->results, patch, visit->module,
                        &patch->fatbins[fatbin].slots.items[slot]);
}

text_vector ptx_rewrite_all(struct job *job, struct patch *patch) {
    const ptxfix_options *given = job->options;
    ptxfix_options *options = options_copy(job, given, OPTION_TARGET);
    if (patch->gpu.sm) {
        options->given[OPTION_FOR_CUDA].count = options->given[OPTION_PTX_VERSION].count = 0;
        options->given[OPTION_SHARED_BYTES].count = 0;
        if (!patch->is_patch)
            options->given[OPTION_LOWER].count = 0;
    }
    text_vector diffs = {0};
    job->options = options;
    if ((!patch->gpu.sm || !patch->only_adapts) && options_ask_for_passes(options))
        diffs = modules_visit(job, patch->binary, patch->binary->modules,
                              (struct visitor){"rewriting", rewrite_in_place, patch, true});
    job->options = given;
    return diffs;
}

struct retargeting {
    const struct patch *patch;
    slot_vector slots;
};

/* This starts from the stored PTX, as a rule of --rules may be one that --lower needs. */
static struct text retarget_slot(const struct visit *visit) {
    const struct retargeting *work = visit->context;
    struct job *job = visit->job;
    struct slot *slot = work->slots.items[visit->index];
    const struct item *source = &work->patch->fatbins[slot->item.fatbin].before.items[slot->source];
    if (target_is_same(source->entry.target, slot->item.entry.target))
        job->options = options_copy(job, job->options, OPTION_TARGET);
    const struct text diff = rewrite_slot(job, visit->results, work->patch, visit->module, slot);
    pass_context(job)->rule_matches = 0; /* ptx_rewrite_all has counted this module for --count */
    return diff;
}

text_vector ptx_retarget(struct job *job, const struct patch *patch) {
    struct retargeting work = {patch, slots_to_make(job->arena, patch, ENTRY_PTX)};
    uint32_t *sources = NEW_ARRAY(job->arena, uint32_t, work.slots.count);
    for (uint32_t i = 0; i < work.slots.count; i++) {
        const struct slot *slot = work.slots.items[i];
        sources[i] = patch->binary->fatbins.items[slot->item.fatbin].first_entry + slot->source;
    }
    return modules_visit(job, patch->binary, (index_vector){sources, work.slots.count, 0},
                         (struct visitor){"retargeting", retarget_slot, &work, true});
}
