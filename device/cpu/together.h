/* Checks the access of a whole group of lanes at once. That works if all go to one buffer or
 * variable, as they nearly always do. First the row of addresses is measured, which gives its
 * shape. Then only the lowest address and the extent need comparing with the region's bounds.
 * Whatever may be a fault is left to access_bytes, which checks one lane at a time and reports it.
 */
#ifndef DEVICE_CPU_TOGETHER_H
#define DEVICE_CPU_TOGETHER_H

#include "device/cpu/memory.h"

/* Where in the host's memory an access goes, once it has passed its checks. */
struct landing {
    uint8_t *bytes;  /* of the lowest address; NULL if the caller must use access_bytes */
    uint32_t stride; /* on a stack, from the memory of one lane to that of the next; else 0 */
};

/* Sets the row's shape for an access of `size` bytes that must be aligned to that size. `is_long`
 * says that the addresses have 64 bits. */
void shape_measure(struct row *row, bool is_long, uint32_t lanes, uint32_t size);
/* Checks and records an access, given a measured row and its lowest address. */
struct landing access_together(const struct memory_access *access, const struct row *row,
                               uint64_t address, uint32_t lanes);

static ALWAYS_INLINE uint64_t shape_key(uint32_t lanes, uint32_t size) {
    return (uint64_t)size << 32 | lanes;
}

/* Whether any of the eight words has any of those bits. */
static ALWAYS_INLINE bool octet_has_any(const octet *words, uint32_t bits) {
#ifdef __AVX2__
    return !_mm256_testz_si256((__m256i)*words, _mm256_set1_epi32((int)bits));
#else
    uint32_t all = 0;
    UNROLLED for (uint32_t i = 0; i < 8; i++) all |= (*words)[i];
    return all & bits;
#endif
}

/* Sets the row's shape for all 32 lanes if they form a run, and returns whether they do. */
static ALWAYS_INLINE bool shape_try_run(struct row *row, bool is_long, uint32_t size) {
    const uint32_t start = row->low[0], extent = WARP_SIZE * size;
    if (row->low[WARP_SIZE - 1] != (uint64_t)start + extent - size)
        return false;
    octet differences = {0};
    FOR_EACH_OCTET(i) {
        differences |= (((const octet *)row->low)[i] - start) ^ OCTET_LANES(i) * size;
        if (is_long)
            differences |= ((const octet *)row->high)[i] ^ row->high[0];
    }
    if (octet_has_any(&differences, UINT32_MAX))
        return false;
    row->shape = (struct shape){shape_key(ALL_LANES, size), is_long ? row_get(row, 0) : start,
                                extent, PATTERN_RUN};
    return true;
}

static ALWAYS_INLINE struct shape shape_of_lane(const struct row *row, bool is_long, uint32_t lane,
                                                uint32_t size) {
    return (struct shape){shape_key(lane_bit(lane), size),
                          is_long ? row_get(row, lane) : row->low[lane], size, PATTERN_SAME};
}

/* Like shape_measure, but with a plain loop, and it looks for no run. */
static ALWAYS_INLINE struct shape shape_of_few(const struct row *row, bool is_long, uint32_t lanes,
                                               uint32_t size) {
    struct shape shape = shape_of_lane(row, is_long, lowest_lane(lanes), size);
    const uint64_t first = shape.lowest;
    uint64_t highest = first, apart = 0;
    FOR_EACH_LANE(lane, lanes & (lanes - 1)) {
        const uint64_t address = is_long ? row_get(row, lane) : row->low[lane];
        shape.lowest = address < shape.lowest ? address : shape.lowest;
        highest = address > highest ? address : highest;
        apart |= address ^ first;
    }
    const bool fits = !(apart & (size - 1)) && highest - shape.lowest <= INT32_MAX;
    shape.key = shape_key(lanes, size);
    shape.extent = fits ? (uint32_t)(highest - shape.lowest) + size : UINT32_MAX;
    shape.pattern = apart ? PATTERN_ANY : PATTERN_SAME;
    return shape;
}

/* Makes the row's shape hold for this access. The commonest shapes need no call: that of one lane,
 * and that of a whole warp at consecutive elements. */
static ALWAYS_INLINE void shape_update(struct row *row, bool is_long, uint32_t lanes,
                                       uint32_t size) {
    if (row->shape.key == shape_key(lanes, size))
        return;
    if (is_one_lane(lanes))
        row->shape = shape_of_lane(row, is_long, lowest_lane(lanes), size);
    else if (lanes != ALL_LANES || !shape_try_run(row, is_long, size))
        shape_measure(row, is_long, lanes, size);
}

/* Whether the lanes touch every byte of the shape's extent. */
static ALWAYS_INLINE bool shape_has_no_gaps(const struct shape *shape) {
    const uint32_t size = (uint32_t)(shape->key >> 32), lanes = (uint32_t)shape->key;
    return shape->pattern == PATTERN_SAME ||
           (shape->pattern == PATTERN_RUN &&
            shape->extent == size * (uint32_t)__builtin_popcount(lanes));
}

/* Each lane's distance from the landing's bytes. That of an idle lane is 0. */
static ALWAYS_INLINE void landing_offsets(struct landing landing, const struct row *row,
                                          uint32_t lanes, uint32_t *offsets) {
    FOR_EACH_OCTET(i) {
        octet distances = ((const octet *)row->low)[i] - (uint32_t)row->shape.lowest;
        if (landing.stride)
            distances += OCTET_LANES(i) * landing.stride;
        ((octet *)offsets)[i] = distances & OCTET_MASK(lanes, i);
    }
}

/* An entry of the cache of regions serves only accesses that are like the one that made it, as
 * that one has passed the checks for its space, kind and alignment. The key holds those three. */
#define RECENT_ON_STACK (UINT32_C(1) << 15)
static ALWAYS_INLINE uint32_t recent_key(enum space space, enum access_kind kind,
                                         uint64_t alignment) {
    return (uint32_t)alignment << 16 | kind << 8 | space;
}

/* The word at each offset. */
static ALWAYS_INLINE void words_gather(uint32_t *to, const uint8_t *bytes,
                                       const uint32_t *offsets) {
    /* Loading the offsets again is quicker than taking them out of vector registers. */
    __asm__("" : "+r"(offsets) : "m"(*(const uint32_t(*)[WARP_SIZE])offsets));
    FOR_EACH_OCTET(i) {
        const uint32_t *at = offsets + 8 * i;
#define AT(j) (uint32_t) scalar_at(bytes + at[j], 4)
        ((octet *)to)[i] = (octet){AT(0), AT(1), AT(2), AT(3), AT(4), AT(5), AT(6), AT(7)};
#undef AT
    }
}

#endif
