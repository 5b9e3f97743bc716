/* Reads the operands of a row, such as "out wide {v} t , [ ] , b64 if L2::cache_hint". */
#include "isa/table.h"

#include <ctype.h>
#include <stdlib.h>

static const struct {
    const char *word;
    enum role_kind kind;
    uint32_t flags;
} keywords[] = {
    {"out", ROLE_VALUE, ROLE_OUT},
    {"inout", ROLE_VALUE, ROLE_OUT | ROLE_INOUT},
    {"wide", ROLE_VALUE, ROLE_WIDE},
    {"sink", ROLE_VALUE, ROLE_SINKS},
    {"pair", ROLE_VALUE, ROLE_PAIR},
    {"paired", ROLE_VALUE, ROLE_PAIR | ROLE_PAIRED},
    {"name", ROLE_VALUE, ROLE_NAME},
    {"special", ROLE_VALUE, ROLE_SPECIAL},
    {"pieces", ROLE_VALUE, ROLE_PIECES},
    {"mask", ROLE_VALUE, ROLE_MASK},
    {"minus", ROLE_VALUE, ROLE_MINUS},
    {"fraction", ROLE_VALUE, ROLE_FRACTION},
    {"const", ROLE_CONSTANT, 0},
    {"handle", ROLE_HANDLE, 0},
    {"unified", ROLE_HANDLE, ROLE_UNIFIED},
    {"independent", ROLE_HANDLE, ROLE_INDEPENDENT},
    {"label", ROLE_LABEL, 0},
    {"_", ROLE_SINK, ROLE_OUT},
    {"call", ROLE_CALL, ROLE_OUT},
    {"shared", ROLE_ADDRESS, 0},
    {"element", ROLE_ADDRESS, ROLE_ELEMENT},
    {"tmem", ROLE_ADDRESS, ROLE_TENSOR_MEMORY},
    {"targets", ROLE_LABEL, ROLE_TARGETS},
    {"register", ROLE_VALUE, ROLE_REGISTER},
    {"bare", ROLE_VALUE, ROLE_BARE},
    {"exact", ROLE_VALUE, ROLE_EXACT},
    {"window", ROLE_VALUE, ROLE_NAME | ROLE_WINDOW},
};

enum { MOST_ROLES = 16 };

struct role_reader {
    struct arena *arena;
    const struct opcode *opcode;
    struct text rest;
    uint32_t address_count;
};

/* Evaluates a formula such as "m*k/32" or "d-2" from left to right. A division rounds up. */
static uint32_t evaluate(const struct opcode *opcode, struct text formula) {
    uint32_t value = 1;
    char operation = '*';
    for (const char *at = formula.data; at < formula.data + formula.size; operation = *at++) {
        char *end;
        uint32_t term = (uint32_t)strtoul(at, &end, 10);
        if (end == at)
            term = opcode_number(opcode, *end++);
        value = operation == '*'   ? value * term
                : operation == '-' ? value - term
                : term             ? (value + term - 1) / term
                                   : 0;
        at = end;
    }
    return value;
}

static void read_lengths(const struct opcode *opcode, struct text word, struct role *role) {
    struct text formulas = {word.data + 1, word.size - 2};
    role->flags |= text_is(formulas, "v") ? ROLE_BARE : 0;
    role->lengths[0] = role->lengths[1] = evaluate(opcode, text_split(&formulas, '|'));
    while (formulas.size)
        role->lengths[1] = evaluate(opcode, text_split(&formulas, '|'));
}

/* "t" is the opcode's first type and "t2" its second; "w" is twice as wide as "t". */
static enum type read_type(const struct opcode *opcode, struct text word) {
    if (text_is(word, "w"))
        return type_of(type_class(opcode->types[0]), 2 * type_bits(opcode->types[0]));
    if (word.data[0] == 't' && word.size <= 2)
        return opcode->types[word.size == 2 ? word.data[1] - '1' : 0];
    return type_spelled(word);
}

static void read_word(const struct opcode *opcode, struct text word, struct role *role) {
    for (size_t i = 0; i < COUNT_OF(keywords); i++) {
        if (word.data[0] != keywords[i].word[0] || !text_is(word, keywords[i].word))
            continue;
        role->kind = keywords[i].kind;
        role->flags |= keywords[i].flags;
        return;
    }
    if (word.data[0] == '{')
        read_lengths(opcode, word, role);
    else if (word.data[0] == '.')
        role->selectors = word;
    else if (word.data[0] == '-' || isdigit((unsigned char)word.data[0]))
        role->values = word;
    else
        role->type = read_type(opcode, word);
}

static const struct role *read_list(struct role_reader *reader, uint32_t *count);

/* After a '['. An address that names no space is in the next one that the opcode names. */
static void read_brackets(struct role_reader *reader, struct role *role) {
    role->items = read_list(reader, &role->item_count);
    const struct role *only = role->item_count == 1 ? role->items : NULL;
    if (role->item_count && !(only && only->kind == ROLE_ADDRESS)) {
        role->kind = ROLE_TUPLE;
    } else {
        *role = only ? *only : (struct role){.kind = ROLE_ADDRESS};
        if (!only || (role->flags & ROLE_ELEMENT))
            role->space = opcode_address_space(reader->opcode, reader->address_count);
        else if (!(role->flags & ROLE_TENSOR_MEMORY))
            role->space = SPACE_SHARED;
    }
    reader->address_count++;
}

static const struct role *read_list(struct role_reader *reader, uint32_t *count) {
    struct role roles[MOST_ROLES], role = {0};
    bool is_present = false;
    for (*count = 0;;) {
        const struct text word = text_split(&reader->rest, ' ');
        const bool ends_list = word.size == 0 || word.data[0] == ']';
        if (ends_list || word.data[0] == ',') {
            role.registers = role.flags & ROLE_EXACT
                                 ? 1U << role.type
                                 : type_registers(role.type, role.flags & ROLE_WIDE);
            if (is_present)
                roles[(*count)++] = role;
            if (ends_list)
                return arena_copy(reader->arena, roles, *count, sizeof *roles);
            role = (struct role){0};
            is_present = false;
        } else if (text_is(word, "if")) {
            is_present &= opcode_meets(reader->opcode, text_split(&reader->rest, ' '));
        } else {
            is_present = true;
            if (word.data[0] == '[')
                read_brackets(reader, &role);
            else
                read_word(reader->opcode, word, &role);
        }
    }
}

void form_read_roles(struct arena *arena, const struct opcode *opcode, const char *operands,
                     struct form *form) {
    struct role_reader reader = {arena, opcode, text_of(operands), 0};
    form->roles = read_list(&reader, &form->role_count);
}

bool role_allows_integer(const struct role *role, int64_t value) {
    for (struct text rest = role->values; rest.size;) {
        char *end;
        const int64_t least = strtoll(text_split(&rest, '|').data, &end, 10);
        const int64_t most = *end == '.' ? strtoll(end + 2, &end, 10) : least;
        const int64_t step = *end == '/' ? strtoll(end + 1, &end, 10) : 1;
        if (value >= least && value <= most && (value - least) % step == 0)
            return true;
    }
    return role->values.size == 0;
}

bool role_allows_length(const struct role *role, uint32_t length) {
    const uint32_t least = role->lengths[0], most = role->lengths[1];
    return length == least || (length > least && length <= most && (length & (length - 1)) == 0);
}

static bool is_subsequence(struct text part, struct text whole) {
    size_t found = 0;
    for (size_t i = 0; i < whole.size && found < part.size; i++)
        found += whole.data[i] == part.data[found];
    return found == part.size;
}

bool role_allows_selector(const struct role *role, struct text suffix) {
    for (struct text rest = role->selectors; rest.size && suffix.size > 2;) {
        const struct text highest = text_split(&rest, '|');
        if (suffix.data[1] != highest.data[1])
            continue;
        if (role->flags & ROLE_MASK)
            return is_subsequence(suffix, highest);
        bool fits = suffix.size == highest.size;
        for (size_t i = 2; fits && i < suffix.size; i++)
            fits = suffix.data[i] >= '0' && suffix.data[i] <= highest.data[i];
        return fits;
    }
    return false;
}
