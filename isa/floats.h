/* Floating-point formats, seen through the host's double. */
#ifndef ISA_FLOATS_H
#define ISA_FLOATS_H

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
double float_least_normal(const struct float_format *format);

#endif
