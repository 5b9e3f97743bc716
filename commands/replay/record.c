#include "commands/replay/record.h"

#include "base/bytes.h"
#include "base/limits.h"
#include "binary/codec.h"
#include "isa/limits.h"

#include <inttypes.h>
#include <string.h>

uint32_t record_regions_up_to(const struct record_launch *launch, uint64_t address) {
    uint32_t low = 0;
    for (uint32_t high = launch->head.region_count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (launch->regions[middle].extent.address > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

const struct record_region *record_region_at(const struct record_launch *launch, uint64_t address) {
    const uint32_t count = record_regions_up_to(launch, address);
    const struct record_region *last = count ? &launch->regions[count - 1] : NULL;
    return last && address - last->extent.address <= last->extent.size ? last : NULL;
}

/* ---- A launch's entry ---- */

struct text record_encode(struct arena *arena, const struct record_launch *launch) {
    struct builder out = {.arena = arena};
    builder_append(&out, (struct text){(const char *)&launch->head, sizeof launch->head});
    builder_printf(&out, "%s%c%s%c", launch->kernel, '\0', launch->device, '\0');
    builder_append(&out, (struct text){launch->parameters, launch->head.parameter_bytes});
    for (uint32_t i = 0; i < launch->head.region_count; i++) {
        const struct record_region *region = &launch->regions[i];
        builder_append(&out, (struct text){(const char *)&region->extent, sizeof region->extent});
        builder_append(&out, (struct text){region->variable, strlen(region->variable) + 1});
        builder_append(&out, (struct text){(const char *)region->chunks,
                                           record_chunk_count(region) * sizeof *region->chunks});
    }
    return builder_text(&out);
}

/* An aligned copy of the next bytes. NULL if there are too few. */
static void *take(struct arena *arena, struct text *rest, size_t size) {
    if (size > rest->size)
        return NULL;
    *rest = (struct text){rest->data + size, rest->size - size};
    return memcpy(arena_alloc(arena, size / RECORD_WORD + 1, RECORD_WORD), rest->data - size, size);
}

static const char *take_string(struct arena *arena, struct text *rest) {
    return take(arena, rest, strnlen(rest->data, rest->size) + 1);
}

static bool decode_launch(struct arena *arena, struct text rest, struct record_launch *launch) {
    const struct record_head *head = take(arena, &rest, sizeof *head);
    if (!head || head->parameter_bytes > MAX_PARAMETER_BYTES ||
        head->region_count > RECORD_MOST_REGIONS || head->region_count > rest.size)
        return false;
    launch->head = *head;
    launch->kernel = take_string(arena, &rest);
    launch->device = take_string(arena, &rest);
    launch->parameters = take(arena, &rest, head->parameter_bytes);
    launch->regions = NEW_ARRAY(arena, struct record_region, head->region_count);
    uint64_t room = RECORD_LAUNCH_BYTES, end = 1;
    for (uint32_t i = 0; i < head->region_count; i++) {
        struct record_region *region = &launch->regions[i];
        const struct record_extent *extent = take(arena, &rest, sizeof *extent);
        if (!extent || extent->size > room || extent->address < end ||
            extent->address + extent->size <= extent->address)
            return false;
        room -= extent->size;
        end = extent->address + extent->size;
        region->extent = *extent;
        region->variable = take_string(arena, &rest);
        region->chunks = take(arena, &rest, record_chunk_count(region) * sizeof *region->chunks);
        if (!region->variable || !region->chunks)
            return false;
    }
    return launch->kernel && launch->device && launch->parameters && rest.size == 0;
}

/* ---- The file ---- */

bool record_report_damage(struct job *job, const struct record *record, uint64_t offset) {
    report_error(job, NOWHERE, "record",
                 "the record '%s' is damaged: the entry at byte %" PRIu64 " is invalid",
                 record->name, offset);
    return false;
}

/* False if the file ends before the entry does. */
static bool read_entry(const struct record *record, uint64_t offset, struct record_entry *entry,
                       struct text *stored) {
    const struct text file = record->bytes;
    if (offset > file.size || file.size - offset < sizeof *entry)
        return false;
    memcpy(entry, file.data + offset, sizeof *entry);
    *stored = (struct text){file.data + offset + sizeof *entry, entry->stored_size};
    return stored->size <= file.size - offset - sizeof *entry;
}

bool record_recognize(struct text bytes) {
    return bytes.size >= RECORD_HEADER_BYTES &&
           memcmp(bytes.data, RECORD_MAGIC, RECORD_MAGIC_BYTES) == 0;
}

const struct record *record_read(struct job *job, struct arena *arena, const char *name,
                                 struct text bytes) {
    const uint64_t version = record_word(bytes.data + RECORD_MAGIC_BYTES);
    if (version != RECORD_VERSION) {
        report_error(job, NOWHERE, "record",
                     "the record '%s' has format %" PRIu64
                     ", but this ptxfix reads format %" PRIu64,
                     name, version, RECORD_VERSION);
        return NULL;
    }
    struct record *record = NEW(arena, struct record);
    *record = (struct record){name, bytes, .codecs = codecs_load(arena)};
    uint64_t offset = RECORD_HEADER_BYTES;
    struct record_entry entry = {0};
    for (struct text stored; read_entry(record, offset, &entry, &stored);
         offset += sizeof entry + aligned_up(stored.size, RECORD_WORD)) {
        struct record_launch launch = {.number = record->launches.count + 1};
        if (entry.kind == RECORD_DATA)
            continue;
        if (entry.kind != RECORD_LAUNCH ||
            entry.checksum != checksum_add(0, stored.data, stored.size) ||
            !decode_launch(arena, stored, &launch)) {
            record_report_damage(job, record, offset);
            return NULL;
        }
        VECTOR_PUSH(arena, &record->launches, launch);
    }
    /* A damaged size also leads past the end. No entry takes much more room than its contents. */
    if (entry.stored_size > entry.size + entry.size / 128 + 128) {
        record_report_damage(job, record, offset);
        return NULL;
    }
    if (offset < bytes.size)
        report_warning(job, NOWHERE, "record",
                       "the record '%s' is cut short after %" PRIu32 " launches", name,
                       record->launches.count);
    return record;
}

static bool expand(struct job *job, const struct record *record, uint64_t offset, char *bytes,
                   size_t size) {
    struct record_entry entry;
    struct text stored;
    return codec_require(job, record->codecs, CODEC_ZSTD, NOWHERE) &&
           ((read_entry(record, offset, &entry, &stored) && entry.kind == RECORD_DATA &&
             codec_expand(record->codecs, CODEC_ZSTD, stored, bytes, size) &&
             entry.checksum == checksum_add(0, bytes, size)) ||
            record_report_damage(job, record, offset));
}

bool record_load_ptx(struct job *job, const struct record *record,
                     const struct record_launch *launch, struct text *ptx) {
    struct record_entry entry;
    if (!read_entry(record, launch->head.ptx, &entry, ptx) || entry.size > LIMIT_INPUT_BYTES)
        return record_report_damage(job, record, launch->head.ptx);
    char *text = arena_alloc(job->arena, entry.size + 1, 1);
    *ptx = (struct text){text, entry.size};
    return expand(job, record, launch->head.ptx, text, entry.size);
}

static bool load_region(struct job *job, struct arena *arena, const struct record *record,
                        struct record_region *region) {
    region->after = region->before = arena_alloc(arena, region->extent.size, 1);
    for (int is_after = 0; is_after < 2; is_after++)
        for (uint64_t i = 0; i < record_chunk_count(region); i++) {
            const uint64_t *chunk = region->chunks[i];
            if (chunk[is_after] == (is_after ? chunk[0] : 0))
                continue;
            if (is_after && region->after == region->before)
                region->after = arena_copy(arena, region->before, region->extent.size, 1);
            char *bytes = region->after + i * RECORD_CHUNK_BYTES;
            if (!chunk[is_after])
                memset(bytes, 0, record_chunk_size(region, i));
            else if (!expand(job, record, chunk[is_after], bytes, record_chunk_size(region, i)))
                return false;
        }
    return true;
}

bool record_load_memory(struct job *job, struct arena *arena, const struct record *record,
                        struct record_launch *launch) {
    launch->regions =
        arena_copy(arena, launch->regions, launch->head.region_count, sizeof *launch->regions);
    for (uint32_t i = 0; i < launch->head.region_count; i++)
        if (!load_region(job, arena, record, &launch->regions[i]))
            return false;
    return true;
}
