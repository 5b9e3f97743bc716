/* Running a command over each PTX module of a binary, and saying what the binary holds. */
#include "analysis/header_faults.h"
#include "base/batch.h"
#include "base/options/options.h"
#include "binary/selection.h"
#include "commands/binary/commands.h"
#include "parser/parser.h"
#include "passes/match_counts.h"

#include <inttypes.h>

struct tour {
    const struct binary *binary;
    const uint32_t *items;
    struct visitor visitor;
    struct text *outputs;
    const struct match_counts **match_counts;
};

const struct module *module_parse(struct job *job, const struct binary *binary,
                                  const struct item *item) {
    struct text text;
    if (!item_expand(job, job->arena, binary, item, &text))
        return NULL;
    return parse_bytes(job, job->arena, item_place(job->arena, binary, item).source->name, text);
}

/* PTX for sm_120 is no concern of --for-cuda 12.4, whose driver cannot run that GPU, as long as the
 * fatbin also has code for older ones. */
static bool is_for_later_drivers(struct job *job, const struct binary *binary,
                                 const struct item *item) {
    const uint32_t release = header_option(job, OPTION_FOR_CUDA);
    const struct fatbin *fatbin = &binary->fatbins.items[item->fatbin];
    bool has_older = false;
    for (uint32_t i = 0; release && i < fatbin->entry_count && !has_older; i++)
        has_older =
            driver_supports(job->arena, release, fatbin_items(binary, fatbin)[i].entry.target);
    return has_older && !driver_supports(job->arena, release, item->entry.target);
}

static void visit_module(struct job *job, struct arena *results, void *context, uint32_t index) {
    const struct tour *tour = context;
    const struct item *item = &tour->binary->items.items[tour->items[index]];
    const struct module *module = module_parse(job, tour->binary, item);
    if (!module)
        return;
    if (!options_get(job->options, OPTION_TARGET) && is_for_later_drivers(job, tour->binary, item))
        job->options = options_copy(job, job->options, OPTION_FOR_CUDA);
    pass_context(job)->defers_match_counts = true;
    const struct text output =
        tour->visitor.visit(&(struct visit){job, results, module, index, tour->visitor.context});
    tour->match_counts[index] = match_counts_save(job, results);
    tour->outputs[index] =
        (struct text){arena_copy(results, output.data, output.size, 1), output.size};
}

text_vector modules_visit(struct job *job, const struct binary *binary, index_vector items,
                          struct visitor visitor) {
    const uint32_t count = items.count;
    struct tour tour = {binary, items.items, visitor, NEW_ARRAY(job->arena, struct text, count),
                        NEW_ARRAY(job->arena, const struct match_counts *, count)};
    if (batch_run(job, (struct batch){visitor.activity, count, visit_module, &tour,
                                      .stops_at_error = visitor.stops_at_error}))
        for (uint32_t i = 0; i < count; i++)
            match_counts_merge(job, tour.match_counts[i]);
    return (text_vector){tour.outputs, count, count};
}

static void add_count(struct builder *out, uint32_t count, const char *noun) {
    if (count)
        builder_printf(out, "%s%" PRIu32 " %s%s", out->size ? ", " : "", count, noun,
                       count == 1 ? "" : "s");
}

const char *binary_inventory(struct arena *arena, const struct binary *binary) {
    if (binary->kind == BINARY_CUBIN)
        return "1 cubin";
    uint32_t cubins = 0, lto = 0, texts = 0;
    for (uint32_t i = 0; i < binary->items.count; i++) {
        cubins += binary->items.items[i].entry.kind == ENTRY_CUBIN;
        texts += binary->items.items[i].entry.is_text;
        lto += binary->items.items[i].entry.kind == ENTRY_LTO_IR;
    }
    struct builder out = {.arena = arena};
    add_count(&out, binary->modules.count - texts, "PTX module");
    add_count(&out, cubins, "cubin");
    add_count(&out, lto, "LTO IR module");
    add_count(&out, binary->items.count - binary->modules.count - cubins - lto, "unreadable item");
    struct builder all = {.arena = arena};
    add_count(&all, binary->fatbins.count - texts, "fatbin");
    if (all.size)
        builder_printf(&all, " with %s", out.size ? builder_text(&out).data : "nothing");
    add_count(&all, texts, "plain-text PTX module");
    return all.size ? builder_text(&all).data : "no GPU code at all";
}

const char *binary_architectures(struct arena *arena, const struct binary *binary) {
    struct table seen = {0};
    struct builder list = {.arena = arena};
    for (uint32_t i = 0; i < binary->items.count; i++) {
        const char *name = target_name(arena, binary->items.items[i].entry.target);
        uint32_t *first = table_slot(arena, &seen, text_of(name));
        if (*first == NO_INDEX)
            builder_printf(&list, "%s%s", list.size ? " " : "", name);
        *first = 0;
    }
    return list.size ? builder_text(&list).data : NULL;
}

bool binary_has_ptx(struct job *job, const struct binary *binary, ptxfix_severity severity) {
    if (binary->modules.count)
        return true;
    if (binary->package) {
        report_error(job, binary_place(binary), "not-ptx",
                     "only 'check', 'info' and 'grep' take a folder or a wheel");
        report_note(job, NOWHERE,
                    "give one file of it; 'python3 -m zipfile -e FILE DIR' unpacks a wheel");
        return false;
    }
    (severity == PTXFIX_ERROR ? report_error : report_warning)(
        job, binary_place(binary), "not-ptx", "there is no PTX in this file: it holds %s",
        binary_inventory(job->arena, binary));
    if (binary->kind == BINARY_CUBIN)
        report_note(job, NOWHERE, "compile its source again with 'nvcc -ptx' in place of '-cubin'");
    else if (binary->items.count)
        report_note(job, NOWHERE,
                    "its code is for %s; nvcc adds PTX with -gencode "
                    "arch=compute_NN,code=compute_NN",
                    binary_architectures(job->arena, binary));
    return false;
}
