/* Moves values between memory and the words of a warp's lanes, once an access has passed its
 * checks. `words[i]` is word i of each lane's value. Callers pass `size` as a constant, so that
 * only the code for that size remains. */
#ifndef DEVICE_CPU_GATHER_H
#define DEVICE_CPU_GATHER_H

#include "device/cpu/together.h"

/* Item `index` of an array whose items have `width` bytes: 1, 2 or 4. */
static ALWAYS_INLINE uint32_t narrow_at(const uint8_t *bytes, size_t index, uint32_t width) {
    return width == 4   ? ((const any_word *)bytes)[index]
           : width == 2 ? ((const any_half *)bytes)[index]
                        : bytes[index];
}

static ALWAYS_INLINE void narrow_set(uint8_t *bytes, size_t index, uint32_t width, uint32_t value) {
    if (width == 4)
        ((any_word *)bytes)[index] = value;
    else if (width == 2)
        ((any_half *)bytes)[index] = (uint16_t)value;
    else
        bytes[index] = (uint8_t)value;
}

#ifdef __AVX2__
/* Transposes each half of four vectors as a matrix of 4 by 4. */
static ALWAYS_INLINE void transpose(__m256i *v) {
    const __m256i a = _mm256_unpacklo_epi32(v[0], v[1]), b = _mm256_unpacklo_epi32(v[2], v[3]);
    const __m256i c = _mm256_unpackhi_epi32(v[0], v[1]), d = _mm256_unpackhi_epi32(v[2], v[3]);
    v[0] = _mm256_unpacklo_epi64(a, b), v[1] = _mm256_unpackhi_epi64(a, b);
    v[2] = _mm256_unpacklo_epi64(c, d), v[3] = _mm256_unpackhi_epi64(c, d);
}
#endif

/* Where octet `i` starts, if the lanes have one of the patterns. */
static ALWAYS_INLINE uint8_t *octet_bytes(struct landing landing, const struct row *row, size_t i) {
    return landing.bytes + (row->low[8 * i] - (uint32_t)row->shape.lowest);
}

/* Fills the words of the active lanes, and may fill those of the others with anything. False if
 * their pattern is of no help. */
static ALWAYS_INLINE bool gather_in_pattern(struct landing landing, const struct row *addresses,
                                            uint32_t lanes, uint32_t size,
                                            uint32_t (*words)[WARP_SIZE]) {
    const uint32_t count = (size + 3) / 4, width = size < 4 ? size : 4;
    const enum pattern pattern = landing.stride ? PATTERN_ANY : addresses->shape.pattern;
    const uint8_t *bytes = landing.bytes;
    if (pattern == PATTERN_SAME) {
        UNROLLED for (size_t i = 0; i < count; i++)
            words_fill(words[i], narrow_at(bytes, i, width));
        return true;
    }
    if (pattern == PATTERN_SAME_OCTETS) {
        FOR_EACH_OCTET(i) {
            UNROLLED for (size_t j = 0; j < count; j++)((octet *)words[j])[i] =
                (octet){0} + narrow_at(octet_bytes(landing, addresses, i), j, width);
        }
        return true;
    }
    if (pattern == PATTERN_RUN && lanes == ALL_LANES && size == 4) {
        words_copy(words[0], (const uint32_t *)bytes);
        return true;
    }
    if (pattern == PATTERN_RUN_OCTETS && size == 4) {
        FOR_EACH_OCTET(i) {
            ((octet *)words)[i] = *(const octet *)octet_bytes(landing, addresses, i);
        }
        return true;
    }
    if (pattern == PATTERN_RUN && lanes == ALL_LANES && count <= 2) {
        INDEPENDENT FOR_ALL_LANES(lane) {
            words[count - 1][lane] = narrow_at(bytes, (size_t)lane * count + count - 1, width);
            words[0][lane] = narrow_at(bytes, (size_t)lane * count, width);
        }
        return true;
    }
#ifdef __AVX2__
    if (pattern == PATTERN_RUN && size == 4) {
        const int *start = (const int *)bytes - lowest_lane(lanes);
        FOR_EACH_OCTET(i) {
            ((octet *)words)[i] =
                (octet)_mm256_maskload_epi32(start + 8 * i, (__m256i)OCTET_MASK(lanes, i));
        }
        return true;
    }
#endif
    return false;
}

static ALWAYS_INLINE void gather(struct landing landing, const struct row *addresses,
                                 uint32_t lanes, uint32_t size, uint32_t (*words)[WARP_SIZE]) {
    const uint32_t count = (size + 3) / 4, width = size < 4 ? size : 4;
    const uint8_t *bytes = landing.bytes;
    if (gather_in_pattern(landing, addresses, lanes, size, words))
        return;
    _Alignas(32) uint32_t offsets[WARP_SIZE];
    landing_offsets(landing, addresses, lanes, offsets);
    if (size < 4) {
        FOR_ALL_LANES(lane) {
            words[0][lane] = narrow_at(bytes + offsets[lane], 0, width);
        }
#ifdef __AVX2__
    } else if (size == 16) {
        FOR_EACH_OCTET(i) {
            const uint32_t *at = offsets + 8 * i;
            __m256i v[4];
            UNROLLED for (size_t j = 0; j < 4; j++) v[j] = _mm256_loadu2_m128i(
                (const void *)(bytes + at[j + 4]), (const void *)(bytes + at[j]));
            transpose(v);
            UNROLLED for (size_t j = 0; j < 4; j++)((octet *)words[j])[i] = (octet)v[j];
        }
#endif
    } else {
        for (size_t i = 0; i < count; i++)
            words_gather(words[i], bytes + 4 * i, offsets);
    }
}

/* Where several lanes go to one address, the highest stays. */
static ALWAYS_INLINE void scatter(struct landing landing, const struct row *addresses,
                                  uint32_t lanes, uint32_t size, uint32_t *const *words) {
    const uint32_t count = (size + 3) / 4, width = size < 4 ? size : 4;
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the slots fill the size */
    const uint32_t *low = words[0], *high = words[count - 1];
    uint8_t *bytes = landing.bytes;
    const enum pattern pattern =
        landing.stride || lanes != ALL_LANES ? PATTERN_ANY : addresses->shape.pattern;
    if ((pattern == PATTERN_RUN || pattern == PATTERN_RUN_OCTETS) && size == 4) {
        FOR_EACH_OCTET(i) {
            *(octet *)octet_bytes(landing, addresses, i) = ((const octet *)low)[i];
        }
        return;
    }
    if (pattern == PATTERN_RUN && count <= 2) {
        INDEPENDENT FOR_ALL_LANES(lane) {
            narrow_set(bytes, (size_t)lane * count + count - 1, width, high[lane]);
            narrow_set(bytes, (size_t)lane * count, width, low[lane]);
        }
        return;
    }
    _Alignas(32) uint32_t offsets[WARP_SIZE];
    landing_offsets(landing, addresses, lanes, offsets);
    if (lanes == ALL_LANES && count == 1) {
        FOR_ALL_LANES(lane) {
            narrow_set(bytes + offsets[lane], 0, width, low[lane]);
        }
#ifdef __AVX2__
    } else if (lanes == ALL_LANES && size == 16) {
        FOR_EACH_OCTET(i) {
            __m256i v[4];
            UNROLLED for (size_t j = 0; j < 4; j++) v[j] = (__m256i)((const octet *)words[j])[i];
            transpose(v);
            UNROLLED for (size_t j = 0; j < 8; j++) _mm_storeu_si128(
                (void *)(bytes + offsets[8 * i + j]),
                j < 4 ? _mm256_castsi256_si128(v[j]) : _mm256_extracti128_si256(v[j - 4], 1));
        }
#endif
    } else {
        FOR_EACH_LANE(lane, lanes) {
            UNROLLED for (size_t i = 0; i < count; i++)
                /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the slots fill the size */
                narrow_set(bytes + offsets[lane], i, width, words[i][lane]);
        }
    }
}

#endif
