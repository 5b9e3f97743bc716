/* The DWARF of linked modules. ptxas reads every compilation unit with the first table of
 * abbreviations, whichever the unit names, so they must all share one. Numbers change in place, so
 * every offset into .debug_info stays right. */
#include "lexer/lexer.h"
#include "passes/link/linker.h"

#include <inttypes.h>

enum {
    DW_AT_DECL_FILE = 0x3a,
    DW_AT_CALL_FILE = 0x58,
};

enum {
    DW_FORM_ADDR = 0x01,
    DW_FORM_BLOCK2 = 0x03,
    DW_FORM_BLOCK4 = 0x04,
    DW_FORM_STRING = 0x08,
    DW_FORM_BLOCK = 0x09,
    DW_FORM_BLOCK1 = 0x0a,
    DW_FORM_SDATA = 0x0d,
    DW_FORM_UDATA = 0x0f,
    DW_FORM_REF_ADDR = 0x10,
    DW_FORM_REF_UDATA = 0x15,
    DW_FORM_EXPRLOC = 0x18,
    DW_FORM_FLAG_PRESENT = 0x19,
};

/* In bytes, of the other forms of DWARF 2 to 4: data, flag, strp, ref and sec_offset. */
static const uint8_t fixed_sizes[] = {
    [0x05] = 2, [0x06] = 4, [0x07] = 8, [0x0b] = 1, [0x0c] = 1, [0x0e] = 4,
    [0x11] = 1, [0x12] = 2, [0x13] = 4, [0x14] = 8, [0x17] = 4, [0x20] = 8};

/* One number of a `.b32 1, 2`. A name or a sum gets no literal, and reads as 0. */
struct dwarf_literal {
    struct span span;
    uint32_t offset, size;
    uint64_t value;
};

struct dwarf_section {
    VECTOR(uint8_t) bytes;
    VECTOR(struct dwarf_literal) literals;
    uint32_t at;
    bool is_faulty;
};

/* ---- From text to bytes ---- */

static void append(struct arena *arena, struct dwarf_section *section, const struct unit *unit,
                   struct span contents) {
    struct lexer lexer = lexer_over(unit->module->source, contents);
    struct span span;
    uint32_t size = 0;
    for (int kind; (kind = lexer_next(&lexer, &span)) != TOKEN_END;) {
        const enum type type =
            kind == TOKEN_DOT_WORD ? type_named(module_text(unit->module, span)) : TYPE_NONE;
        if (type == TYPE_NONE && kind != ',')
            continue;
        size = type == TYPE_NONE ? size : type_size(type);
        struct lexer ahead = lexer;
        struct dwarf_literal literal = {.offset = section->bytes.count, .size = size};
        const bool is_number = lexer_next(&ahead, &literal.span) == TOKEN_INTEGER;
        const int next = lexer_next(&ahead, &span);
        if (is_number && next != '+' && next != '-') {
            literal.value = lexer_number(TOKEN_INTEGER, module_text(unit->module, literal.span));
            VECTOR_PUSH(arena, &section->literals, literal);
        }
        for (uint64_t i = 0, rest = literal.value; i < size; i++, rest >>= 8)
            VECTOR_PUSH(arena, &section->bytes, (uint8_t)rest);
    }
}

static struct dwarf_section read_section(struct arena *arena, const struct unit *unit,
                                         const char *name) {
    struct dwarf_section section = {0};
    for (uint32_t i = 0; i < unit->sections.count; i++)
        if (text_is(unit->sections.items[i].name, name))
            append(arena, &section, unit, unit->sections.items[i].contents);
    return section;
}

static void skip(struct dwarf_section *section, uint64_t size) {
    section->is_faulty |= size > section->bytes.count - section->at;
    section->at = section->is_faulty ? section->bytes.count : section->at + (uint32_t)size;
}

static uint64_t read_fixed(struct dwarf_section *section, uint32_t size) {
    uint64_t value = 0;
    skip(section, size);
    for (uint32_t i = 1; i <= size && !section->is_faulty; i++)
        value = value << 8 | section->bytes.items[section->at - i];
    return value;
}

static uint64_t read_leb128(struct dwarf_section *section) {
    uint64_t value = 0;
    for (uint64_t shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        byte = read_fixed(section, 1);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
    }
    return value;
}

/* Overwrites the bytes that were read since `start`. Returns false if the value does not fit. */
static bool overwrite(struct dwarf_section *section, uint32_t start, uint64_t value,
                      bool is_leb128) {
    for (uint32_t i = start; i < section->at; i++, value >>= is_leb128 ? 7 : 8)
        section->bytes.items[i] =
            (uint8_t)(is_leb128 ? (value & 0x7f) | (i + 1 < section->at ? 0x80 : 0) : value);
    return value == 0;
}

static void write_changes(struct dwarf_section *section, struct editor *editor) {
    for (uint32_t i = 0; i < section->literals.count; i++) {
        const struct dwarf_literal *literal = &section->literals.items[i];
        section->at = literal->offset;
        const uint64_t value = read_fixed(section, literal->size);
        if (value != literal->value)
            edit_replace(editor, literal->span, "%" PRIu64, value);
    }
}

/* ---- Abbreviations ---- */

struct abbreviation {
    uint32_t shared_code;
    uint32_t attributes; /* their offset in the unit's table */
};

struct dwarf_reader {
    struct arena *arena;
    struct dwarf_section table, info;
    VECTOR(struct abbreviation) abbreviations; /* by code less 1, which is how ptxas finds them */
    const struct table *files;
    uint32_t version, address_size;
};

static uint32_t share(struct arena *arena, struct abbreviations *shared, struct text bytes) {
    uint32_t *code = table_slot(arena, &shared->codes, bytes);
    if (*code != NO_INDEX)
        return *code;
    *code = ++shared->count;
    for (uint32_t rest = *code; rest; rest >>= 7)
        builder_printf(&shared->text, ".b8 %u\n", (rest & 0x7f) | (rest >> 7 ? 0x80 : 0));
    for (size_t i = 0; i < bytes.size; i++)
        builder_printf(&shared->text, ".b8 %u\n", (uint8_t)bytes.data[i]);
    return *code;
}

/* Each is a code, a tag, a flag for children, and pairs of an attribute and a form up to 0, 0. */
static void read_abbreviations(struct dwarf_reader *reader, struct abbreviations *shared) {
    struct dwarf_section *table = &reader->table;
    for (uint64_t code; table->at < table->bytes.count && (code = read_leb128(table));) {
        const uint32_t start = table->at;
        read_leb128(table);
        skip(table, 1);
        const uint32_t attributes = table->at;
        for (uint64_t attribute = 1, form = 1; attribute || form; form = read_leb128(table))
            attribute = read_leb128(table);
        table->is_faulty |= code != reader->abbreviations.count + 1;
        if (table->is_faulty)
            return;
        const struct text bytes = {(const char *)table->bytes.items + start, table->at - start};
        const struct abbreviation own = {share(reader->arena, shared, bytes), attributes};
        VECTOR_PUSH(reader->arena, &reader->abbreviations, own);
    }
}

/* ---- Entries ---- */

/* Returns the value if it is a constant, and otherwise 0. */
static uint64_t read_value(struct dwarf_reader *reader, uint64_t form) {
    struct dwarf_section *info = &reader->info;
    if (form < COUNT_OF(fixed_sizes) && fixed_sizes[form])
        return read_fixed(info, fixed_sizes[form]);
    if (form == DW_FORM_UDATA || form == DW_FORM_SDATA || form == DW_FORM_REF_UDATA)
        return read_leb128(info);
    if (form == DW_FORM_ADDR || form == DW_FORM_REF_ADDR)
        skip(info, form == DW_FORM_ADDR || reader->version == 2 ? reader->address_size : 4);
    else if (form == DW_FORM_BLOCK1 || form == DW_FORM_BLOCK2 || form == DW_FORM_BLOCK4)
        skip(info, read_fixed(info, form == DW_FORM_BLOCK1 ? 1 : form == DW_FORM_BLOCK2 ? 2 : 4));
    else if (form == DW_FORM_BLOCK || form == DW_FORM_EXPRLOC)
        skip(info, read_leb128(info));
    else if (form == DW_FORM_STRING)
        while (read_fixed(info, 1))
            continue;
    else if (form != DW_FORM_FLAG_PRESENT)
        info->is_faulty = true;
    return 0;
}

static void renumber_attribute(struct dwarf_reader *reader, uint64_t attribute, uint64_t form) {
    const uint32_t start = reader->info.at;
    const uint64_t value = read_value(reader, form);
    if (attribute != DW_AT_DECL_FILE && attribute != DW_AT_CALL_FILE)
        return;
    const uint32_t file =
        table_get(reader->files, text_of(text_format(reader->arena, "%" PRIu64, value)));
    /* No file at all is better than a wrong one. */
    if (value && file != NO_INDEX && !overwrite(&reader->info, start, file, form == DW_FORM_UDATA))
        overwrite(&reader->info, start, 0, form == DW_FORM_UDATA);
}

static void renumber_entry(struct dwarf_reader *reader) {
    struct dwarf_section *info = &reader->info;
    const uint32_t start = info->at;
    const uint64_t code = read_leb128(info);
    info->is_faulty |= code > reader->abbreviations.count;
    if (code == 0 || info->is_faulty)
        return;
    const struct abbreviation *abbreviation = &reader->abbreviations.items[code - 1];
    info->is_faulty = !overwrite(info, start, abbreviation->shared_code, true);
    reader->table.at = abbreviation->attributes;
    for (uint64_t attribute; (attribute = read_leb128(&reader->table));)
        renumber_attribute(reader, attribute, read_leb128(&reader->table));
}

static void renumber_compilation_unit(struct dwarf_reader *reader) {
    struct dwarf_section *info = &reader->info;
    const uint64_t length = read_fixed(info, 4);
    const uint64_t end = length ? info->at + length : info->bytes.count;
    reader->version = (uint32_t)read_fixed(info, 2);
    skip(info, 4); /* the offset of the table */
    reader->address_size = (uint32_t)read_fixed(info, 1);
    info->is_faulty |= reader->version > 4;
    while (info->at < end && info->at < info->bytes.count && !info->is_faulty)
        renumber_entry(reader);
}

bool dwarf_renumber(struct arena *arena, const struct unit *unit, struct abbreviations *shared,
                    const struct table *files) {
    struct dwarf_reader reader = {.arena = arena,
                                  .table = read_section(arena, unit, ".debug_abbrev"),
                                  .info = read_section(arena, unit, ".debug_info"),
                                  .files = files};
    read_abbreviations(&reader, shared);
    while (reader.info.at < reader.info.bytes.count && !reader.info.is_faulty)
        renumber_compilation_unit(&reader);
    if (reader.table.is_faulty || reader.info.is_faulty)
        return false;
    write_changes(&reader.info, unit->editor);
    return true;
}

uint32_t dwarf_size(struct arena *arena, const struct unit *unit, struct span contents) {
    struct dwarf_section section = {0};
    append(arena, &section, unit, contents);
    return section.bytes.count;
}
