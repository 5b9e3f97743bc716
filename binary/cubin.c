#include "binary/cubin.h"

bool cubin_read_symbols(struct arena *arena, struct cubin *cubin, uint32_t table) {
    enum { STO_CUDA_ENTRY = 0x10 };
    const struct elf *elf = &cubin->elf;
    if (table >= elf->section_count || elf->sections[table].header.sh_link >= elf->section_count)
        return false;
    const struct elf_section *stored = &elf->sections[table];
    struct cubin_symbol *symbols =
        NEW_ARRAY(arena, struct cubin_symbol, stored->contents.size / sizeof(Elf64_Sym));
    cubin->symbols = symbols;
    cubin->symbol_count = 0;
    Elf64_Sym entry;
    for (uint32_t i = 0, section; elf_symbol(elf, table, i, &entry, &section); i++) {
        const int type = ELF64_ST_TYPE(entry.st_info);
        symbols[cubin->symbol_count++] = (struct cubin_symbol){
            .entry_offset = stored->header.sh_offset + i * sizeof entry,
            .section = entry.st_shndx,
            .is_section = type == STT_SECTION,
            .is_kernel = section && type == STT_FUNC && (entry.st_other & STO_CUDA_ENTRY),
            .has_contents = section && entry.st_size};
        if (!bytes_string(elf->sections[stored->header.sh_link].contents, entry.st_name,
                          &symbols[i].name))
            return false;
    }
    return true;
}

/* .nv.info.KERNEL and .nv.compat are lists of attributes. Returns the bytes of the value of one. */
static struct text find_attribute(struct text list, uint8_t name) {
    enum { EIFMT_SVAL = 4 }; /* `value` is then the size of the data that follow */
    struct {
        uint8_t format, name;
        uint16_t value;
    } attribute;
    struct text value;
    for (size_t at = 0; bytes_copy(list, at, &attribute, sizeof attribute);
         at = (size_t)(value.data + value.size - list.data)) {
        value = (struct text){list.data + at + sizeof attribute - sizeof attribute.value,
                              sizeof attribute.value};
        if (attribute.format == EIFMT_SVAL &&
            !bytes_slice(list, at + sizeof attribute, attribute.value, &value))
            break;
        if (attribute.name == name)
            return value;
    }
    return (struct text){0};
}

/* ABI 7 has both architectures in its flags. ABI 8 has the real one a byte higher, and the virtual
 * one in a note. CUDA 13 moved the suffix from the flags to .nv.compat. */
static void read_architectures(struct cubin *cubin) {
    enum { SUFFIX_OF_ABI_7 = 0x800, SUFFIX_OF_ABI_8 = 0x8, EICOMPAT_ACCELERATOR_TARGET = 9 };
    struct build_note {
        Elf64_Nhdr header;
        char owner[sizeof "NVIDIA Corp"];
        uint16_t format, virtual_sm;
    };
    const struct elf *elf = &cubin->elf;
    const uint32_t abi = elf->header.e_ident[EI_ABIVERSION], flags = elf->header.e_flags;
    const struct text suffix =
        find_attribute(elf_contents(elf, ".nv.compat"), EICOMPAT_ACCELERATOR_TARGET);
    if ((suffix.size && suffix.data[0]) || (flags & (abi == 7 ? SUFFIX_OF_ABI_7 : SUFFIX_OF_ABI_8)))
        cubin->suffix = 'a';
    cubin->sm = abi == 7 ? flags & 0xff : abi == 8 ? (flags >> 8) & 0xff : 0;

    struct text note = elf_contents(elf, ".note.nv.cuinfo");
    uint16_t toolkit = 0; /* 130 for CUDA 13.0 */
    bytes_copy(note, sizeof(struct build_note), &toolkit, sizeof toolkit);
    cubin->release = toolkit / 10U * 100 + toolkit % 10U;
    note = note.size ? note : elf_contents(elf, ".note.nv.cuver"); /* as CUDA 12 calls it */
    if (abi == 7)
        cubin->virtual_sm_offset = offsetof(Elf64_Ehdr, e_flags) + 2;
    else if (note.size >= sizeof(struct build_note))
        cubin->virtual_sm_offset =
            (uint32_t)(note.data + offsetof(struct build_note, virtual_sm) - elf->bytes.data);
    if (cubin->virtual_sm_offset)
        cubin->virtual_sm = (uint8_t)elf->bytes.data[cubin->virtual_sm_offset];
}

bool cubin_read(struct arena *arena, struct text bytes, struct cubin *cubin) {
    *cubin = (struct cubin){0};
    const struct elf *elf = &cubin->elf;
    if (bytes.size > UINT32_MAX || !elf_read(arena, bytes, &cubin->elf) ||
        elf->header.e_machine != EM_CUDA)
        return false;
    read_architectures(cubin);
    for (uint32_t i = 0; i < elf->section_count; i++)
        if (elf->sections[i].header.sh_type == SHT_SYMTAB)
            return cubin_read_symbols(arena, cubin, i);
    return false;
}

bool cubin_required_block(struct arena *arena, struct text bytes, const char *kernel,
                          uint32_t block[3]) {
    enum { EIATTR_REQNTID = 0x10 };
    struct elf elf;
    elf_read(arena, bytes, &elf);
    const struct text list = elf_contents(&elf, text_format(arena, ".nv.info.%s", kernel));
    return bytes_copy(find_attribute(list, EIATTR_REQNTID), 0, block, 3 * sizeof *block);
}

bool cubin_is_empty(const struct cubin *cubin) {
    for (uint32_t i = 0; i < cubin->symbol_count; i++)
        if (cubin->symbols[i].has_contents)
            return false;
    return cubin->symbols != NULL;
}

bool cubin_has_same_code(const struct cubin *a, const struct cubin *b) {
    bool is_same = a->symbols && a->elf.section_count == b->elf.section_count;
    for (uint32_t i = 0; is_same && i < a->elf.section_count; i++) {
        const struct elf_section *ours = &a->elf.sections[i], *theirs = &b->elf.sections[i];
        /* A kernel's launch bounds are in its .nv.info, and zeroed variables have only a size. */
        const bool matters =
            (ours->header.sh_flags & SHF_ALLOC && ours->header.sh_type != SHT_NOTE) ||
            text_starts_with(ours->name, ".nv.info.") || text_starts_with(ours->name, ".rela.nv.");
        is_same = text_equal(ours->name, theirs->name) &&
                  (!matters || (ours->header.sh_size == theirs->header.sh_size &&
                                text_equal(ours->contents, theirs->contents)));
    }
    return is_same;
}

/* ABI 8 came with sm_100 in CUDA 12.8, and CUDA 13 uses it for every GPU. A driver takes the cubins
 * of later toolkits only within its own major release. */
uint32_t cubin_least_release(uint32_t abi, uint32_t sm, uint32_t toolkit) {
    if (abi < 8)
        return 0;
    return toolkit >= 1300 ? toolkit / 100 * 100 : sm < 100 ? 1300 : 1208;
}
