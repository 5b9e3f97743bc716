/* A file is the magic, two bytes of version, the header's length, and a header such as
 * {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. */
#include "commands/run/npy.h"

#include "base/bytes.h"

#include <stdlib.h>
#include <string.h>

#define MAGIC "\x93NUMPY"

enum { VERSION_AT = sizeof MAGIC - 1, LENGTH_AT = VERSION_AT + 2, HEADER_ALIGNMENT = 64 };

/* If a type has two rows, files are written with the first. */
static const struct dtype {
    const char *code;
    enum type type;
} dtypes[] = {
    {"u1", TYPE_U8},  {"u2", TYPE_U16}, {"u4", TYPE_U32}, {"u8", TYPE_U64}, {"i1", TYPE_S8},
    {"i2", TYPE_S16}, {"i4", TYPE_S32}, {"i8", TYPE_S64}, {"f2", TYPE_F16}, {"f4", TYPE_F32},
    {"f8", TYPE_F64}, {"b1", TYPE_U8},  {"V1", TYPE_B8},  {"V2", TYPE_B16}, {"f1", TYPE_B8},
};

static const char *code_of(enum type type) {
    for (size_t i = 0; i < COUNT_OF(dtypes) && type_class(type) != CLASS_BITS; i++)
        if (dtypes[i].type == type)
            return dtypes[i].code;
    return NULL;
}

bool npy_is_named(const char *path) {
    const char *ending = strrchr(path, '.');
    return ending && strcmp(ending, ".npy") == 0;
}

bool npy_recognize(struct text bytes) {
    return bytes.size >= LENGTH_AT + 4 && text_starts_with(bytes, MAGIC);
}

/* Where the value of a key starts, past any quote; "" if there is none. */
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static const char *read_type(struct arena *arena, const char *descr, struct npy *array) {
    const struct text code = {descr, strcspn(descr, "'\"")};
    for (size_t i = 0; i < COUNT_OF(dtypes) && code.size == 3; i++)
        if (strncmp(descr + 1, dtypes[i].code, 2) == 0)
            array->type = dtypes[i].type;
    if (array->type == TYPE_NONE)
        return text_format(arena, "its dtype '%.*s' is not an integer or a float of up to 64 bits",
                           TEXT_ARGS(code));
    return descr[0] == '>' ? "it is big-endian; convert it with astype" : NULL;
}

const char *npy_read(struct arena *arena, struct text bytes, struct npy *array) {
    const size_t start = LENGTH_AT + (bytes.data[VERSION_AT] == 1 ? 2 : 4);
    const size_t length = little_endian_load(bytes.data + LENGTH_AT, start - LENGTH_AT);
    if (length > bytes.size - start)
        return "its header is cut short";
    const char *header = text_copy(arena, (struct text){bytes.data + start, length});
    const char *shape = value_of(header, "shape");
    *array = (struct npy){.shape = {shape, strspn(shape, "(0123456789, ") + 1},
                          .elements = {bytes.data + start + length, bytes.size - start - length}};
    if (shape[0] != '(' || shape[array->shape.size - 1] != ')')
        return "its header has no shape";
    const char *fault = read_type(arena, value_of(header, "descr"), array);
    if (fault)
        return fault;
    double size = type_size(array->type);
    uint32_t long_axes = 0;
    for (char *end = NULL; *(shape += strspn(shape, "(, ")) != ')'; shape = end) {
        const double extent = (double)strtoull(shape, &end, 10);
        size *= extent;
        long_axes += extent > 1;
    }
    if (long_axes > 1 && value_of(header, "fortran_order")[0] == 'T')
        return "it is in Fortran order; convert it with numpy.ascontiguousarray";
    if (size != (double)array->elements.size)
        return "its size is not that of its shape";
    return size == 0 ? "it has no elements" : NULL;
}

bool npy_holds(const struct npy *array, enum type type) {
    const bool takes_bits = !code_of(type) && type_class(array->type) != CLASS_FLOAT;
    return array->type == type || (type_size(array->type) == type_size(type) &&
                                   (takes_bits || type_class(type) == CLASS_BITS));
}

struct text npy_header(struct arena *arena, const struct npy *array) {
    const uint32_t size = type_size(array->type);
    const char *code = code_of(array->type);
    struct builder header = {.arena = arena};
    builder_append(&header, (struct text){MAGIC "\1\0\0\0", LENGTH_AT + 2});
    builder_printf(&header,
                   "{'descr': '%c%s', 'fortran_order': False, 'shape': ", size == 1 ? '|' : '<',
                   code ? code : text_format(arena, "u%u", size));
    if (array->shape.size > 0 && array->shape.size < INT16_MAX)
        builder_append(&header, array->shape);
    else
        builder_printf(&header, "(%zu,)", array->elements.size / size);
    builder_puts(&header, ", }");
    builder_repeat(&header, ' ', aligned_up(header.size + 1, HEADER_ALIGNMENT) - header.size - 1);
    builder_puts(&header, "\n");
    little_endian_store(header.data + LENGTH_AT, 2, header.size - LENGTH_AT - 2);
    return builder_text(&header);
}
