#include "binary/write.h"

#include "binary/archive.h"

#include <inttypes.h>
#include <string.h>

struct writer {
    struct job *job;
    const struct binary *binary;
    const struct rope *ropes;
    struct splices splices;
    bool has_grown;
};

bool fatbin_is_short_of_room(const struct binary *binary, const struct fatbin *fatbin,
                             uint64_t size) {
    const struct elf *elf = &binary->members.items[fatbin->member].elf;
    const bool can_stretch = elf->header.e_type == ET_REL && fatbin->has_wrapper;
    return size > fatbin->room && binary->kind != BINARY_FATBIN && !can_stretch;
}

static bool refuse_growth(const struct writer *writer, uint32_t index, const char *obstacle) {
    const struct binary *binary = writer->binary;
    report_error(writer->job, binary_place(binary), "no-room",
                 "%s has grown by %" PRIu64 " bytes and cannot be moved: %s",
                 fatbin_name(writer->job->arena, binary, index),
                 writer->ropes[index].size - binary->fatbins.items[index].room, obstacle);
    report_note(writer->job, NOWHERE, "it has to fit in the %zu bytes that it has",
                binary->fatbins.items[index].room);
    return false;
}

static bool refuse_damage(const struct writer *writer, const char *what) {
    report_error(writer->job, binary_place(writer->binary), "binary", "this file is damaged: %s",
                 what);
    return false;
}

/* Code may still use the fatbins that an earlier move left in `section`, so they change with their
 * copies. They are in the same order, and none has less room than its copy. */
static bool write_left_behind(const struct writer *writer, const struct binary_member *member,
                              const struct elf_section *section, struct splices *splices) {
    struct text rest = section->contents;
    for (uint32_t i = member->first_fatbin; i < member->first_fatbin + member->fatbin_count; i++) {
        const struct fatbin *copy = &writer->binary->fatbins.items[i];
        const struct text name = member->elf.sections[copy->section].name;
        if (copy->has_wrapper || name.size == 0 ||
            !text_equal((struct text){name.data + 1, name.size - 1}, section->name))
            continue;
        const char *at = memmem(rest.data, rest.size, copy->bytes.data, copy->bytes.size);
        struct text room;
        if (!at || !bytes_slice(rest, (size_t)(at - rest.data), copy->room, &room))
            return false;
        if (writer->ropes[i].size)
            splice_rope(splices, room, writer->ropes[i]);
        rest = (struct text){at + room.size, rest.size - (size_t)(at + room.size - rest.data)};
    }
    return true;
}

static bool write_all_left_behind(const struct writer *writer, const struct binary_member *member,
                                  struct splices *splices) {
    for (uint32_t i = 0; i < member->elf.section_count; i++) {
        const struct elf_section *section = &member->elf.sections[i];
        if (section_is_left_behind(section) && !write_left_behind(writer, member, section, splices))
            return refuse_damage(writer, "fatbins that were moved differ from their copies");
    }
    return true;
}

static bool grow_member(struct writer *writer, const struct binary_member *member, uint32_t grown) {
    struct splices splices = {.arena = writer->job->arena};
    const struct growth growth = {member, writer->binary->fatbins.items + member->first_fatbin,
                                  writer->ropes + member->first_fatbin, &splices};
    const char *obstacle = member->elf.header.e_type == ET_REL ? grow_object(&growth)
                           : member->header ? "it is in a linked file inside an archive"
                                            : grow_linked(&growth);
    struct rope bytes = {0};
    if (obstacle)
        return refuse_growth(writer, grown, obstacle);
    if (!write_all_left_behind(writer, member, &splices))
        return false;
    if (!splices_apply(&splices, member->elf.bytes, &bytes))
        return refuse_damage(writer, "its tables overlap");
    splice_rope(&writer->splices, member->elf.bytes, bytes);
    if (member->header)
        archive_grow_member(&writer->splices, member->header, bytes.size - member->elf.bytes.size);
    writer->has_grown = true;
    return true;
}

static bool write_member(struct writer *writer, const struct binary_member *member) {
    const struct fatbin *fatbins = writer->binary->fatbins.items;
    const uint32_t end = member->first_fatbin + member->fatbin_count;
    uint32_t grown = NO_INDEX;
    for (uint32_t i = member->first_fatbin; i < end; i++) {
        if (writer->ropes[i].size <= fatbins[i].room)
            continue;
        if (!fatbins[i].has_wrapper)
            return refuse_growth(writer, i, "no wrapper points to it, so its users are unknown");
        grown = i;
    }
    if (grown != NO_INDEX)
        return grow_member(writer, member, grown);
    const uint32_t splice_count = writer->splices.list.count;
    for (uint32_t i = member->first_fatbin; i < end; i++)
        if (writer->ropes[i].size)
            splice_rope(&writer->splices, fatbin_room(&fatbins[i]), writer->ropes[i]);
    return writer->splices.list.count == splice_count ||
           write_all_left_behind(writer, member, &writer->splices);
}

/* Nothing points into a .fatbin, so it simply takes its new size. */
static void write_bare(const struct writer *writer, struct rope *file) {
    for (uint32_t i = 0; i < writer->binary->fatbins.count; i++) {
        if (writer->ropes[i].size)
            rope_append(writer->job->arena, file, &writer->ropes[i]);
        else
            rope_add(writer->job->arena, file, fatbin_room(&writer->binary->fatbins.items[i]));
    }
}

bool binary_write(struct job *job, const struct binary *binary, const struct rope *fatbins,
                  struct rope *file) {
    struct writer writer = {job, binary, fatbins, {.arena = job->arena}, false};
    if (binary->kind == BINARY_FATBIN) {
        write_bare(&writer, file);
        return true;
    }
    for (uint32_t i = 0; i < binary->members.count; i++)
        if (!write_member(&writer, &binary->members.items[i]))
            return false;
    const bool needs_index = binary->kind == BINARY_ARCHIVE && writer.has_grown;
    return ((!needs_index || archive_fix_index(&writer.splices, binary->bytes)) &&
            splices_apply(&writer.splices, binary->bytes, file)) ||
           refuse_damage(&writer, "its tables overlap, or its index is not GNU ar's");
}
