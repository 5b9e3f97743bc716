/* The instructions that kernels run most, for all 32 lanes at once. Idle lanes compute too, and
 * their results are dropped. With any other modifier, such as .sat or .rz, an opcode goes on to the
 * general row in another file. */
#include "device/cpu/machine.h"
#include "device/cpu/semantics.h"

#include <float.h>
#include <math.h>

#define F32_SIGN UINT32_C(0x80000000)
#define F32_INFINITY 0x7f800000
#define F32_NAN UINT32_C(0x7fffffff)

/* Executors whose result is an expression of the first `count` of the sources A, B and C: for
 * values of up to 32 bits, and of 64. */
#define EXECUTOR(name)                                                                             \
    static void name(struct warp *warp, const struct instruction *instruction, uint32_t lanes)
#define WORDS(name, count, expression)                                                             \
    EXECUTOR(name##_words) {                                                                       \
        uint32_t buffers[count][WARP_SIZE], out[WARP_SIZE];                                        \
        const uint32_t *in[count];                                                                 \
        UNROLLED for (uint32_t i = 0; i < (count); i++) in[i] =                                    \
            slot_words(warp, &instruction->sources[i], buffers[i]);                                \
        FOR_ALL_LANES(lane) {                                                                      \
            out[lane] = (expression);                                                              \
        }                                                                                          \
        slot_write_words(warp, instruction->results, lanes, out);                                  \
    }
#define LONGS(name, count, expression)                                                             \
    EXECUTOR(name##_longs) {                                                                       \
        uint64_t in[count][WARP_SIZE], out[WARP_SIZE];                                             \
        for (uint32_t i = 0; i < (count); i++)                                                     \
            slot_read_longs(warp, &instruction->sources[i], in[i]);                                \
        FOR_ALL_LANES(lane) {                                                                      \
            out[lane] = (expression);                                                              \
        }                                                                                          \
        slot_write_longs(warp, instruction->results, lanes, out);                                  \
    }
/* Quicker for 64 bits: the expression on each half, and a carry from the LOW halves. */
#define HALVES_OF(name, count, expression, carry)                                                  \
    EXECUTOR(name##_halves) {                                                                      \
        struct row buffers[count], out;                                                            \
        const uint32_t *low[count], *high[count];                                                  \
        UNROLLED for (uint32_t i = 0; i < (count); i++) {                                          \
            const struct row *row = slot_halves(warp, &instruction->sources[i], &buffers[i]);      \
            low[i] = row->low;                                                                     \
            high[i] = row->high;                                                                   \
        }                                                                                          \
        FOR_ALL_LANES(lane) {                                                                      \
            const uint32_t *const *in = low;                                                       \
            out.low[lane] = (expression);                                                          \
            in = high;                                                                             \
            out.high[lane] = (expression) + (carry);                                               \
        }                                                                                          \
        words_merge(slot_row(warp, instruction->results)->low, lanes, out.low);                    \
        words_merge(slot_row(warp, instruction->results)->high, lanes, out.high);                  \
    }
#define LOW(source) low[source][lane]
#define A in[0][lane]
#define B in[1][lane]
#define C in[2][lane]
#define BOTH(name, count, expression) WORDS(name, count, expression) LONGS(name, count, expression)
#define CARRIED(name, count, expression, carry)                                                    \
    WORDS(name, count, expression) HALVES_OF(name, count, expression, carry)

CARRIED(copy, 1, A, 0)
LONGS(copy, 1, A)
CARRIED(add, 2, A + B, LOW(0) + LOW(1) < LOW(0))
CARRIED(subtract, 2, A - B, -(uint32_t)(LOW(0) < LOW(1)))
BOTH(multiply, 2, (A * B))
BOTH(multiply_add, 3, (A * B + C))
CARRIED(and, 2, (A & B), 0)
CARRIED(or, 2, A | B, 0)
CARRIED(xor, 2, A ^ B, 0)
BOTH(select, 3, B ^ ((A ^ B) & -C))
WORDS(not, 1, ~A)
WORDS(left, 2, B < 32 ? A << B : 0)
LONGS(left, 2, B < 64 ? A << B : 0)
WORDS(right, 2, B < 32 ? A >> B : 0)
LONGS(right, 2, B < 64 ? A >> B : 0)
WORDS(signed_right, 2, (uint32_t)((int32_t)A >> (B < 32 ? B : 31)))
WORDS(min, 2, A < B ? A : B)
WORDS(max, 2, A < B ? B : A)
WORDS(signed_min, 2, (int32_t)A < (int32_t)B ? A : B)
WORDS(signed_max, 2, (int32_t)A < (int32_t)B ? B : A)

/* ---- f32 ---- */

union f32 {
    float value;
    uint32_t bits;
};

static inline float number(uint32_t bits) {
    return (union f32){.bits = bits}.value;
}

/* A GPU's arithmetic gives one NaN only. */
static inline uint32_t bits_of(float value) {
    const uint32_t bits = (union f32){.value = value}.bits;
    return (int32_t)(bits & ~F32_SIGN) > F32_INFINITY ? F32_NAN : bits;
}

WORDS(float_add, 2, bits_of(number(A) + number(B)))
WORDS(float_subtract, 2, bits_of(number(A) - number(B)))
WORDS(float_multiply, 2, bits_of(number(A) * number(B)))

/* The product is exact as a double. Rounding the sum first to a double and then to a float can go
 * wrong only if the double lies halfway between two floats, or below the normal ones. */
static void fused_words(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    enum { DROPPED_BITS = DBL_MANT_DIG - FLT_MANT_DIG, HALFWAY = 1 << (DROPPED_BITS - 1) };
    uint32_t in[3][WARP_SIZE], out[WARP_SIZE], doubtful = 0;
    for (uint32_t i = 0; i < 3; i++)
        slot_read_words(warp, &instruction->sources[i], in[i]);
    FOR_ALL_LANES(lane) {
        const union {
            double value;
            uint64_t bits;
        } sum = {(double)number(A) * number(B) + number(C)};
        out[lane] = bits_of((float)sum.value);
        const uint32_t is_halfway = ((uint32_t)sum.bits & (2 * HALFWAY - 1)) == HALFWAY;
        const uint32_t is_tiny = ((out[lane] & ~F32_SIGN) <= bits_of(FLT_MIN)) &
                                 (((uint32_t)(sum.bits >> 32) & ~F32_SIGN) != 0);
        doubtful |= -(is_halfway | is_tiny) & lane_bit_in_table(lane);
    }
    FOR_EACH_LANE(lane, doubtful & lanes) {
        out[lane] = bits_of(fmaf(number(A), number(B), number(C)));
    }
    slot_write_words(warp, instruction->results, lanes, out);
}

/* ---- setp ---- */

static inline uint32_t holds(uint32_t relations, bool less, bool equal, bool greater) {
    const uint32_t found = (-(uint32_t)less & LESS) | (-(uint32_t)equal & EQUAL) |
                           (-(uint32_t)greater & GREATER) |
                           (-(uint32_t) !(less | equal | greater) & UNORDERED);
    return (found & relations) != 0;
}

#define HOLDS(a, b) holds(instruction->relations, (a) < (b), (a) == (b), (a) > (b))
BOTH(compare, 2, HOLDS(A, B))
WORDS(signed_compare, 2, HOLDS((int32_t)A, (int32_t)B))
LONGS(signed_compare, 2, HOLDS((int64_t)A, (int64_t)B))
WORDS(float_compare, 2, HOLDS(number(A), number(B)))

/* The forms with p|q, and the moves that pack or unpack, look the same up to their operands. */
static void leave_pairs(struct arena *arena, const struct body *body,
                        struct instruction *instruction) {
    (void)arena;
    (void)body;
    if (statement_is(instruction->statement, OP_SETP) && instruction->result_count > 1)
        instruction->execute = execute_set_predicate;
    if (statement_is(instruction->statement, OP_MOV) &&
        instruction->result_count + instruction->source_count > 2)
        instruction->execute = execute_move;
}

#define SIGNED "s16|s32"
#define UNSIGNED "b16|b32|u16|u32"
#define WORD "pred|" SIGNED "|" UNSIGNED
#define LONG "b64|u64|s64"
#define TEST SET_UNSIGNED_TEST "|" SET_FLOAT_TEST " "

const struct semantics VECTOR_SEMANTICS[] = {
    {"mov", WORD "|f32", .execute = copy_words, .prepare = leave_pairs},
    {"mov", LONG "|f64", .execute = copy_halves, .prepare = leave_pairs},
    {"cvt", "u64|s64 " SET_ANY_INT, .execute = copy_halves},
    {"cvt", SET_ANY_INT " " SET_ANY_INT, .execute = copy_longs},
    {"cvta", "[to] global u64", .execute = copy_halves},
    {"add", WORD, .execute = add_words},
    {"add", LONG, .execute = add_halves},
    {"sub", WORD, .execute = subtract_words},
    {"sub", LONG, .execute = subtract_halves},
    {"mul", "lo " WORD, .execute = multiply_words},
    {"mul", "lo|wide " SET_INT, .execute = multiply_longs},
    {"mad", "lo " WORD, .execute = multiply_add_words},
    {"mad", "lo|wide " SET_INT, .execute = multiply_add_longs},
    {"and", WORD, .execute = and_words},
    {"and", LONG, .execute = and_halves},
    {"or", WORD, .execute = or_words},
    {"or", LONG, .execute = or_halves},
    {"xor", WORD, .execute = xor_words},
    {"xor", LONG, .execute = xor_halves},
    {"not", WORD, .execute = not_words},
    {"selp", WORD "|f32", .execute = select_words},
    {"selp", LONG "|f64", .execute = select_longs},
    {"shl", WORD, .execute = left_words},
    {"shl", LONG, .execute = left_longs},
    {"shr", UNSIGNED, .execute = right_words},
    {"shr", "b64|u64", .execute = right_longs},
    {"shr", SIGNED, .execute = signed_right_words},
    {"min", UNSIGNED, .execute = min_words},
    {"max", UNSIGNED, .execute = max_words},
    {"min", SIGNED, .execute = signed_min_words},
    {"max", SIGNED, .execute = signed_max_words},
    {"add", "[rn] f32", .execute = float_add_words},
    {"sub", "[rn] f32", .execute = float_subtract_words},
    {"mul", "[rn] f32", .execute = float_multiply_words},
    {"fma|mad", "rn f32", .execute = fused_words},
    {"setp", TEST UNSIGNED, .execute = compare_words, .prepare = leave_pairs},
    {"setp", TEST SIGNED, .execute = signed_compare_words, .prepare = leave_pairs},
    {"setp", TEST "b64|u64", .execute = compare_longs, .prepare = leave_pairs},
    {"setp", TEST "s64", .execute = signed_compare_longs, .prepare = leave_pairs},
    {"setp", TEST "f32", .execute = float_compare_words, .prepare = leave_pairs},
    {0},
};
