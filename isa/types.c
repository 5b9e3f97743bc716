#include "isa/types.h"

#include <ctype.h>
#include <string.h>

static const char *const space_names[] = {
    [SPACE_GENERIC] = "",       [SPACE_REG] = ".reg",     [SPACE_GLOBAL] = ".global",
    [SPACE_SHARED] = ".shared", [SPACE_LOCAL] = ".local", [SPACE_CONST] = ".const",
    [SPACE_PARAM] = ".param",   [SPACE_TEX] = ".tex",
};

static const struct {
    struct text name;
    uint32_t size;
    enum type_class class;
} types[] = {{{"", 0}, 0, CLASS_NONE},
#define X(id, spelling, bytes, class) {{spelling, sizeof(spelling) - 1}, bytes, CLASS_##class},
             TYPE_LIST(X)
#undef X
};

static const char *const special_names[] = {"",
#define X(id, spelling) spelling,
                                            SPECIAL_LIST(X)
#undef X
};

const char *space_name(enum space space) {
    return space_names[space];
}

enum space space_named(struct text word) {
    const char *colon = memchr(word.data, ':', word.size);
    word.size = colon ? (size_t)(colon - word.data) : word.size;
    for (enum space space = SPACE_REG; space < COUNT_OF(space_names); space++)
        if (text_is(word, space_names[space]))
            return space;
    return SPACE_GENERIC;
}

const char *type_name(enum type type) {
    return types[type].name.data;
}

uint32_t type_size(enum type type) {
    return types[type].size;
}

enum type_class type_class(enum type type) {
    return types[type].class;
}

enum type type_named(struct text word) {
    for (enum type type = TYPE_B8; type < COUNT_OF(types); type++)
        if (word.size == types[type].name.size && text_equal(word, types[type].name))
            return type;
    return TYPE_NONE;
}

uint32_t vector_length_named(struct text word) {
    uint64_t length;
    return word.size <= 4 && text_starts_with(word, ".v") &&
                   text_to_u64((struct text){word.data + 2, word.size - 2}, &length)
               ? (uint32_t)length
               : 0;
}

static bool matches(const char *pattern, struct text name) {
    size_t at = 0;
    for (; *pattern && at < name.size; pattern++) {
        if (*pattern == '#' ? !isdigit((unsigned char)name.data[at]) : *pattern != name.data[at])
            return false;
        at++;
        while (*pattern == '#' && at < name.size && isdigit((unsigned char)name.data[at]))
            at++;
    }
    return !*pattern && at == name.size;
}

enum special special_named(struct text name) {
    for (enum special special = SPECIAL_TID; special < COUNT_OF(special_names); special++)
        if (matches(special_names[special], name))
            return special;
    return SPECIAL_NONE;
}
