#include "binary/elf.h"

#include <string.h>

bool bytes_slice(struct text bytes, uint64_t offset, uint64_t size, struct text *part) {
    if (offset > bytes.size || size > bytes.size - offset)
        return false;
    *part = (struct text){bytes.data + offset, size};
    return true;
}

bool bytes_copy(struct text bytes, uint64_t offset, void *target, size_t size) {
    if (offset >= bytes.size || size > bytes.size - offset)
        return false;
    memcpy(target, bytes.data + offset, size);
    return true;
}

bool bytes_string(struct text bytes, uint64_t offset, struct text *string) {
    const char *end =
        offset < bytes.size ? memchr(bytes.data + offset, '\0', bytes.size - offset) : NULL;
    return end != NULL && bytes_slice(bytes, offset, (size_t)(end - bytes.data) - offset, string);
}

size_t elf_relocation_size(const struct elf_section *section) {
    if (section->header.sh_type == SHT_RELA || section->header.sh_type == SHT_CUDA_SECOND_RELA)
        return sizeof(Elf64_Rela);
    return section->header.sh_type == SHT_REL ? sizeof(Elf64_Rel) : 0;
}

static bool read_section(struct text bytes, uint64_t count, struct elf_section *section) {
    const Elf64_Shdr *header = &section->header;
    if (!bytes_copy(bytes, section->header_offset, &section->header, sizeof *header))
        return false;
    const size_t entry_size = elf_relocation_size(section);
    if (entry_size != 0 && (header->sh_size % entry_size != 0 || header->sh_info >= count))
        return false;
    /* In an object file, NVIDIA's own section types may also stand for memory with no contents. */
    return header->sh_type == SHT_NULL || header->sh_type == SHT_NOBITS ||
           bytes_slice(bytes, header->sh_offset, header->sh_size, &section->contents) ||
           header->sh_type >= SHT_LOPROC;
}

static bool read_sections(struct arena *arena, struct elf *elf) {
    /* Numbers that are too large for the file's header are kept in the first section's. */
    const Elf64_Ehdr *header = &elf->header;
    Elf64_Shdr first;
    if (header->e_shentsize != sizeof first ||
        !bytes_copy(elf->bytes, header->e_shoff, &first, sizeof first))
        return false;
    const uint64_t count = header->e_shnum != 0 ? header->e_shnum : first.sh_size;
    const uint32_t names = header->e_shstrndx != SHN_XINDEX ? header->e_shstrndx : first.sh_link;
    if (count > elf->bytes.size / sizeof first || count >= NO_INDEX || names >= count)
        return false;
    struct elf_section *sections = NEW_ARRAY(arena, struct elf_section, count);
    for (uint32_t i = 0; i < count; i++) {
        sections[i].header_offset = header->e_shoff + i * sizeof first;
        if (!read_section(elf->bytes, count, &sections[i]))
            return false;
        if (sections[i].header.sh_type == SHT_SYMTAB_SHNDX)
            elf->large_indices = sections[i].contents;
    }
    for (uint32_t i = 0; i < count; i++)
        if (!bytes_string(sections[names].contents, sections[i].header.sh_name, &sections[i].name))
            return false;
    elf->sections = sections;
    elf->section_count = (uint32_t)count;
    return true;
}

bool elf_read(struct arena *arena, struct text bytes, struct elf *elf) {
    *elf = (struct elf){.bytes = bytes};
    const unsigned char *identity = elf->header.e_ident;
    return bytes_copy(bytes, 0, &elf->header, sizeof elf->header) &&
           memcmp(identity, ELFMAG, SELFMAG) == 0 && identity[EI_CLASS] == ELFCLASS64 &&
           identity[EI_DATA] == ELFDATA2LSB &&
           (elf->header.e_shoff == 0 || read_sections(arena, elf));
}

const struct elf_section *elf_section_named(const struct elf *elf, const char *name) {
    for (uint32_t i = 0; i < elf->section_count; i++)
        if (text_is(elf->sections[i].name, name))
            return &elf->sections[i];
    return NULL;
}

struct text elf_contents(const struct elf *elf, const char *name) {
    const struct elf_section *section = elf_section_named(elf, name);
    return section ? section->contents : (struct text){0};
}

bool elf_symbol(const struct elf *elf, uint32_t table, uint64_t index, Elf64_Sym *symbol,
                uint32_t *section) {
    if (table >= elf->section_count ||
        !bytes_copy(elf->sections[table].contents, index * sizeof *symbol, symbol, sizeof *symbol))
        return false;
    *section = symbol->st_shndx < SHN_LORESERVE ? symbol->st_shndx : 0;
    return symbol->st_shndx != SHN_XINDEX ||
           bytes_copy(elf->large_indices, index * sizeof *section, section, sizeof *section);
}
