/* The quick way to memory, for lanes that all go to one buffer or variable. Whatever may be a fault
 * is left for access_bytes to name. */
#ifndef DEVICE_CPU_TOGETHER_H
#define DEVICE_CPU_TOGETHER_H

#include "device/cpu/memory.h"

enum spread {
    SPREAD_NONE, /* all lanes go to one address */
    SPREAD_RUN,  /* all 32 take part, and each starts where the one before it ends */
    SPREAD_OTHER,
};

/* Where the lanes go. An idle one goes where the first active one does. */
struct reach {
    _Alignas(32) uint32_t offsets[WARP_SIZE];
    uint8_t *bytes;
    uint32_t size; /* of all that lies at `bytes` */
    enum spread spread;
};

/* The parts of access_together that are not for the commonest loads. */
bool together_find(struct warp *warp, enum space space, enum access_kind kind, uint32_t alignment,
                   uint64_t address, struct recent_region *recent);
bool together_on_stack(struct warp *warp, enum space space, uint32_t size, uint64_t address,
                       uint32_t lanes, struct reach *reach);
bool together_record(const struct memory_access *access, struct region *region, uint32_t lanes,
                     const struct reach *reach);

static ALWAYS_INLINE bool octet_has_any(const octet *words, uint32_t bits) {
#ifdef __AVX2__
    return !_mm256_testz_si256((__m256i)*words, _mm256_set1_epi32((int)bits));
#else
    uint32_t all = 0;
    UNROLLED for (uint32_t i = 0; i < 8; i++) all |= (*words)[i];
    return all & bits;
#endif
}

/* Whether `size` bytes at each offset are aligned, and end within `limit`, which is below 2^31. */
static ALWAYS_INLINE bool reach_is_within(const struct reach *reach, uint32_t size,
                                          uint32_t alignment, uint32_t limit) {
    const uint32_t sign = UINT32_C(1) << 31, last = limit - size;
    if (reach->spread != SPREAD_OTHER)
        return (uint64_t)reach->offsets[WARP_SIZE - 1] + size <= limit &&
               (reach->spread == SPREAD_NONE || size % alignment == 0);
    octet odd = {0}, beyond = {0};
    FOR_EACH_OCTET(i) {
        const octet offsets = ((const octet *)reach->offsets)[i];
        odd |= offsets - reach->offsets[0];
        beyond |= offsets | (last - offsets);
    }
    odd = (odd & ~sign) | (beyond & sign);
    return size <= limit && !octet_has_any(&odd, sign | (alignment - 1));
}

/* Finds each lane's offset from that of the first. False if 32 bits are too few for that. */
static ALWAYS_INLINE bool reach_measure(struct reach *reach, const struct row *row, bool is_long,
                                        uint32_t lanes, uint32_t size, uint32_t first_offset) {
    static const octet ORDER = {0, 1, 2, 3, 4, 5, 6, 7}, LANE_BITS = {1, 2, 4, 8, 16, 32, 64, 128};
    const uint32_t low = row->low[lowest_lane(lanes)];
    octet apart = {0}, off_the_run = {0}, far = {0};
    FOR_EACH_OCTET(i) {
        octet active = ~(octet){0};
        if (lanes != ALL_LANES)
            active = (octet)((LANE_BITS & lanes >> 8 * i) != 0);
        const octet words = ((const octet *)row->low)[i], distances = (words - low) & active;
        if (is_long)
            far |= ((((const octet *)row->high)[i] ^ row->high[lowest_lane(lanes)]) |
                    (words ^ low) >> 31) &
                   active;
        apart |= distances;
        off_the_run |= distances ^ (ORDER + 8 * i) * size;
        ((octet *)reach->offsets)[i] = distances + first_offset;
    }
    reach->spread = !octet_has_any(&apart, UINT32_MAX)                               ? SPREAD_NONE
                    : lanes == ALL_LANES && !octet_has_any(&off_the_run, UINT32_MAX) ? SPREAD_RUN
                                                                                     : SPREAD_OTHER;
    return !is_long || !octet_has_any(&far, UINT32_MAX);
}

/* The addresses are the row's values plus a constant; `address` is that of the first lane. False,
 * with nothing done, if it takes access_bytes to tell. */
static ALWAYS_INLINE bool together(const struct memory_access *access, const struct row *row,
                                   bool is_long, uint64_t address, uint32_t lanes,
                                   struct reach *reach) {
    struct warp *warp = access->warp;
    struct block *block = warp->block;
    const uint32_t size = (uint32_t)access->size, alignment = (uint32_t)access->alignment;
    const uint32_t key = alignment << 16 | access->kind << 8 | access->space;
    struct recent_region *recent =
        &block->recent[(warp->current->rank + 64 * access->kind) % COUNT_OF(block->recent)];
    if (address & (alignment - 1))
        return false;
    if (recent->key != key || address - recent->start >= recent->size) {
        recent->key = key;
        if (!together_find(warp, access->space, access->kind, alignment, address, recent))
            return access->kind != ACCESS_UPDATE && size == alignment &&
                   reach_measure(reach, row, is_long, lanes, size, 0) &&
                   together_on_stack(warp, access->space, size, address, lanes, reach);
    }
    struct region *region = recent->region;
    reach->bytes = region->bytes;
    reach->size = (uint32_t)region->size;
    if (!reach_measure(reach, row, is_long, lanes, size, (uint32_t)(address - recent->start)))
        return false;
    const bool is_shared = region->space == SPACE_SHARED;
    if (region->space != SPACE_GLOBAL && !block->order &&
        reach_is_within(reach, size, alignment,
                        is_shared ? (uint32_t)region->written_prefix : reach->size)) {
        block->accesses++;
        return true;
    }
    if (!reach_is_within(reach, size, alignment, reach->size))
        return false;
    /* Only a copy escapes, so that the compiler need not make `access` for the case above. */
    struct memory_access copy;
    copy.warp = warp, copy.space = access->space, copy.kind = access->kind;
    copy.size = size, copy.alignment = alignment, copy.stage = access->stage;
    copy.completion = access->completion, copy.is_mbarrier = access->is_mbarrier;
    return together_record(&copy, region, lanes, reach);
}

/* The same for the address in a slot of the current instruction. */
static ALWAYS_INLINE bool access_together(const struct memory_access *access,
                                          const struct row_slot *address, uint32_t lanes,
                                          struct reach *reach) {
    const struct warp *warp = access->warp;
    const bool is_long = address->mask > UINT32_MAX;
    if (warp->current->index || (is_long ? address->wraps : (uint32_t)(address->mask + 1) > 1))
        return false;
    return together(access, slot_row(warp, address), is_long,
                    slot_address(warp, address, lowest_lane(lanes)), lanes, reach);
}

/* The word at each offset, from `size` bytes that may all be read. */
static ALWAYS_INLINE void words_gather(uint32_t *to, const uint8_t *bytes, const uint32_t *offsets,
                                       uint32_t size) {
    FOR_EACH_OCTET(i) {
        const uint32_t *at = offsets + 8 * i;
#ifdef __AVX2__
        /* Neighbours mostly read within the same 32 bytes, which take one load and a shuffle. */
        const uint32_t first = at[0] + 32 <= size ? at[0] : size - 32;
        const octet within = *(const octet *)at - first;
        if (size >= 32 && !octet_has_any(&within, ~UINT32_C(28))) {
            ((octet *)to)[i] = (octet)_mm256_permutevar8x32_epi32(
                _mm256_loadu_si256((const void *)(bytes + first)), (__m256i)(within >> 2));
            continue;
        }
#else
        (void)size;
#endif
        octet words;
        UNROLLED for (uint32_t j = 0; j < 8; j++) words[j] = (uint32_t)scalar_at(bytes + at[j], 4);
        ((octet *)to)[i] = words;
    }
}

#endif
