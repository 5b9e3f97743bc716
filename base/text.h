/* Slices of text, and a builder for new text. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/arena.h"

#include <stdarg.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Not owned, and not NUL-terminated unless its maker says so. */
struct text {
    const char *data;
    size_t size;
};

typedef VECTOR(struct text) text_vector;

/* The two arguments of "%.*s". */
#define TEXT_ARGS(text) (int)(text).size, (text).data

struct text text_of(const char *string);
bool text_equal(struct text a, struct text b);
bool text_is(struct text text, const char *string);
bool text_starts_with(struct text text, const char *prefix);
/* What comes before the first separator, or all of it. `rest` keeps what comes after. */
struct text text_split(struct text *rest, char separator);
/* A NUL-terminated copy. */
char *text_copy(struct arena *arena, struct text text);
/* NULL for NULL. */
const char *string_copy(struct arena *arena, const char *string);
char *text_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *text_vformat(struct arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
/* All of `text` as a decimal or 0x number that fits 64 bits. */
bool text_to_u64(struct text text, uint64_t *value);
/* strtod with a '.' whatever the host program's locale; true if it read all of `string`. */
bool text_to_double(const char *string, double *value);
/* The length of the valid UTF-8 sequence that starts `text`, or 0. */
size_t text_decode_utf8(struct text text, uint32_t *code_point);
bool text_is_control(uint32_t code_point);

/* Finds "did you mean": offer every candidate, then read `best` (empty if none is near). */
struct nearest {
    struct text wanted, best;
    size_t distance;
};
void nearest_offer(struct nearest *nearest, struct text candidate);

/* Start as `struct builder out = {.arena = arena}`. */
struct builder {
    struct arena *arena;
    char *data;
    size_t size, capacity;
};

void builder_append(struct builder *builder, struct text text);
void builder_puts(struct builder *builder, const char *string);
void builder_repeat(struct builder *builder, char byte, size_t count);
/* Like "%s%u", in a tenth of the time. */
void builder_number(struct builder *builder, const char *prefix, uint32_t number);
void builder_printf(struct builder *builder, const char *format, ...) PRINTF_LIKE(2, 3);
void builder_vprintf(struct builder *builder, const char *format, va_list arguments)
    PRINTF_LIKE(2, 0);
/* With control characters (but tab) and invalid UTF-8 as \xNN, so that a terminal can show it. */
void builder_printable(struct builder *builder, struct text text);
/* One word for a POSIX shell, quoted only if it needs to be. */
void builder_shell_word(struct builder *builder, struct text text);
/* NUL-terminated; valid until the builder next grows. */
struct text builder_text(struct builder *builder);

/* The pieces as one text, which a NUL follows. */
struct text text_join(struct arena *arena, text_vector pieces);

#endif
