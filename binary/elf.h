/* Reading a little-endian ELF64 file: a host's object, library or program, or a cubin. Safe on any
 * bytes. */
#ifndef BINARY_ELF_H
#define BINARY_ELF_H

#include "base/text.h"

#include <elf.h>

#ifndef EM_CUDA
#define EM_CUDA 190
#endif
/* The relocations of a cubin's second copy of its code: see template/extract.c. */
#define SHT_CUDA_SECOND_RELA (SHT_LOPROC + 0x82)

struct elf_section {
    struct text name;
    Elf64_Shdr header;
    size_t header_offset; /* in the file */
    struct text contents; /* empty if it takes no room in the file */
};

struct elf {
    struct text bytes;
    Elf64_Ehdr header;
    const struct elf_section *sections;
    uint32_t section_count;    /* 0 if the file has no table of sections */
    struct text large_indices; /* the contents of SHT_SYMTAB_SHNDX */
};

/* What is left of them from `offset` on, which may be nothing. */
static inline struct text bytes_from(struct text bytes, size_t offset) {
    offset = offset < bytes.size ? offset : bytes.size;
    return (struct text){bytes.data + offset, bytes.size - offset};
}

/* These are false if what is asked for does not lie within `bytes`. */
bool bytes_slice(struct text bytes, uint64_t offset, uint64_t size, struct text *part);
bool bytes_copy(struct text bytes, uint64_t offset, void *target, size_t size);
bool bytes_string(struct text bytes, uint64_t offset, struct text *string);

/* False if the bytes are no such file. Otherwise every section lies within them, and every
 * relocation section's sh_info is a section. */
bool elf_read(struct arena *arena, struct text bytes, struct elf *elf);
/* The first of that name, or NULL. */
const struct elf_section *elf_section_named(const struct elf *elf, const char *name);
/* Its contents, which are empty if there is no such section. */
struct text elf_contents(const struct elf *elf, const char *name);
/* The size of one entry of a REL or RELA section; 0 for any other section. */
size_t elf_relocation_size(const struct elf_section *section);
/* Symbol number `index` of the symbol table that is section number `table`. False if there is
 * none. `section` is st_shndx, or what SHN_XINDEX stands for; 0 for SHN_ABS and the like. */
bool elf_symbol(const struct elf *elf, uint32_t table, uint64_t index, Elf64_Sym *symbol,
                uint32_t *section);

/* Loops over a section that is an array, with a copy of each item in `item` and its offset in
 * `at`. A file in an archive need not be aligned, so items are never read in place. */
#define ELF_FOR_EACH(item, at, section)                                                            \
    for (size_t at = 0; bytes_copy((section)->contents, at, &(item), sizeof(item));                \
         (at) += sizeof(item))

#endif
