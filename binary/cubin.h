/* Reading a cubin, which is a little-endian ELF64 file. Safe on any bytes. */
#ifndef BINARY_CUBIN_H
#define BINARY_CUBIN_H

#include "binary/elf.h"

struct cubin_symbol {
    struct text name;
    size_t entry_offset; /* in the file */
    uint16_t section;
    bool is_section, is_kernel;
    bool has_contents; /* it is defined here, and has a size */
};

struct cubin {
    uint32_t sm;        /* 0 if the header is of a kind that we do not know */
    bool is_executable; /* as opposed to an object that is still to be linked */
    const struct elf_section *sections;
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
/* The entry that starts at byte `at` of a REL or RELA section. Its symbol may be out of range. */
struct cubin_relocation cubin_relocation_at(const struct elf_section *section, size_t at);
/* The .reqntid that ptxas recorded for a kernel. False, leaving `block` alone, if there is none. */
bool cubin_required_block(struct arena *arena, struct text bytes, const char *kernel,
                          uint32_t block[3]);

/* How the cubin was built. A field is 0 if ptxas did not record it. */
struct cubin_build {
    uint32_t virtual_sm; /* the .target of its PTX, which the driver reports as ptxVersion */
    uint32_t release;    /* of the toolkit, as 100 * major + minor */
};

struct cubin_build cubin_build_of(struct arena *arena, struct text bytes);
/* A copy in `arena` that records another virtual architecture. Empty if there is no such record. */
struct text cubin_with_virtual_sm(struct arena *arena, struct text bytes, uint32_t sm);
/* The first CUDA release whose driver reads a cubin of that ELF ABI, GPU and toolkit, or 0. */
uint32_t cubin_least_release(uint32_t abi, uint32_t sm, uint32_t toolkit);

#endif
