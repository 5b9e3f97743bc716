#include "isa/element.h"

#include "base/bytes.h"
#include "isa/floats.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NUMBER = 400 };

static const enum type element_types[] = {
    TYPE_U8,  TYPE_U16, TYPE_U32, TYPE_U64, TYPE_S8,   TYPE_S16, TYPE_S32, TYPE_S64,  TYPE_B8,
    TYPE_B16, TYPE_B32, TYPE_B64, TYPE_F16, TYPE_BF16, TYPE_F32, TYPE_F64, TYPE_E4M3, TYPE_E5M2,
};

static const struct {
    const struct float_format *format;
    int digits; /* the fewest decimal digits to try */
} floats[] = {
    [TYPE_F16] = {&FORMAT_F16, 3},   [TYPE_BF16] = {&FORMAT_BF16, 2},
    [TYPE_F32] = {&FORMAT_F32, 6},   [TYPE_F64] = {&FORMAT_F64, 15},
    [TYPE_E4M3] = {&FORMAT_E4M3, 5}, [TYPE_E5M2] = {&FORMAT_E5M2, 5},
};

static uint64_t sign_bit(enum type type) {
    return UINT64_C(1) << (8 * type_size(type) - 1);
}

static uint64_t all_bits(enum type type) {
    return sign_bit(type) | (sign_bit(type) - 1);
}

enum type element_type_named(struct text name) {
    for (size_t i = 0; i < COUNT_OF(element_types); i++)
        if (text_is(name, element_type_name(element_types[i])))
            return element_types[i];
    return TYPE_NONE;
}

const char *element_type_name(enum type type) {
    return type_name(type) + 1;
}

static bool is_made_of(const char *string, const char *alphabet) {
    return string[0] != '\0' && string[strspn(string, alphabet)] == '\0';
}

static bool is_hexadecimal(const char *string, char marker) {
    return string[0] == '0' && tolower((unsigned char)string[1]) == marker &&
           is_made_of(string + 2, "0123456789abcdefABCDEF");
}

static enum element_fault parse_float(enum type type, const char *string, uint64_t *bits) {
    const bool is_raw = (type == TYPE_F32 && is_hexadecimal(string, 'f')) ||
                        (type == TYPE_F64 && is_hexadecimal(string, 'd'));
    if (is_raw && strlen(string) == 2 + 2 * (size_t)type_size(type)) {
        *bits = strtoull(string + 2, NULL, 16);
        return ELEMENT_OK;
    }
    char *end = NULL;
    errno = 0;
    const double value = type == TYPE_F32 ? strtof(string, &end) : strtod(string, &end);
    const bool means_infinity = isinf(value) && errno != ERANGE;
    if (end == string || *end != '\0')
        return ELEMENT_MALFORMED;
    const struct float_format *format = floats[type].format;
    /* "nan" has the bits that it has in C, not those that a GPU computes. */
    const uint64_t quiet = UINT64_C(1) << (format->fraction_bits - 1);
    *bits = isnan(value) ? float_bits(format, copysign(INFINITY, value)) | quiet
                         : float_bits(format, value);
    const double kept = float_value(format, *bits);
    return isnan(value) || isfinite(kept) || (means_infinity && isinf(kept)) ? ELEMENT_OK
                                                                             : ELEMENT_OUT_OF_RANGE;
}

static enum element_fault parse_integer(enum type type, const char *string, uint64_t *bits) {
    const bool negative = string[0] == '-';
    const char *digits = string + (negative || string[0] == '+');
    const bool hexadecimal = is_hexadecimal(digits, 'x');
    if (!hexadecimal && !is_made_of(digits, "0123456789"))
        return ELEMENT_MALFORMED;
    errno = 0;
    const uint64_t magnitude = strtoull(digits, NULL, hexadecimal ? 16 : 10);
    const bool overflowed = errno == ERANGE;
    uint64_t limit = all_bits(type);
    if (negative)
        limit = type_class(type) == CLASS_UNSIGNED ? 0 : sign_bit(type);
    else if (type_class(type) == CLASS_SIGNED && !hexadecimal)
        limit = sign_bit(type) - 1;
    *bits = (negative ? 0 - magnitude : magnitude) & all_bits(type);
    return overflowed || magnitude > limit ? ELEMENT_OUT_OF_RANGE : ELEMENT_OK;
}

enum element_fault element_parse(enum type type, struct text text, uint64_t *bits) {
    char string[LONGEST_NUMBER + 1] = "";
    if (text.size == 0 || text.size > LONGEST_NUMBER)
        return ELEMENT_MALFORMED;
    memcpy(string, text.data, text.size);
    if (type_class(type) == CLASS_FLOAT)
        return parse_float(type, string, bits);
    const enum element_fault fault = parse_integer(type, string, bits);
    if (fault != ELEMENT_MALFORMED || type_class(type) != CLASS_BITS || type == TYPE_B8)
        return fault;
    const enum type wide = type == TYPE_B32 ? TYPE_F32 : TYPE_F64;
    return parse_float(type == TYPE_B16 ? TYPE_F16 : wide, string, bits);
}

static void print_float(struct builder *out, enum type type, uint64_t bits) {
    const double value = element_real(type, bits);
    char string[32] = "nan";
    for (int digits = floats[type].digits; digits <= 17 && !isnan(value); digits++) {
        uint64_t parsed = 0;
        (void)snprintf(string, sizeof string, "%.*g", digits, value);
        if (parse_float(type, string, &parsed) == ELEMENT_OK && parsed == bits)
            break;
    }
    builder_puts(out, string);
}

void element_print(struct builder *out, enum type type, uint64_t bits) {
    if (type_class(type) == CLASS_FLOAT)
        print_float(out, type, bits);
    else if (type_class(type) == CLASS_BITS)
        builder_printf(out, "0x%0*" PRIx64, 2 * (int)type_size(type), bits);
    else if (type_class(type) == CLASS_SIGNED && (bits & sign_bit(type)))
        builder_printf(out, "-%" PRIu64, (0 - bits) & all_bits(type));
    else
        builder_printf(out, "%" PRIu64, bits);
}

uint64_t element_from_real(enum type type, double value) {
    return float_bits(floats[type].format, value);
}

double element_real(enum type type, uint64_t bits) {
    return float_value(floats[type].format, bits);
}

uint64_t element_from_integer(enum type type, int64_t value) {
    return type_class(type) == CLASS_FLOAT ? element_from_real(type, (double)value)
                                           : (uint64_t)value & all_bits(type);
}

uint64_t element_from_random(enum type type, uint64_t random) {
    if (type_class(type) != CLASS_FLOAT)
        return random & all_bits(type);
    const int precision = floats[type].format->fraction_bits + 1;
    return element_from_real(type, (double)(int64_t)(random >> (64 - precision)) *
                                       power_of_two(-precision));
}

bool element_agrees(enum type type, uint64_t found, uint64_t wanted,
                    const struct tolerance *tolerance) {
    if (found == wanted || type_class(type) != CLASS_FLOAT)
        return found == wanted;
    const double value = element_real(type, found);
    const double reference = element_real(type, wanted);
    if (!isfinite(value) || !isfinite(reference))
        return isnan(value) && isnan(reference);
    return tolerance &&
           fabs(value - reference) <=
               tolerance->absolute + tolerance->relative * fmax(tolerance->floor, fabs(reference));
}

uint64_t element_load(enum type type, const void *elements, size_t index) {
    const size_t size = type_size(type);
    return little_endian_load((const char *)elements + index * size, size);
}

void element_store(enum type type, void *elements, size_t index, uint64_t bits) {
    const size_t size = type_size(type);
    little_endian_store((char *)elements + index * size, size, bits);
}
