#include "isa/floats.h"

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

double float_value(const struct float_format *format, uint64_t bits) {
    if (format == &FORMAT_F32)
        return f32_of((uint32_t)bits);
    return format == &FORMAT_F64 ? f64_of(bits) : narrow_value(format, (uint32_t)bits);
}

uint64_t float_bits(const struct float_format *format, double value) {
    if (format == &FORMAT_F32)
        return f32_result((float)value);
    return format == &FORMAT_F64 ? f64_bits(value) : narrow_bits(format, value);
}

double float_largest(const struct float_format *format) {
    return float_value(format, float_first_special(format) - 1);
}
