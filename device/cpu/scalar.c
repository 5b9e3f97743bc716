#include "device/cpu/scalar.h"

struct scalar scalar_of(enum type type) {
    static const struct scalar SPECIAL[] = {
        [TYPE_U16X2] = {NULL, 16, false, true},
        [TYPE_S16X2] = {NULL, 16, true, true},
        [TYPE_F16] = {&FORMAT_F16, 16, false, false},
        [TYPE_F16X2] = {&FORMAT_F16, 16, false, true},
        [TYPE_BF16] = {&FORMAT_BF16, 16, false, false},
        [TYPE_BF16X2] = {&FORMAT_BF16, 16, false, true},
        [TYPE_F32] = {&FORMAT_F32, 32, false, false},
        [TYPE_F32X2] = {&FORMAT_F32, 32, false, true},
        [TYPE_F64] = {&FORMAT_F64, 64, false, false},
        [TYPE_TF32] = {&FORMAT_TF32, 32, false, false},
        [TYPE_E4M3] = {&FORMAT_E4M3, 8, false, false},
        [TYPE_E5M2] = {&FORMAT_E5M2, 8, false, false},
        [TYPE_E4M3X2] = {&FORMAT_E4M3, 8, false, true},
        [TYPE_E5M2X2] = {&FORMAT_E5M2, 8, false, true},
        [TYPE_E3M2X2] = {&FORMAT_E3M2, 8, false, true},
        [TYPE_E2M3X2] = {&FORMAT_E2M3, 8, false, true},
        [TYPE_E2M1X2] = {&FORMAT_E2M1, 4, false, true},
        [TYPE_U8X4] = {NULL, 8, false, true},
        [TYPE_S8X4] = {NULL, 8, true, true},
        [TYPE_PRED] = {NULL, 1, false, false},
    };
    if (type < COUNT_OF(SPECIAL) && SPECIAL[type].bits)
        return SPECIAL[type];
    return (struct scalar){NULL, type_bits(type), type_class(type) == CLASS_SIGNED, false};
}

uint64_t scalar_literal_bits(enum operand_kind kind, uint64_t bits, enum type type) {
    const struct scalar scalar = scalar_of(type);
    if (type == TYPE_PRED)
        return bits != 0;
    const struct float_format *written = kind == OPERAND_F32 ? &FORMAT_F32 : &FORMAT_F64;
    const struct float_format *wanted =
        scalar.is_packed || type == TYPE_TF32 ? NULL : scalar.format;
    if (kind == OPERAND_INTEGER)
        return wanted && scalar.bits >= 32 ? float_bits(wanted, (double)(int64_t)bits) : bits;
    /* ptxas does not convert a 0f literal to 64 bits: it fills the upper half with zeros. */
    if (kind == OPERAND_F32 && type_size(type) == 8)
        return bits;
    if (!wanted)
        wanted = type_size(type) == 8 ? &FORMAT_F64 : &FORMAT_F32;
    return wanted == written ? bits : float_bits(wanted, float_value(written, bits));
}
