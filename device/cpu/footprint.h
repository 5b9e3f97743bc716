/* The bytes of global memory that some blocks have accessed, as a bit for each. */
#ifndef DEVICE_CPU_FOOTPRINT_H
#define DEVICE_CPU_FOOTPRINT_H

#include <stdbool.h>
#include <stdint.h>

#define FOOTPRINT_PAGE_BYTES 512
#define FOOTPRINT_PAGE_WORDS (FOOTPRINT_PAGE_BYTES / 64)

enum mark {
    MARK_READ,
    MARK_WRITTEN,
    MARK_STRONG, /* by an atomic or a strong access; these are made in the order of the blocks */
    MARK_COUNT
};

struct footprint_page {
    uint64_t number; /* its address over its size */
    uint32_t slot;
    uint64_t bits[MARK_COUNT][FOOTPRINT_PAGE_WORDS];
};

/* All zero is empty. It uses malloc, as it passes between threads. */
struct footprint {
    struct footprint_page *pages;
    uint32_t *slots; /* a hash table of twice `capacity`: 0, or the index of a page plus 1 */
    uint32_t count, capacity;
};

/* False if the footprint would be too large. */
bool footprint_mark(struct footprint *footprint, enum mark mark, const uint32_t *offsets,
                    uint32_t count, uint64_t base, uint64_t size);
/* NULL if it has nothing in that page. */
const struct footprint_page *footprint_find(const struct footprint *footprint, uint64_t number);
void footprint_clear(struct footprint *footprint);
void footprint_free(struct footprint *footprint);

#endif
