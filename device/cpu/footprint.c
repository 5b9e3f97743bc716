#include "device/cpu/footprint.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 256
#define MOST_PAGES (1 << 18)

static uint32_t *slot_of(const struct footprint *footprint, uint64_t number) {
    const uint32_t mask = 2 * footprint->capacity - 1;
    uint32_t slot = (uint32_t)(number * UINT64_C(0x9e3779b97f4a7c15) >> 32) & mask;
    while (footprint->slots[slot] && footprint->pages[footprint->slots[slot] - 1].number != number)
        slot = (slot + 1) & mask;
    return &footprint->slots[slot];
}

static struct footprint_page *enter(struct footprint *footprint, uint32_t index) {
    struct footprint_page *page = &footprint->pages[index];
    uint32_t *slot = slot_of(footprint, page->number);
    *slot = index + 1;
    page->slot = (uint32_t)(slot - footprint->slots);
    return page;
}

static bool grow(struct footprint *footprint) {
    const uint32_t capacity = footprint->capacity ? 4 * footprint->capacity : FIRST_CAPACITY;
    struct footprint_page *pages =
        capacity <= MOST_PAGES ? realloc(footprint->pages, capacity * sizeof *pages) : NULL;
    if (!pages)
        return false;
    footprint->pages = pages;
    uint32_t *slots = calloc(2 * (size_t)capacity, sizeof *slots);
    if (!slots)
        return false;
    free(footprint->slots);
    footprint->slots = slots;
    footprint->capacity = capacity;
    for (uint32_t i = 0; i < footprint->count; i++)
        enter(footprint, i);
    return true;
}

/* NULL if there is no room for it. */
static struct footprint_page *page_of(struct footprint *footprint, uint64_t number) {
    if (footprint->count == footprint->capacity && !grow(footprint))
        return NULL;
    const uint32_t found = *slot_of(footprint, number);
    if (found)
        return &footprint->pages[found - 1];
    struct footprint_page *page = &footprint->pages[footprint->count];
    page->number = number;
    memset(page->bits, 0, sizeof page->bits);
    return enter(footprint, footprint->count++);
}

bool footprint_mark(struct footprint *footprint, enum mark mark, const uint32_t *offsets,
                    uint32_t count, uint64_t base, uint64_t size) {
    struct footprint_page *page = NULL;
    for (uint32_t i = 0; i < count; i++) {
        for (uint64_t at = base + offsets[i], end = at + size; at < end; at = (at | 63) + 1) {
            if (!page || page->number != at / FOOTPRINT_PAGE_BYTES)
                page = page_of(footprint, at / FOOTPRINT_PAGE_BYTES);
            if (!page)
                return false;
            const uint64_t bits = end - at < 64 ? (UINT64_C(1) << (end - at)) - 1 : UINT64_MAX;
            page->bits[mark][at / 64 % FOOTPRINT_PAGE_WORDS] |= bits << at % 64;
        }
    }
    return true;
}

const struct footprint_page *footprint_find(const struct footprint *footprint, uint64_t number) {
    const uint32_t found = footprint->count ? *slot_of(footprint, number) : 0;
    return found ? &footprint->pages[found - 1] : NULL;
}

void footprint_clear(struct footprint *footprint) {
    for (; footprint->count > 0; footprint->count--)
        footprint->slots[footprint->pages[footprint->count - 1].slot] = 0;
}

void footprint_free(struct footprint *footprint) {
    free(footprint->pages);
    free(footprint->slots);
}
