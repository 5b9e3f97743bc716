/* Registers and operands. A row is one register of a warp, with the values of its 32 lanes side by
 * side, so that loops over them compile to vector instructions. A slot is a decoded operand: it
 * names a row, and says how to turn what the row holds into the operand's value. A set of lanes is
 * a mask with bit i for lane i. */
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
#define UNROLLED _Pragma("GCC unroll 8")
/* The same for all 32, active or not: the kind of loop that a compiler vectorizes. */
#define FOR_ALL_LANES(lane) UNROLLED for (uint32_t lane = 0; lane < WARP_SIZE; lane++)

/* Put this before such a loop to promise that no lane reads what another writes. The compiler then
 * vectorizes it even if the result may be a source, as in `add.u32 %r1, %r1, %r2`. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* How the addresses of the active lanes relate to each other. The examples are for a block with 16
 * threads in x, and a float tile[16][16]. */
enum pattern {
    PATTERN_SAME,        /* all have one address: tile[0][0] */
    PATTERN_RUN,         /* lane i is at some base + i * size: tile[y][x] */
    PATTERN_SAME_OCTETS, /* all 32 are active, and each eight have one address: tile[y][0] */
    PATTERN_RUN_OCTETS,  /* all 32 are active, and each eight are a run: tile[0][x] */
    PATTERN_ANY,
};

/* A summary of the addresses in a row, by which one comparison checks the bounds of all lanes.
 * Unrolled code uses one register for many accesses, such as [%r1], [%r1+4] and [%r1+8], so the
 * summary is kept until the row is written. */
struct shape {
    uint64_t key;    /* the lanes and the size of access that it is for; 0 if it is out of date */
    uint64_t lowest; /* the lowest address of an active lane */
    /* The bytes from there to the end of the highest access. It is UINT32_MAX, which fits into no
     * region, if the lanes must be checked one by one. */
    uint32_t extent;
    enum pattern pattern;
};

#define ROW_ALIGNMENT 64 /* a cache line */

/* One register of a warp. A 64-bit value is split into `low` and `high`, so that the many narrower
 * registers need only touch `low`. Above its own width, a register may hold any bits. */
struct row {
    uint32_t low[WARP_SIZE], high[WARP_SIZE];
    struct shape shape;
    uint32_t ballot; /* only in BANK_LAUNCH: the lanes in which a predicate is true */
    uint8_t padding[ROW_ALIGNMENT - sizeof(struct shape) - sizeof(uint32_t)];
};

/* Allocates `count` rows, each aligned to a cache line, and clears only the first `zeroed`. */
static inline struct row *rows_new(struct arena *arena, size_t count, size_t zeroed) {
    uint8_t *memory =
        arena_alloc_uninitialized(arena, 1, count * sizeof(struct row) + ROW_ALIGNMENT);
    return memset(memory + -(uintptr_t)memory % ROW_ALIGNMENT, 0, zeroed * sizeof(struct row));
}

/* A bank is an array of rows. Each warp has a pointer to each of its banks. */
enum bank {
    BANK_WARP,      /* the carry flag, and special registers that differ by lane, such as %tid */
    BANK_BLOCK,     /* shared by a block's warps: temporaries (see rows.c), %ctaid and the like */
    BANK_FRAME,     /* the registers of the function call that the active lanes are in */
    BANK_LAUNCH,    /* values that are the same in every block: see invariants.c */
    BANK_CONSTANTS, /* literals, for handlers; it starts at address 0, so an offset is a pointer */
    BANK_COUNT,
};

/* The value of any operand is ((row & mask) ^ flip) + addend. For example:
 *
 *     operand         row           mask      flip     addend
 *     %r1 as u32      that of %r1   32 ones   0        0
 *     %h1 as s16      that of %h1   0xffff    0x8000   -0x8000    this extends the sign
 *     !%p1            that of %p1   1         1        0
 *     [%rd1+8]        that of %rd1  64 ones   0        8
 *     42              ROW_ZERO      0         0        42
 *
 * A local variable's address is that of its frame, which is in a row too, plus an addend. */
struct row_slot {
    uint64_t mask, flip, addend;
    uint32_t row;
    uint8_t bank;
    bool is_long;  /* the register has 64 bits */
    bool is_plain; /* a handler may use the row as it is, with no need for the formula */
    bool is_wider; /* the register is wider than the type, so a result must be extended */
    bool wraps;    /* it is an address in a 32-bit register, which wraps when its offset is added */
};

static inline uint32_t lowest_lane(uint32_t lanes) {
    return (uint32_t)__builtin_ctz(lanes);
}

static inline uint32_t lane_bit(uint32_t lane) {
    return UINT32_C(1) << lane;
}

/* The mask must not be empty. */
static inline bool is_one_lane(uint32_t lanes) {
    return !(lanes & (lanes - 1));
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

/* Applies the formula to all lanes. It goes by halves, with a carry, as the row lies that way. */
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

/* The same, where only `lanes` are needed. */
static ALWAYS_INLINE void row_apply_to(struct row *to, const struct row *from,
                                       const struct row_slot *slot, uint32_t lanes) {
    if (is_one_lane(lanes))
        row_set(to, lowest_lane(lanes), slot_apply(slot, row_get(from, lowest_lane(lanes))));
    else
        row_apply(to, from, slot);
}

static inline bool slot_is_long(const struct row_slot *slot) {
    return slot->is_long || slot->mask > UINT32_MAX;
}

/* The words of eight lanes, which fill one AVX2 register. Rows are copied by octets and not by
 * memcpy, which may store smaller pieces: a processor stalls if it loads those as one vector. */
typedef uint32_t octet __attribute__((vector_size(32), aligned(1), may_alias));
#define FOR_EACH_OCTET(i) UNROLLED for (uint32_t i = 0; i < WARP_SIZE / 8; i++)

static inline void words_fill(uint32_t *words, uint32_t value) {
    FOR_EACH_OCTET(i) {
        ((octet *)words)[i] = (octet){0} + value;
    }
}

static inline void row_fill(struct row *row, uint64_t value) {
    words_fill(row->low, (uint32_t)value);
    words_fill(row->high, (uint32_t)(value >> 32));
    row->shape.key = 0;
}

/* For each lane of octet `i`: its number, and its bit in a mask. */
#define OCTET_LANES(i) ((octet){0, 1, 2, 3, 4, 5, 6, 7} + 8 * (i))
#define OCTET_BITS(i) ((octet){1, 2, 4, 8, 16, 32, 64, 128} << 8 * (i))
/* All ones in the lanes of octet `i` that are in the mask. */
#define OCTET_MASK(lanes, i) (octet)((OCTET_BITS(i) & (lanes)) == OCTET_BITS(i))

static ALWAYS_INLINE void words_copy(uint32_t *to, const uint32_t *from) {
    FOR_EACH_OCTET(i) {
        ((octet *)to)[i] = ((const octet *)from)[i];
    }
}

/* Copies only the words of those lanes. */
static ALWAYS_INLINE void words_merge(uint32_t *to, uint32_t lanes, const uint32_t *from) {
    if (lanes && is_one_lane(lanes)) {
        to[lowest_lane(lanes)] = from[lowest_lane(lanes)];
        return;
    }
    FOR_EACH_OCTET(i) {
        const octet old = ((octet *)to)[i], wanted = ((const octet *)from)[i];
#ifdef __AVX2__
        const octet signs = ((octet){0} + lanes) << (WARP_SIZE - 1 - OCTET_LANES(i));
        ((octet *)to)[i] = (octet)_mm256_blendv_ps((__m256)old, (__m256)wanted, (__m256)signs);
#else
        ((octet *)to)[i] = old ^ ((old ^ wanted) & OCTET_MASK(lanes, i));
#endif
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
    octet bits = {0};
    FOR_EACH_OCTET(i) {
        bits |= -(((const octet *)words)[i] & 1) & OCTET_BITS(i);
    }
    for (uint32_t i = 0; i < 8; i++)
        lanes |= bits[i];
#endif
    return lanes;
}

#endif
