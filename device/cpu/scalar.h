/* Values as bits: the widths and formats of types. */
#ifndef DEVICE_CPU_SCALAR_H
#define DEVICE_CPU_SCALAR_H

#include "ir/module.h"
#include "isa/floats.h"

/* A type, or one element of a packed type. */
struct scalar {
    const struct float_format *format; /* NULL for an integer */
    uint32_t bits;
    bool is_signed, is_packed;
};

struct scalar scalar_of(enum type type);

static inline uint64_t low_bits(uint64_t count) {
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static inline uint64_t top_bit(uint32_t bits) {
    return low_bits(bits) ^ (low_bits(bits) >> 1);
}

/* The low `bits` of a value, extended to 64. */
static inline uint64_t extended(uint64_t value, uint32_t bits, bool is_signed) {
    const uint64_t sign = is_signed ? top_bit(bits) : 0;
    return ((value & low_bits(bits)) ^ sign) - sign;
}

/* The nearest value that an integer of fewer than 64 bits can hold. */
static inline int64_t saturated_to(int64_t value, uint32_t bits, bool is_signed) {
    const int64_t largest = (int64_t)low_bits(bits - is_signed), least = is_signed ? ~largest : 0;
    return value < least ? least : value > largest ? largest : value;
}

/* A literal, as an operand or an initial value of that type. */
uint64_t scalar_literal_bits(enum operand_kind kind, uint64_t bits, enum type type);

#endif
