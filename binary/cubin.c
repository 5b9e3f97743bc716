#include "binary/cubin.h"

/* CUDA 13 moved the architecture from the first byte of the flags to the second. */
static uint32_t architecture_of(const Elf64_Ehdr *header) {
    switch (header->e_ident[EI_ABIVERSION]) {
    case 7:
        return header->e_flags & 0xff;
    case 8:
        return (header->e_flags >> 8) & 0xff;
    default:
        return 0;
    }
}

struct cubin_relocation cubin_relocation_at(const struct elf_section *section, size_t at) {
    Elf64_Rela entry = {0};
    bytes_copy(section->contents, at, &entry, elf_relocation_size(section));
    return (struct cubin_relocation){entry.r_offset, (uint32_t)ELF64_R_TYPE(entry.r_info),
                                     (uint32_t)ELF64_R_SYM(entry.r_info), entry.r_addend};
}

static bool read_symbols(struct arena *arena, const struct elf_section *table,
                         struct cubin *cubin) {
    if (table->header.sh_link >= cubin->section_count) {
        return false;
    }
    const struct text names = cubin->sections[table->header.sh_link].contents;
    const size_t count = table->contents.size / sizeof(Elf64_Sym);
    struct cubin_symbol *symbols = NEW_ARRAY(arena, struct cubin_symbol, count);
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym entry;
        if (!bytes_copy(table->contents, i * sizeof entry, &entry, sizeof entry) ||
            !bytes_string(names, entry.st_name, &symbols[i].name)) {
            return false;
        }
        symbols[i].entry_offset = table->header.sh_offset + i * sizeof entry;
        symbols[i].section = entry.st_shndx;
        symbols[i].is_section = ELF64_ST_TYPE(entry.st_info) == STT_SECTION;
    }
    cubin->symbols = symbols;
    cubin->symbol_count = (uint32_t)count;
    return true;
}

bool cubin_read(struct arena *arena, struct text bytes, struct cubin *cubin) {
    struct elf elf;
    if (bytes.size > UINT32_MAX || !elf_read(arena, bytes, &elf) ||
        elf.header.e_machine != EM_CUDA) {
        return false;
    }
    *cubin = (struct cubin){.sm = architecture_of(&elf.header),
                            .is_executable = elf.header.e_type == ET_EXEC,
                            .sections = elf.sections,
                            .section_count = elf.section_count};
    for (uint32_t i = 0; i < cubin->section_count; i++) {
        if (cubin->sections[i].header.sh_type == SHT_SYMTAB) {
            return read_symbols(arena, &cubin->sections[i], cubin);
        }
    }
    return false;
}

/* A kernel's .nv.info is a list of attributes. In one format, `value` is the size of what follows.
 */
bool cubin_required_block(struct arena *arena, struct text bytes, const char *kernel,
                          uint32_t block[3]) {
    enum { EIFMT_SVAL = 4, EIATTR_REQNTID = 0x10 };
    struct elf elf;
    if (!elf_read(arena, bytes, &elf))
        return false;
    const struct elf_section *info =
        elf_section_named(&elf, text_format(arena, ".nv.info.%s", kernel));
    struct text list;
    if (!info || !bytes_slice(bytes, info->header.sh_offset, info->header.sh_size, &list))
        return false;
    struct {
        uint8_t format, name;
        uint16_t value;
    } attribute;
    for (size_t at = 0; bytes_copy(list, at, &attribute, sizeof attribute);) {
        at += sizeof attribute;
        if (attribute.format == EIFMT_SVAL && attribute.name == EIATTR_REQNTID)
            return bytes_copy(list, at, block, 3 * sizeof *block);
        at += attribute.format == EIFMT_SVAL ? attribute.value : 0;
    }
    return false;
}
