/* `info`. The keys of its JSON are a promise: docs/binaries.md lists them. */
#include "base/batch.h"
#include "base/demangle.h"
#include "base/json.h"
#include "base/options/options.h"
#include "commands/binary/commands.h"

#include <inttypes.h>

static const char *const kind_names[] = {[BINARY_FATBIN] = "fatbin",
                                         [BINARY_OBJECT] = "object",
                                         [BINARY_ARCHIVE] = "archive",
                                         [BINARY_LINKED] = "linked",
                                         [BINARY_CUBIN] = "cubin"};

struct inventory {
    const struct binary *binary;
    struct json *json;    /* NULL for a table */
    text_vector *kernels; /* of each item */
};

/* Cubins repeat the PTX, so one is expanded only where there is none. */
static bool lists_kernels(const struct binary *binary, const struct item *item) {
    const struct fatbin *fatbin = &binary->fatbins.items[item->fatbin];
    if (item != fatbin_items(binary, fatbin) || item->entry.kind != ENTRY_CUBIN ||
        item->entry.is_opaque)
        return entry_is_module(&item->entry);
    for (uint32_t i = 0; i < fatbin->entry_count; i++)
        if (entry_is_module(&item[i].entry))
            return false;
    return true;
}

static const char *isa_version(struct arena *arena, const struct entry *entry, const char *none) {
    return entry->kind == ENTRY_PTX ? text_format(arena, "%u.%u", VERSION_ARGS(entry->version))
                                    : none;
}

static void row_as_table(const struct item *item, text_vector kernels, struct builder *out) {
    const struct entry *entry = &item->entry;
    builder_printf(out, "  %-20s %-7s %-8s %-5s %-4s %10" PRIu64 " bytes",
                   item_name(out->arena, item), entry_kind_name(entry),
                   target_name(out->arena, entry->target), isa_version(out->arena, entry, "-"),
                   codec_name(entry->codec), entry->size);
    struct text options = entry->options;
    while (options.size && options.data[options.size - 1] == ' ')
        options.size--;
    builder_puts(out, options.size ? "  ptxas " : "");
    builder_printable(out, options);
    builder_puts(out, "\n");
    for (uint32_t i = 0; i < kernels.count; i++) {
        builder_puts(out, "    kernel ");
        builder_printable(out, kernels.items[i]);
        const struct text plain = demangle(out->arena, kernels.items[i]);
        builder_puts(out, plain.size ? "\n      demangled: " : "");
        builder_printable(out, plain);
        builder_puts(out, "\n");
    }
}

static void text_or_null(struct json *json, const char *key, struct text value) {
    if (value.size)
        json_text(json, key, value);
    else
        json_literal(json, key, "null");
}

static void row_as_json(const struct item *item, const text_vector *kernels, struct json *json) {
    struct arena *arena = json->out->arena;
    const struct entry *entry = &item->entry;
    json_break(json, 3);
    json_open(json, NULL, '{');
    json_string(json, "name", item_name(arena, item));
    json_string(json, "kind", entry_kind_name(entry));
    json_string(json, "architecture", target_name(arena, entry->target));
    json_string(json, "compression", codec_name(entry->codec));
    json_number(json, "size", entry->size);
    json_string(json, "version", isa_version(arena, entry, NULL));
    text_or_null(json, "options", entry->options);
    if (kernels)
        json_texts(json, "kernels", *kernels);
    else
        json_literal(json, "kernels", "null");
    json_close(json, '}');
}

static void write_heading(const struct inventory *listing, uint32_t index, struct builder *out) {
    const struct binary *binary = listing->binary;
    const struct fatbin *fatbin = &binary->fatbins.items[index];
    const struct binary_member *member = &binary->members.items[fatbin->member];
    const struct text section =
        member->elf.section_count ? member->elf.sections[fatbin->section].name : text_of("");
    const size_t offset = (size_t)(fatbin->bytes.data - binary->bytes.data);
    if (listing->json) {
        json_break(listing->json, 1);
        json_open(listing->json, NULL, '{');
        json_number(listing->json, "number", index + 1);
        json_number(listing->json, "offset", offset);
        json_number(listing->json, "size", fatbin->bytes.size);
        json_bool(listing->json, "text", fatbin->is_text);
        text_or_null(listing->json, "member", member->name);
        text_or_null(listing->json, "section", section);
        json_open(listing->json, "entries", '[');
        return;
    }
    builder_puts(out, "\n");
    builder_printable(out, text_of(fatbin_name(out->arena, binary, index)));
    builder_printf(out, ", %zu bytes at 0x%zx%s", fatbin->bytes.size, offset,
                   section.size ? " in " : "");
    builder_printable(out, section);
    builder_puts(out, "\n");
}

static void find_kernels(struct job *job, struct arena *results, void *context, uint32_t index) {
    const struct inventory *listing = context;
    const struct item *item = &listing->binary->items.items[index];
    struct text contents;
    if (!lists_kernels(listing->binary, item) ||
        !item_expand(job, job->arena, listing->binary, item, &contents))
        return;
    const text_vector names = entry_kernels(job->arena, contents);
    for (uint32_t i = 0; i < names.count; i++)
        VECTOR_PUSH(results, &listing->kernels[index], text_of(text_copy(results, names.items[i])));
}

static void list_fatbin(const struct inventory *listing, uint32_t index, struct builder *out) {
    const struct fatbin *fatbin = &listing->binary->fatbins.items[index];
    write_heading(listing, index, out);
    for (uint32_t i = fatbin->first_entry; i < fatbin->first_entry + fatbin->entry_count; i++) {
        const struct item *item = &listing->binary->items.items[i];
        if (listing->json)
            row_as_json(item, lists_kernels(listing->binary, item) ? &listing->kernels[i] : NULL,
                        listing->json);
        else
            row_as_table(item, listing->kernels[i], out);
    }
    if (listing->json) {
        json_close(listing->json, ']');
        json_close(listing->json, '}');
    }
}

void binary_describe(struct job *job, const struct binary *binary, struct builder *out) {
    if (binary->package) {
        package_describe(job, binary->package, out);
        return;
    }
    struct json json = {.out = out};
    struct inventory listing = {binary, options_get(job->options, OPTION_JSON) ? &json : NULL,
                                .kernels = NEW_ARRAY(job->arena, text_vector, binary->items.count)};
    binary_has_ptx(job, binary, binary->fatbins.count ? PTXFIX_WARNING : PTXFIX_ERROR);
    if (!batch_run(job, (struct batch){"listing", binary->items.count, find_kernels, &listing,
                                       .stops_at_error = true}))
        return;
    if (listing.json) {
        json_open(&json, NULL, '{');
        json_string(&json, "container", kind_names[binary->kind]);
        json_open(&json, "fatbins", '[');
    } else {
        builder_printf(out, "%s\n", binary_inventory(job->arena, binary));
    }
    for (uint32_t i = 0; i < binary->fatbins.count; i++)
        list_fatbin(&listing, i, out);
    builder_puts(out, listing.json ? "\n]}\n" : "");
}
