/* Registers and operands. A register keeps the 32 lanes of a warp side by side, so that the loops
 * here compile to vector instructions. */
#ifndef DEVICE_CPU_SLOTS_H
#define DEVICE_CPU_SLOTS_H

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define WARP_SIZE 32
#define ALL_LANES UINT32_MAX

/* Declares `lane`, and runs the statement for each one in the mask, lowest first. */
#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (uint32_t lane##s_left = (mask), lane = 0;                                                 \
         lane##s_left && (lane = lowest_lane(lane##s_left), true);                                 \
         lane##s_left &= lane##s_left - 1)
/* The same for all 32, active or not: the kind of loop that a compiler vectorizes. */
#define UNROLLED _Pragma("GCC unroll 8")
#define FOR_ALL_LANES(lane) UNROLLED for (uint32_t lane = 0; lane < WARP_SIZE; lane++)

/* Before such a loop: an array that it writes may be one that it reads, but lanes do not mix. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* One register of a warp. Most have 32 bits or fewer, and never touch `high`. */
struct row {
    uint32_t low[WARP_SIZE], high[WARP_SIZE];
};

#define ROW_ALIGNMENT 64 /* a cache line */

/* Any operand is ((row & mask) ^ flip) + addend. That one formula gives sign extension, !p,
 * constants (from ROW_ZERO), register+offset, and the address of a local variable. */
struct row_slot {
    uint64_t mask, flip, addend;
    uint32_t row;
    bool in_frame;
    bool is_long;  /* the register has 64 bits */
    bool is_plain; /* a handler may use the row as it is, with no need for the formula */
    bool wraps;    /* an address in a 32-bit register does, after its offset is added */
};

static inline uint32_t lowest_lane(uint32_t lanes) {
    return (uint32_t)__builtin_ctz(lanes);
}

static inline uint32_t lane_bit(uint32_t lane) {
    return UINT32_C(1) << lane;
}

/* lane_bit for loops over all lanes: SSE2 cannot shift each lane by its own amount. */
static inline uint32_t lane_bit_in_table(uint32_t lane) {
#define FOUR_BITS(first) 1U << (first), 2U << (first), 4U << (first), 8U << (first)
    static const uint32_t BITS[] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
                                    FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28)};
#undef FOUR_BITS
    return BITS[lane];
}

/* All ones if the lane is in the mask, otherwise 0. */
static inline uint32_t lane_fill(uint32_t lanes, uint32_t lane) {
    return -(uint32_t)((lanes & lane_bit_in_table(lane)) != 0);
}

static inline uint64_t row_get(const struct row *row, uint32_t lane) {
    return (uint64_t)row->high[lane] << 32 | row->low[lane];
}

static inline void row_set(struct row *row, uint32_t lane, uint64_t value) {
    row->low[lane] = (uint32_t)value;
    row->high[lane] = (uint32_t)(value >> 32);
}

static inline uint64_t slot_apply(const struct row_slot *slot, uint64_t value) {
    return ((value & slot->mask) ^ slot->flip) + slot->addend;
}

static inline uint32_t slot_apply_word(const struct row_slot *slot, uint32_t value) {
    return ((value & (uint32_t)slot->mask) ^ (uint32_t)slot->flip) + (uint32_t)slot->addend;
}

static inline void row_apply(struct row *to, const struct row *from, const struct row_slot *slot) {
    const struct row_slot lower = *slot;
    const struct row_slot upper = {slot->mask >> 32, slot->flip >> 32,
                                   .addend = slot->addend >> 32};
    INDEPENDENT FOR_ALL_LANES(lane) {
        const uint32_t low = slot_apply_word(&lower, from->low[lane]);
        to->high[lane] = slot_apply_word(&upper, from->high[lane]) + (low < (uint32_t)lower.addend);
        to->low[lane] = low;
    }
}

static inline bool slot_is_long(const struct row_slot *slot) {
    return slot->is_long || slot->mask > UINT32_MAX;
}

/* Whether a handler may write the row as it is. A register that is wider than the type needs the
 * result extended. */
static inline bool slot_takes_row(const struct row_slot *slot) {
    return slot->is_plain && (!slot->is_long || slot->mask > UINT32_MAX);
}

/* Eight lanes of a row. Copies go by these, because a processor stalls if it loads a vector that
 * it has just stored in smaller pieces, as memcpy may. */
typedef uint32_t octet __attribute__((vector_size(32), aligned(4), may_alias));
#define FOR_EACH_OCTET(i) UNROLLED for (uint32_t i = 0; i < WARP_SIZE / 8; i++)

static inline void words_fill(uint32_t *words, uint32_t value) {
    FOR_EACH_OCTET(i) {
        ((octet *)words)[i] = (octet){0} + value;
    }
}

/* All ones in the lanes of octet `i` that are in the mask. */
#define OCTET_MASK(lanes, i)                                                                       \
    (octet)(((octet){1, 2, 4, 8, 16, 32, 64, 128} & (lanes) >> 8 * (i)) ==                         \
            (octet){1, 2, 4, 8, 16, 32, 64, 128})

static ALWAYS_INLINE void words_blend(uint32_t *to, const octet *masks, const uint32_t *from) {
    FOR_EACH_OCTET(i) {
        ((octet *)to)[i] ^= (((octet *)to)[i] ^ ((const octet *)from)[i]) & masks[i];
    }
}

static ALWAYS_INLINE void words_merge(uint32_t *to, uint32_t lanes, const uint32_t *from) {
    if (lanes == ALL_LANES) {
        FOR_EACH_OCTET(i) {
            ((octet *)to)[i] = ((const octet *)from)[i];
        }
        return;
    }
    INDEPENDENT FOR_ALL_LANES(lane) {
        to[lane] ^= (to[lane] ^ from[lane]) & lane_fill(lanes, lane);
    }
}

/* The lanes whose word is odd, which is how a predicate holds "true". */
static inline uint32_t words_ballot(const uint32_t *words) {
    uint32_t lanes = 0;
#ifdef __AVX2__
    FOR_EACH_OCTET(i) {
        lanes |= (uint32_t)_mm256_movemask_ps((__m256)(((const octet *)words)[i] << 31)) << 8 * i;
    }
#else
    FOR_ALL_LANES(lane) {
        lanes |= -(words[lane] & 1) & lane_bit_in_table(lane);
    }
#endif
    return lanes;
}

#endif
