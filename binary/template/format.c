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

/* ---- Writing ---- */

static void put_u32(struct builder *out, uint64_t value) {
    char bytes[4];
    little_endian_store(bytes, 4, value);
    builder_append(out, (struct text){bytes, sizeof bytes});
}

static void put_text(struct builder *out, struct text text) {
    put_u32(out, text.size);
    builder_append(out, text);
}

static void put_kernel(struct builder *out, const struct template_kernel *kernel) {
    put_text(out, text_of(kernel->name));
    put_u32(out, kernel->layout.size);
    put_u32(out, kernel->layout.count);
    for (uint32_t i = 0; i < kernel->layout.count; i++) {
        const struct parameter *parameter = &kernel->layout.parameters[i];
        put_text(out, parameter->name);
        put_text(out, text_of(type_name(parameter->type)));
        put_u32(out, parameter->is_aggregate);
        put_u32(out, parameter->offset);
        put_u32(out, parameter->size);
        put_u32(out, parameter->alignment);
    }
}

struct text template_write(struct arena *arena, const struct cubin_template *bindable) {
    struct builder out = {.arena = arena};
    builder_append(&out, (struct text){magic, sizeof magic});
    put_u32(&out, TEMPLATE_FORMAT_VERSION);
    builder_repeat(&out, '\0', HEADER_BYTES - CHECKSUM_AT);
    put_text(&out, text_of(bindable->architecture));
    put_u32(&out, bindable->symbol_count);
    for (uint32_t i = 0; i < bindable->symbol_count; i++) {
        put_text(&out, text_of(bindable->symbols[i].name));
        put_u32(&out, bindable->symbols[i].alignment);
        put_u32(&out, bindable->symbols[i].is_pointer);
    }
    put_u32(&out, bindable->patch_count);
    for (uint32_t i = 0; i < bindable->patch_count; i++) {
        const struct template_patch *patch = &bindable->patches[i];
        put_u32(&out, patch->symbol);
        put_u32(&out, patch->offset);
        put_u32(&out, patch->first);
        put_u32(&out, patch->width);
        put_u32(&out, (uint64_t)patch->addend);
        put_u32(&out, (uint64_t)patch->addend >> 32);
    }
    put_u32(&out, bindable->kernel_count);
    for (uint32_t i = 0; i < bindable->kernel_count; i++)
        put_kernel(&out, &bindable->kernels[i]);
    put_text(&out, bindable->cubin);
    little_endian_store(out.data + SIZE_AT, 4, out.size);
    little_endian_store(out.data + CHECKSUM_AT, 4,
                        checksum(out.data + SIZE_AT, out.size - SIZE_AT));
    return builder_text(&out);
}

/* ---- Reading. Anyone can recompute the checksum, so every field is validated. ---- */

/* After a fault, every read gives zero or nothing. */
struct template_reader {
    struct arena *arena;
    struct text rest;
    bool faulty;
};

static void require(struct template_reader *reader, bool holds) {
    reader->faulty |= !holds;
}

static struct text take(struct template_reader *reader, size_t size) {
    require(reader, size <= reader->rest.size);
    const struct text taken = {reader->rest.data, reader->faulty ? 0 : size};
    reader->rest = (struct text){taken.data + taken.size, reader->rest.size - taken.size};
    return taken;
}

static uint32_t take_u32(struct template_reader *reader) {
    const struct text bytes = take(reader, 4);
    return (uint32_t)little_endian_load(bytes.data, bytes.size);
}

static bool take_flag(struct template_reader *reader) {
    const uint32_t flag = take_u32(reader);
    require(reader, flag <= 1);
    return flag == 1;
}

static uint32_t take_alignment(struct template_reader *reader) {
    const uint32_t alignment = take_u32(reader);
    require(reader, alignment != 0 && (alignment & (alignment - 1)) == 0);
    return alignment;
}

static uint32_t take_count(struct template_reader *reader) {
    const uint32_t count = take_u32(reader);
    require(reader, count <= reader->rest.size / SHORTEST_RECORD);
    return reader->faulty ? 0 : count;
}

static const char *take_name(struct template_reader *reader) {
    const struct text name = take(reader, take_u32(reader));
    for (size_t i = 0; i < name.size; i++)
        require(reader, name.data[i] > ' ' && name.data[i] <= '~');
    return text_copy(reader->arena, name);
}

static struct template_symbol *take_symbols(struct template_reader *reader,
                                            struct cubin_template *bindable) {
    bindable->symbol_count = take_count(reader);
    struct template_symbol *symbols =
        NEW_ARRAY(reader->arena, struct template_symbol, bindable->symbol_count);
    for (uint32_t i = 0; i < bindable->symbol_count && !reader->faulty; i++) {
        symbols[i].name = take_name(reader);
        symbols[i].alignment = take_alignment(reader);
        symbols[i].is_pointer = take_flag(reader);
        uint32_t *index = table_slot(reader->arena, &bindable->names, text_of(symbols[i].name));
        require(reader, *index == NO_INDEX);
        *index = i;
    }
    bindable->symbols = symbols;
    return symbols;
}

static void take_patches(struct template_reader *reader, struct cubin_template *bindable) {
    bindable->patch_count = take_count(reader);
    struct template_patch *patches =
        NEW_ARRAY(reader->arena, struct template_patch, bindable->patch_count);
    for (uint32_t i = 0; i < bindable->patch_count; i++) {
        patches[i].symbol = take_u32(reader);
        patches[i].offset = take_u32(reader);
        patches[i].first = take_u32(reader);
        patches[i].width = take_u32(reader);
        const uint64_t low = take_u32(reader);
        patches[i].addend = (int64_t)((uint64_t)take_u32(reader) << 32 | low);
    }
    bindable->patches = patches;
}

static struct layout take_layout(struct template_reader *reader) {
    struct layout layout = {.size = take_u32(reader)};
    require(reader, layout.size <= MAX_PARAMETER_BYTES);
    layout.count = take_count(reader);
    struct parameter *parameters = NEW_ARRAY(reader->arena, struct parameter, layout.count);
    for (uint32_t i = 0; i < layout.count && !reader->faulty; i++) {
        struct parameter *parameter = &parameters[i];
        parameter->name = text_of(take_name(reader));
        parameter->type = type_named(text_of(take_name(reader)));
        parameter->is_aggregate = take_flag(reader);
        parameter->offset = take_u32(reader);
        parameter->size = take_u32(reader);
        parameter->alignment = take_alignment(reader);
        require(reader, parameter->offset + parameter->size <= layout.size);
        require(reader, parameter->is_aggregate || type_class(parameter->type) == CLASS_OPAQUE ||
                            parameter->size == type_size(parameter->type));
    }
    layout.parameters = parameters;
    return layout;
}

static void take_kernels(struct template_reader *reader, struct cubin_template *bindable) {
    bindable->kernel_count = take_count(reader);
    struct template_kernel *kernels =
        NEW_ARRAY(reader->arena, struct template_kernel, bindable->kernel_count);
    for (uint32_t i = 0; i < bindable->kernel_count && !reader->faulty; i++) {
        kernels[i].name = take_name(reader);
        kernels[i].layout = take_layout(reader);
    }
    bindable->kernels = kernels;
}

static void take_contents(struct template_reader *reader, struct cubin_template *bindable) {
    bindable->architecture = take_name(reader);
    struct template_symbol *symbols = take_symbols(reader, bindable);
    take_patches(reader, bindable);
    take_kernels(reader, bindable);
    bindable->cubin = take(reader, take_u32(reader));
    require(reader, reader->rest.size == 0 && bindable->cubin.size > 0);
    for (uint32_t i = 0; i < bindable->patch_count && !reader->faulty; i++) {
        const struct template_patch *patch = &bindable->patches[i];
        require(reader, patch->symbol < bindable->symbol_count && patch->width > 0 &&
                            (uint64_t)patch->first + patch->width <= sizeof(uint64_t) &&
                            (uint64_t)patch->offset + patch->width <= bindable->cubin.size);
        if (!reader->faulty)
            symbols[patch->symbol].patch_count++;
    }
}

bool template_recognize(struct text bytes) {
    return bytes.size >= SHORTEST_MAGIC && memcmp(bytes.data, magic, SHORTEST_MAGIC) == 0;
}

/* What is wrong with the template, or NULL. */
static const char *take_template(struct template_reader *reader, struct cubin_template *bindable) {
    const struct text bytes = reader->rest;
    if (bytes.size < HEADER_BYTES)
        return "is truncated";
    require(reader, memcmp(take(reader, sizeof magic).data, magic, sizeof magic) == 0);
    bindable->format_version = take_u32(reader);
    const uint32_t expected_checksum = take_u32(reader);
    const uint32_t size = take_u32(reader);
    if (!reader->faulty && bindable->format_version != TEMPLATE_FORMAT_VERSION)
        return text_format(reader->arena,
                           "has format version %" PRIu32 ", and this ptxfix reads %d",
                           bindable->format_version, TEMPLATE_FORMAT_VERSION);
    if (bytes.size < size)
        return text_format(reader->arena, "is truncated: it has %zu of %" PRIu32 " bytes",
                           bytes.size, size);
    if (bytes.size > size || expected_checksum != checksum(bytes.data + SIZE_AT, size - SIZE_AT))
        return "was altered: its checksum does not match";
    take_contents(reader, bindable);
    return reader->faulty ? "is malformed" : NULL;
}

const struct cubin_template *template_read(struct job *job, struct arena *arena, const char *name,
                                           struct text bytes) {
    struct source *source = NEW(arena, struct source);
    *source = (struct source){.name = name, .text = ""};
    struct cubin_template *bindable = NEW(arena, struct cubin_template);
    bindable->source = source;
    struct template_reader reader = {.arena = arena, .rest = bytes};
    const char *fault = take_template(&reader, bindable);
    if (fault != NULL) {
        report_error(job, place_of_file(source), "template", "this template %s", fault);
        report_note(job, NOWHERE, "make it again with 'ptxfix assemble --address NAME=late'");
        return NULL;
    }
    return bindable;
}
