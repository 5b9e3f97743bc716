/* cvt. The host is already rounding in the instruction's direction. */
#include "device/cpu/semantics.h"

#include <fenv.h>
#include <math.h>

static uint64_t largest_of(uint32_t bits, bool is_signed) {
    return low_bits(bits - is_signed);
}

static uint64_t clamped(uint64_t value, bool was_signed, uint32_t bits, bool is_signed) {
    const uint64_t largest = largest_of(bits, is_signed);
    if (!was_signed || (int64_t)value >= 0)
        return value < largest ? value : largest;
    if (!is_signed)
        return 0;
    return value > ~largest ? value : ~largest;
}

static double source(const struct instruction *instruction, uint64_t bits) {
    return float_source(instruction, instruction->source_type.format, bits);
}

OPERATION(saturate_integer) {
    return clamped(in[0], instruction->source_type.is_signed, instruction->type.bits,
                   instruction->type.is_signed);
}

OPERATION(integer_to_float) {
    const bool negative = instruction->source_type.is_signed && (int64_t)in[0] < 0;
    uint64_t magnitude = negative ? -in[0] : in[0];
    /* Bits that a double cannot hold are folded into one, so that only the last step rounds. */
    if (instruction->type.format != &FORMAT_F64 && magnitude >> 53 && magnitude & low_bits(11))
        magnitude = (magnitude & ~low_bits(11)) | UINT64_C(1) << 11;
    const double high = ldexp((uint32_t)(magnitude >> 32), 32);
    const double low = (uint32_t)magnitude;
    const double sign = negative ? -1 : 1;
    return float_result(instruction, instruction->type.format, sign * high + sign * low);
}

OPERATION(float_to_integer) {
    const struct scalar *type = &instruction->type;
    const double value = nearbyint(source(instruction, in[0]));
    const uint64_t largest = largest_of(type->bits, type->is_signed);
    const double beyond = ldexp(1, (int)type->bits - type->is_signed);
    if (isnan(value))
        return type->bits == 64 || instruction->source_type.bits == 64 ? top_bit(type->bits) : 0;
    if (value >= beyond)
        return largest;
    if (value >= 0)
        return (uint64_t)value;
    if (!type->is_signed)
        return 0;
    return value <= -beyond ? ~largest : (uint64_t)(int64_t)value;
}

OPERATION(float_to_float) {
    const double value = source(instruction, in[0]);
    return float_result(instruction, instruction->type.format,
                        instruction->modifiers & MOD_ROUND_INTEGER ? nearbyint(value) : value);
}

#define TF32_UNUSED_BITS 13

OPERATION(to_tf32) {
    return float_result(instruction, &FORMAT_TF32, source(instruction, in[0])) << TF32_UNUSED_BITS;
}

/* Ties go away from zero. A NaN is merely cut short, which can make it an infinity. */
OPERATION(to_tf32_away) {
    const uint64_t step = UINT64_C(1) << TF32_UNUSED_BITS;
    const uint64_t bits = (in[0] + (isfinite(source(instruction, in[0])) ? step / 2 : 0)) & -step;
    const bool saturates = instruction->modifiers & MOD_SATFINITE;
    return saturates && isinf(source(instruction, bits)) ? bits - step : bits;
}

/* Two f32 sources, or the halves of one packed source; the first goes to the upper half. */
static double half_source(const struct instruction *instruction, const uint64_t *in, bool upper) {
    if (!instruction->source_type.is_packed)
        return source(instruction, in[!upper]);
    return source(instruction, upper ? in[0] >> instruction->source_type.bits : in[0]);
}

OPERATION(to_pair) {
    const struct scalar *type = &instruction->type;
    return float_result(instruction, type->format, half_source(instruction, in, true))
               << type->bits |
           float_result(instruction, type->format, half_source(instruction, in, false));
}

/* A ue8m0 is an exponent alone, from 2^-127 to 2^127, or NaN. */
enum { SCALE_BIAS = 127, SCALE_NAN = 255 };

static uint64_t scale_bits(const struct instruction *instruction, double value) {
    if (isnan(value))
        return SCALE_NAN;
    const double magnitude =
        fmin(fmax(fabs(value), ldexp(1, -SCALE_BIAS)), ldexp(1, SCALE_BIAS + 1));
    int exponent = ilogb(magnitude);
    exponent += instruction->rounding == FE_UPWARD && magnitude > ldexp(1, exponent);
    exponent -= exponent > SCALE_BIAS && (instruction->modifiers & MOD_SATFINITE);
    return (uint64_t)exponent + SCALE_BIAS;
}

OPERATION(to_scales) {
    return scale_bits(instruction, half_source(instruction, in, true)) << 8 |
           scale_bits(instruction, half_source(instruction, in, false));
}

static uint64_t from_scale(uint8_t bits) {
    return float_bits(&FORMAT_BF16, bits == SCALE_NAN ? NAN : ldexp(1, bits - SCALE_BIAS));
}

OPERATION(from_scales) {
    return from_scale((uint8_t)(in[0] >> 8)) << 16 | from_scale((uint8_t)in[0]);
}

OPERATION(pack_integers) {
    const struct scalar *type = &instruction->type;
    uint64_t result = in[2];
    for (int i = 0; i < 2; i++)
        result = result << type->bits |
                 (clamped(in[i], true, type->bits, type->is_signed) & low_bits(type->bits));
    return result;
}

#define SCALAR_FLOATS FLOATS "|f16|bf16"
#define NARROWING "[" SET_ROUND "] [relu] [satfinite] "
#define PAIRS "f16x2|bf16x2|" SET_FP8X2 "|" SET_FP6_FP4_X2
#define TO_INTEGER "[" SET_ROUND_INTEGER "] [ftz] [sat] "

const struct semantics CONVERT_SEMANTICS[] = {
    {"cvt", "rna [satfinite] tf32 f32", .compute = to_tf32_away},
    {"cvt", NARROWING "tf32 f32", .compute = to_tf32},
    {"cvt", "sat " SET_ANY_INT " " SET_ANY_INT, .compute = saturate_integer},
    {"cvt", TO_INTEGER SET_ANY_INT " " SCALAR_FLOATS, .compute = float_to_integer},
    {"cvt", NARROWING TO_INTEGER SCALAR_FLOATS " " SET_ANY_INT, .compute = integer_to_float},
    {"cvt", NARROWING TO_INTEGER SCALAR_FLOATS " " SCALAR_FLOATS, .compute = float_to_float},
    {"cvt", NARROWING PAIRS " f32|" PAIRS, .compute = to_pair},
    {"cvt", NARROWING "ue8m0x2 f32|bf16x2", .compute = to_scales},
    {"cvt", "rn bf16x2 ue8m0x2", .compute = from_scales},
    {"cvt", "pack sat u16|s16|u8|s8|u4|s4|u2|s2 s32 [b32]", .compute = pack_integers},
    {0},
};
