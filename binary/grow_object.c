/* An object has no addresses yet, so a fatbin grows where it is, and all that follows shifts. */
#include "base/bytes.h"
#include "binary/write.h"

/* Growing by a multiple of this keeps what follows aligned in the file. */
#define STEP_BYTES 64
/* x86 code refers to an address by an addend that is 4 less. */
#define PC_RELATIVE_BIAS 4

struct stretch {
    const struct elf *elf;
    struct splices *splices;
    struct shifts shifts;
};

static uint64_t shift_in_file(const struct stretch *stretch, uint64_t offset) {
    const struct text bytes = stretch->elf->bytes;
    return splices_shift_at(&stretch->shifts,
                            bytes.data + (offset < bytes.size ? offset : bytes.size));
}

/* How far the byte at `offset` in a section moves from that section's start. */
static uint64_t shift_in_section(const struct stretch *stretch, uint32_t index, uint64_t offset) {
    if (index >= stretch->elf->section_count || offset > INT64_MAX)
        return 0;
    const struct elf_section *section = &stretch->elf->sections[index];
    const uint64_t start = section->header.sh_offset, size = section->contents.size;
    return shift_in_file(stretch, start + (offset < size ? offset : size)) -
           shift_in_file(stretch, start);
}

static void fix_symbols(const struct stretch *stretch, uint32_t table) {
    Elf64_Sym symbol;
    uint32_t section;
    for (uint64_t i = 0; elf_symbol(stretch->elf, table, i, &symbol, &section); i++) {
        const uint64_t start = shift_in_section(stretch, section, symbol.st_value);
        const uint64_t end = shift_in_section(stretch, section, symbol.st_value + symbol.st_size);
        symbol.st_value += start;
        symbol.st_size += end - start;
        if (start || end)
            splice_bytes(stretch->splices,
                         stretch->elf->sections[table].contents.data + i * sizeof symbol, &symbol,
                         sizeof symbol);
    }
}

static void fix_relocations(const struct stretch *stretch, const struct elf_section *section) {
    const bool is_code =
        stretch->elf->sections[section->header.sh_info].header.sh_flags & SHF_EXECINSTR;
    Elf64_Rela relocation;
    ELF_FOR_EACH(relocation, at, section) {
        Elf64_Sym symbol;
        uint32_t home;
        if (!elf_symbol(stretch->elf, section->header.sh_link, ELF64_R_SYM(relocation.r_info),
                        &symbol, &home))
            continue;
        const uint64_t addend = (uint64_t)relocation.r_addend;
        const uint64_t target = symbol.st_value + addend + (is_code ? PC_RELATIVE_BIAS : 0);
        const uint64_t shift = shift_in_section(stretch, home, target) -
                               shift_in_section(stretch, home, symbol.st_value);
        relocation.r_addend = (int64_t)(addend + shift);
        if (shift)
            splice_bytes(stretch->splices, section->contents.data + at, &relocation,
                         sizeof relocation);
    }
}

static void fix_section(const struct stretch *stretch, uint32_t index) {
    const struct elf_section *section = &stretch->elf->sections[index];
    Elf64_Shdr header = section->header;
    if (header.sh_type == SHT_SYMTAB)
        fix_symbols(stretch, index);
    if (header.sh_type == SHT_RELA)
        fix_relocations(stretch, section);
    header.sh_size += shift_in_section(stretch, index, header.sh_size);
    header.sh_offset += shift_in_file(stretch, header.sh_offset);
    splice_bytes(stretch->splices, stretch->elf->bytes.data + section->header_offset, &header,
                 sizeof header);
}

const char *grow_object(const struct growth *growth) {
    const struct elf *elf = &growth->member->elf;
    struct splices *splices = growth->splices;
    for (uint32_t i = 0; i < growth->member->fatbin_count; i++) {
        const struct fatbin *fatbin = &growth->fatbins[i];
        struct rope bytes = {0};
        rope_append(splices->arena, &bytes, &growth->ropes[i]);
        if (bytes.size > fatbin->room && !section_is_for_fatbins(&elf->sections[fatbin->section]))
            return "it shares its section with other data; patch the linked file instead";
        if (bytes.size > fatbin->room)
            rope_pad(splices->arena, &bytes,
                     fatbin->room + aligned_up(bytes.size - fatbin->room, STEP_BYTES));
        if (bytes.size)
            splice_rope(splices, fatbin_room(fatbin), bytes);
    }
    const struct stretch stretch = {elf, splices, splices_shifts(splices)};
    for (uint32_t i = 1; i < elf->section_count; i++)
        fix_section(&stretch, i);
    Elf64_Ehdr header = elf->header;
    header.e_shoff += shift_in_file(&stretch, header.e_shoff);
    splice_bytes(splices, elf->bytes.data, &header, sizeof header);
    return NULL;
}
