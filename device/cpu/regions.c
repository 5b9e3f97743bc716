#include "device/cpu/regions.h"

#define GLOBAL_GAP (UINT64_C(1) << 24)
#define LOCAL_GAP 256
#define OTHER_GAP 4096
#define HALF_OF_32_BITS (UINT64_C(1) << 31)

/* A window reaches this far to both sides, so that a pointer just before an array is in it. */
#define WINDOW_REACH (UINT64_C(1) << 33)

static const struct {
    enum space space;
    uint64_t start, end, window;
} RANGES[] = {
    {SPACE_SHARED, 0, LOCAL_START, UINT64_C(0x7f1000000000)},
    {SPACE_LOCAL, LOCAL_START, CONST_START, UINT64_C(0x7f3000000000)},
    {SPACE_CONST, CONST_START, PARAM_START, UINT64_C(0x7f7000000000)},
    {SPACE_PARAM, PARAM_START, CODE_START, UINT64_C(0x7ff000000000)},
    {SPACE_GLOBAL, BUFFER_START, GLOBAL_END, 0},
};

static uint64_t gap_after(const struct region *region) {
    if (region->space == SPACE_GLOBAL)
        return GLOBAL_GAP;
    return region->space == SPACE_LOCAL || region->space == SPACE_PARAM ? LOCAL_GAP : OTHER_GAP;
}

struct region *area_add(struct arena *arena, struct area *area, struct region region,
                        uint64_t alignment) {
    enum { WIDEST_LOAD = 16 };
    alignment = alignment ? alignment : 1;
    const uint64_t round = region.space == SPACE_SHARED ? SHARED_ALIGNMENT : REGION_ALIGNMENT;
    /* Cut to 32 bits, a global address must not pass for one of another space. */
    if (region.space == SPACE_GLOBAL &&
        (uint32_t)(area->next_address + region.size) < HALF_OF_32_BITS)
        area->next_address =
            ((area->next_address + region.size) & ~(uint64_t)UINT32_MAX) | HALF_OF_32_BITS;
    region.address = aligned_up(aligned_up(area->next_address, round), alignment) + region.skew;
    region.padded_size = aligned_up(region.size, alignment < WIDEST_LOAD ? alignment : WIDEST_LOAD);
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
    if (address < GLOBAL_END)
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
    return SPACE_GENERIC;
}
