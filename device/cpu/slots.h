/* Registers and operands. A register keeps the 32 lanes of a warp side by side, so that the loops
 * here compile to vector instructions. */
#ifndef DEVICE_CPU_SLOTS_H
#define DEVICE_CPU_SLOTS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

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

/* One register of a warp. Most have 32 bits or fewer, and never touch `high`. */
struct row {
    uint32_t low[WARP_SIZE], high[WARP_SIZE];
};

/* Any operand is ((row & mask) ^ flip) + addend. That one formula gives sign extension, !p,
 * constants (from ROW_ZERO), register+offset, and the address of a local variable. */
struct row_slot {
    uint64_t mask, flip, addend;
    uint32_t row;
    bool in_frame;
    bool is_long; /* the register has 64 bits */
    bool wraps;   /* an address in a 32-bit register does, after its offset is added */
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

static inline void words_fill(uint32_t *words, uint32_t value) {
    FOR_ALL_LANES(lane) {
        words[lane] = value;
    }
}

static inline void words_merge(uint32_t *restrict to, uint32_t lanes,
                               const uint32_t *restrict from) {
    if (lanes == ALL_LANES) {
        memcpy(to, from, WARP_SIZE * sizeof *to);
        return;
    }
    FOR_ALL_LANES(lane) {
        to[lane] ^= (to[lane] ^ from[lane]) & lane_fill(lanes, lane);
    }
}

#endif
