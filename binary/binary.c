#include "binary/binary.h"

#include "base/limits.h"
#include "base/mapping.h"
#include "binary/archive.h"
#include "binary/cubin.h"

#include <ar.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A mapped file is searched this much at a time, and then dropped from memory. */
#define WINDOW_BYTES ((size_t)4 << 20)

struct binary_reader {
    struct job *job;
    struct arena *arena, *scratch;
    struct binary *binary;
    uint32_t counts[ENTRY_CUBIN + 1]; /* of PTX, of cubins, and at 0 of the rest */
    const char *resident;             /* where the bytes that may still be in memory start */
};

bool binary_recognize(struct text bytes) {
    return text_starts_with(bytes, ELFMAG) || text_starts_with(bytes, ARMAG) ||
           text_starts_with(bytes, "\x50\xed\x55\xba");
}

bool section_is_for_fatbins(const struct elf_section *section) {
    return text_is(section->name, ".nv_fatbin") || text_is(section->name, "__nv_relfatbin");
}

bool section_is_left_behind(const struct elf_section *section) {
    return text_is(section->name, "nv_fatbin") || text_is(section->name, "_nv_relfatbin");
}

static bool refuse(const struct binary_reader *reader, const char *at, const char *what) {
    report_error(reader->job, binary_place(reader->binary), "binary",
                 "this file is truncated or damaged: at offset 0x%zx, %s",
                 (size_t)(at - reader->binary->bytes.data), what);
    return false;
}

static void release_up_to(struct binary_reader *reader, const char *at) {
    if (at < reader->resident + WINDOW_BYTES)
        return;
    mapping_release(reader->binary->mapping,
                    (struct text){reader->resident, (size_t)(at - reader->resident)});
    reader->resident = at;
}

static bool add_item(struct binary_reader *reader, const struct entry *entry) {
    struct binary *binary = reader->binary;
    struct item item = {*entry, .fatbin = binary->fatbins.count};
    item.number = ++reader->counts[item.entry.kind <= ENTRY_CUBIN ? item.entry.kind : 0];
    /* item_expand reports the limit, and fails before it allocates anything. */
    if (item.entry.size > LIMIT_INPUT_BYTES && entry_is_module(&item.entry))
        return item_expand(reader->job, reader->scratch, binary, &item, &(struct text){0});
    if (entry_is_module(&item.entry))
        VECTOR_PUSH(reader->arena, &binary->modules, binary->items.count);
    VECTOR_PUSH(reader->arena, &binary->items, item);
    release_up_to(reader, entry->bytes.data + entry->bytes.size);
    return true;
}

/* Adds a fatbin that stands for one entry with no header. */
static bool add_lone_entry(struct binary_reader *reader, const struct entry *entry,
                           struct fatbin fatbin) {
    fatbin.bytes = entry->bytes;
    fatbin.room = entry->bytes.size;
    fatbin.first_entry = reader->binary->items.count;
    fatbin.entry_count = 1;
    fatbin.is_text = entry->is_text;
    const bool is_added = add_item(reader, entry);
    VECTOR_PUSH(reader->arena, &reader->binary->fatbins, fatbin);
    return is_added;
}

/* `bytes` run to the end of the section. */
static bool read_fatbin(struct binary_reader *reader, struct text bytes, struct fatbin *fatbin) {
    uint64_t size;
    struct text rest;
    if (bytes.size < FATBIN_MAGIC_BYTES ||
        memcmp(bytes.data, FATBIN_MAGIC, FATBIN_MAGIC_BYTES) != 0)
        return refuse(reader, bytes.data, "a fatbin should start, and none does");
    if (!bytes_copy(bytes, FATBIN_MAGIC_BYTES, &size, sizeof size) ||
        !bytes_slice(bytes, FATBIN_HEADER_BYTES, size, &rest))
        return refuse(reader, bytes.data, "a fatbin claims more bytes than there are");
    fatbin->bytes = (struct text){bytes.data, FATBIN_HEADER_BYTES + size};
    fatbin->first_entry = reader->binary->items.count;
    for (; rest.size && fatbin->entry_count < LIMIT_FATBIN_ENTRIES; fatbin->entry_count++) {
        struct entry entry;
        if (!entry_read(rest, &entry))
            return refuse(reader, rest.data, "an entry is malformed or runs past its fatbin's end");
        if (!add_item(reader, &entry))
            return false;
        rest = bytes_from(rest, entry.bytes.size);
    }
    if (rest.size)
        report_error(reader->job, binary_place(reader->binary), "limit",
                     "a fatbin has more than the limit of %d entries", LIMIT_FATBIN_ENTRIES);
    return rest.size == 0;
}

/* The offset of the next `magic` from `at` on, or the size. */
static size_t find(const struct binary_reader *reader, struct text bytes, size_t at,
                   struct text magic) {
    for (; at < bytes.size; at += WINDOW_BYTES - magic.size) {
        const struct text window = {
            bytes.data + at, bytes.size - at < WINDOW_BYTES ? bytes.size - at : WINDOW_BYTES};
        const char *found = memmem(window.data, window.size, magic.data, magic.size);
        if (found)
            return (size_t)(found - bytes.data);
        if (window.size == WINDOW_BYTES)
            mapping_release(reader->binary->mapping, window);
    }
    return bytes.size;
}

/* The offset of the next fatbin, or the size. Where there are only fatbins, zeros lie between. */
static size_t find_fatbin(struct binary_reader *reader, struct text bytes, size_t at,
                          bool only_fatbins) {
    for (; only_fatbins && at < bytes.size && !bytes.data[at]; at++)
        release_up_to(reader, bytes.data + at);
    for (; !only_fatbins; at++) {
        at = find(reader, bytes, at, (struct text){FATBIN_MAGIC, FATBIN_MAGIC_BYTES});
        if (at == bytes.size || entry_is_plausible(bytes_from(bytes, at + FATBIN_HEADER_BYTES)))
            break;
    }
    return at;
}

/* Adds the modules of plain text in `data`, which holds no fatbin. */
static bool scan_for_text(struct binary_reader *reader, struct text data, struct fatbin fatbin) {
    for (size_t at = 0; (at = find(reader, data, at, text_of(EMBEDDED_MAGIC))) < data.size;) {
        struct entry entry;
        if (!embedded_read(data, at++, &entry))
            continue;
        if (!add_lone_entry(reader, &entry, fatbin))
            return false;
        data = bytes_from(data, (size_t)(entry.bytes.data - data.data) + entry.size);
        at = 0;
    }
    return true;
}

/* Adds the fatbins in `bytes`. `first` gives their member and section, and the bytes' address. */
static bool scan(struct binary_reader *reader, struct text bytes, bool only_fatbins,
                 struct fatbin first) {
    for (size_t end = 0, at = find_fatbin(reader, bytes, 0, only_fatbins);;) {
        if (!only_fatbins &&
            !scan_for_text(reader, (struct text){bytes.data + end, at - end}, first))
            return false;
        if (at == bytes.size)
            return true;
        struct fatbin fatbin = first;
        fatbin.address += at;
        if (!read_fatbin(reader, bytes_from(bytes, at), &fatbin))
            return false;
        end = at + fatbin.bytes.size;
        at = find_fatbin(reader, bytes, end, only_fatbins);
        fatbin.room = fatbin.bytes.size + (only_fatbins ? at - end : 0);
        VECTOR_PUSH(reader->arena, &reader->binary->fatbins, fatbin);
    }
}

static int compare_offsets(const void *a, const void *b) {
    const uint64_t left = (*(const struct elf_section *const *)a)->header.sh_offset;
    const uint64_t right = (*(const struct elf_section *const *)b)->header.sh_offset;
    return (left > right) - (left < right);
}

/* Libraries also keep fatbins in .rodata and .ldata, so every section of data is searched. */
static bool scan_sections(struct binary_reader *reader, const struct elf *elf,
                          struct fatbin first) {
    VECTOR(const struct elf_section *) sections = {0};
    for (uint32_t i = 0; i < elf->section_count; i++) {
        const Elf64_Shdr *header = &elf->sections[i].header;
        if (header->sh_type == SHT_PROGBITS && header->sh_size &&
            !(header->sh_flags & SHF_EXECINSTR) && !section_is_left_behind(&elf->sections[i]) &&
            !text_starts_with(elf->sections[i].name, ".debug"))
            VECTOR_PUSH(reader->scratch, &sections, &elf->sections[i]);
    }
    if (sections.count)
        qsort((void *)sections.items, sections.count, sizeof *sections.items, compare_offsets);
    for (uint64_t i = 0, end = 0; i < sections.count; i++) {
        const struct elf_section *section = sections.items[i];
        if (section->header.sh_offset < end)
            return refuse(reader, section->contents.data, "two sections overlap");
        end = section->header.sh_offset + section->header.sh_size;
        first.section = (uint32_t)(section - elf->sections);
        first.address =
            elf->header.e_type == ET_REL ? section->header.sh_offset : section->header.sh_addr;
        first.is_link_input = text_is(section->name, "__nv_relfatbin");
        if (!scan(reader, section->contents, section_is_for_fatbins(section), first))
            return false;
    }
    return true;
}

static bool read_elf(struct binary_reader *reader, struct text bytes, struct elf *elf) {
    if (elf_read(reader->scratch, bytes, elf))
        return true;
    if (bytes.size < sizeof elf->header ||
        (bytes.data[EI_CLASS] == ELFCLASS64 && bytes.data[EI_DATA] == ELFDATA2LSB))
        return refuse(reader, bytes.data, "an ELF file's header or sections do not lie within it");
    report_error(reader->job, binary_place(reader->binary), "binary",
                 "only 64-bit little-endian ELF files are read");
    return false;
}

/* With -flto, the host compiler's IR holds a compressed copy of the fatbins. A slim object has no
 * other copy, and only its call of the registering function shows that it has GPU code. */
static bool hides_fatbins(const struct elf *elf, uint32_t fatbin_count) {
    static const char registers[] = "__cudaRegisterFatBinary";
    bool has_ir = text_starts_with(elf->bytes, "BC\xc0\xde");
    for (uint32_t i = 0; i < elf->section_count && elf->header.e_type == ET_REL; i++)
        has_ir |= text_starts_with(elf->sections[i].name, ".gnu.lto_") ||
                  text_is(elf->sections[i].name, ".llvm.lto");
    return has_ir &&
           (fatbin_count || memmem(elf->bytes.data, elf->bytes.size, registers, strlen(registers)));
}

static bool read_member(struct binary_reader *reader, struct text bytes,
                        struct binary_member member) {
    struct binary *binary = reader->binary;
    const struct fatbin first = {.member = binary->members.count};
    struct elf *elf = &member.elf;
    const bool is_elf = text_starts_with(bytes, ELFMAG);
    arena_reset(reader->scratch);
    elf->bytes = bytes;
    member.first_fatbin = binary->fatbins.count;
    if ((is_elf && !read_elf(reader, bytes, elf)) ||
        !(elf->section_count ? scan_sections(reader, elf, first)
                             : scan(reader, bytes, !is_elf && !member.header, first)))
        return false;
    member.fatbin_count = binary->fatbins.count - member.first_fatbin;
    if (!binary->lto_object && hides_fatbins(elf, member.fatbin_count))
        binary->lto_object =
            member.header ? text_copy(reader->arena, member.name) : binary->source.name;
    if (member.fatbin_count == 0 && member.header)
        return true;
    elf->sections =
        arena_copy(reader->arena, elf->sections, elf->section_count, sizeof *elf->sections);
    wrappers_read(reader->arena, reader->scratch, binary, &member);
    VECTOR_PUSH(reader->arena, &binary->members, member);
    return true;
}

static bool read_archive(struct binary_reader *reader) {
    struct archive_cursor file = {.archive = reader->binary->bytes};
    while (archive_next(&file)) {
        if (!read_member(reader, file.contents,
                         (struct binary_member){.name = file.name, .header = file.header}))
            return false;
        release_up_to(reader, file.contents.data + file.contents.size);
    }
    return !file.header || refuse(reader, file.header, "a member of the archive is malformed");
}

static bool read_cubin(struct binary_reader *reader) {
    const struct text bytes = reader->binary->bytes;
    struct cubin cubin;
    if (!cubin_read(reader->scratch, bytes, &cubin) || !cubin.sm)
        return refuse(reader, bytes.data, "this is a cubin, but of no known layout");
    const struct entry entry = {bytes,
                                bytes,
                                bytes.size,
                                ENTRY_CUBIN,
                                100U + cubin.elf.header.e_ident[EI_ABIVERSION],
                                .target = {.sm = cubin.sm, .suffix = cubin.suffix}};
    VECTOR_PUSH(reader->arena, &reader->binary->members, (struct binary_member){.fatbin_count = 1});
    return add_lone_entry(reader, &entry, (struct fatbin){0});
}

static enum binary_kind kind_of(struct text bytes) {
    uint16_t type = 0, machine = 0;
    bytes_copy(bytes, offsetof(Elf64_Ehdr, e_type), &type, sizeof type);
    bytes_copy(bytes, offsetof(Elf64_Ehdr, e_machine), &machine, sizeof machine);
    if (!text_starts_with(bytes, ELFMAG))
        return text_starts_with(bytes, ARMAG) ? BINARY_ARCHIVE : BINARY_FATBIN;
    return machine == EM_CUDA ? BINARY_CUBIN : type == ET_REL ? BINARY_OBJECT : BINARY_LINKED;
}

const struct binary *binary_read(struct job *job, struct arena *arena, const char *name,
                                 struct text bytes, bool is_mapped) {
    struct binary *binary = NEW(arena, struct binary);
    *binary = (struct binary){.source = {.name = name, .text = ""},
                              .bytes = bytes,
                              .mapping = is_mapped ? bytes : (struct text){0},
                              .kind = kind_of(bytes),
                              .codecs = codecs_load(arena)};
    struct binary_reader reader = {job, arena, arena_child(job->arena), binary, {0}, bytes.data};
    const bool is_read = binary->kind == BINARY_ARCHIVE ? read_archive(&reader)
                         : binary->kind == BINARY_CUBIN
                             ? read_cubin(&reader)
                             : read_member(&reader, bytes, (struct binary_member){0});
    mapping_release(binary->mapping, bytes);
    return is_read ? binary : NULL;
}

const char *item_name(struct arena *arena, const struct item *item) {
    const uint32_t kind = item->entry.kind;
    return text_format(arena, "%" PRIu32 ".%s.%s", item->number,
                       target_name(arena, item->entry.target),
                       kind == ENTRY_PTX      ? "ptx"
                       : kind == ENTRY_CUBIN  ? "cubin"
                       : kind == ENTRY_LTO_IR ? "ltoir"
                                              : "bin");
}

struct place item_place(struct arena *arena, const struct binary *binary, const struct item *item) {
    const char *name = text_format(arena, "%s(%s)", binary->source.name, item_name(arena, item));
    return place_of_file(source_new(arena, name, text_of("")));
}

const char *fatbin_name(struct arena *arena, const struct binary *binary, uint32_t fatbin) {
    const struct text member = binary->members.items[binary->fatbins.items[fatbin].member].name;
    const char *kind = binary->fatbins.items[fatbin].is_text ? "text" : "fatbin";
    if (binary->kind == BINARY_CUBIN)
        return "this file";
    return member.size
               ? text_format(arena, "%s %" PRIu32 " (%.*s)", kind, fatbin + 1, TEXT_ARGS(member))
               : text_format(arena, "%s %" PRIu32, kind, fatbin + 1);
}

bool item_expand(struct job *job, struct arena *arena, const struct binary *binary,
                 const struct item *item, struct text *contents) {
    const struct entry *entry = &item->entry;
    const struct place place = item_place(job->arena, binary, item);
    if (entry->size > LIMIT_INPUT_BYTES || entry->payload.size > LIMIT_INPUT_BYTES) {
        report_error(job, place, "limit",
                     "this entry claims to expand to %" PRIu64 " bytes, past the limit of %u MiB",
                     entry->size, LIMIT_INPUT_BYTES >> 20);
        return false;
    }
    if (!codec_require(job, binary->codecs, entry->codec, place))
        return false;
    char *bytes = arena_alloc_uninitialized(arena, entry->size + 1, 1);
    if (entry->codec == CODEC_NONE) {
        memcpy(bytes, entry->payload.data, entry->size);
    } else if (!codec_expand(binary->codecs, entry->codec, entry->payload, bytes, entry->size)) {
        report_error(job, place, "binary",
                     "this entry is damaged: it is not %s data that expands to %" PRIu64 " bytes",
                     codec_name(entry->codec), entry->size);
        return false;
    }
    mapping_release(binary->mapping, entry->bytes);
    bytes[entry->size] = '\0';
    *contents = (struct text){bytes, entry->kind == ENTRY_PTX ? strlen(bytes) : entry->size};
    return true;
}
