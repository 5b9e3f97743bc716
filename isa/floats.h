/* Floating-point formats, seen through the host's double. */
#ifndef ISA_FLOATS_H
#define ISA_FLOATS_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

struct float_format {
    int exponent_bits, fraction_bits;
    bool finite;    /* has no infinity, and uses its top exponent for numbers too */
    bool lacks_nan; /* every pattern is a number */
};

extern const struct float_format FORMAT_F64, FORMAT_F32, FORMAT_TF32, FORMAT_F16, FORMAT_BF16,
    FORMAT_E4M3, FORMAT_E5M2, FORMAT_E3M2, FORMAT_E2M3, FORMAT_E2M1;

double float_value(const struct float_format *format, uint64_t bits);
/* Rounds in the host's current direction. */
uint64_t float_bits(const struct float_format *format, double value);
double float_largest(const struct float_format *format);

/* ---- The parts of those functions. They have no branches, so loops over them vectorize. ---- */

union f32 {
    float value;
    uint32_t bits;
};

union f64 {
    double value;
    uint64_t bits;
};

static inline float f32_of(uint32_t bits) {
    return (union f32){.bits = bits}.value;
}

static inline uint32_t f32_bits(float value) {
    return (union f32){value}.bits;
}

/* A GPU's arithmetic gives one NaN only. */
static inline uint32_t f32_result(float value) {
    return isnan(value) ? UINT32_C(0x7fffffff) : f32_bits(value);
}

static inline double f64_of(uint64_t bits) {
    return (union f64){.bits = bits}.value;
}

static inline uint64_t f64_bits(double value) {
    return (union f64){value}.bits;
}

/* For exponents from -1022 to 1023. */
static inline double power_of_two(int32_t exponent) {
    return f64_of((uint64_t)(uint32_t)(exponent + 1023) << 52);
}

static inline int32_t float_bias(const struct float_format *format) {
    return (1 << (format->exponent_bits - 1)) - 1;
}

static inline uint64_t float_sign_bit(const struct float_format *format) {
    return UINT64_C(1) << (format->exponent_bits + format->fraction_bits);
}

/* The smallest bit pattern that is not a finite number: infinity, or NaN in a finite format. */
static inline uint64_t float_first_special(const struct float_format *format) {
    return float_sign_bit(format) -
           (format->finite ? !format->lacks_nan : UINT64_C(1) << format->fraction_bits);
}

/* Shifts the fields into their places in an f32, then scales by the difference of the biases. */
static inline double narrow_value(const struct float_format *format, uint32_t bits) {
    const int32_t magnitude = (int32_t)(bits & (uint32_t)(float_sign_bit(format) - 1));
    const int32_t special = (int32_t)float_first_special(format);
    const uint32_t sign = bits >> (format->exponent_bits + format->fraction_bits) << 31;
    const uint32_t other = f32_bits(magnitude + format->finite > special ? NAN : INFINITY);
    const uint32_t moved = (uint32_t)magnitude << (23 - format->fraction_bits);
    return f32_of(sign | (magnitude < special ? moved : other)) *
           power_of_two(127 - float_bias(format));
}

/* Adding a large power of two pushes out the bits that the format has no room for, and rounds them
 * in the host's direction. What is left at the bottom of the sum is the significand. */
static inline uint32_t narrow_bits(const struct float_format *format, double value) {
    const int32_t bias = float_bias(format), fraction = format->fraction_bits;
    const int64_t sign = (int64_t)float_sign_bit(format);
    const int64_t special = (int64_t)float_first_special(format);
    const double least = power_of_two(1 - bias), beyond = power_of_two(bias + 2);
    const double size = fabs(value) < beyond ? fabs(value) : beyond;
    const uint64_t exponent = f64_bits(size > least ? size : least) >> 52;
    const double large = f64_of((exponent + 52 - (uint64_t)fraction) << 52);
    const uint64_t significand = f64_bits(copysign(size, value) + copysign(large, value));
    /* The leading 1, and any carry from rounding, add themselves to the exponent's field. */
    const int64_t bits =
        (int64_t)(((exponent - (f64_bits(least) >> 52)) << fraction) + (significand & UINT32_MAX));
    /* What is too large becomes infinite only in the directions in which a double would. */
    const int64_t overflow = fabs(value * 0x1p1023) == INFINITY ? special : special - 1;
    const int64_t finite = bits < special ? bits : overflow;
    const int64_t magnitude = finite < sign ? finite : sign - 1;
    const uint64_t whole = (uint64_t)magnitude | (-(f64_bits(value) >> 63) & (uint64_t)sign);
    return (uint32_t)(isnan(value) ? (uint64_t)sign - 1 : whole);
}

#endif
