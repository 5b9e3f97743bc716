/* A template's bytes, as docs/addresses.md lays them out. Version 1 must stay readable for good. */
#include "base/bytes.h"
#include "binary/template/template.h"

#include <inttypes.h>
#include <string.h>

/* Neither ELF nor text, so that no loader takes it for a cubin or for PTX. */
static const char magic[] = {'\x89', 'P', 'T', 'X', 'F', 'I', 'X', '\x1a'};

enum {
    CHECKSUM_AT = 12,
    SIZE_AT = 16, /* the checksum covers everything from here on */
    HEADER_BYTES = 20,
    SHORTEST_MAGIC = 4,   /* that a truncated template is still known by */
    SHORTEST_RECORD = 12, /* of any list */
};

/* The CRC-32 of zlib and PNG. */
static uint32_t checksum(const char *data, size_t size) {
    uint32_t table[256];
    for (uint32_t i = 0; i < COUNT_OF(table); i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = (table[i] >> 1) ^ ((table[i] & 1) * UINT32_C(0xedb88320));
    }
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        crc = (crc >> 8) ^ table[(crc ^ (uint8_t)data[i]) & 0xff];
    return ~crc;
}

/* ---- The fields ---- */

/* The same functions write a template and read one, so that the two cannot disagree. Each takes the
 * value to write, and returns the value that was written or read. Anyone can recompute the
 * checksum, so every field is validated; after a fault, every read gives zero or nothing. */
struct stream {
    struct builder out; /* while reading, only its arena is used */
    struct text rest;   /* what is still to be read; `data` is NULL while writing */
    bool is_faulty;
};

static void require(struct stream *stream, bool holds) {
    stream->is_faulty |= !holds && stream->rest.data;
}

static struct text bytes_field(struct stream *stream, struct text bytes) {
    if (!stream->rest.data) {
        builder_append(&stream->out, bytes);
        return bytes;
    }
    require(stream, bytes.size <= stream->rest.size);
    bytes = (struct text){stream->rest.data, stream->is_faulty ? 0 : bytes.size};
    stream->rest = (struct text){bytes.data + bytes.size, stream->rest.size - bytes.size};
    return bytes;
}

static uint32_t u32_field(struct stream *stream, uint64_t value) {
    char stored[4];
    little_endian_store(stored, sizeof stored, value);
    const struct text bytes = bytes_field(stream, (struct text){stored, sizeof stored});
    return (uint32_t)little_endian_load(bytes.data, bytes.size);
}

static bool flag_field(struct stream *stream, bool value) {
    const uint32_t flag = u32_field(stream, value);
    require(stream, flag <= 1);
    return flag == 1;
}

static uint32_t alignment_field(struct stream *stream, uint32_t alignment) {
    alignment = u32_field(stream, alignment);
    require(stream, alignment != 0 && (alignment & (alignment - 1)) == 0);
    return alignment;
}

static struct text text_field(struct stream *stream, struct text text) {
    return bytes_field(stream, (struct text){text.data, u32_field(stream, text.size)});
}

static const char *name_field(struct stream *stream, const char *value) {
    const struct text name = text_field(stream, text_of(value ? value : ""));
    for (size_t i = 0; i < name.size; i++)
        require(stream, name.data[i] > ' ' && name.data[i] <= '~');
    return text_copy(stream->out.arena, name);
}

/* The count of a list. Returns a copy of the items to write, or room for those to read. */
static void *list_field(struct stream *stream, const void *items, uint32_t *count, size_t size) {
    *count = u32_field(stream, *count);
    require(stream, *count <= stream->rest.size / SHORTEST_RECORD);
    *count = stream->is_faulty ? 0 : *count;
    return items ? arena_copy(stream->out.arena, items, *count, size)
                 : arena_alloc(stream->out.arena, *count, size);
}

/* ---- The records ---- */

static void symbol_record(struct stream *stream, struct template_symbol *symbol) {
    symbol->name = name_field(stream, symbol->name);
    symbol->alignment = alignment_field(stream, symbol->alignment);
    symbol->is_pointer = flag_field(stream, symbol->is_pointer);
}

static void patch_record(struct stream *stream, struct template_patch *patch) {
    patch->symbol = u32_field(stream, patch->symbol);
    patch->offset = u32_field(stream, patch->offset);
    patch->first = u32_field(stream, patch->first);
    patch->width = u32_field(stream, patch->width);
    const uint64_t low = u32_field(stream, (uint64_t)patch->addend);
    patch->addend =
        (int64_t)((uint64_t)u32_field(stream, (uint64_t)patch->addend >> 32) << 32 | low);
}

static void kernel_record(struct stream *stream, struct template_kernel *kernel) {
    struct layout *layout = &kernel->layout;
    kernel->name = name_field(stream, kernel->name);
    layout->size = u32_field(stream, layout->size);
    require(stream, layout->size <= MAX_PARAMETER_BYTES);
    struct parameter *each = list_field(stream, layout->parameters, &layout->count, sizeof *each);
    layout->parameters = each;
    for (uint32_t i = 0; i < layout->count; i++, each++) {
        each->name = text_of(name_field(stream, text_copy(stream->out.arena, each->name)));
        each->type = type_named(text_of(name_field(stream, type_name(each->type))));
        each->is_aggregate = flag_field(stream, each->is_aggregate);
        each->offset = u32_field(stream, each->offset);
        each->size = u32_field(stream, each->size);
        each->alignment = alignment_field(stream, each->alignment);
        require(stream, each->offset + each->size <= layout->size);
        require(stream, each->is_aggregate || type_class(each->type) == CLASS_OPAQUE ||
                            each->size == type_size(each->type));
    }
}

/* All that follows the header. Returns the symbols. */
static struct template_symbol *body_record(struct stream *stream, struct cubin_template *body) {
    body->architecture = name_field(stream, body->architecture);
    struct template_symbol *symbols =
        list_field(stream, body->symbols, &body->symbol_count, sizeof *symbols);
    for (uint32_t i = 0; i < body->symbol_count; i++)
        symbol_record(stream, &symbols[i]);
    struct template_patch *patches =
        list_field(stream, body->patches, &body->patch_count, sizeof *patches);
    for (uint32_t i = 0; i < body->patch_count; i++)
        patch_record(stream, &patches[i]);
    struct template_kernel *kernels =
        list_field(stream, body->kernels, &body->kernel_count, sizeof *kernels);
    for (uint32_t i = 0; i < body->kernel_count; i++)
        kernel_record(stream, &kernels[i]);
    body->cubin = text_field(stream, body->cubin);
    body->symbols = symbols;
    body->patches = patches;
    body->kernels = kernels;
    return symbols;
}

/* ---- The file ---- */

struct text template_write(struct arena *arena, const struct cubin_template *bindable) {
    struct stream stream = {.out.arena = arena};
    struct cubin_template copy = *bindable;
    struct builder *out = &stream.out;
    builder_append(out, (struct text){magic, sizeof magic});
    u32_field(&stream, TEMPLATE_FORMAT_VERSION);
    builder_repeat(out, '\0', HEADER_BYTES - CHECKSUM_AT);
    body_record(&stream, &copy);
    little_endian_store(out->data + SIZE_AT, 4, out->size);
    little_endian_store(out->data + CHECKSUM_AT, 4,
                        checksum(out->data + SIZE_AT, out->size - SIZE_AT));
    return builder_text(out);
}

bool template_recognize(struct text bytes) {
    return bytes.size >= SHORTEST_MAGIC && memcmp(bytes.data, magic, SHORTEST_MAGIC) == 0;
}

/* What is wrong with the template, or NULL. */
static const char *read_template(struct arena *arena, struct text bytes,
                                 struct cubin_template *bindable) {
    if (bytes.size < HEADER_BYTES)
        return "is truncated";
    struct stream stream = {.out.arena = arena,
                            .rest = {bytes.data + sizeof magic, bytes.size - sizeof magic}};
    const uint32_t version = u32_field(&stream, 0), stored_checksum = u32_field(&stream, 0);
    const uint32_t size = u32_field(&stream, 0);
    require(&stream, memcmp(bytes.data, magic, sizeof magic) == 0);
    if (!stream.is_faulty && version != TEMPLATE_FORMAT_VERSION)
        return text_format(arena, "has format version %" PRIu32 ", and this ptxfix reads %d",
                           version, TEMPLATE_FORMAT_VERSION);
    if (bytes.size < size)
        return text_format(arena, "is truncated: it has %zu of %" PRIu32 " bytes", bytes.size,
                           size);
    if (bytes.size > size || stored_checksum != checksum(bytes.data + SIZE_AT, size - SIZE_AT))
        return "was altered: its checksum does not match";
    struct template_symbol *symbols = body_record(&stream, bindable);
    require(&stream, stream.rest.size == 0 && bindable->cubin.size > 0);
    for (uint32_t i = 0; i < bindable->symbol_count; i++) {
        uint32_t *index = table_slot(arena, &bindable->names, text_of(symbols[i].name));
        require(&stream, *index == NO_INDEX);
        *index = i;
    }
    for (uint32_t i = 0; i < bindable->patch_count && !stream.is_faulty; i++) {
        const struct template_patch *patch = &bindable->patches[i];
        require(&stream, patch->symbol < bindable->symbol_count && patch->width > 0 &&
                             (uint64_t)patch->first + patch->width <= sizeof(uint64_t) &&
                             (uint64_t)patch->offset + patch->width <= bindable->cubin.size);
        if (!stream.is_faulty)
            symbols[patch->symbol].patch_count++;
    }
    return stream.is_faulty ? "is malformed" : NULL;
}

const struct cubin_template *template_read(struct job *job, struct arena *arena, const char *name,
                                           struct text bytes) {
    struct cubin_template *bindable = NEW(arena, struct cubin_template);
    bindable->source = source_new(arena, name, text_of(""));
    const char *fault = read_template(arena, bytes, bindable);
    if (!fault)
        return bindable;
    report_error(job, place_of_file(bindable->source), "template", "this template %s", fault);
    report_note(job, NOWHERE, "make it again with 'ptxfix assemble --address NAME=late'");
    return NULL;
}
