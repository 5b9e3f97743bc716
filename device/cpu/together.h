/* The fast path for an access whose lanes all go to one buffer or variable. Anything that may be a
 * fault falls back to access_bytes, which checks one lane at a time and reports it. */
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
    enum spread spread;
};

/* For the address in a slot of the current instruction. Returns false, having done nothing, if the
 * caller must use access_bytes. */
bool access_together(const struct memory_access *access, const struct row_slot *address,
                     uint32_t lanes, struct reach *reach);

static ALWAYS_INLINE uint32_t recent_key(enum space space, enum access_kind kind,
                                         uint64_t alignment) {
    return (uint32_t)alignment << 16 | kind << 8 | space;
}

static ALWAYS_INLINE struct recent_region *recent_region(const struct warp *warp,
                                                         enum access_kind kind) {
    return &warp->block->recent[(warp->current->rank + 64 * kind) % COUNT_OF(warp->block->recent)];
}

static ALWAYS_INLINE bool octet_has_any(const octet *words, uint32_t bits) {
#ifdef __AVX2__
    return !_mm256_testz_si256((__m256i)*words, _mm256_set1_epi32((int)bits));
#else
    uint32_t all = 0;
    UNROLLED for (uint32_t i = 0; i < 8; i++) all |= (*words)[i];
    return all & bits;
#endif
}

/* Neighbouring lanes mostly read within the same 32 bytes, which take one load and a shuffle. The
 * offsets are `row` plus `bias`. False, with nothing done, unless each octet's words lie within 32
 * bytes from its first, and those bytes within `size`. */
static ALWAYS_INLINE bool words_gather_near(uint32_t *to, const uint8_t *bytes, const uint32_t *row,
                                            uint32_t bias, uint32_t size) {
    octet within[WARP_SIZE / 8], all = {0};
    uint32_t firsts[WARP_SIZE / 8];
    FOR_EACH_OCTET(i) {
        firsts[i] = row[8 * i] + bias;
        all |= within[i] = ((const octet *)row)[i] - row[8 * i];
    }
    const uint32_t early = firsts[0] > firsts[1] ? firsts[0] : firsts[1];
    const uint32_t late = firsts[2] > firsts[3] ? firsts[2] : firsts[3];
    if ((uint64_t)(early > late ? early : late) + 32 > size ||
        (firsts[0] | firsts[1] | firsts[2] | firsts[3]) % 4 || octet_has_any(&all, ~UINT32_C(28)))
        return false;
    FOR_EACH_OCTET(i) {
#ifdef __AVX2__
        ((octet *)to)[i] = (octet)_mm256_permutevar8x32_epi32(
            _mm256_loadu_si256((const void *)(bytes + firsts[i])), (__m256i)(within[i] >> 2));
#else
        UNROLLED for (uint32_t j = 0; j < 8; j++) to[8 * i + j] =
            (uint32_t)scalar_at(bytes + firsts[i] + within[i][j], 4);
#endif
    }
    return true;
}

/* The word at each offset. */
static ALWAYS_INLINE void words_gather(uint32_t *to, const uint8_t *bytes,
                                       const uint32_t *offsets) {
    FOR_EACH_OCTET(i) {
        const uint32_t *at = offsets + 8 * i;
#define AT(j) (uint32_t) scalar_at(bytes + at[j], 4)
        ((octet *)to)[i] = (octet){AT(0), AT(1), AT(2), AT(3), AT(4), AT(5), AT(6), AT(7)};
#undef AT
    }
}

#endif
