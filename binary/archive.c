#include "binary/archive.h"

#include "binary/elf.h"

#include <ar.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#define FIELD(header, name)                                                                        \
    ((struct text){(header) + offsetof(struct ar_hdr, name), sizeof(((struct ar_hdr *)NULL)->name)})

/* A field such as "1234  ". */
static bool read_number(struct text field, uint64_t *number) {
    return text_to_u64(text_split(&field, ' '), number);
}

/* GNU ar writes "kernel.o/", or "/24" for the name at that offset in the member "//". BSD's writes
 * "#1/24" for a name in the first 24 bytes of the contents. */
static bool read_name(struct archive_cursor *cursor) {
    struct text name = FIELD(cursor->header, ar_name);
    uint64_t number;
    if (text_starts_with(name, "#1/")) {
        if (!read_number((struct text){name.data + 3, name.size - 3}, &number) ||
            !bytes_slice(cursor->contents, 0, number, &name))
            return false;
        cursor->contents = (struct text){name.data + name.size, cursor->contents.size - name.size};
        cursor->name = text_split(&name, '\0');
        return true;
    }
    if (name.data[0] == '/' && read_number((struct text){name.data + 1, name.size - 1}, &number)) {
        if (number >= cursor->long_names.size)
            return false;
        const size_t rest = cursor->long_names.size - number;
        name = (struct text){cursor->long_names.data + number, rest < NAME_MAX ? rest : NAME_MAX};
    }
    cursor->name = text_split(&name, '/');
    return true;
}

static bool step(struct archive_cursor *cursor) {
    const struct text archive = cursor->archive;
    size_t at = SARMAG;
    if (cursor->header)
        at = (size_t)(cursor->contents.data - archive.data) + cursor->contents.size;
    at += at % 2;
    cursor->header = at < archive.size ? archive.data + at : NULL;
    uint64_t size;
    return cursor->header && archive.size - at >= sizeof(struct ar_hdr) &&
           text_is(FIELD(cursor->header, ar_fmag), ARFMAG) &&
           read_number(FIELD(cursor->header, ar_size), &size) &&
           bytes_slice(archive, at + sizeof(struct ar_hdr), size, &cursor->contents) &&
           read_name(cursor);
}

bool archive_next(struct archive_cursor *cursor) {
    while (step(cursor)) {
        if (text_starts_with(FIELD(cursor->header, ar_name), "// "))
            cursor->long_names = cursor->contents;
        if (cursor->name.size)
            return true;
    }
    return false;
}

void archive_grow_member(struct splices *splices, const char *header, uint64_t growth) {
    const struct text field = FIELD(header, ar_size);
    uint64_t size = 0;
    read_number(field, &size);
    splice_bytes(splices, field.data,
                 text_format(splices->arena, "%-*" PRIu64, (int)field.size, size + growth),
                 field.size);
}

static uint64_t big_endian_load(const char *bytes, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (uint8_t)bytes[i];
    return value;
}

/* The index is a count, the offset of a member's header for each symbol, and then their names. */
bool archive_fix_index(struct splices *splices, struct text archive) {
    struct archive_cursor index = {.archive = archive};
    if (!step(&index) || text_starts_with(index.name, "__.SYMDEF"))
        return false;
    const struct text name = FIELD(index.header, ar_name);
    const size_t width = text_starts_with(name, "/SYM64/") ? 8 : 4;
    if (width == 4 && !text_starts_with(name, "/ "))
        return true;
    if (index.contents.size < width)
        return false;
    const uint64_t count = big_endian_load(index.contents.data, width);
    if (count >= index.contents.size / width)
        return false;
    const char *old = index.contents.data + width;
    uint8_t *offsets = arena_alloc(splices->arena, count, width);
    const struct shifts shifts = splices_shifts(splices);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t offset = big_endian_load(old + i * width, width);
        if (offset > archive.size)
            return false;
        offset += splices_shift_at(&shifts, archive.data + offset);
        for (size_t k = width; k-- > 0; offset >>= 8)
            offsets[i * width + k] = (uint8_t)offset;
        if (offset)
            return false;
    }
    splice_bytes(splices, old, offsets, count * width);
    return true;
}
