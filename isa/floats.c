#include "isa/floats.h"

#include <fenv.h>
#include <math.h>

const struct float_format FORMAT_F64 = {11, 52, false, false};
const struct float_format FORMAT_F32 = {8, 23, false, false};
const struct float_format FORMAT_TF32 = {8, 10, false, false};
const struct float_format FORMAT_F16 = {5, 10, false, false};
const struct float_format FORMAT_BF16 = {8, 7, false, false};
const struct float_format FORMAT_E4M3 = {4, 3, true, false};
const struct float_format FORMAT_E5M2 = {5, 2, false, false};
const struct float_format FORMAT_E3M2 = {3, 2, true, true};
const struct float_format FORMAT_E2M3 = {2, 3, true, true};
const struct float_format FORMAT_E2M1 = {2, 1, true, true};

union float_bits {
    float value;
    uint32_t bits;
};

union f64 {
    double value;
    uint64_t bits;
};

static int least_exponent(const struct float_format *format) {
    return 2 - (1 << (format->exponent_bits - 1));
}

static uint64_t sign_bit(const struct float_format *format) {
    return UINT64_C(1) << (format->exponent_bits + format->fraction_bits);
}

/* The least magnitude that is not a number: infinity, or NaN in a finite format. */
static uint64_t first_special(const struct float_format *format) {
    return sign_bit(format) -
           (format->finite ? !format->lacks_nan : UINT64_C(1) << format->fraction_bits);
}

static double narrow_magnitude(const struct float_format *format, uint64_t bits) {
    if (bits >= first_special(format))
        return bits == first_special(format) && !format->finite ? INFINITY : NAN;
    const uint64_t field = bits >> format->fraction_bits;
    const uint64_t scale = field ? field - 1 : 0;
    return ldexp((double)(bits - (scale << format->fraction_bits)),
                 (int)scale + least_exponent(format) - format->fraction_bits);
}

double float_value(const struct float_format *format, uint64_t bits) {
    if (format == &FORMAT_F32)
        return (union float_bits){.bits = (uint32_t)bits}.value;
    if (format == &FORMAT_F64)
        return (union f64){.bits = bits}.value;
    const double magnitude = narrow_magnitude(format, bits & (sign_bit(format) - 1));
    return bits & sign_bit(format) ? -magnitude : magnitude;
}

static uint64_t narrow_bits(const struct float_format *format, double value) {
    if (isinf(value))
        return first_special(format);
    const int exponent =
        fabs(value) < float_least_normal(format) ? least_exponent(format) : ilogb(value);
    /* The leading 1, and any carry from rounding, add themselves to the exponent's field. */
    const double significand = fabs(nearbyint(ldexp(value, format->fraction_bits - exponent)));
    const uint64_t bits = ((uint64_t)(exponent - least_exponent(format)) << format->fraction_bits) +
                          (uint64_t)significand;
    if (bits < first_special(format))
        return bits;
    const int direction = fegetround();
    const bool away =
        direction == FE_TONEAREST || direction == (value < 0 ? FE_DOWNWARD : FE_UPWARD);
    return first_special(format) - !away;
}

uint64_t float_bits(const struct float_format *format, double value) {
    if (format == &FORMAT_F64)
        return (union f64){.value = value}.bits;
    if (isnan(value))
        return sign_bit(format) - 1;
    if (format == &FORMAT_F32)
        return (union float_bits){.value = (float)value}.bits;
    const uint64_t magnitude = narrow_bits(format, value);
    return (magnitude - (magnitude == sign_bit(format))) | (signbit(value) ? sign_bit(format) : 0);
}

double float_largest(const struct float_format *format) {
    return float_value(format, first_special(format) - 1);
}

double float_least_normal(const struct float_format *format) {
    return float_value(format, UINT64_C(1) << format->fraction_bits);
}
