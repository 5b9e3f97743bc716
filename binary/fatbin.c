#include "binary/fatbin.h"

#include "base/bytes.h"
#include "binary/elf.h"

#include <string.h>

/* Offsets count from the header's start. Strings follow it, within `header_bytes`. */
struct entry_header {
    uint16_t kind, format;
    uint32_t header_bytes;
    uint64_t payload_bytes; /* padded to 8 */
    uint32_t compressed_bytes;
    uint32_t extra; /* where a `struct range` is: PTX's options, or a cubin's .nv.compat section */
    uint16_t minor, major;
    uint32_t sm;
    struct range {
        uint32_t offset, size;
    } identifier;
    uint64_t flags, unused;
    uint64_t expanded_bytes; /* for PTX, with one NUL; 0 if the payload is not compressed */
};

_Static_assert(sizeof(struct entry_header) == 64, "as in a file");

/* ptxfix appends this to the header of an entry that it retargets. Without it, a later command
 * would take sm_90's code, relabelled as sm_80, for what nvcc compiles for sm_80. */
struct origin_mark {
    char magic[8];
    uint32_t sm, suffix;
};

#define ORIGIN_MAGIC "ptxfix:"

enum {
    ENTRY_FORMAT = 0x101,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_SCRAMBLED = 0x10000,
    FLAG_SUFFIX_A = 0x100000,
    FLAG_SUFFIX_F = 0x200000,
    FLAG_COMPAT = 0x1000000, /* the header repeats .nv.compat, as from sm_100 on it must */
    FIRST_SM_WITH_COMPAT = 100,
    LARGEST_SM = 9999,
};

bool entry_is_plausible(struct text bytes) {
    uint16_t format;
    return bytes_copy(bytes, offsetof(struct entry_header, format), &format, sizeof format) &&
           format == ENTRY_FORMAT;
}

static struct target target_of(const struct entry_header *header) {
    const int suffix = header->flags & FLAG_SUFFIX_A   ? 'a'
                       : header->flags & FLAG_SUFFIX_F ? 'f'
                                                       : 0;
    return (struct target){.sm = header->sm, .suffix = (char)suffix};
}

static bool read_strings(struct text bytes, const struct entry_header *header,
                         struct entry *entry) {
    struct range options = {0};
    if (header->kind == ENTRY_PTX && header->extra &&
        !bytes_copy(bytes, header->extra, &options, sizeof options))
        return false;
    return bytes_slice(bytes, options.offset, options.size, &entry->options) &&
           bytes_slice(bytes, header->identifier.offset, header->identifier.size,
                       &entry->identifier);
}

static struct target marked_origin(struct text header) {
    struct origin_mark mark;
    if (header.size < sizeof(struct entry_header) + sizeof mark ||
        !bytes_copy(header, header.size - sizeof mark, &mark, sizeof mark) ||
        memcmp(mark.magic, ORIGIN_MAGIC, sizeof mark.magic) != 0 || mark.sm > LARGEST_SM ||
        (mark.suffix && mark.suffix != 'a' && mark.suffix != 'f'))
        return (struct target){0};
    return (struct target){.sm = mark.sm, .suffix = (char)mark.suffix};
}

bool entry_read(struct text bytes, struct entry *entry) {
    struct entry_header header;
    *entry = (struct entry){0};
    if (!bytes_copy(bytes, 0, &header, sizeof header) || header.format != ENTRY_FORMAT ||
        header.header_bytes < sizeof header || header.sm > LARGEST_SM ||
        !bytes_slice(bytes, header.header_bytes, header.payload_bytes, &entry->payload))
        return false;
    entry->bytes = (struct text){bytes.data, header.header_bytes + header.payload_bytes};
    entry->kind = header.kind;
    entry->version = 100U * header.major + header.minor;
    entry->target = target_of(&header);
    entry->origin = marked_origin((struct text){bytes.data, header.header_bytes});
    entry->codec = header.flags & FLAG_ZSTD  ? CODEC_ZSTD
                   : header.flags & FLAG_LZ4 ? CODEC_LZ4
                                             : CODEC_NONE;
    entry->is_opaque =
        (header.flags & FLAG_SCRAMBLED) || (entry->codec == CODEC_NONE && header.compressed_bytes);
    entry->size = entry->codec == CODEC_NONE ? header.payload_bytes : header.expanded_bytes;
    return read_strings((struct text){bytes.data, header.header_bytes}, &header, entry) &&
           (entry->codec == CODEC_NONE ||
            bytes_slice(entry->payload, 0, header.compressed_bytes, &entry->payload));
}

const char *entry_kind_name(const struct entry *entry) {
    return entry->kind == ENTRY_PTX      ? "PTX"
           : entry->kind == ENTRY_CUBIN  ? "cubin"
           : entry->kind == ENTRY_LTO_IR ? "LTO IR"
                                         : "unknown";
}

/* What follows the fixed part of a cubin's header. */
static void describe_cubin(struct builder *out, struct entry_header *header,
                           const struct entry_draft *draft) {
    struct elf cubin;
    elf_read(out->arena, draft->contents, &cubin);
    const struct text compat = elf_contents(&cubin, ".nv.compat");
    header->major = 1;
    header->minor = cubin.header.e_ident[EI_ABIVERSION];
    header->extra = 0;
    const struct text name = draft->like->identifier;
    header->identifier = (struct range){name.size ? (uint32_t)out->size : 0, (uint32_t)name.size};
    builder_append(out, name);
    builder_repeat(out, '\0',
                   name.size ? aligned_up(out->size + 1, FATBIN_ALIGNMENT) - out->size : 0);
    header->flags &= ~(uint64_t)FLAG_COMPAT;
    if (draft->target.sm < FIRST_SM_WITH_COMPAT)
        return;
    header->flags |= FLAG_COMPAT;
    if (!compat.size)
        return;
    header->extra = (uint32_t)out->size;
    const struct range range = {(uint32_t)(out->size + sizeof range), (uint32_t)compat.size};
    builder_append(out, (struct text){(const char *)&range, sizeof range});
    /* fatbinary puts this one's NUL in front, although the range does not allow for it. */
    builder_repeat(out, '\0', 1);
    builder_append(out, compat);
    builder_repeat(out, '\0', aligned_up(out->size, FATBIN_ALIGNMENT) - out->size);
}

/* `head` is all of the entry's header, whose sizes and codec are set here. */
static struct entry pack_entry(struct arena *arena, const struct codecs *codecs,
                               struct builder head, struct text payload, enum codec codec,
                               enum codec_effort effort) {
    struct entry_header header;
    memcpy(&header, head.data, sizeof header);
    payload.size += header.kind == ENTRY_PTX; /* its NUL */
    header.expanded_bytes = header.compressed_bytes = 0;
    header.flags &= ~(uint64_t)(FLAG_LZ4 | FLAG_ZSTD);
    if (codec != CODEC_NONE) {
        header.flags |= codec == CODEC_LZ4 ? FLAG_LZ4 : FLAG_ZSTD;
        header.expanded_bytes = payload.size;
        payload = codec_compress(head.arena, codecs, codec, payload, effort);
        header.compressed_bytes = (uint32_t)payload.size;
    }
    header.header_bytes = (uint32_t)head.size;
    header.payload_bytes = aligned_up(payload.size, FATBIN_ALIGNMENT);
    memcpy(head.data, &header, sizeof header);

    char *bytes = arena_alloc(arena, head.size + header.payload_bytes, 1);
    memcpy(mempcpy(bytes, head.data, head.size), payload.data, payload.size);
    struct entry entry;
    entry_read((struct text){bytes, head.size + header.payload_bytes}, &entry);
    return entry;
}

static struct text header_of_entry(const struct entry *entry) {
    return (struct text){entry->bytes.data, (size_t)(entry->payload.data - entry->bytes.data)};
}

struct entry entry_write(struct arena *arena, struct arena *scratch, const struct codecs *codecs,
                         const struct entry_draft *draft) {
    const bool is_ptx = draft->kind == ENTRY_PTX;
    struct text kept = header_of_entry(draft->like);
    struct entry_header header;
    memcpy(&header, kept.data, sizeof header);
    kept.size -= marked_origin(kept).sm ? sizeof(struct origin_mark) : 0;
    struct builder head = {.arena = scratch};
    builder_append(&head, (struct text){kept.data, is_ptx ? kept.size : sizeof header});
    header.kind = (uint16_t)draft->kind;
    header.major = (uint16_t)(draft->version / 100);
    header.minor = (uint16_t)(draft->version % 100);
    header.sm = draft->target.sm;
    header.flags &= ~(uint64_t)(FLAG_SUFFIX_A | FLAG_SUFFIX_F | FLAG_SCRAMBLED);
    if (draft->target.suffix)
        header.flags |= draft->target.suffix == 'a' ? FLAG_SUFFIX_A : FLAG_SUFFIX_F;
    if (!is_ptx)
        describe_cubin(&head, &header, draft);
    const struct origin_mark mark = {ORIGIN_MAGIC, draft->origin.sm, (uint8_t)draft->origin.suffix};
    if (mark.sm)
        builder_append(&head, (struct text){(const char *)&mark, sizeof mark});
    memcpy(head.data, &header, sizeof header);
    return pack_entry(arena, codecs, head, draft->contents, draft->like->codec, CODEC_USUAL);
}

struct entry entry_recompress(struct arena *arena, struct arena *scratch,
                              const struct codecs *codecs, const struct entry *entry,
                              struct text contents, enum codec codec, enum codec_effort effort) {
    struct builder head = {.arena = scratch};
    builder_append(&head, header_of_entry(entry));
    return pack_entry(arena, codecs, head, contents, codec, effort);
}

struct text fatbin_header(struct arena *arena, uint64_t entry_bytes) {
    char *header = arena_alloc(arena, FATBIN_HEADER_BYTES, 1);
    little_endian_store(mempcpy(header, FATBIN_MAGIC, FATBIN_MAGIC_BYTES), sizeof entry_bytes,
                        entry_bytes);
    return (struct text){header, FATBIN_HEADER_BYTES};
}
