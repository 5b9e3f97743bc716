/* cvt. The host is already rounding in the instruction's direction. */
#include "device/cpu/semantics.h"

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
static uint64_t to_pair(const struct instruction *instruction, const uint64_t *in,
                        const struct float_format *format) {
    const bool packed = instruction->source_type.is_packed;
    const double upper = source(instruction, packed ? in[0] >> 16 : in[0]);
    const double lower = source(instruction, in[!packed]);
    const int bits = 1 + format->exponent_bits + format->fraction_bits;
    return float_result(instruction, format, upper) << bits |
           float_result(instruction, format, lower);
}

static uint64_t from_byte_pair(const struct instruction *instruction, uint64_t bytes,
                               const struct float_format *format) {
    return float_result(instruction, &FORMAT_F16, float_value(format, bytes >> 8)) << 16 |
           float_result(instruction, &FORMAT_F16, float_value(format, bytes));
}

OPERATION(to_halves) {
    return to_pair(instruction, in, instruction->type.format);
}

/* Conversions to the eight-bit formats must say .satfinite, and those from them cannot. */
static uint64_t convert_bytes(const struct instruction *instruction, const uint64_t *in,
                              const struct float_format *format) {
    return instruction->modifiers & MOD_SATFINITE ? to_pair(instruction, in, format)
                                                  : from_byte_pair(instruction, in[0], format);
}

OPERATION(convert_e4m3) {
    return convert_bytes(instruction, in, &FORMAT_E4M3);
}

OPERATION(convert_e5m2) {
    return convert_bytes(instruction, in, &FORMAT_E5M2);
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
#define TO_INTEGER "[" SET_ROUND_INTEGER "] [ftz] [sat] "

const struct semantics CONVERT_SEMANTICS[] = {
    {"cvt", "rna [satfinite] tf32 f32", .compute = to_tf32_away},
    {"cvt", NARROWING "tf32 f32", .compute = to_tf32},
    {"cvt", "sat " SET_ANY_INT " " SET_ANY_INT, .compute = saturate_integer},
    {"cvt", TO_INTEGER SET_ANY_INT " " SCALAR_FLOATS, .compute = float_to_integer},
    {"cvt", NARROWING TO_INTEGER SCALAR_FLOATS " " SET_ANY_INT, .compute = integer_to_float},
    {"cvt", NARROWING TO_INTEGER SCALAR_FLOATS " " SCALAR_FLOATS, .compute = float_to_float},
    {"cvt", NARROWING "f16x2|bf16x2 f32", .compute = to_halves},
    {"cvt", NARROWING "e4m3x2 f32|f16x2", .compute = convert_e4m3},
    {"cvt", NARROWING "e5m2x2 f32|f16x2", .compute = convert_e5m2},
    {"cvt", "rn [relu] f16x2 e4m3x2", .compute = convert_e4m3},
    {"cvt", "rn [relu] f16x2 e5m2x2", .compute = convert_e5m2},
    {"cvt", "pack sat u16|s16|u8|s8|u4|s4|u2|s2 s32 [b32]", .compute = pack_integers},
    {0},
};
