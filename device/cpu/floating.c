/* Floating-point arithmetic. Every format is computed as a double and then rounded: a double is
 * over twice as precise as the others, so for + - * / and sqrt rounding twice changes nothing. */
#include "device/cpu/machine.h"
#include "device/cpu/semantics.h"

#include <fenv.h>
#include <math.h>

static double flushed(const struct float_format *format, double value) {
    return fabs(value) < float_least_normal(format) ? copysign(0, value) : value;
}

/* In a conversion, .ftz is about the f32 side alone, and does nothing on the way to f16. */
static bool flushes(const struct instruction *instruction, const struct float_format *format) {
    if (!(instruction->modifiers & MOD_FTZ))
        return false;
    return instruction->statement->opcode->mnemonic != OP_CVT ||
           (format == &FORMAT_F32 && instruction->type.format != &FORMAT_F16);
}

/* A result is flushed if it is below the normal range after rounding at full precision. */
static bool is_tiny(const struct float_format *format, double value) {
    const double doubled = float_value(format, float_bits(format, 2 * value));
    return fabs(doubled) < 2 * float_least_normal(format);
}

double float_source(const struct instruction *instruction, const struct float_format *format,
                    uint64_t bits) {
    const double value = float_value(format, bits);
    return flushes(instruction, format) ? flushed(format, value) : value;
}

uint64_t float_result(const struct instruction *instruction, const struct float_format *format,
                      double value) {
    const uint32_t modifiers = instruction->modifiers;
    if (modifiers & MOD_SAT)
        value = value > 0 ? fmin(value, 1) : 0;
    if ((modifiers & MOD_RELU) && value <= 0)
        value = 0;
    if ((modifiers & MOD_SATFINITE) && fabs(value) > float_largest(format))
        value = copysign(float_largest(format), value);
    if (flushes(instruction, format) && is_tiny(format, value))
        value = copysign(0, value);
    return float_bits(format, value);
}

static double source(const struct instruction *instruction, uint64_t bits) {
    return float_source(instruction, instruction->type.format, bits);
}

static uint64_t result(const struct instruction *instruction, double value) {
    return float_result(instruction, instruction->type.format, value);
}

/* An operation that is an expression of its sources, A and B. */
#define A source(instruction, in[0])
#define B source(instruction, in[1])
#define FORMULA(name, expression)                                                                  \
    OPERATION(name) {                                                                              \
        return result(instruction, expression);                                                    \
    }

SHARED_OPERATION(compute_float_add) {
    return result(instruction, A + B);
}

FORMULA(subtract, (A - B))
FORMULA(multiply, (A * B))
FORMULA(divide, (A / B))
FORMULA(negate, -A)
FORMULA(absolute, fabs(A))
FORMULA(reciprocal, 1 / A)
FORMULA(root, sqrt(A))
FORMULA(reciprocal_root, 1 / sqrt(A))
FORMULA(sine, sin(A))
FORMULA(cosine, cos(A))
FORMULA(logarithm, log2(A))
FORMULA(power, exp2(A))
FORMULA(hyperbolic_tangent, tanh(A))
/* div.approx multiplies by the reciprocal, which it flushes. */
FORMULA(divide_fast, (A * flushed(&FORMAT_F32, 1 / B)))

/* Rounds to odd: an inexact sum then never lies on a tie of a narrower format. */
static double sticky_sum(double a, double b) {
    const double sum = a + b;
    const double b_part = sum - a;
    const double error = (a - (sum - b_part)) + (b - b_part);
    if (error == 0 || !isfinite(sum) || (float_bits(&FORMAT_F64, sum) & 1))
        return sum;
    return nextafter(sum, copysign(INFINITY, error));
}

/* The product of two narrow numbers is exact, and rounding twice in one direction is harmless. */
OPERATION(fused) {
    const double c = source(instruction, in[2]);
    if (instruction->type.format == &FORMAT_F64)
        return result(instruction, fma(A, B, c));
    if (instruction->type.format == &FORMAT_F32 && !(instruction->modifiers & MOD_FTZ))
        return result(instruction, fmaf((float)A, (float)B, (float)c));
    return result(instruction,
                  instruction->rounding == FE_TONEAREST ? sticky_sum(A * B, c) : A * B + c);
}

/* fma.oob is fma, except for one NaN that tensor maps fill in, and whose bits the ISA keeps back.
 */
static void execute_fused_oob(struct warp *warp, const struct instruction *instruction,
                              uint32_t lanes) {
    uint64_t in[MAX_OPERATION_SOURCES] = {0};
    FOR_EACH_LANE(lane, lanes) {
        read_sources(warp, instruction, lane, in);
        for (uint32_t i = 0; i < instruction->source_count; i++)
            if (isnan(source(instruction, (uint16_t)in[i])) ||
                isnan(source(instruction, in[i] >> 16)))
                fault_unavailable(warp, lane, "unsupported",
                                  "the CPU device cannot run fma.oob on a NaN");
    }
    execute_operation(warp, instruction, lanes);
}

/* In add.f32.f16 and its kin, every source but the last is the narrow type. */
static uint64_t mixed(const struct instruction *instruction, const uint64_t *in,
                      operation *compute) {
    uint64_t wide[MAX_OPERATION_SOURCES] = {in[0], in[1], in[2]};
    for (uint32_t i = 0; i + 1 < instruction->source_count; i++)
        wide[i] = float_bits(&FORMAT_F32, float_value(instruction->source_type.format, in[i]));
    return compute(instruction, wide);
}

#define MIXED(name, compute)                                                                       \
    OPERATION(name) {                                                                              \
        return mixed(instruction, in, compute);                                                    \
    }
MIXED(mixed_add, compute_float_add)
MIXED(mixed_subtract, subtract)
MIXED(mixed_fused, fused)

OPERATION(copy_sign) {
    const uint64_t sign = top_bit(instruction->type.bits);
    return (in[0] & sign) | (in[1] & ~sign);
}

static double extreme_of(const struct instruction *instruction, double a, double b, bool least) {
    if (isnan(a) || isnan(b)) {
        if (instruction->modifiers & MOD_NAN)
            return NAN;
        return isnan(a) ? b : a;
    }
    const bool a_is_less = a < b || (a == b && signbit(a));
    return a_is_less == least ? a : b;
}

static uint64_t extreme(const struct instruction *instruction, const uint64_t *in, bool least) {
    const bool has_third =
        instruction->source_count == 3 && instruction->type.format == &FORMAT_F32;
    const uint64_t sign = top_bit(instruction->type.bits);
    const uint64_t kept = instruction->modifiers & MOD_ABS ? ~sign : UINT64_MAX;
    double value = source(instruction, in[0] & kept);
    for (int i = 1; i < 2 + has_third; i++)
        value = extreme_of(instruction, value, source(instruction, in[i] & kept), least);
    if ((instruction->modifiers & MOD_XORSIGN) && ((in[0] ^ in[1]) & sign))
        value = -value;
    return result(instruction, value);
}

SHARED_OPERATION(compute_float_min) {
    return extreme(instruction, in, true);
}

SHARED_OPERATION(compute_float_max) {
    return extreme(instruction, in, false);
}

#define TEST(name, expression)                                                                     \
    OPERATION(name) {                                                                              \
        return (bool)(expression);                                                                 \
    }
TEST(is_finite, isfinite(A))
TEST(is_infinite, isinf(A))
TEST(is_number, !isnan(A))
TEST(is_not_a_number, isnan(A))
/* To testp, zero is normal. */
TEST(is_subnormal, A != 0 && fabs(A) < float_least_normal(instruction->type.format))
TEST(is_normal, isfinite(A) && !is_subnormal(instruction, in))

#define ARITHMETIC "[" SET_ROUND "] [ftz] [sat|relu] " ALL_FLOATS
#define MIXED_TYPES "[" SET_ROUND "] [sat] f32 f16|bf16"
#define EXTREME "[ftz] [NaN] [xorsign] [abs] " ALL_FLOATS
/* The GPU approximates these; here they are as exact as the host's libm. */
#define APPROXIMATE "[approx] [ftz] " ALL_FLOATS

const struct semantics FLOAT_SEMANTICS[] = {
    {"add", ARITHMETIC, .compute = compute_float_add},
    {"sub", ARITHMETIC, .compute = subtract},
    {"mul", ARITHMETIC, .compute = multiply},
    {"fma|mad", ARITHMETIC, .compute = fused},
    {"fma", "oob " ARITHMETIC, .compute = fused, .execute = execute_fused_oob},
    {"add", MIXED_TYPES, .compute = mixed_add},
    {"sub", MIXED_TYPES, .compute = mixed_subtract},
    {"fma", MIXED_TYPES, .compute = mixed_fused},
    {"div", "[full] " ARITHMETIC, .compute = divide},
    {"rcp", "[approx] " ARITHMETIC, .compute = reciprocal},
    {"sqrt", "[approx] " ARITHMETIC, .compute = root},
    {"neg", "[ftz] " ALL_FLOATS, .compute = negate},
    {"abs", "[ftz] " ALL_FLOATS, .compute = absolute},
    {"copysign", FLOATS, .compute = copy_sign},
    {"min", EXTREME, .compute = compute_float_min},
    {"max", EXTREME, .compute = compute_float_max},
    {"testp", "finite " FLOATS, .compute = is_finite},
    {"testp", "infinite " FLOATS, .compute = is_infinite},
    {"testp", "number " FLOATS, .compute = is_number},
    {"testp", "notanumber " FLOATS, .compute = is_not_a_number},
    {"testp", "normal " FLOATS, .compute = is_normal},
    {"testp", "subnormal " FLOATS, .compute = is_subnormal},
    {"div", APPROXIMATE, .compute = divide_fast},
    {"rsqrt", APPROXIMATE, .compute = reciprocal_root},
    {"sin", APPROXIMATE, .compute = sine},
    {"cos", APPROXIMATE, .compute = cosine},
    {"lg2", APPROXIMATE, .compute = logarithm},
    {"ex2", APPROXIMATE, .compute = power},
    {"tanh", APPROXIMATE, .compute = hyperbolic_tangent},
    {0},
};
