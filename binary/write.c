#include "binary/write.h"

#include "binary/archive.h"

#include <inttypes.h>
#include <string.h>

struct writer {
    struct job *job;
    const struct binary *binary;
    const struct rope *ropes;
    struct splices splices;
    bool needs_index; /* a member of the archive has grown */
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
static bool write_left_behind(const struct growth *growth, const struct elf_section *section) {
    struct text rest = section->contents;
    for (uint32_t i = 0; i < growth->member->fatbin_count; i++) {
        const struct fatbin *copy = &growth->fatbins[i];
        const struct text name = growth->member->elf.sections[copy->section].name;
        if (copy->has_wrapper || !text_equal(bytes_from(name, 1), section->name))
            continue;
        const char *at = memmem(rest.data, rest.size, copy->bytes.data, copy->bytes.size);
        struct text room;
        if (!at || !bytes_slice(rest, (size_t)(at - rest.data), copy->room, &room))
            return false;
        if (growth->ropes[i].size)
            splice_rope(growth->splices, room, growth->ropes[i]);
        rest = bytes_from(rest, (size_t)(at - rest.data) + room.size);
    }
    return true;
}

/* Records the member's new bytes as one splice of the file. */
static bool write_member(struct writer *writer, const struct binary_member *member) {
    struct splices splices = {.arena = writer->job->arena};
    const struct growth growth = {member, writer->binary->fatbins.items + member->first_fatbin,
                                  writer->ropes + member->first_fatbin, &splices};
    uint32_t grown = NO_INDEX;
    for (uint32_t i = 0; i < member->fatbin_count; i++) {
        if (growth.ropes[i].size <= growth.fatbins[i].room)
            continue;
        grown = member->first_fatbin + i;
        if (!growth.fatbins[i].has_wrapper)
            return refuse_growth(writer, grown,
                                 "no wrapper points to it, so its users are unknown");
    }
    for (uint32_t i = 0; i < member->fatbin_count && grown == NO_INDEX; i++)
        if (growth.ropes[i].size)
            splice_rope(&splices, fatbin_room(&growth.fatbins[i]), growth.ropes[i]);
    const char *obstacle = grown == NO_INDEX                     ? NULL
                           : member->elf.header.e_type == ET_REL ? grow_object(&growth)
                           : member->header ? "it is in a linked file inside an archive"
                                            : grow_linked(&growth);
    if (obstacle)
        return refuse_growth(writer, grown, obstacle);
    for (uint32_t i = 0; i < member->elf.section_count && splices.list.count; i++)
        if (section_is_left_behind(&member->elf.sections[i]) &&
            !write_left_behind(&growth, &member->elf.sections[i]))
            return refuse_damage(writer, "fatbins that were moved differ from their copies");
    struct rope bytes = {0};
    if (!splices_apply(&splices, member->elf.bytes, &bytes))
        return refuse_damage(writer, "its tables overlap");
    splice_rope(&writer->splices, member->elf.bytes, bytes);
    if (member->header && grown != NO_INDEX) {
        archive_grow_member(&writer->splices, member->header, bytes.size - member->elf.bytes.size);
        writer->needs_index = true;
    }
    return true;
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
    return ((!writer.needs_index || archive_fix_index(&writer.splices, binary->bytes)) &&
            splices_apply(&writer.splices, binary->bytes, file)) ||
           refuse_damage(&writer, "its tables overlap, or its index is not GNU ar's");
}
