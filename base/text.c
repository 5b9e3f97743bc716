#include "base/text.h"

#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct text text_of(const char *string) {
    return (struct text){string, strlen(string)};
}

bool text_equal(struct text a, struct text b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

bool text_is(struct text text, const char *string) {
    return text_equal(text, text_of(string));
}

bool text_starts_with(struct text text, const char *prefix) {
    const size_t size = strlen(prefix);
    return text.size >= size && text_is((struct text){text.data, size}, prefix);
}

struct text text_split(struct text *rest, char separator) {
    const char *end = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    const struct text first = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = end ? (struct text){end + 1, rest->size - first.size - 1} : (struct text){"", 0};
    return first;
}

char *text_copy(struct arena *arena, struct text text) {
    char *copy = arena_alloc_uninitialized(arena, text.size + 1, 1);
    if (text.size)
        memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

struct text text_join(struct arena *arena, text_vector pieces) {
    struct builder joined = {.arena = arena};
    for (uint32_t i = 0; i < pieces.count; i++)
        builder_append(&joined, pieces.items[i]);
    return builder_text(&joined);
}

char *text_vformat(struct arena *arena, const char *format, va_list arguments) {
    struct builder out = {.arena = arena};
    builder_vprintf(&out, format, arguments);
    return out.data;
}

const char *string_copy(struct arena *arena, const char *string) {
    return string ? text_copy(arena, text_of(string)) : NULL;
}

char *text_format(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

/* strtoull would take signs and blanks, read 010 as octal, and need a terminator. */
bool text_to_u64(struct text text, uint64_t *value) {
    const bool hex = text_starts_with(text, "0x") || text_starts_with(text, "0X");
    const size_t first = hex ? 2 : 0;
    uint64_t sum = 0;
    for (size_t i = first; i < text.size; i++) {
        const int digit = (unsigned char)text.data[i];
        if (!(hex ? isxdigit(digit) : isdigit(digit)) ||
            __builtin_mul_overflow(sum, hex ? 16 : 10, &sum) ||
            __builtin_add_overflow(sum, isdigit(digit) ? digit - '0' : (digit | 32) - 'a' + 10,
                                   &sum))
            return false;
    }
    *value = sum;
    return text.size > first;
}

bool text_to_double(const char *string, double *value) {
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;
    *value = plain ? strtod_l(string, &end, plain) : strtod(string, &end);
    if (plain)
        freelocale(plain);
    return end != string && *end == '\0';
}

size_t text_decode_utf8(struct text text, uint32_t *code_point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text.data;
    if (text.size == 0)
        return 0;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    const size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > text.size)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
        return 0;
    *code_point = value;
    return size;
}

#define MOST_EDITS 3

/* Edits (a swap of neighbours is one) that turn a into b, or more than `budget`. */
static size_t edit_distance(struct text a, struct text b, size_t budget) {
    while (a.size && b.size && tolower((unsigned char)*a.data) == tolower((unsigned char)*b.data)) {
        a = (struct text){a.data + 1, a.size - 1};
        b = (struct text){b.data + 1, b.size - 1};
    }
    const size_t gap = a.size > b.size ? a.size - b.size : b.size - a.size;
    if (!a.size || !b.size || gap > budget)
        return gap;
    if (budget == 0)
        return 1;
    static const uint8_t steps[][2] = {{1, 1}, {1, 0}, {0, 1}, {2, 2}};
    const bool swapped =
        a.size > 1 && b.size > 1 && a.data[0] == b.data[1] && a.data[1] == b.data[0];
    size_t best = budget + 1;
    for (size_t i = 0; i < COUNT_OF(steps) - !swapped; i++) {
        const struct text rest_a = {a.data + steps[i][0], a.size - steps[i][0]};
        const struct text rest_b = {b.data + steps[i][1], b.size - steps[i][1]};
        const size_t distance = 1 + edit_distance(rest_a, rest_b, budget - 1);
        best = distance < best ? distance : best;
    }
    return best;
}

void nearest_offer(struct nearest *nearest, struct text candidate) {
    const struct text wanted = nearest->wanted;
    const size_t third = (wanted.size + 2) / 3;
    const size_t budget = third < MOST_EDITS ? third : MOST_EDITS;
    size_t distance = edit_distance(wanted, candidate, budget);
    if (distance > budget) {
        /* A mangled name holds the plain one that people type. */
        if (wanted.size < 3 || !memmem(candidate.data, candidate.size, wanted.data, wanted.size))
            return;
        distance = MOST_EDITS + candidate.size;
    }
    if (!nearest->best.size || distance < nearest->distance) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

/* Room for `extra` more bytes and a terminator. */
static char *reserve(struct builder *builder, size_t extra) {
    const size_t needed = builder->size + extra + 1;
    if (needed > builder->capacity) {
        const size_t capacity = needed > 2 * builder->capacity ? needed : 2 * builder->capacity;
        builder->data = arena_resize(builder->arena, builder->data, builder->capacity, capacity);
        builder->capacity = capacity;
    }
    return builder->data + builder->size;
}

void builder_append(struct builder *builder, struct text text) {
    if (text.size)
        memcpy(reserve(builder, text.size), text.data, text.size);
    builder->size += text.size;
}

void builder_puts(struct builder *builder, const char *string) {
    builder_append(builder, text_of(string));
}

void builder_repeat(struct builder *builder, char byte, size_t count) {
    memset(reserve(builder, count), byte, count);
    builder->size += count;
}

void builder_number(struct builder *builder, const char *prefix, uint32_t number) {
    char digits[10], *const end = digits + sizeof digits, *first = end;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    builder_puts(builder, prefix);
    builder_append(builder, (struct text){first, (size_t)(end - first)});
}

void builder_vprintf(struct builder *builder, const char *format, va_list arguments) {
    char small[256];
    va_list first;
    va_copy(first, arguments);
    const int size = vsnprintf(small, sizeof small, format, first);
    va_end(first);
    if (size < 0)
        arena_fail(builder->arena);
    char *end = reserve(builder, (size_t)size);
    if ((size_t)size < sizeof small)
        memcpy(end, small, (size_t)size + 1);
    else
        (void)vsnprintf(end, (size_t)size + 1, format, arguments);
    builder->size += (size_t)size;
}

void builder_printf(struct builder *builder, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    builder_vprintf(builder, format, arguments);
    va_end(arguments);
}

bool text_is_control(uint32_t code_point) {
    return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0);
}

void builder_printable(struct builder *builder, struct text text) {
    for (size_t at = 0, size; at < text.size; at += size) {
        uint32_t code_point;
        size = text_decode_utf8((struct text){text.data + at, text.size - at}, &code_point);
        if (size && (code_point == '\t' || !text_is_control(code_point))) {
            builder_append(builder, (struct text){text.data + at, size});
        } else {
            builder_printf(builder, "\\x%02X", (unsigned char)text.data[at]);
            size = 1;
        }
    }
}

void builder_shell_word(struct builder *builder, struct text text) {
    bool plain = text.size > 0;
    for (size_t i = 0; i < text.size; i++)
        plain &= isalnum((unsigned char)text.data[i]) || strchr("_-+=.,/:%@", text.data[i]) != NULL;
    if (plain) {
        builder_append(builder, text);
        return;
    }
    builder_puts(builder, "'");
    for (size_t i = 0; i < text.size; i++)
        builder_append(builder,
                       text.data[i] == '\'' ? text_of("'\\''") : (struct text){text.data + i, 1});
    builder_puts(builder, "'");
}

struct text builder_text(struct builder *builder) {
    *reserve(builder, 0) = '\0';
    return (struct text){builder->data, builder->size};
}
