#include "binary/cubin.h"

#include <string.h>

#ifndef EM_CUDA
#define EM_CUDA 190
#endif

static bool slice(struct text bytes, uint64_t offset, uint64_t size, struct text *part) {
    if (offset > bytes.size || size > bytes.size - offset) {
        return false;
    }
    *part = (struct text){bytes.data + offset, size};
    return true;
}

static bool copy_out(struct text bytes, uint64_t offset, void *target, size_t size) {
    struct text part;
    if (!slice(bytes, offset, size, &part)) {
        return false;
    }
    memcpy(target, part.data, size);
    return true;
}

static bool string_at(struct text table, uint32_t offset, struct text *string) {
    const char *end =
        offset < table.size ? memchr(table.data + offset, '\0', table.size - offset) : NULL;
    return end != NULL && slice(table, offset, (size_t)(end - table.data) - offset, string);
}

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

size_t cubin_relocation_size(const struct cubin_section *section) {
    if (section->header.sh_type == SHT_RELA) {
        return sizeof(Elf64_Rela);
    }
    return section->header.sh_type == SHT_REL ? sizeof(Elf64_Rel) : 0;
}

struct cubin_relocation cubin_relocation_at(const struct cubin_section *section, size_t at) {
    Elf64_Rela entry = {0};
    copy_out(section->contents, at, &entry, cubin_relocation_size(section));
    return (struct cubin_relocation){entry.r_offset, (uint32_t)ELF64_R_TYPE(entry.r_info),
                                     (uint32_t)ELF64_R_SYM(entry.r_info), entry.r_addend};
}

static bool read_section(struct text bytes, uint64_t count, struct cubin_section *section) {
    const Elf64_Shdr *header = &section->header;
    if (!copy_out(bytes, section->header_offset, &section->header, sizeof *header)) {
        return false;
    }
    const size_t entry_size = cubin_relocation_size(section);
    if (entry_size != 0 && (header->sh_size % entry_size != 0 || header->sh_info >= count)) {
        return false;
    }
    /* In an object file, NVIDIA's own section types may also stand for memory with no contents. */
    const bool is_empty = header->sh_type == SHT_NULL || header->sh_type == SHT_NOBITS ||
                          header->sh_type >= SHT_LOPROC;
    return is_empty || slice(bytes, header->sh_offset, header->sh_size, &section->contents);
}

static bool read_sections(struct arena *arena, struct text bytes, const Elf64_Ehdr *header,
                          struct cubin *cubin) {
    /* Numbers that are too large for the file's header are kept in the first section's. */
    Elf64_Shdr first;
    if (header->e_shentsize != sizeof first ||
        !copy_out(bytes, header->e_shoff, &first, sizeof first)) {
        return false;
    }
    const uint64_t count = header->e_shnum != 0 ? header->e_shnum : first.sh_size;
    const uint32_t names = header->e_shstrndx != SHN_XINDEX ? header->e_shstrndx : first.sh_link;
    if (count > bytes.size / sizeof first || names >= count) {
        return false;
    }
    struct cubin_section *sections = NEW_ARRAY(arena, struct cubin_section, count);
    for (uint32_t i = 0; i < count; i++) {
        sections[i].header_offset = header->e_shoff + i * sizeof first;
        if (!read_section(bytes, count, &sections[i])) {
            return false;
        }
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!string_at(sections[names].contents, sections[i].header.sh_name, &sections[i].name)) {
            return false;
        }
    }
    cubin->sections = sections;
    cubin->section_count = (uint32_t)count;
    return true;
}

static bool read_symbols(struct arena *arena, const struct cubin_section *table,
                         struct cubin *cubin) {
    if (table->header.sh_link >= cubin->section_count) {
        return false;
    }
    const struct text names = cubin->sections[table->header.sh_link].contents;
    const size_t count = table->contents.size / sizeof(Elf64_Sym);
    struct cubin_symbol *symbols = NEW_ARRAY(arena, struct cubin_symbol, count);
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym entry;
        if (!copy_out(table->contents, i * sizeof entry, &entry, sizeof entry) ||
            !string_at(names, entry.st_name, &symbols[i].name)) {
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
    Elf64_Ehdr header;
    if (bytes.size > UINT32_MAX || !copy_out(bytes, 0, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_machine != EM_CUDA) {
        return false;
    }
    *cubin =
        (struct cubin){.sm = architecture_of(&header), .is_executable = header.e_type == ET_EXEC};
    if (!read_sections(arena, bytes, &header, cubin)) {
        return false;
    }
    for (uint32_t i = 0; i < cubin->section_count; i++) {
        if (cubin->sections[i].header.sh_type == SHT_SYMTAB) {
            return read_symbols(arena, &cubin->sections[i], cubin);
        }
    }
    return false;
}
