/* `rewrite`: the passes on each module, then the machine code, then the file. Between the steps, a
 * changed entry is kept as it will be stored, so compressed if it was. */
#include "base/batch.h"
#include "base/diff.h"
#include "base/options/options.h"
#include "binary/write.h"
#include "commands/binary/commands.h"
#include "commands/binary/modules.h"
#include "commands/binary/patch.h"
#include "commands/format.h"
#include "commands/repair.h"
#include "passes/pipeline.h"

/* ---- The PTX ---- */

/* The text around the numbers of .version and .target. */
static void split_at_header(const struct module *module, struct text parts[3]) {
    const struct span version = module->header.version_span, target = module->header.architecture;
    const struct span first = version.start < target.start ? version : target;
    const struct span second = version.start < target.start ? target : version;
    parts[0] = module_text(module, (struct span){0, first.start});
    parts[1] = module_text(module, (struct span){first.end, second.start});
    parts[2] = module_text(module, (struct span){second.end, module->source->size});
}

/* Validated by the text, so that no pass has to say which kind it is. */
static bool differs_past_header(const struct module *before, const struct module *after) {
    struct text old[3], new[3];
    split_at_header(before, old);
    split_at_header(after, new);
    return !text_equal(old[0], new[0]) || !text_equal(old[1], new[1]) ||
           !text_equal(old[2], new[2]);
}

static bool is_kernel(const struct symbol *symbol) {
    return symbol && symbol->kind == SYMBOL_FUNCTION && symbol->function->is_kernel &&
           symbol->function->is_defined;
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

static struct text rewrite_module(const struct visit *visit) {
    struct job *job = visit->job;
    const struct patch *patch = visit->context;
    const struct binary *binary = patch->binary;
    const struct item *item = &binary->items.items[visit->item];
    const struct module *before = visit->module;
    const struct module *after =
        repair_plan(job, before, false) ? pipeline_module(job, before) : NULL;
    if (!after)
        return (struct text){0};
    const struct text text = options_get(job->options, OPTION_FORMAT)
                                 ? format_module(job->arena, after)
                                 : (struct text){after->source->text, after->source->size};
    if (text_equal(text, before->original))
        return (struct text){0};
    repair_confirm(job, after);
    check_registered_names(job, binary, item, before, after);
    if (options_get(job->options, OPTION_DIFF))
        return diff_texts(job->arena, before->source->name, before->original, text);
    const struct target target = target_named(module_text(after, after->header.architecture));
    struct ptx_slot *slot =
        &patch->fatbins[item->fatbin]
             .items[visit->item - binary->fatbins.items[item->fatbin].first_entry];
    slot->fate = differs_past_header(before, after) ? FATE_NEW_MEANING : FATE_NEW_TEXT;
    const bool has_new_target =
        target.sm && !text_equal(module_text(before, before->header.architecture),
                                 module_text(after, after->header.architecture));
    slot->item.entry =
        entry_write(visit->results, job->arena, binary->codecs,
                    &(struct entry_draft){.like = &item->entry,
                                          .contents = text,
                                          .kind = ENTRY_PTX,
                                          .version = after->header.version,
                                          .target = has_new_target ? target : item->entry.target});
    return (struct text){0};
}

/* ---- The fatbins ---- */

static bool is_written_anew(const struct ptx_slot *slot) {
    return slot->fate != FATE_KEPT && slot->fate != FATE_DROPPED;
}

static uint64_t fatbin_size(const slot_vector *slots) {
    uint64_t size = FATBIN_HEADER_BYTES;
    for (uint32_t i = 0; i < slots->count; i++)
        size += slots->items[i].fate == FATE_DROPPED ? 0 : slots->items[i].item.entry.bytes.size;
    return size;
}

/* Moving one fatbin copies its whole section, so a near miss is first compressed harder. */
static void squeeze_fatbin(struct job *job, struct arena *results, void *context, uint32_t index) {
    const struct patch *patch = context;
    const struct binary *binary = patch->binary;
    const struct fatbin *fatbin = &binary->fatbins.items[index];
    const slot_vector *slots = &patch->fatbins[index];
    uint64_t size = fatbin_size(slots), hope = 0;
    for (uint32_t i = 0; i < slots->count; i++)
        if (is_written_anew(&slots->items[i]) && slots->items[i].item.entry.codec != CODEC_NONE)
            hope += slots->items[i].item.entry.payload.size / 2;
    struct arena *scratch = arena_child(job->arena);
    for (uint32_t i = 0; i < slots->count && size - hope <= fatbin->room; i++) {
        struct item *item = &slots->items[i].item;
        const struct entry old = item->entry;
        struct entry_draft draft = {&old, {0}, old.kind, old.version, old.target, true};
        if (!fatbin_is_short_of_room(binary, fatbin, size) || !is_written_anew(&slots->items[i]) ||
            old.codec == CODEC_NONE || !item_expand(job, scratch, binary, item, &draft.contents))
            continue;
        item->entry = entry_write(results, scratch, binary->codecs, &draft);
        size += item->entry.bytes.size - old.bytes.size;
        hope -= old.payload.size / 2;
        arena_reset(scratch);
    }
}

/* Empty if nothing in it has changed. */
static struct rope join_entries(struct arena *arena, const slot_vector *slots) {
    struct rope rope = {0};
    bool has_changed = false;
    for (uint32_t i = 0; i < slots->count; i++)
        has_changed |= slots->items[i].fate != FATE_KEPT;
    if (has_changed)
        rope_add(arena, &rope, fatbin_header(arena, fatbin_size(slots) - FATBIN_HEADER_BYTES));
    for (uint32_t i = 0; i < slots->count && has_changed; i++)
        if (slots->items[i].fate != FATE_DROPPED)
            rope_add(arena, &rope, slots->items[i].item.entry.bytes);
    return rope;
}

static struct patch patch_new(struct arena *arena, const struct binary *binary) {
    const struct patch patch = {binary, NEW_ARRAY(arena, slot_vector, binary->fatbins.count)};
    for (uint32_t i = 0; i < binary->items.count; i++)
        VECTOR_PUSH(arena, &patch.fatbins[binary->items.items[i].fatbin],
                    (struct ptx_slot){binary->items.items[i], FATE_KEPT});
    return patch;
}

text_vector binary_rewrite(struct job *job, const struct binary *binary) {
    const bool has_passes = options_ask_for_passes(job->options);
    const bool has_work = has_passes || options_get(job->options, OPTION_ADD_ARCH) ||
                          options_get(job->options, OPTION_DROP_CUBINS);
    struct patch patch = patch_new(job->arena, binary);
    text_vector diffs = {0};
    if (binary_has_ptx(job, binary,
                       has_work && !options_get(job->options, OPTION_IF_PRESENT)
                           ? PTXFIX_ERROR
                           : PTXFIX_WARNING) &&
        has_passes)
        diffs = modules_visit(job, binary,
                              (struct visitor){"rewriting", rewrite_module, &patch, true, true});
    if (options_get(job->options, OPTION_DIFF))
        return diffs;
    const uint32_t count = binary->fatbins.count;
    if (!patch_machine_code(job, &patch) ||
        !batch_run(job, (struct batch){"compressing", count, squeeze_fatbin, &patch,
                                       .stops_at_error = true}))
        return (text_vector){0};
    struct rope *fatbins = NEW_ARRAY(job->arena, struct rope, count), file = {0};
    for (uint32_t i = 0; i < count; i++)
        fatbins[i] = join_entries(job->arena, &patch.fatbins[i]);
    binary_write(job, binary, fatbins, &file);
    return file.pieces;
}
