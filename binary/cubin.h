/* Reading a cubin, which is a little-endian ELF64 file. Safe on any bytes. */
#ifndef BINARY_CUBIN_H
#define BINARY_CUBIN_H

#include "support/text.h"

#include <elf.h>

struct cubin_section {
    struct text name;
    Elf64_Shdr header;
    size_t header_offset; /* in the file */
    struct text contents; /* empty if it takes no room in the file */
};

struct cubin_symbol {
    struct text name;
    size_t entry_offset; /* in the file */
    uint16_t section;
    bool is_section;
};

struct cubin {
    uint32_t sm;        /* 0 if the header is of a kind that we do not know */
    bool is_executable; /* as opposed to an object that is still to be linked */
    const struct cubin_section *sections;
    uint32_t section_count;
    const struct cubin_symbol *symbols;
    uint32_t symbol_count;
};

struct cubin_relocation {
    uint64_t offset; /* in the section that it applies to */
    uint32_t type, symbol;
    int64_t addend; /* 0 in a REL section */
};

/* False if the bytes are no well-formed cubin. Otherwise every section lies within them, and
 * every relocation section's sh_info is a section. */
bool cubin_read(struct arena *arena, struct text bytes, struct cubin *cubin);
/* The size of one entry of a REL or RELA section; 0 for any other section. */
size_t cubin_relocation_size(const struct cubin_section *section);
/* The entry that starts at byte `at` of such a section. Its symbol may be out of range. */
struct cubin_relocation cubin_relocation_at(const struct cubin_section *section, size_t at);

#endif
