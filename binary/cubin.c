#include "binary/cubin.h"

/* ABI 8 moved the architecture from the first byte of the flags to the second. */
static uint32_t architecture_of(const Elf64_Ehdr *header) {
    const uint8_t abi = header->e_ident[EI_ABIVERSION];
    return abi == 7 ? header->e_flags & 0xff : abi == 8 ? (header->e_flags >> 8) & 0xff : 0;
}

struct cubin_relocation cubin_relocation_at(const struct elf_section *section, size_t at) {
    Elf64_Rela entry = {0};
    bytes_copy(section->contents, at, &entry, elf_relocation_size(section));
    return (struct cubin_relocation){entry.r_offset, (uint32_t)ELF64_R_TYPE(entry.r_info),
                                     (uint32_t)ELF64_R_SYM(entry.r_info), entry.r_addend};
}

static bool read_symbols(struct arena *arena, const struct elf *elf, uint32_t number,
                         struct cubin *cubin) {
    enum { STO_CUDA_ENTRY = 0x10 };
    const struct elf_section *table = &elf->sections[number];
    struct cubin_symbol *symbols =
        NEW_ARRAY(arena, struct cubin_symbol, table->contents.size / sizeof(Elf64_Sym));
    Elf64_Sym entry;
    for (uint32_t i = 0, section; elf_symbol(elf, number, i, &entry, &section); i++) {
        const int type = ELF64_ST_TYPE(entry.st_info);
        symbols[cubin->symbol_count++] = (struct cubin_symbol){
            .entry_offset = table->header.sh_offset + i * sizeof entry,
            .section = entry.st_shndx,
            .is_section = type == STT_SECTION,
            .is_kernel = section && type == STT_FUNC && (entry.st_other & STO_CUDA_ENTRY),
            .has_contents = section && entry.st_size};
        if (table->header.sh_link >= elf->section_count ||
            !bytes_string(elf->sections[table->header.sh_link].contents, entry.st_name,
                          &symbols[i].name))
            return false;
    }
    cubin->symbols = symbols;
    return true;
}

bool cubin_read(struct arena *arena, struct text bytes, struct cubin *cubin) {
    struct elf elf;
    if (bytes.size > UINT32_MAX || !elf_read(arena, bytes, &elf) || elf.header.e_machine != EM_CUDA)
        return false;
    *cubin = (struct cubin){.sm = architecture_of(&elf.header),
                            .is_executable = elf.header.e_type == ET_EXEC,
                            .sections = elf.sections,
                            .section_count = elf.section_count};
    for (uint32_t i = 0; i < cubin->section_count; i++)
        if (cubin->sections[i].header.sh_type == SHT_SYMTAB)
            return read_symbols(arena, &elf, i, cubin);
    return false;
}

/* A kernel's .nv.info is a list of attributes. With EIFMT_SVAL, `value` bytes of data follow. */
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

/* ---- How it was made ---- */

/* The one note of .note.nv.cuinfo, a section that CUDA 12 calls .note.nv.cuver. */
struct build_note {
    Elf64_Nhdr header;
    char owner[sizeof "NVIDIA Corp"];
    uint16_t format, virtual_sm;
};

/* The offset of the byte that holds the virtual architecture, or 0. ABI 7 has it in the flags. */
static size_t find_virtual_sm(const struct elf *elf) {
    const struct elf_section *note = elf_section_named(elf, ".note.nv.cuinfo");
    note = note ? note : elf_section_named(elf, ".note.nv.cuver");
    if (elf->header.e_ident[EI_ABIVERSION] == 7)
        return offsetof(Elf64_Ehdr, e_flags) + 2;
    return note && note->contents.size >= sizeof(struct build_note)
               ? note->header.sh_offset + offsetof(struct build_note, virtual_sm)
               : 0;
}

struct cubin_build cubin_build_of(struct arena *arena, struct text bytes) {
    struct elf elf;
    if (!elf_read(arena, bytes, &elf))
        return (struct cubin_build){0};
    const size_t at = find_virtual_sm(&elf);
    const struct elf_section *note = elf_section_named(&elf, ".note.nv.cuinfo");
    uint16_t toolkit = 0; /* 130 for CUDA 13.0 */
    if (note)
        bytes_copy(note->contents, sizeof(struct build_note), &toolkit, sizeof toolkit);
    return (struct cubin_build){at ? (uint8_t)bytes.data[at] : 0,
                                toolkit / 10U * 100 + toolkit % 10U};
}

struct text cubin_with_virtual_sm(struct arena *arena, struct text bytes, uint32_t sm) {
    struct elf elf;
    const size_t at = elf_read(arena, bytes, &elf) ? find_virtual_sm(&elf) : 0;
    if (!at)
        return (struct text){0};
    char *copy = arena_copy(arena, bytes.data, bytes.size, 1);
    copy[at] = (char)sm;
    return (struct text){copy, bytes.size};
}

/* ABI 8 came with sm_100 in CUDA 12.8, and CUDA 13 uses it for every GPU. A driver takes the cubins
 * of later toolkits only within its own major release. */
uint32_t cubin_least_release(uint32_t abi, uint32_t sm, uint32_t toolkit) {
    if (abi < 8)
        return 0;
    return toolkit >= 1300 ? toolkit / 100 * 100 : sm < 100 ? 1300 : 1208;
}
