/* Floating-point arithmetic. f32 and f64 use the host's own. The other formats, and results that
 * are saturated, are computed as doubles and then rounded. */
#include "device/cpu/machine.h"
#include "device/cpu/numbers.h"
#include "device/cpu/semantics.h"

#include <tgmath.h>

#define PUT_F32(...) PUT_WORD(f32_result(__VA_ARGS__))
#define PUT_F64(...) PUT_LONG(f64_bits(__VA_ARGS__))

/* Under .ftz, a result that was rounded up to the least normal number may still count as below it.
 * That case is computed again in doubles. */
static ALWAYS_INLINE bool flush_unless_doubtful(struct row *result, const struct row *unflushed) {
    uint32_t doubtful = 0;
    FOR_ALL_LANES(lane) {
        doubtful |= fabsf(F32(unflushed)) == FLT_MIN;
    }
    if (doubtful)
        return false;
    INDEPENDENT FOR_ALL_LANES(lane) {
        PUT_WORD(f32_bits(F32_FTZ(unflushed)));
    }
    return true;
}

/* `general` is the expression for formats narrower than its doubles. */
#define FLOATS_WITH(name, general_expression, ...)                                                 \
    LANEWISE(name##_f32, float, F32, PUT_F32, __VA_ARGS__)                                         \
    LANEWISE(name##_unflushed, float, F32_FTZ, PUT_F32, __VA_ARGS__)                               \
    LANEWISE(name##_f64, double, F64, PUT_F64, __VA_ARGS__)                                        \
    ON_DOUBLES(name##_doubles, general_expression)                                                 \
    static HANDLER(name##_ftz) {                                                                   \
        struct row unflushed;                                                                      \
        name##_unflushed(&unflushed, a, b, c, lanes, instruction);                                 \
        if (!flush_unless_doubtful(result, &unflushed))                                            \
            floats_by_elements(result, a, b, c, lanes, instruction);                               \
    }                                                                                              \
    static const struct handlers name = {{[AS_F32] = name##_f32, name##_ftz, name##_f64},          \
                                         floats_by_elements,                                       \
                                         .on_doubles = name##_doubles};
#define ALL_FORMATS(name, ...) FLOATS_WITH(name, (__VA_ARGS__), __VA_ARGS__)
#define DOUBLES(name, ...)                                                                         \
    ON_DOUBLES(name##_doubles, __VA_ARGS__)                                                        \
    static const struct handlers name = {.general = floats_by_elements,                            \
                                         .on_doubles = name##_doubles};

/* The product of two narrow numbers is exact. Their sum is rounded to odd, so that an inexact one
 * never lies on a tie of the narrower format. Rounding twice in one direction is harmless. */
static ALWAYS_INLINE double narrow_sum(double a, double b, uint64_t is_to_nearest) {
    const double sum = a + b, b_part = sum - a;
    const double error = (a - (sum - b_part)) + (b - b_part);
    const uint64_t inexact = fabs(error) > 0 ? is_to_nearest : 0;
    const uint64_t is_too_far = (f64_bits(error) ^ f64_bits(sum)) >> 63 & inexact;
    return f64_of((f64_bits(sum) - is_too_far) | inexact);
}

static ALWAYS_INLINE double flushed_as_f32(double value) {
    return fabs(value) < FLT_MIN ? copysign(0.0, value) : value;
}

#define SPREADS_NAN ((instruction->modifiers & MOD_NAN) != 0)

ALL_FORMATS(add, A + B)
ALL_FORMATS(subtract, A - B)
ALL_FORMATS(multiply, (A * B))
FLOATS_WITH(fused, narrow_sum(A *B, C, instruction->rounding == FE_TONEAREST), fma(A, B, C))
ALL_FORMATS(divide, A / B)
ALL_FORMATS(reciprocal, 1 / A)
ALL_FORMATS(root, sqrt(A))
ALL_FORMATS(negate, -A)
ALL_FORMATS(absolute, fabs(A))
ALL_FORMATS(minimum, FLOAT_EXTREME(A, B, true, SPREADS_NAN))
ALL_FORMATS(maximum, FLOAT_EXTREME(A, B, false, SPREADS_NAN))
DOUBLES(reciprocal_root, 1 / sqrt(A))
/* div.approx multiplies by the reciprocal, which it flushes. */
DOUBLES(divide_fast, (A * flushed_as_f32(1 / B)))
UNSIGNED(copy_sign, (B & (T)-1 >> 1) | (A & ~((T)-1 >> 1)))

/* With .abs, .xorsign or a third source. Where there are two, C is B again. */
static double extreme_of_three(const struct instruction *instruction, double a, double b,
                               double c) {
    const bool least = statement_is(instruction->statement, OP_MIN);
    const bool negates = (instruction->modifiers & MOD_XORSIGN) && !signbit(a) != !signbit(b);
    if (instruction->modifiers & MOD_ABS)
        a = fabs(a), b = fabs(b), c = fabs(c);
    a = FLOAT_EXTREME(a, b, least, SPREADS_NAN);
    a = FLOAT_EXTREME(a, c, least, SPREADS_NAN);
    return negates ? -a : a;
}

DOUBLES(extreme, extreme_of_three(instruction, A, B, C))

static PREPARER(prepare_extreme) {
    if (instruction->source_count == 3 || (instruction->modifiers & (MOD_ABS | MOD_XORSIGN))) {
        instruction->handlers = &extreme;
        instruction->handle = floats_by_elements;
    }
}

/* fma.oob is fma, except for one NaN that tensor maps fill in, whose bits the ISA does not give. */
static void execute_fused_oob(struct warp *warp, const struct instruction *instruction,
                              uint32_t lanes) {
    uint64_t in[MAX_OPERATION_SOURCES] = {0};
    FOR_EACH_LANE(lane, lanes) {
        read_sources(warp, instruction, lane, in);
        for (uint32_t i = 0; i < instruction->source_count; i++)
            if (isnan(float_value(instruction->type.format, in[i])) ||
                isnan(float_value(instruction->type.format, in[i] >> 16)))
                fault_unavailable(warp, lane, "unsupported",
                                  "the CPU device cannot run fma.oob on a NaN");
    }
    execute_handler(warp, instruction, lanes);
}

#define TEST(name, ...)                                                                            \
    LANEWISE(name##_u32, float, F32, PUT_WORD, __VA_ARGS__)                                        \
    LANEWISE(name##_u64, double, F64, PUT_WORD, __VA_ARGS__)                                       \
    static const struct handlers name = {BY_SIZE(name)};
/* To testp, zero is normal. */
#define IS_SUBNORMAL ((A != 0) & (fabs(A) < (T)(BITS == 32 ? FLT_MIN : DBL_MIN)))

TEST(is_finite, fabs(A) < INFINITY)
TEST(is_infinite, fabs(A) == INFINITY)
TEST(is_number, !isnan(A))
TEST(is_not_a_number, isnan(A) != 0)
TEST(is_subnormal, IS_SUBNORMAL)
TEST(is_normal, fabs(A) < INFINITY && !IS_SUBNORMAL)

#define ARITHMETIC "[" SET_ROUND "] [ftz] [sat|relu] " ALL_FLOATS
#define MIXED_TYPES "[" SET_ROUND "] [sat] f32 f16|bf16"
#define EXTREME "[ftz] [NaN] [xorsign] [abs] " ALL_FLOATS
/* The GPU approximates these; here they are as exact as the host's libm. */
#define APPROXIMATE "[approx] [ftz] " ALL_FLOATS

const struct semantics FLOAT_SEMANTICS[] = {
    {"add", ARITHMETIC, .handlers = &add},
    {"sub", ARITHMETIC, .handlers = &subtract},
    {"mul", ARITHMETIC, .handlers = &multiply},
    {"fma|mad", ARITHMETIC, .handlers = &fused},
    {"fma", "oob " ARITHMETIC, .handlers = &fused, .execute = execute_fused_oob},
    {"add", MIXED_TYPES, .handlers = &add},
    {"sub", MIXED_TYPES, .handlers = &subtract},
    {"fma", MIXED_TYPES, .handlers = &fused},
    {"div", "[full] " ARITHMETIC, .handlers = &divide},
    {"rcp", "[approx] " ARITHMETIC, .handlers = &reciprocal},
    {"sqrt", "[approx] " ARITHMETIC, .handlers = &root},
    {"neg", "[ftz] " ALL_FLOATS, .handlers = &negate},
    {"abs", "[ftz] " ALL_FLOATS, .handlers = &absolute},
    {"copysign", FLOATS, .handlers = &copy_sign},
    {"min", EXTREME, .handlers = &minimum, .prepare = prepare_extreme},
    {"max", EXTREME, .handlers = &maximum, .prepare = prepare_extreme},
    {"testp", "finite " FLOATS, .handlers = &is_finite},
    {"testp", "infinite " FLOATS, .handlers = &is_infinite},
    {"testp", "number " FLOATS, .handlers = &is_number},
    {"testp", "notanumber " FLOATS, .handlers = &is_not_a_number},
    {"testp", "normal " FLOATS, .handlers = &is_normal},
    {"testp", "subnormal " FLOATS, .handlers = &is_subnormal},
    {"div", APPROXIMATE, .handlers = &divide_fast},
    {"rsqrt", APPROXIMATE, .handlers = &reciprocal_root},
    {"sin", APPROXIMATE, .handlers = &ESTIMATE_SIN},
    {"cos", APPROXIMATE, .handlers = &ESTIMATE_COS},
    {"lg2", APPROXIMATE, .handlers = &ESTIMATE_LOG2},
    {"ex2", APPROXIMATE, .handlers = &ESTIMATE_EXP2},
    {"tanh", APPROXIMATE, .handlers = &ESTIMATE_TANH},
    {0},
};
