#include "commands/run/argument.h"

#include "base/bytes.h"
#include "isa/element.h"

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

/* ---- Buffers ---- */

/* Reads a bound of randint as a 64-bit integer. `*bound - margin` must fit the buffer's type. */
static bool parse_bound(struct job *job, const struct argument *buffer, struct text text,
                        uint64_t margin, uint64_t *bound) {
    struct builder bytes = {.arena = job->arena};
    const bool is_unsigned = type_class(buffer->type) == CLASS_UNSIGNED;
    if (!append_value(job, buffer->label, is_unsigned ? TYPE_U64 : TYPE_S64, text, &bytes))
        return false;
    *bound = element_load(TYPE_U64, bytes.data, 0);
    const char *value = is_unsigned
                            ? text_format(job->arena, "%" PRIu64, *bound - margin)
                            : text_format(job->arena, "%" PRId64, (int64_t)(*bound - margin));
    return append_value(job, buffer->label, buffer->type, text_of(value), &bytes);
}

/* The cursor is past "randint". */
static bool parse_range(struct job *job, const char *cursor, struct argument *buffer) {
    const bool opens = take(&cursor, '(');
    const struct text low = take_until(&cursor, ",)");
    const bool has_two = take(&cursor, ',');
    const struct text high = take_until(&cursor, ")");
    uint64_t end = 0;
    if (opens && has_two && take(&cursor, ')') && !*cursor) {
        if (!parse_bound(job, buffer, low, 0, &buffer->low) ||
            !parse_bound(job, buffer, high, 1, &end))
            return false;
        buffer->span = end - buffer->low;
        if (type_class(buffer->type) == CLASS_UNSIGNED ? buffer->low < end
                                                       : (int64_t)buffer->low < (int64_t)end)
            return true;
    }
    report_usage(job, NOWHERE, "%s: write randint(LO,HI), for the integers from LO to below HI",
                 buffer->label);
    return false;
}

static bool parse_list(struct job *job, struct text list, struct argument *buffer) {
    if (!argument_parse_values(job, buffer->label, buffer->type, list, &buffer->bytes)) {
        report_note(
            job, NOWHERE,
            "a buffer's contents are iota, random, normal, randint(LO,HI), V,V,... or @FILE");
        return false;
    }
    const size_t given = buffer->bytes.size / type_size(buffer->type);
    if (given > buffer->count)
        report_usage(job, NOWHERE, "%s: %zu values do not fit a buffer of %zu", buffer->label,
                     given, buffer->count);
    return given <= buffer->count;
}

static bool parse_fill(struct job *job, const char *contents, struct argument *buffer) {
    if (take(&contents, '@')) {
        buffer->fill = FILL_FILE;
        buffer->path = contents;
        return true;
    }
    const struct text word = trimmed(text_of(contents));
    buffer->fill = text_is(word, "iota")               ? FILL_IOTA
                   : text_is(word, "random")           ? FILL_RANDOM
                   : text_is(word, "normal")           ? FILL_NORMAL
                   : text_starts_with(word, "randint") ? FILL_RANDINT
                                                       : FILL_VALUES;
    if (buffer->fill == FILL_NORMAL && type_class(buffer->type) != CLASS_FLOAT) {
        report_usage(job, NOWHERE, "%s: 'normal' fills floats; for integers use randint(LO,HI)",
                     buffer->label);
        return false;
    }
    if (buffer->fill == FILL_RANDINT)
        return parse_range(job, text_copy(job->arena, word) + strlen("randint"), buffer);
    return buffer->fill != FILL_VALUES || parse_list(job, word, buffer);
}

static bool parse_count(struct job *job, struct text digits, uint64_t most,
                        struct argument *buffer) {
    uint64_t count = 0;
    if (!text_to_u64(digits, &count) || count == 0 || count > most) {
        report_usage(job, NOWHERE, "%s: the count '%.*s' is not a number from 1 to %" PRIu64,
                     buffer->label, TEXT_ARGS(digits), most);
        return false;
    }
    buffer->count = count;
    return true;
}

/* TYPE:COUNT[=CONTENTS], or @FILE.npy. */
static bool parse_buffer(struct job *job, const char *cursor, struct argument *buffer) {
    buffer->kind = ARGUMENT_BUFFER;
    if (*cursor == '@')
        return parse_fill(job, cursor, buffer);
    return parse_type(job, buffer->label, take_until(&cursor, ":"), &buffer->type) &&
           take(&cursor, ':') &&
           parse_count(job, take_until(&cursor, "="), LIMIT_BUFFER_BYTES / type_size(buffer->type),
                       buffer) &&
           (!take(&cursor, '=') || parse_fill(job, cursor, buffer));
}

/* ---- Aggregates ---- */

struct spec_reader {
    struct job *job;
    const char *cursor;
    enum type pointer_type;
    uint32_t depth;
};

static bool bad_aggregate(const struct spec_reader *reader, const char *label, const char *wanted) {
    struct job *job = reader->job;
    report_usage(job, NOWHERE, "%s: expected %s %s", label, wanted,
                 *reader->cursor ? text_format(job->arena, "before '%s'", reader->cursor)
                                 : "at the end");
    report_note(job, NOWHERE,
                "an aggregate is written like '{u8=2,f64=0.5,f32:16=iota}', in quotes");
    return false;
}

/* Reads up to the next member or brace: in "u32:4=1,2,u64=4", all that comes before ",u64". */
static const char *take_buffer_text(struct spec_reader *reader) {
    const char *start = reader->cursor;
    for (;;) {
        take_until(&reader->cursor, ",{}");
        const char *next = reader->cursor;
        if (!take(&next, ',') || !strchr(",}", next[strcspn(next, "=:@&{,}")]))
            return text_copy(reader->job->arena,
                             trimmed((struct text){start, (size_t)(reader->cursor - start)}));
        reader->cursor = next;
    }
}

static bool parse_aggregate(struct spec_reader *reader, struct argument *aggregate);

/* The cursor is past the '&'. */
static bool parse_pointed(struct spec_reader *reader, struct argument *buffer) {
    if (!take(&reader->cursor, '{'))
        return bad_aggregate(reader, buffer->label, "'{'");
    if (!parse_aggregate(reader, buffer))
        return false;
    buffer->kind = ARGUMENT_BUFFER;
    buffer->fill = FILL_AGGREGATE;
    buffer->type = TYPE_B8;
    buffer->count = aligned_up(buffer->bytes.size, buffer->alignment);
    return true;
}

/* Reads a scalar or a pointer as an aggregate of one member. */
static bool parse_field(struct spec_reader *reader, struct argument *field) {
    struct job *job = reader->job;
    struct builder bytes = {.arena = job->arena};
    struct member member = {.path = "", .type = reader->pointer_type};
    const char *after = reader->cursor;
    const struct text name = take_until(&after, "=:@&,{}");
    if (take(&after, '=')) {
        reader->cursor = after;
        if (!parse_type(job, field->label, name, &member.type) ||
            !append_value(job, field->label, member.type, take_until(&reader->cursor, ",{}"),
                          &bytes))
            return false;
    } else if (*after == ':' || (name.size == 0 && (*after == '@' || *after == '&'))) {
        member.target = NEW(job->arena, struct argument);
        *member.target = (struct argument){.label = field->label, .alignment = 1};
        if (take(&reader->cursor, '&')
                ? !parse_pointed(reader, member.target)
                : !parse_buffer(job, take_buffer_text(reader), member.target))
            return false;
        builder_repeat(&bytes, 0, type_size(member.type));
    } else {
        return bad_aggregate(reader, field->label, "TYPE=VALUE");
    }
    field->bytes = builder_text(&bytes);
    field->alignment = bytes.size;
    VECTOR_PUSH(job->arena, &field->members, member);
    return true;
}

static void append_field(struct builder *bytes, struct argument *outer, const char *step,
                         const struct argument *field) {
    builder_repeat(bytes, 0, aligned_up(bytes->size, field->alignment) - bytes->size);
    for (uint32_t i = 0; i < field->members.count; i++) {
        struct member member = field->members.items[i];
        member.path = text_format(bytes->arena, "%s%s", step, member.path);
        member.offset += bytes->size;
        VECTOR_PUSH(bytes->arena, &outer->members, member);
    }
    builder_append(bytes, field->bytes);
    builder_repeat(bytes, 0, aligned_up(bytes->size, field->alignment) - bytes->size);
    if (field->alignment > outer->alignment)
        outer->alignment = field->alignment;
}

/* The cursor is past the first brace. */
static bool parse_aggregate(struct spec_reader *reader, struct argument *aggregate) {
    struct arena *arena = reader->job->arena;
    if (++reader->depth > LIMIT_AGGREGATE_DEPTH) {
        report_usage(reader->job, NOWHERE, "%s: aggregates nest at most %d deep", aggregate->label,
                     LIMIT_AGGREGATE_DEPTH);
        return false;
    }
    struct builder bytes = {.arena = arena};
    uint32_t position = 0;
    do {
        const char *step = text_format(arena, ".%" PRIu32, position++);
        struct argument field = {.label = text_format(arena, "%s%s", aggregate->label, step),
                                 .alignment = 1};
        if (take(&reader->cursor, '{') ? !parse_aggregate(reader, &field)
                                       : !parse_field(reader, &field))
            return false;
        append_field(&bytes, aggregate, step, &field);
    } while (take(&reader->cursor, ','));
    reader->depth--;
    aggregate->kind = ARGUMENT_AGGREGATE;
    aggregate->bytes = builder_text(&bytes);
    return take(&reader->cursor, '}') || bad_aggregate(reader, aggregate->label, "',' or '}'");
}

/* "&0" or "&0+16"; the cursor is past the '&'. */
static bool parse_alias(struct job *job, const char *cursor, struct argument *alias) {
    uint64_t offset = 0;
    alias->kind = ARGUMENT_ALIAS;
    alias->aliased = text_copy(job->arena, take_until(&cursor, "+"));
    if (take(&cursor, '+') && !text_to_u64(text_of(cursor), &offset)) {
        report_usage(job, NOWHERE, "%s: write &BUFFER+BYTES, such as '&0+16'", alias->label);
        return false;
    }
    alias->count = offset;
    return true;
}

bool argument_parse(struct job *job, const char *label, const char *text, uint32_t address_bytes,
                    struct argument *argument) {
    *argument =
        (struct argument){.label = label, .text = text, .kind = ARGUMENT_SCALAR, .alignment = 1};
    struct spec_reader reader = {job, text, address_bytes == 4 ? TYPE_B32 : TYPE_B64, 0};
    const bool is_pointed = take(&reader.cursor, '&');
    if (is_pointed && !strchr(text, '{'))
        return parse_alias(job, reader.cursor, argument);
    if (is_pointed || take(&reader.cursor, '{'))
        return (is_pointed ? parse_pointed : parse_aggregate)(&reader, argument) &&
               (trimmed(text_of(reader.cursor)).size == 0 ||
                bad_aggregate(&reader, label, "the end"));
    if (text_starts_with(text_of(text), "shared:")) {
        argument->kind = ARGUMENT_SHARED;
        return parse_count(job, trimmed(text_of(strchr(text, ':') + 1)), INT32_MAX, argument);
    }
    if (text_starts_with(text_of(text), "bytes=@")) {
        argument->kind = ARGUMENT_BYTES;
        argument->path = strchr(text, '@') + 1;
        return true;
    }
    return (text[0] != '@' && !strchr(text, ':')) || parse_buffer(job, text, argument);
}

/* ---- Passing ---- */

/* How a scalar for this parameter is read; TYPE_NONE if it takes none. */
static enum type scalar_type(const struct parameter *parameter, const char *text) {
    const uint32_t bits = 8 * (uint32_t)parameter->size;
    if (parameter->is_aggregate || parameter->type == TYPE_NONE ||
        parameter->size > sizeof(uint64_t))
        return TYPE_NONE;
    if (element_type_named(text_of(element_type_name(parameter->type))) == TYPE_NONE)
        return type_of(CLASS_BITS, bits);
    /* Compilers declare a C int as .u32. */
    if (type_class(parameter->type) == CLASS_UNSIGNED && take(&text, '-'))
        return type_of(CLASS_SIGNED, bits);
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
    const struct variable *declared = symbol_variable(parameter->symbol);
    const enum space space = declared ? declared->pointer_space : SPACE_GENERIC;
    const bool is_shared = argument->kind == ARGUMENT_SHARED;
    if (space != SPACE_GENERIC && is_shared != (space == SPACE_SHARED)) {
        report_usage(job, NOWHERE, "%s: the parameter points to %s memory, so it takes %s",
                     argument->label, space_name(space), is_shared ? "TYPE:COUNT" : "shared:BYTES");
        return false;
    }
    /* A shared address may be short. */
    if ((parameter->size == address_bytes || (is_shared && parameter->size == 4)) &&
        type_class(parameter->type) != CLASS_FLOAT)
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
    if (argument->kind == ARGUMENT_BUFFER || argument->kind == ARGUMENT_SHARED ||
        argument->kind == ARGUMENT_ALIAS)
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
