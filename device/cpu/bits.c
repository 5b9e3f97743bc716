/* Logic, shifts and bit fields. */
#include "device/cpu/machine.h"
#include "device/cpu/semantics.h"

BITWISE(both, (A & B))
BITWISE(either, A | B)
BITWISE(differ, A ^ B)
BITWISE(complement, ~A)
UNSIGNED(is_zero, A == 0)

/* The bits of `ones` where `condition` has a 1, and elsewhere those of `zeros`. */
#define MIX(condition, ones, zeros) ((zeros) ^ (((ones) ^ (zeros)) & (condition)))
#define TABLE_BIT(row) -(uint32_t)(instruction->constant >> (row)&1)
#define LOOK_UP_C(row) MIX(C, TABLE_BIT((row) + 1), TABLE_BIT(row))

WORDS(lookup3, MIX(A, MIX(B, LOOK_UP_C(6), LOOK_UP_C(4)), MIX(B, LOOK_UP_C(2), LOOK_UP_C(0))))

/* The table is always a literal. */
static PREPARER(prepare_lookup) {
    instruction->constant = (uint8_t)instruction->sources[3].addend;
}

/* lop3.or d|p, a, b, c, table, q also sets p to (d != 0) | q. */
static void execute_lookup_and_test(struct warp *warp, const struct instruction *instruction,
                                    uint32_t lanes) {
    struct sources in;
    struct row out;
    sources_read(warp, instruction, lanes, &in);
    lookup3_u32(&out, in.rows[0], in.rows[1], in.rows[2], lanes, instruction);
    FOR_EACH_LANE(lane, lanes) {
        const uint64_t other = slot_read(warp, &instruction->sources[4], lane);
        out.high[lane] = instruction->truth_table >> (WORD(&out) ? 2 + other : other);
    }
    results_write_words(warp, instruction, lanes, &out);
}

/* ---- Shifts. By T's width or more, they leave only zeros or the sign. ---- */

#define AT_MOST(value, limit) ((value) < (limit) ? (value) : (limit))
#define LEFT(value, count)                                                                         \
    ((BITS == 64 ? (T)((uint64_t)(value) << (count) % 64)                                          \
                 : (T)((uint32_t)(value) << (count) % 32)) &                                       \
     -(T)((count) < BITS))
#define RIGHT(value, count)                                                                        \
    ((value) >> AT_MOST(count, BITS - 1) & -(T)(IS_SIGNED || (count) < BITS))
#define LOW_BITS(count) (T) ~LEFT(-1, count)
/* An amount of up to 32 bits, under .wrap or .clamp. */
#define AMOUNT(given) AT_MOST((given) & (instruction->modifiers & MOD_WRAP ? 31 : UINT32_MAX), 32)

UNSIGNED(shift_left, LEFT(A, WORD(b)))
INTEGERS(shift_right, RIGHT(A, WORD(b)))

/* Most shifts are by a constant. Below 32, the two halves of 64 bits can go separately. */
#define COUNT instruction->constant
HALVES_OF(left_by, WORD(a) >> (32 - COUNT), A << COUNT)
LANEWISE(right_by_u32, uint32_t, WORD, PUT_WORD, A >> COUNT)
LANEWISE(right_by_s32, int32_t, WORD, PUT_WORD, A >> COUNT)

BY_LANE(right_by_u64) {
    PUT_WORD(WORD(a) >> COUNT | a->high[lane] << (32 - COUNT));
    result->high[lane] = a->high[lane] >> COUNT;
}

static PREPARER(prepare_shift) {
    static handler *const QUICKER[][2] = {{shift_left_u32, left_by_u32},
                                          {shift_left_u64, left_by_u64},
                                          {shift_right_u32, right_by_u32},
                                          {shift_right_s32, right_by_s32},
                                          {shift_right_u64, right_by_u64}};
    const struct row_slot *count = &instruction->sources[1];
    instruction->constant = (uint8_t)count->addend;
    for (size_t i = 0; i < COUNT_OF(QUICKER); i++)
        if (instruction->handle == QUICKER[i][0] && !count->mask && count->addend - 1 < 31)
            instruction->handle = QUICKER[i][1];
}

WORDS(funnel_left, LEFT(B, AMOUNT(C)) | RIGHT(A, 32 - AMOUNT(C)))
WORDS(funnel_right, RIGHT(A, AMOUNT(C)) | LEFT(B, 32 - AMOUNT(C)))

/* ---- Counting. Processors have few vector instructions for it, so words are folded. ---- */

static ALWAYS_INLINE uint32_t ones_in(uint32_t word) {
    word -= word >> 1 & 0x55555555;
    word = (word & 0x33333333) + (word >> 2 & 0x33333333);
    return ((word + (word >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

static ALWAYS_INLINE uint32_t length_of(uint32_t word) {
    UNROLLED for (uint32_t i = 0; i < 5; i++) word |= word >> (1U << i);
    return ones_in(word);
}

static ALWAYS_INLINE uint32_t reversed(uint32_t word) {
    word = (word >> 1 & 0x55555555) | (word & 0x55555555) << 1;
    word = (word >> 2 & 0x33333333) | (word & 0x33333333) << 2;
    word = (word >> 4 & 0x0f0f0f0f) | (word & 0x0f0f0f0f) << 4;
    word = (word >> 8 & 0x00ff00ff) | (word & 0x00ff00ff) << 8;
    return word >> 16 | word << 16;
}

#define UPPER(value) (BITS == 64 ? (uint32_t)((uint64_t)(value) >> 32) : 0)
#define LENGTH(value) (UPPER(value) ? 32 + length_of(UPPER(value)) : length_of((uint32_t)(value)))
/* Of the highest bit that is not the sign's, or -1. */
#define TOP (LENGTH(A ^ (IS_SIGNED ? A >> (BITS - 1) : 0)) - 1)

UNSIGNED(count_ones, ones_in(WORD(a)) + ones_in(UPPER(A)))
UNSIGNED(count_leading_zeros, BITS - LENGTH(A))
UNSIGNED(reverse, (T)reversed(WORD(a)) << (BITS - 32) | reversed(UPPER(A)))
INTEGERS(find_top, TOP)
INTEGERS(find_top_shift, TOP == UINT32_MAX ? UINT32_MAX : BITS - 1 - TOP)

OPERATION(find_nth) {
    const int64_t offset = (int64_t)extended(in[2], 32, true);
    if (offset == 0)
        return in[1] < 32 && (in[0] >> in[1] & 1) ? in[1] : UINT32_MAX;
    const int64_t step = offset < 0 ? -1 : 1;
    int64_t left = offset * step;
    for (uint64_t at = in[1]; at < 32; at += (uint64_t)step)
        if ((in[0] >> at & 1) && --left == 0)
            return at;
    return UINT32_MAX;
}

/* ---- Fields ---- */

/* The ISA allows a field's start and length up to 255. Beyond, only the 32-bit forms wrap. */
#define FIELD(word) (BITS == 32 ? (word)&0xff : (word))
/* The low bits of a value, extended as T is. */
#define EXTENDED(value, count) RIGHT(LEFT(value, BITS - (count)), BITS - (count))

INTEGERS(extract_field, EXTENDED(RIGHT(A, FIELD(WORD(b))), AT_MOST(FIELD(WORD(c)), BITS)))
UNSIGNED(insert_field,
         MIX(LEFT(LOW_BITS(FIELD(c->high[lane])), FIELD(WORD(c))), LEFT(A, FIELD(WORD(c))), B))
WORDS(make_mask, LEFT(LOW_BITS(AMOUNT(B)), AMOUNT(A)))
SIGNED_WORDS(extend_field, PUT_WORD, EXTENDED(A, AMOUNT(WORD(b))))

/* bfi has four sources, so its handler gets the start and the length as the halves of one row. */
static void execute_insert(struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes) {
    struct sources in;
    struct row field, out;
    sources_read(warp, instruction, lanes, &in);
    words_copy(field.low, in.rows[2]->low);
    words_copy(field.high, in.rows[3]->low);
    instruction->handle(&out, in.rows[0], in.rows[1], &field, lanes, instruction);
    slot_write_row(warp, instruction->results, lanes, &out);
}

/* ---- prmt ---- */

/* Each nibble picks one of the eight bytes; its top bit asks for that byte's sign instead. */
static ALWAYS_INLINE uint32_t pick_bytes(uint32_t a, uint32_t b, uint32_t selectors) {
    uint32_t result = 0;
    UNROLLED for (uint32_t i = 0; i < 4; i++, selectors >>= 4) {
        const int32_t at_top = (int32_t)((selectors & 4 ? b : a) << 8 * (~selectors & 3));
        result |= (uint32_t)(selectors & 8 ? at_top >> 31 : at_top) >> 24 << 8 * i;
    }
    return result;
}

WORDS(permute, pick_bytes(A, B, C))

/* A mode is four fixed sets of selectors, of which the third source picks one. */
#define PERMUTATION(name, first, second, third, fourth)                                            \
    WORDS(name, pick_bytes(A, B,                                                                   \
                           MIX(-(C >> 1 & 1), fourth##U << 16 | third, second##U << 16 | first) >> \
                               C % 2 * 16))
PERMUTATION(forward4, 0x3210, 0x4321, 0x5432, 0x6543)
PERMUTATION(backward4, 0x5670, 0x6701, 0x7012, 0x0123)
PERMUTATION(replicate8, 0x0000, 0x1111, 0x2222, 0x3333)
PERMUTATION(clamp_left, 0x3210, 0x3211, 0x3222, 0x3333)
PERMUTATION(clamp_right, 0x0000, 0x1110, 0x2210, 0x3210)
PERMUTATION(replicate16, 0x1010, 0x3232, 0x1010, 0x3232)

#define LOGICAL "pred|" SET_BITS "|" SET_INT

const struct semantics BIT_SEMANTICS[] = {
    {"and", LOGICAL, .handlers = &both},
    {"or", LOGICAL, .handlers = &either},
    {"xor", LOGICAL, .handlers = &differ},
    {"not", LOGICAL, .handlers = &complement},
    {"cnot", SET_BITS, .handlers = &is_zero},
    {"lop3", "b32", .handlers = &lookup3, .prepare = prepare_lookup},
    {"lop3", "and|or b32", .handlers = &lookup3, .prepare = prepare_lookup,
     .execute = execute_lookup_and_test},
    {"shl", LOGICAL, .handlers = &shift_left, .prepare = prepare_shift},
    {"shr", LOGICAL, .handlers = &shift_right, .prepare = prepare_shift},
    {"shf", "l clamp|wrap b32", .handlers = &funnel_left},
    {"shf", "r clamp|wrap b32", .handlers = &funnel_right},
    {"popc", SET_BITS, .handlers = &count_ones},
    {"clz", SET_BITS, .handlers = &count_leading_zeros},
    {"bfind", SET_INT, .handlers = &find_top},
    {"bfind", "shiftamt " SET_INT, .handlers = &find_top_shift},
    {"fns", "b32", .compute = find_nth},
    {"brev", SET_BITS, .handlers = &reverse},
    {"bfe", SET_INT, .handlers = &extract_field},
    {"bfi", SET_BITS, .handlers = &insert_field, .execute = execute_insert},
    {"bmsk", "clamp|wrap b32", .handlers = &make_mask},
    {"szext", "clamp|wrap " SET_INT32, .handlers = &extend_field},
    {"prmt", "b32", .handlers = &permute},
    {"prmt", "f4e b32", .handlers = &forward4},
    {"prmt", "b4e b32", .handlers = &backward4},
    {"prmt", "rc8 b32", .handlers = &replicate8},
    {"prmt", "ecl b32", .handlers = &clamp_left},
    {"prmt", "ecr b32", .handlers = &clamp_right},
    {"prmt", "rc16 b32", .handlers = &replicate16},
    {0},
};
