#include "device/cpu/regions.h"

#define HEAP_GAP (UINT64_C(1) << 16)
#define LOCAL_GAP 256
#define OTHER_GAP 4096
#define HALF_OF_32_BITS (UINT64_C(1) << 31)

/* A window reaches this far to both sides, so that a pointer just before an array is in it. */
#define WINDOW_REACH (UINT64_C(1) << 33)

static const struct {
    enum space space;
    uint64_t start, end, window;
} RANGES[] = {
    {SPACE_SHARED, 0, LOCAL_START, WINDOWS_START + UINT64_C(0x1000000000)},
    {SPACE_LOCAL, LOCAL_START, CONST_START, WINDOWS_START + UINT64_C(0x3000000000)},
    {SPACE_CONST, CONST_START, PARAM_START, WINDOWS_START + UINT64_C(0x7000000000)},
    {SPACE_PARAM, PARAM_START, CODE_START, WINDOWS_START + UINT64_C(0xf000000000)},
};

static uint64_t gap_after(const struct region *region) {
    if (region->space == SPACE_GLOBAL)
        return HEAP_GAP;
    return region->space == SPACE_LOCAL || region->space == SPACE_PARAM ? LOCAL_GAP : OTHER_GAP;
}

uint64_t region_padded_size(uint64_t size, uint64_t alignment) {
    enum { WIDEST_LOAD = 16 };
    return aligned_up(size, alignment < WIDEST_LOAD ? alignment : WIDEST_LOAD);
}

uint64_t global_address_for(uint64_t least, uint64_t size) {
    if ((uint32_t)(least + size) >= HALF_OF_32_BITS && (uint32_t)least >= HALF_OF_32_BITS)
        return least;
    return ((least + size) & ~(uint64_t)UINT32_MAX) | HALF_OF_32_BITS;
}

struct region *area_add(struct arena *arena, struct area *area, struct region region,
                        uint64_t alignment) {
    alignment = alignment ? alignment : 1;
    const uint64_t round = region.space == SPACE_SHARED ? SHARED_ALIGNMENT : REGION_ALIGNMENT;
    if (region.space == SPACE_GLOBAL)
        area->next_address = global_address_for(area->next_address, region.size);
    region.address = aligned_up(aligned_up(area->next_address, round), alignment) + region.skew;
    region.padded_size = region_padded_size(region.size, alignment);
    region.offset = area->storage_size;
    area->next_address = region.address + region.padded_size + gap_after(&region);
    area->storage_size += region.padded_size;
    VECTOR_PUSH(arena, &area->regions, region);
    return &area->regions.items[area->regions.count - 1];
}

struct region *area_nearest(const struct area *area, uint64_t address) {
    uint32_t low = 0;
    uint32_t high = area->regions.count;
    if (high == 0)
        return NULL;
    while (high - low > 1) {
        const uint32_t middle = low + (high - low) / 2;
        if (area->regions.items[middle].address <= address)
            low = middle;
        else
            high = middle;
    }
    struct region *below = &area->regions.items[low];
    const uint64_t end = below->address + below->size;
    if (address < end || high == area->regions.count)
        return below;
    return address - end <= below[1].address - address ? below : below + 1;
}

uint64_t space_window(enum space space) {
    for (size_t i = 0; i < COUNT_OF(RANGES); i++)
        if (RANGES[i].space == space)
            return RANGES[i].window;
    return 0;
}

enum space space_of_generic(uint64_t address) {
    if (address < WINDOWS_START || address >= WINDOWS_END)
        return SPACE_GLOBAL;
    for (size_t i = 0; i < COUNT_OF(RANGES); i++)
        if (address - RANGES[i].window + WINDOW_REACH < 2 * WINDOW_REACH)
            return RANGES[i].space;
    return SPACE_GLOBAL;
}

enum space space_of_range(uint64_t address) {
    for (size_t i = 0; i < COUNT_OF(RANGES); i++)
        if (address >= RANGES[i].start && address < RANGES[i].end)
            return RANGES[i].space;
    return address > UINT32_MAX && space_of_generic(address) == SPACE_GLOBAL ? SPACE_GLOBAL
                                                                             : SPACE_GENERIC;
}
