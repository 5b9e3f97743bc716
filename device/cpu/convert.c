/* cvt. The host is already rounding in the instruction's direction. */
#include "device/cpu/numbers.h"
#include "device/cpu/semantics.h"

/* ---- From integers ---- */

/* The result's slot cuts the value to size. */
BY_LANE(extend) {
    const uint32_t kept = instruction->source_type.bits == 64 ? UINT32_MAX : 0;
    const uint32_t sign = (uint32_t)instruction->source_type.is_signed & ~kept;
    result->high[lane] = (a->high[lane] & kept) | -(WORD(a) >> 31 & sign);
    PUT_WORD(WORD(a));
}

static const struct handlers resize = {.general = extend};

static ALWAYS_INLINE uint64_t clamped(uint64_t value, bool was_signed, const struct scalar *type) {
    const uint64_t largest = low_bits(type->bits - type->is_signed);
    const uint64_t least = type->is_signed ? ~largest : 0;
    if (!was_signed || (int64_t)value >= 0)
        return value < largest ? value : largest;
    return (int64_t)value > (int64_t)least ? value : least;
}

GENERAL(saturate_integer) {
    const bool is_signed = instruction->source_type.is_signed;
    const uint32_t bits = instruction->source_type.bits;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        PUT_LONG(clamped(extended(LONG(a), bits, is_signed), is_signed, &instruction->type));
}

static ALWAYS_INLINE uint32_t packed(const struct scalar *type, uint32_t above, uint32_t value) {
    return above * (uint32_t)(low_bits(type->bits) + 1) |
           (uint32_t)(clamped(extended(value, 32, true), true, type) & low_bits(type->bits));
}

WORDS(pack_integers, packed(&instruction->type, packed(&instruction->type, C, A), B))

/* Unless the result is an f64, bits that a double cannot hold are folded into one, so that only
 * the last step rounds. */
static ALWAYS_INLINE double long_as_double(uint32_t high, uint32_t low, uint32_t sign,
                                           uint32_t lost) {
    const bool is_large = high + (sign >> 10) >= UINT32_C(1) << (sign ? 22 : 21);
    const uint32_t folded = is_large ? (low | ((low & lost) + lost)) & ~lost : low;
    const double upper = (int32_t)(high ^ sign ^ 0x80000000) + (double)(sign ^ 0x80000000);
    return high | low ? upper * 0x1p32 + folded : 0;
}

GENERAL(integer_to_float) {
    const struct scalar *from = &instruction->source_type;
    double values[WARP_SIZE];
    if (from->bits == 64) {
        const uint32_t sign = (uint32_t)from->is_signed << 31;
        const uint32_t lost = instruction->type.format == &FORMAT_F64 ? 0 : 0x7ff;
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            values[lane] = long_as_double(a->high[lane], WORD(a), sign, lost);
    } else if (from->is_signed) {
        FOR_ALL_LANES(lane) {
            values[lane] = (int32_t)WORD(a);
        }
    } else {
        /* When rounding down, a C compiler's conversion of an unsigned 0 can give -0. */
        FOR_ALL_LANES(lane) {
            values[lane] = fabs((int32_t)(WORD(a) ^ 0x80000000) + 0x1p31);
        }
    }
    numbers_write(instruction, &instruction->type, values, 0, result);
}

/* ---- From floats ---- */

static ALWAYS_INLINE void read_source(const struct instruction *instruction, const struct row *row,
                                      double *values) {
    numbers_read(instruction, &instruction->source_type, row, 0, values);
    if (instruction->modifiers & MOD_ROUND_INTEGER) {
        FOR_ALL_LANES(lane) {
            values[lane] = nearbyint(values[lane]);
        }
    }
}

GENERAL(float_to_float) {
    double values[WARP_SIZE];
    read_source(instruction, a, values);
    numbers_write(instruction, &instruction->type, values, 0, result);
}

/* The low word of an integer of up to 51 bits. */
static ALWAYS_INLINE uint32_t word_of(double integer) {
    return (uint32_t)f64_bits(integer + 0x1.8p52);
}

GENERAL(float_to_integer) {
    const struct scalar *type = &instruction->type;
    const double beyond = power_of_two((int32_t)type->bits - type->is_signed);
    const double least = type->is_signed ? -beyond : 0;
    const bool is_wide = type->bits == 64 || instruction->source_type.bits == 64;
    const double instead_of_nan = !is_wide ? 0 : type->is_signed ? least : beyond / 2;
    double values[WARP_SIZE];
    read_source(instruction, a, values);
    FOR_ALL_LANES(lane) {
        const double value = isnan(values[lane]) ? instead_of_nan : values[lane];
        values[lane] = value < least ? least : value < beyond ? value : beyond;
    }
    if (type->bits < 64) {
        FOR_ALL_LANES(lane) {
            PUT_WORD(word_of(values[lane] < beyond ? values[lane] : beyond - 1));
        }
        return;
    }
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++) {
        const double high = floor(values[lane] * 0x1p-32);
        const uint64_t whole =
            (uint64_t)word_of(high) << 32 | word_of(values[lane] - high * 0x1p32);
        PUT_LONG(whole - (values[lane] == beyond));
    }
}

#define TF32_UNUSED_BITS 13

GENERAL(to_tf32) {
    float_to_float_rows(result, a, b, c, lanes, instruction);
    FOR_ALL_LANES(lane) {
        PUT_WORD(WORD(result) << TF32_UNUSED_BITS);
    }
}

/* Ties go away from zero. A NaN is merely cut short, which can make it an infinity. */
static ALWAYS_INLINE uint32_t tf32_away(uint32_t bits, bool saturates) {
    const uint32_t step = UINT32_C(1) << TF32_UNUSED_BITS;
    bits = (bits + (fabsf(f32_of(bits)) < INFINITY ? step / 2 : 0)) & -step;
    return bits - (fabsf(f32_of(bits)) == INFINITY ? saturates * step : 0);
}

WORDS(to_tf32_away, tf32_away(A, instruction->modifiers &MOD_SATFINITE))

/* Two f32 sources, of which the first goes to the upper half, or the halves of a packed one. */
static void read_pair(const struct instruction *instruction, const struct row *a,
                      const struct row *b, double values[2][WARP_SIZE]) {
    const struct scalar *type = &instruction->source_type;
    numbers_read(instruction, type, type->is_packed ? a : b, 0, values[0]);
    numbers_read(instruction, type, a, type->is_packed, values[1]);
}

GENERAL(to_pair) {
    double values[2][WARP_SIZE];
    read_pair(instruction, a, b, values);
    for (uint32_t element = 0; element < 2; element++)
        numbers_write(instruction, &instruction->type, values[element], element, result);
}

/* A ue8m0 is an exponent alone, from 2^-127 to 2^127, or NaN. */
enum { SCALE_BIAS = 127, SCALE_NAN = 255 };

static uint32_t scale_bits(const struct instruction *instruction, double value) {
    if (isnan(value))
        return SCALE_NAN;
    const double magnitude =
        fmin(fmax(fabs(value), ldexp(1, -SCALE_BIAS)), ldexp(1, SCALE_BIAS + 1));
    int exponent = ilogb(magnitude);
    exponent += instruction->rounding == FE_UPWARD && magnitude > ldexp(1, exponent);
    exponent -= exponent > SCALE_BIAS && (instruction->modifiers & MOD_SATFINITE);
    return (uint32_t)(exponent + SCALE_BIAS);
}

GENERAL(to_scales) {
    double values[2][WARP_SIZE];
    read_pair(instruction, a, b, values);
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        PUT_WORD(scale_bits(instruction, values[1][lane]) << 8 |
                 scale_bits(instruction, values[0][lane]));
}

static uint64_t from_scale(uint8_t bits) {
    return float_bits(&FORMAT_BF16, bits == SCALE_NAN ? NAN : ldexp(1, bits - SCALE_BIAS));
}

WORDS(from_scales, from_scale((uint8_t)(A >> 8)) << 16 | from_scale((uint8_t)A))

#define SCALAR_FLOATS FLOATS "|f16|bf16"
#define NARROWING "[" SET_ROUND "] [relu] [satfinite] "
#define PAIRS "f16x2|bf16x2|" SET_FP8X2 "|" SET_FP6_FP4_X2
#define TO_INTEGER "[" SET_ROUND_INTEGER "] [ftz] [sat] "

const struct semantics CONVERT_SEMANTICS[] = {
    {"cvt", "rna [satfinite] tf32 f32", .handlers = &to_tf32_away},
    {"cvt", NARROWING "tf32 f32", .handlers = &to_tf32},
    {"cvt", SET_ANY_INT " " SET_ANY_INT, .handlers = &resize},
    {"cvt", "sat " SET_ANY_INT " " SET_ANY_INT, .handlers = &saturate_integer},
    {"cvt", TO_INTEGER SET_ANY_INT " " SCALAR_FLOATS, .handlers = &float_to_integer},
    {"cvt", NARROWING TO_INTEGER SCALAR_FLOATS " " SET_ANY_INT, .handlers = &integer_to_float},
    {"cvt", NARROWING TO_INTEGER SCALAR_FLOATS " " SCALAR_FLOATS, .handlers = &float_to_float},
    {"cvt", NARROWING PAIRS " f32|" PAIRS, .handlers = &to_pair},
    {"cvt", NARROWING "ue8m0x2 f32|bf16x2", .handlers = &to_scales},
    {"cvt", "rn bf16x2 ue8m0x2", .handlers = &from_scales},
    {"cvt", "pack sat u16|s16|u8|s8|u4|s4|u2|s2 s32 [b32]", .handlers = &pack_integers},
    {0},
};
