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
    struct elf elf;
    uint32_t sm; /* 0 if the header is of a kind that we do not know */
    char suffix; /* 'a' if it runs on that GPU alone; otherwise 0 */
    /* The .target of its PTX, which the driver reports as ptxVersion, and where the file has that
     * byte. Both are 0 if ptxas did not record it. */
    uint32_t virtual_sm, virtual_sm_offset;
    uint32_t release; /* of the toolkit, as 100 * major + minor; or 0 */
    const struct cubin_symbol *symbols;
    uint32_t symbol_count;
};

/* False if the bytes are no well-formed cubin; what could not be read is then 0. */
bool cubin_read(struct arena *arena, struct text bytes, struct cubin *cubin);
/* Sets the symbols to those of the table that is section number `table`. False if it is malformed.
 */
bool cubin_read_symbols(struct arena *arena, struct cubin *cubin, uint32_t table);
/* The .reqntid that ptxas recorded for a kernel. False, leaving `block` alone, if there is none. */
bool cubin_required_block(struct arena *arena, struct text bytes, const char *kernel,
                          uint32_t block[3]);
/* Whether it has neither functions nor variables, as the one that nvcc adds to every program. */
bool cubin_is_empty(const struct cubin *cubin);
/* Whether a GPU would get the same code and data from both. */
bool cubin_has_same_code(const struct cubin *a, const struct cubin *b);
/* The first CUDA release whose driver reads a cubin of that ELF ABI, GPU and toolkit, or 0. */
uint32_t cubin_least_release(uint32_t abi, uint32_t sm, uint32_t toolkit);

#endif
