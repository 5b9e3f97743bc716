#include "isa/types.h"

#include <ctype.h>
#include <string.h>

static const char *const space_names[] = {
    [SPACE_GENERIC] = "",       [SPACE_REG] = ".reg",     [SPACE_GLOBAL] = ".global",
    [SPACE_SHARED] = ".shared", [SPACE_LOCAL] = ".local", [SPACE_CONST] = ".const",
    [SPACE_PARAM] = ".param",   [SPACE_TEX] = ".tex",
};

const struct type_facts type_facts[] = {{{"", 0}, 0, CLASS_NONE},
#define X(id, spelling, bits, class) {{spelling, sizeof(spelling) - 1}, bits, CLASS_##class},
                                        TYPE_LIST(X)
#undef X
};

static const struct special_facts specials[] = {{0},
#define X(id, spelling, type, ...) {spelling, TYPE_##type, __VA_ARGS__},
                                                SPECIAL_LIST(X)
#undef X
};

const char *space_name(enum space space) {
    return space_names[space];
}

enum space space_named(struct text word) {
    struct text before_colon = text_split(&word, ':');
    word = text_split(&before_colon, '[');
    for (enum space space = SPACE_REG; space < COUNT_OF(space_names); space++)
        if (text_is(word, space_names[space]))
            return space;
    return SPACE_GENERIC;
}

bool type_is_packed(enum type type) {
    return type_facts[type].class != CLASS_OPAQUE &&
           strchr(type_facts[type].name.data, 'x') != NULL;
}

enum type type_of(enum type_class class, uint32_t bits) {
    for (enum type type = TYPE_B8; type < COUNT_OF(type_facts); type++)
        if (type_facts[type].class == class && type_facts[type].bits == bits &&
            !type_is_packed(type))
            return type;
    return TYPE_NONE;
}

/* A .b type is compatible with any type, and integers with each other. To ptxas, a .f16x2 register
 * counts as an integer. */
static bool is_compatible(enum type type, enum type declared) {
    const enum type_class class = type_facts[type].class, other = type_facts[declared].class;
    if (class == CLASS_BITS || other == CLASS_BITS || class == CLASS_FLOAT)
        return class == CLASS_BITS || other == CLASS_BITS || type == declared;
    return declared == TYPE_F16X2 || (other != CLASS_FLOAT && !type_is_packed(type));
}

uint32_t type_registers(enum type type, bool may_be_wider) {
    if (type == TYPE_NONE || type == TYPE_PRED)
        return type == TYPE_PRED ? 1U << TYPE_PRED : 0;
    uint32_t registers = 0;
    for (enum type declared = TYPE_B8; declared < TYPE_PRED; declared++)
        if ((may_be_wider ? type_size(declared) >= type_size(type)
                          : type_size(declared) == type_size(type)) &&
            is_compatible(type, declared))
            registers |= 1U << declared;
    return registers;
}

enum type type_spelled(struct text word) {
    for (enum type type = TYPE_B8; type < COUNT_OF(type_facts); type++)
        if (word.size + 1 == type_facts[type].name.size &&
            word.data[0] == type_facts[type].name.data[1] &&
            memcmp(word.data, type_facts[type].name.data + 1, word.size) == 0)
            return type;
    return TYPE_NONE;
}

enum type type_named(struct text word) {
    const enum type type = text_starts_with(word, ".")
                               ? type_spelled((struct text){word.data + 1, word.size - 1})
                               : TYPE_NONE;
    return type <= TYPE_SURFREF ? type : TYPE_NONE;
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

const struct special_facts *special_facts(enum special special) {
    return &specials[special];
}

enum special special_named(struct text name) {
    for (enum special special = SPECIAL_TID; special < COUNT_OF(specials); special++)
        if (name.size > 1 && specials[special].spelling[1] == name.data[1] &&
            matches(specials[special].spelling, name))
            return special;
    return SPECIAL_NONE;
}
