#include "api/run/argument.h"

#include "api/run/element.h"
#include "support/bytes.h"

#include <inttypes.h>
#include <string.h>

static struct text trimmed(struct text text) {
    while (text.size > 0 && strchr(" \t\r\n", text.data[0]))
        text = (struct text){text.data + 1, text.size - 1};
    while (text.size > 0 && strchr(" \t\r\n", text.data[text.size - 1]))
        text.size--;
    return text;
}

/* The text before the next of `stops`, where the cursor is left. */
static struct text take_until(const char **cursor, const char *stops) {
    const struct text taken = {*cursor, strcspn(*cursor, stops)};
    *cursor += taken.size;
    return trimmed(taken);
}

static bool take(const char **cursor, char wanted) {
    const char *next = *cursor + strspn(*cursor, " \t\r\n");
    if (*next == wanted)
        *cursor = next + 1;
    return *next == wanted;
}

static bool parse_type(struct job *job, const char *label, struct text name, enum type *type) {
    *type = element_type_named(name);
    if (*type == TYPE_NONE) {
        report_usage(job, NOWHERE, "%s: '%.*s' is not a type", label, TEXT_ARGS(name));
        report_note(job, NOWHERE, "the types are " ELEMENT_TYPE_NAMES);
    }
    return *type != TYPE_NONE;
}

static bool append_value(struct job *job, const char *label, enum type type, struct text text,
                         struct builder *out) {
    uint64_t bits = 0;
    const enum element_fault fault = element_parse(type, text, &bits);
    if (fault != ELEMENT_OK) {
        report_usage(job, NOWHERE, "%s: '%.*s' is %s %s", label, TEXT_ARGS(text),
                     fault == ELEMENT_MALFORMED ? "not a value of type" : "out of range for",
                     element_type_name(type));
        return false;
    }
    char bytes[sizeof bits];
    element_store(type, bytes, 0, bits);
    builder_append(out, (struct text){bytes, type_size(type)});
    return true;
}

bool argument_parse_values(struct job *job, const char *label, enum type type, struct text list,
                           struct text *bytes) {
    struct builder values = {.arena = job->arena};
    const char *cursor = text_copy(job->arena, list);
    do {
        if (!append_value(job, label, type, take_until(&cursor, ","), &values))
            return false;
    } while (take(&cursor, ','));
    *bytes = builder_text(&values);
    return true;
}

/* ---- Aggregates ---- */

struct structure {
    struct builder bytes;
    size_t alignment;
};

static void align_member(struct structure *structure, size_t alignment) {
    const size_t size = structure->bytes.size;
    builder_repeat(&structure->bytes, 0, aligned_up(size, alignment) - size);
    if (alignment > structure->alignment)
        structure->alignment = alignment;
}

static bool bad_aggregate(struct job *job, const char *label, const char *wanted, const char *at) {
    report_usage(job, NOWHERE, "%s: expected %s %s", label, wanted,
                 *at ? text_format(job->arena, "before '%s'", at) : "at the end");
    report_note(job, NOWHERE, "an aggregate is written like '{u8=2,f64=0.5}', in quotes");
    return false;
}

static bool parse_field(struct job *job, const char *label, const char **cursor,
                        struct structure *structure) {
    const char *start = *cursor;
    const struct text name = take_until(cursor, "=,{}");
    enum type type = TYPE_NONE;
    if (!take(cursor, '='))
        return bad_aggregate(job, label, "TYPE=VALUE", start);
    if (!parse_type(job, label, name, &type))
        return false;
    align_member(structure, type_size(type));
    return append_value(job, label, type, take_until(cursor, ",{}"), &structure->bytes);
}

static void close_structure(struct structure *outer, struct structure *inner) {
    align_member(inner, inner->alignment);
    align_member(outer, inner->alignment);
    builder_append(&outer->bytes, builder_text(&inner->bytes));
}

/* The cursor is past the first brace. */
static bool parse_aggregate(struct job *job, const char *cursor, struct argument *argument) {
    const struct structure empty = {{.arena = job->arena}, 1};
    struct structure open[LIMIT_AGGREGATE_DEPTH] = {empty};
    size_t depth = 0;
    do {
        while (take(&cursor, '{')) {
            if (++depth == LIMIT_AGGREGATE_DEPTH) {
                report_usage(job, NOWHERE, "%s: aggregates nest at most %d deep", argument->label,
                             LIMIT_AGGREGATE_DEPTH);
                return false;
            }
            open[depth] = empty;
        }
        if (!parse_field(job, argument->label, &cursor, &open[depth]))
            return false;
        for (; depth > 0 && take(&cursor, '}'); depth--)
            close_structure(&open[depth - 1], &open[depth]);
    } while (take(&cursor, ','));
    if (!take(&cursor, '}'))
        return bad_aggregate(job, argument->label, "',' or '}'", cursor);
    if (trimmed(text_of(cursor)).size > 0)
        return bad_aggregate(job, argument->label, "the end", cursor);
    argument->bytes = builder_text(&open[0].bytes);
    argument->alignment = open[0].alignment;
    return true;
}

/* ---- Buffers ---- */

static bool parse_fill(struct job *job, const char *contents, struct argument *buffer) {
    if (take(&contents, '@')) {
        buffer->fill = FILL_FILE;
        buffer->path = contents;
        return true;
    }
    const struct text word = trimmed(text_of(contents));
    if (text_is(word, "iota") || text_is(word, "random")) {
        buffer->fill = text_is(word, "iota") ? FILL_IOTA : FILL_RANDOM;
        return true;
    }
    buffer->fill = FILL_VALUES;
    if (!argument_parse_values(job, buffer->label, buffer->type, word, &buffer->bytes)) {
        report_note(job, NOWHERE, "a buffer's contents are iota, random, V,V,... or @FILE");
        return false;
    }
    const size_t given = buffer->bytes.size / type_size(buffer->type);
    if (given > buffer->count)
        report_usage(job, NOWHERE, "%s: %zu values do not fit a buffer of %zu", buffer->label,
                     given, buffer->count);
    return given <= buffer->count;
}

static bool parse_buffer(struct job *job, const char *cursor, struct argument *buffer) {
    if (!parse_type(job, buffer->label, take_until(&cursor, ":"), &buffer->type))
        return false;
    cursor++;
    const struct text digits = take_until(&cursor, "=");
    const uint64_t most = LIMIT_BUFFER_BYTES / type_size(buffer->type);
    uint64_t count = 0;
    if (!text_to_u64(digits, &count) || count == 0 || count > most) {
        report_usage(job, NOWHERE, "%s: the count '%.*s' is not a number from 1 to %" PRIu64,
                     buffer->label, TEXT_ARGS(digits), most);
        return false;
    }
    buffer->count = count;
    return !take(&cursor, '=') || parse_fill(job, cursor, buffer);
}

bool argument_parse(struct job *job, const char *label, const char *text,
                    struct argument *argument) {
    *argument = (struct argument){.label = label, .text = text, .kind = ARGUMENT_SCALAR};
    if (take(&text, '{')) {
        argument->kind = ARGUMENT_AGGREGATE;
        return parse_aggregate(job, text, argument);
    }
    if (text_starts_with(text_of(text), "bytes=@")) {
        argument->kind = ARGUMENT_BYTES;
        argument->path = strchr(text, '@') + 1;
    } else if (strchr(text, ':')) {
        argument->kind = ARGUMENT_BUFFER;
        return parse_buffer(job, text, argument);
    }
    return true;
}

/* ---- Passing ---- */

/* How a scalar for this parameter is read; TYPE_NONE if it takes none. */
static enum type scalar_type(const struct parameter *parameter, const char *text) {
    static const enum type bits_of_size[] = {
        [1] = TYPE_B8, [2] = TYPE_B16, [4] = TYPE_B32, [8] = TYPE_B64};
    static const enum type signed_of_size[] = {
        [1] = TYPE_S8, [2] = TYPE_S16, [4] = TYPE_S32, [8] = TYPE_S64};
    if (parameter->is_aggregate || parameter->type == TYPE_NONE ||
        parameter->size >= COUNT_OF(bits_of_size))
        return TYPE_NONE;
    if (element_type_named(text_of(element_type_name(parameter->type))) == TYPE_NONE)
        return bits_of_size[parameter->size];
    /* Compilers declare a C int as .u32. */
    if (type_class(parameter->type) == CLASS_UNSIGNED && take(&text, '-'))
        return signed_of_size[parameter->size];
    return parameter->type;
}

static bool encode_scalar(struct job *job, const struct argument *argument,
                          const struct parameter *parameter, uint8_t *slot) {
    const enum type type = scalar_type(parameter, argument->text);
    struct builder value = {.arena = job->arena};
    if (type == TYPE_NONE) {
        report_usage(job, NOWHERE,
                     "%s: '%s' is a scalar, but the parameter takes '{TYPE=VALUE,...}' or "
                     "bytes=@FILE",
                     argument->label, argument->text);
        return false;
    }
    if (!append_value(job, argument->label, type, trimmed(text_of(argument->text)), &value))
        return false;
    memcpy(slot, value.data, value.size);
    return true;
}

static bool encode_bytes(struct job *job, const struct argument *argument,
                         const struct parameter *parameter, uint8_t *slot) {
    const size_t size = argument->bytes.size;
    const size_t padded =
        argument->kind == ARGUMENT_AGGREGATE ? aligned_up(size, argument->alignment) : size;
    /* An over-aligned structure has more tail padding than its members ask for. */
    const bool fits_padded = argument->kind == ARGUMENT_AGGREGATE && parameter->is_aggregate &&
                             aligned_up(padded, parameter->alignment) == parameter->size;
    if (size != parameter->size && padded != parameter->size && !fits_padded) {
        report_usage(job, NOWHERE, "%s: '%s' has size %zu, but the parameter has size %" PRIu64,
                     argument->label, argument->text, padded, parameter->size);
        return false;
    }
    memcpy(slot, argument->bytes.data, size);
    return true;
}

static bool takes_address(struct job *job, const struct argument *argument,
                          const struct parameter *parameter, uint32_t address_bytes) {
    if (parameter->size == address_bytes && type_class(parameter->type) != CLASS_FLOAT)
        return true;
    report_usage(job, NOWHERE,
                 "%s: '%s' is a buffer, but the parameter cannot hold a %" PRIu32 "-bit pointer",
                 argument->label, argument->text, 8 * address_bytes);
    return false;
}

bool argument_pass(struct job *job, const struct argument *argument,
                   const struct parameter *parameter, struct place place, uint32_t address_bytes,
                   uint8_t *slot) {
    bool suits = false;
    if (argument->kind == ARGUMENT_BUFFER)
        suits = takes_address(job, argument, parameter, address_bytes);
    else if (argument->kind == ARGUMENT_SCALAR)
        suits = encode_scalar(job, argument, parameter, slot);
    else
        suits = encode_bytes(job, argument, parameter, slot);
    if (!suits && parameter->is_aggregate)
        report_note(job, place, "parameter '%.*s' is an aggregate of size %" PRIu64,
                    TEXT_ARGS(parameter->name), parameter->size);
    else if (!suits)
        report_note(job, place, "parameter '%.*s' has type %s", TEXT_ARGS(parameter->name),
                    type_name(parameter->type));
    return suits;
}
