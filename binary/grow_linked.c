/* In a library or a program every address is fixed, so what has grown goes to a new segment:
 *
 *   before:  program headers | .interp .note | ... .nv_fatbin ... |
 *   after:   program headers + 1 |     zeros | ...    zeros   ... | .interp .note .nv_fatbin
 *
 * The program headers grow where they are, and push out what followed them. Moving them to the end
 * would be simpler, and would run, but `strip` breaks such a file without a word. */
#include "base/bytes.h"
#include "binary/write.h"

#ifndef DT_RELR
#define DT_RELR 36
#endif

enum { PAGE_BYTES = 4096, PART_ALIGNMENT = 64 };

struct mover {
    const struct growth *growth;
    const struct elf *elf;
    struct arena *arena;
    VECTOR(Elf64_Phdr) segments;
    VECTOR(Elf64_Shdr) sections;
    const struct elf_section *dynamic; /* empty if there is none */
    Elf64_Phdr added;
    struct rope contents; /* of the added segment */
    uint64_t *addresses;  /* of each fatbin, once it has moved or stayed */
    struct {
        uint64_t start, end; /* in the file */
        uint64_t address;    /* of `start` */
        uint64_t position;   /* in the added segment */
        bool has_sections;   /* rather than padding alone */
        struct splices splices;
    } front; /* what the program headers push out */
};

/* The entries of .dynamic that alone point to a section at the front. */
static bool is_pointer_tag(int64_t tag) {
    return tag == DT_HASH || tag == DT_GNU_HASH || tag == DT_SYMTAB || tag == DT_STRTAB ||
           tag == DT_VERSYM || tag == DT_VERNEED || tag == DT_VERDEF || tag == DT_RELA ||
           tag == DT_JMPREL || tag == DT_RELR;
}

static bool is_in_front(const struct mover *mover, uint64_t offset, uint64_t size) {
    return size && offset < mover->front.end && offset + size > mover->front.start;
}

static void overwrite(struct mover *mover, const char *at, const void *bytes, size_t size) {
    const bool has_moved = is_in_front(mover, (uint64_t)(at - mover->elf->bytes.data), size);
    splice_bytes(has_moved ? &mover->front.splices : mover->growth->splices, at, bytes, size);
}

/* ---- The new segment ---- */

static bool read_tables(struct mover *mover) {
    const struct elf *elf = mover->elf;
    const uint32_t count = elf->header.e_phnum;
    for (uint32_t i = 0; i < elf->section_count; i++) {
        VECTOR_PUSH(mover->arena, &mover->sections, elf->sections[i].header);
        if (elf->sections[i].header.sh_type == SHT_DYNAMIC)
            mover->dynamic = &elf->sections[i];
    }
    mover->segments.items = NEW_ARRAY(mover->arena, Elf64_Phdr, count + 1); /* with the added one */
    mover->segments.count = count;
    return elf->section_count && elf->header.e_phentsize == sizeof(Elf64_Phdr) &&
           count < PN_XNUM - 1 &&
           bytes_copy(elf->bytes, elf->header.e_phoff, mover->segments.items,
                      count * sizeof(Elf64_Phdr));
}

/* After the file's last byte, and above every address. */
static void place_segment(struct mover *mover) {
    uint64_t end = 0, alignment = PAGE_BYTES;
    for (uint32_t i = 0; i < mover->segments.count; i++) {
        const Elf64_Phdr *segment = &mover->segments.items[i];
        if (segment->p_type == PT_LOAD && segment->p_vaddr + segment->p_memsz > end)
            end = segment->p_vaddr + segment->p_memsz;
        if (segment->p_type == PT_LOAD && segment->p_align > alignment)
            alignment = segment->p_align;
    }
    const uint64_t offset = aligned_up(mover->elf->bytes.size, PAGE_BYTES);
    const uint64_t address = aligned_up(end, alignment) + offset % alignment;
    mover->added = (Elf64_Phdr){PT_LOAD, PF_R, offset, address, address, 0, 0, alignment};
}

/* ---- Room for one more program header ---- */

/* A section may move only if no code can hold its address. */
static bool can_move(const struct mover *mover, const struct elf_section *section) {
    if (section->header.sh_type == SHT_NOTE || text_is(section->name, ".interp"))
        return true;
    Elf64_Dyn entry;
    ELF_FOR_EACH(entry, at, mover->dynamic) {
        if (is_pointer_tag(entry.d_tag) && entry.d_un.d_ptr == section->header.sh_addr)
            return true;
    }
    return false;
}

static bool widen_front(struct mover *mover, uint64_t offset, uint64_t size) {
    const bool is_wider = is_in_front(mover, offset, size) && offset + size > mover->front.end;
    if (is_wider)
        mover->front.end = offset + size;
    return is_wider;
}

/* The bytes that the new header takes, widened to whole sections and whole segments of notes. */
static bool find_front(struct mover *mover) {
    enum { MOST_ROUNDS = 8 };
    const struct elf *elf = mover->elf;
    mover->front.start = elf->header.e_phoff + mover->segments.count * sizeof(Elf64_Phdr);
    mover->front.end = mover->front.start + sizeof(Elf64_Phdr);
    bool is_wider = true, is_loaded = false;
    for (int round = 0; round < MOST_ROUNDS && is_wider; round++) {
        is_wider = false;
        for (uint32_t i = 0; i < elf->section_count; i++)
            is_wider |= widen_front(mover, elf->sections[i].header.sh_offset,
                                    elf->sections[i].contents.size);
        for (uint32_t i = 0; i < mover->segments.count; i++)
            if (mover->segments.items[i].p_type != PT_LOAD)
                is_wider |= widen_front(mover, mover->segments.items[i].p_offset,
                                        mover->segments.items[i].p_filesz);
    }
    for (uint32_t i = 0; i < mover->segments.count; i++) {
        Elf64_Phdr *segment = &mover->segments.items[i];
        if (segment->p_type != PT_LOAD || segment->p_offset > elf->header.e_phoff ||
            segment->p_offset + segment->p_filesz < mover->front.start)
            continue;
        mover->front.address = segment->p_vaddr + mover->front.start - segment->p_offset;
        is_loaded = true;
        /* After `strip`, a segment ends with its last section, which may be the headers. */
        const uint64_t needed = mover->front.start + sizeof(Elf64_Phdr) - segment->p_offset;
        if (segment->p_filesz < needed)
            segment->p_filesz = segment->p_memsz = needed;
    }
    return is_loaded && !is_wider && mover->front.end <= elf->bytes.size;
}

static uint64_t front_address(const struct mover *mover, uint64_t old) {
    const uint64_t distance = old - mover->front.address;
    return distance < mover->front.end - mover->front.start
               ? mover->added.p_vaddr + mover->front.position + distance
               : old;
}

static bool move_front(struct mover *mover) {
    if (!find_front(mover))
        return false;
    mover->front.position = mover->front.start % PART_ALIGNMENT;
    const uint64_t shift = mover->added.p_offset + mover->front.position - mover->front.start;
    for (uint32_t i = 0; i < mover->elf->section_count; i++) {
        Elf64_Shdr *section = &mover->sections.items[i];
        if (section->sh_type == SHT_NOBITS ||
            !is_in_front(mover, section->sh_offset, section->sh_size))
            continue;
        if (section->sh_offset < mover->front.start || !can_move(mover, &mover->elf->sections[i]))
            return false;
        section->sh_offset += shift;
        section->sh_addr = front_address(mover, section->sh_addr);
        mover->front.has_sections = true;
    }
    for (uint32_t i = 0; i < mover->segments.count; i++) {
        Elf64_Phdr *segment = &mover->segments.items[i];
        if (segment->p_type == PT_PHDR) {
            segment->p_filesz = segment->p_memsz = segment->p_filesz + sizeof *segment;
        } else if (segment->p_type != PT_LOAD &&
                   is_in_front(mover, segment->p_offset, segment->p_filesz)) {
            segment->p_offset += shift;
            segment->p_vaddr = segment->p_paddr = front_address(mover, segment->p_vaddr);
        }
    }
    /* Only reserve the room: write_tail adds these bytes, once their symbols are corrected. */
    if (mover->front.has_sections)
        mover->contents.size = mover->front.position + mover->front.end - mover->front.start;
    return true;
}

/* ---- The fatbins ---- */

/* Moves fatbins `first` to `end - 1`, which are those of one section, to a section in the new
 * segment. From among other data, such as .rodata, only those that have grown move.
 *
 * NVIDIA's tools read one section of each name, so one of theirs moves whole. Code may hold the
 * address of a fatbin that has no wrapper, so that also stays, in a section that `strip` keeps. */
static void move_section(struct mover *mover, uint32_t first, uint32_t end) {
    const struct growth *growth = mover->growth;
    const uint32_t index = growth->fatbins[first].section;
    const bool moves_whole = section_is_for_fatbins(&mover->elf->sections[index]);
    Elf64_Shdr old = mover->elf->sections[index].header, new = old;
    struct rope *contents = &mover->contents;
    rope_pad(mover->arena, contents, aligned_up(contents->size, PART_ALIGNMENT));
    const uint64_t start = contents->size;
    bool any_stays = false;
    for (uint32_t i = first; i < end; i++) {
        if (!moves_whole && growth->ropes[i].size <= growth->fatbins[i].room)
            continue;
        any_stays |= !growth->fatbins[i].has_wrapper;
        rope_pad(mover->arena, contents, aligned_up(contents->size, FATBIN_ALIGNMENT));
        mover->addresses[i] = mover->added.p_vaddr + contents->size;
        if (growth->ropes[i].size)
            rope_append(mover->arena, contents, &growth->ropes[i]);
        else
            rope_add(mover->arena, contents, growth->fatbins[i].bytes);
    }
    new.sh_offset = mover->added.p_offset + start;
    new.sh_addr = mover->added.p_vaddr + start;
    new.sh_size = contents->size - start;
    new.sh_flags = SHF_ALLOC;
    new.sh_addralign = FATBIN_ALIGNMENT;
    old.sh_name++; /* see section_is_left_behind */
    if (moves_whole)
        mover->sections.items[index] = new;
    if (!moves_whole || any_stays)
        VECTOR_PUSH(mover->arena, &mover->sections, moves_whole ? old : new);
}

static void move_fatbins(struct mover *mover) {
    const struct growth *growth = mover->growth;
    const uint32_t count = growth->member->fatbin_count;
    for (uint32_t first = 0, end; first < count; first = end) {
        const uint32_t section = growth->fatbins[first].section;
        bool has_grown = false;
        for (end = first; end < count && growth->fatbins[end].section == section; end++) {
            has_grown |= growth->ropes[end].size > growth->fatbins[end].room;
            mover->addresses[end] = growth->fatbins[end].address;
        }
        if (has_grown)
            move_section(mover, first, end);
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct fatbin *fatbin = &growth->fatbins[i];
        if (fatbin->has_wrapper && mover->addresses[i] != fatbin->address)
            splice_rope(growth->splices, fatbin_room(fatbin), (struct rope){0});
        else if (growth->ropes[i].size)
            splice_rope(growth->splices, fatbin_room(fatbin), growth->ropes[i]);
    }
}

/* ---- What points to the parts that moved ---- */

static void fix_wrappers(struct mover *mover) {
    const struct binary_member *member = mover->growth->member;
    for (uint32_t i = 0; i < member->wrappers.count; i++) {
        const struct wrapper *wrapper = &member->wrappers.items[i];
        const uint32_t index = wrapper->fatbin - member->first_fatbin;
        const uint64_t *address = &mover->addresses[index];
        if (*address == mover->growth->fatbins[index].address)
            continue;
        overwrite(mover, wrapper->pointer, address, sizeof *address);
        if (wrapper->addend)
            overwrite(mover, wrapper->addend, address, sizeof *address);
    }
}

static void fix_dynamic(struct mover *mover) {
    Elf64_Dyn entry;
    ELF_FOR_EACH(entry, at, mover->dynamic) {
        entry.d_un.d_ptr = front_address(mover, entry.d_un.d_ptr);
        if (is_pointer_tag(entry.d_tag))
            overwrite(mover, mover->dynamic->contents.data + at, &entry, sizeof entry);
    }
}

/* The address of a symbol in a section that has moved. */
static uint64_t symbol_address(const struct mover *mover, uint32_t section, uint64_t old) {
    const struct fatbin *fatbins = mover->growth->fatbins;
    if (!section_is_for_fatbins(&mover->elf->sections[section]))
        return front_address(mover, old);
    const char *at = mover->elf->sections[section].contents.data;
    const uint64_t offset = old - mover->elf->sections[section].header.sh_addr;
    if (offset > mover->elf->sections[section].contents.size)
        return old;
    uint32_t low = 0, high = mover->growth->member->fatbin_count;
    while (high - low > 1) {
        const uint32_t middle = low + (high - low) / 2;
        *(fatbins[middle].bytes.data <= at + offset ? &low : &high) = middle;
    }
    return mover->addresses[low] + old - fatbins[low].address;
}

static void fix_symbols(struct mover *mover, uint32_t table) {
    const struct elf *elf = mover->elf;
    Elf64_Sym symbol;
    uint32_t section;
    for (uint64_t i = 0; elf_symbol(elf, table, i, &symbol, &section); i++) {
        if (section >= elf->section_count ||
            mover->sections.items[section].sh_addr == elf->sections[section].header.sh_addr)
            continue;
        symbol.st_value = symbol_address(mover, section, symbol.st_value);
        overwrite(mover, elf->sections[table].contents.data + i * sizeof symbol, &symbol,
                  sizeof symbol);
    }
}

/* ---- The headers ---- */

/* Loadable segments are listed by rising address. */
static void write_segments(struct mover *mover) {
    Elf64_Phdr *segments = mover->segments.items;
    uint32_t at = mover->segments.count;
    for (; segments[at - 1].p_type != PT_LOAD; at--)
        segments[at] = segments[at - 1];
    mover->added.p_filesz = mover->added.p_memsz = mover->contents.size;
    segments[at] = mover->added;
    struct rope table = {0};
    rope_add(mover->arena, &table,
             (struct text){(const char *)segments, (mover->segments.count + 1) * sizeof *segments});
    const uint64_t start = mover->elf->header.e_phoff;
    splice_rope(mover->growth->splices,
                (struct text){mover->elf->bytes.data + start, mover->front.end - start}, table);
}

static uint64_t later_end(uint64_t end, uint64_t offset, uint64_t size) {
    return size && offset + size > end ? offset + size : end;
}

/* What follows all that the headers describe, such as the archive of a self-extracting program. */
static struct text appended_data(const struct mover *mover) {
    const struct elf *elf = mover->elf;
    uint64_t end = elf->header.e_shoff + elf->section_count * sizeof(Elf64_Shdr);
    for (uint32_t i = 0; i < elf->section_count; i++)
        end = later_end(end, elf->sections[i].header.sh_offset, elf->sections[i].contents.size);
    for (uint32_t i = 0; i < mover->segments.count; i++)
        if (mover->segments.items[i].p_type == PT_LOAD)
            end = later_end(end, mover->segments.items[i].p_offset,
                            mover->segments.items[i].p_filesz);
    return bytes_from(elf->bytes, end);
}

/* The new segment, the table of sections, and a copy of any appended data. A program may look for
 * that at its old offset, after the table, or from the end of the file. */
static bool write_tail(struct mover *mover) {
    const struct text file = mover->elf->bytes;
    struct rope tail = {0};
    rope_pad(mover->arena, &tail, mover->added.p_offset - file.size);
    if (mover->front.has_sections) {
        const struct text front = {file.data + mover->front.start,
                                   mover->front.end - mover->front.start};
        rope_pad(mover->arena, &tail, tail.size + mover->front.position);
        if (!splices_apply(&mover->front.splices, front, &tail))
            return false;
    }
    rope_append(mover->arena, &tail, &mover->contents);
    Elf64_Ehdr header = mover->elf->header;
    header.e_phnum++;
    header.e_shnum = (uint16_t)mover->sections.count;
    header.e_shoff = aligned_up(file.size + tail.size, sizeof(uint64_t));
    rope_pad(mover->arena, &tail, header.e_shoff - file.size);
    rope_add(mover->arena, &tail,
             (struct text){(const char *)mover->sections.items,
                           mover->sections.count * sizeof(Elf64_Shdr)});
    rope_add(mover->arena, &tail, appended_data(mover));
    splice_bytes(mover->growth->splices, file.data, &header, sizeof header);
    splice_rope(mover->growth->splices, (struct text){file.data + file.size, 0}, tail);
    return mover->sections.count < SHN_LORESERVE;
}

const char *grow_linked(const struct growth *growth) {
    struct arena *arena = growth->splices->arena;
    struct mover mover = {.growth = growth,
                          .elf = &growth->member->elf,
                          .arena = arena,
                          .dynamic = NEW(arena, struct elf_section),
                          .addresses = NEW_ARRAY(arena, uint64_t, growth->member->fatbin_count),
                          .front.splices.arena = arena};
    if (!read_tables(&mover))
        return "the program headers are malformed";
    place_segment(&mover);
    if (!move_front(&mover))
        return "what follows the program headers cannot make way for one more";
    move_fatbins(&mover);
    fix_wrappers(&mover);
    fix_dynamic(&mover);
    for (uint32_t i = 0; i < mover.elf->section_count; i++)
        if (mover.sections.items[i].sh_type == SHT_SYMTAB ||
            mover.sections.items[i].sh_type == SHT_DYNSYM)
            fix_symbols(&mover, i);
    if (!write_tail(&mover))
        return "its sections overlap, or are too many";
    write_segments(&mover);
    return NULL;
}
