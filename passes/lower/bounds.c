/* An upper bound for each value of a function: after `and.b32 i, x, 255; mad.lo.u32 p, i, 4, tile;`
 * p is at most tile + 1020. */
#include "passes/lower/lower.h"

enum { WIDEST_ACCESS = 16, EXACT_SWEEPS = 3, MOST_SWEEPS = 24 };

enum bound_kind {
    BOUND_NONE,      /* no sweep has reached it yet */
    BOUND_NUMBER,    /* from 0 to `most` */
    BOUND_DYNAMIC,   /* at most `most` bytes into dynamic shared memory */
    BOUND_ELSEWHERE, /* into a static variable, or into another space */
    BOUND_UNKNOWN,
};

struct bound {
    enum bound_kind kind;
    uint64_t most;
};

struct bounds {
    struct values values;
    struct bound *of_value;
};

static const struct bound unknown = {BOUND_UNKNOWN, 0};

/* Below 2^31, nothing wraps or changes its sign. */
static struct bound bounded(enum bound_kind kind, uint64_t most) {
    return most <= INT32_MAX ? (struct bound){kind, most} : unknown;
}

static struct bound join(struct bound a, struct bound b) {
    if (a.kind == BOUND_NONE || b.kind == BOUND_NONE)
        return a.kind == BOUND_NONE ? b : a;
    return a.kind != b.kind ? unknown : a.most > b.most ? a : b;
}

/* An unknown term may be the distance from a static variable to dynamic memory. */
static struct bound sum(struct bound a, struct bound b) {
    if (a.kind > b.kind)
        return sum(b, a);
    if (a.kind == BOUND_NUMBER && b.kind <= BOUND_DYNAMIC)
        return bounded(b.kind, a.most + b.most);
    return a.kind == BOUND_NONE ? a : a.kind == BOUND_NUMBER ? b : unknown;
}

static struct bound product(struct bound a, struct bound b) {
    return a.kind == BOUND_NUMBER && b.kind == BOUND_NUMBER ? bounded(a.kind, a.most * b.most)
                                                            : unknown;
}

static struct bound bound_of(const struct bounds *bounds, const struct operand *operand) {
    const struct function *function = bounds->values.function;
    const struct location location = operand_location(&function->body, operand);
    const struct operand *base = location.base;
    const struct symbol *symbol = operand_symbol(&function->body, base);
    struct bound bound = unknown;
    if (base->kind == OPERAND_REGISTER && !base->flags &&
        value_read(&bounds->values, base) != NO_INDEX)
        bound = bounds->of_value[value_read(&bounds->values, base)];
    else if (base->kind == OPERAND_INTEGER)
        bound = bounded(BOUND_NUMBER, operand_constant(&function->body, base));
    else if (base->kind == OPERAND_SPECIAL && base->value == SPECIAL_LANEID)
        bound = bounded(BOUND_NUMBER, 31);
    else if (base->kind == OPERAND_SPECIAL && base->value == SPECIAL_TID)
        bound = bounded(BOUND_NUMBER, rules_most_threads(function) - 1);
    else if (base->kind != OPERAND_REGISTER && symbol)
        bound.kind =
            symbol_is_unsized_extern(symbol, SPACE_SHARED) ? BOUND_DYNAMIC : BOUND_ELSEWHERE;
    return sum(bound, location.index ? unknown : bounded(BOUND_NUMBER, (uint64_t)location.offset));
}

static struct bound bound_of_result(const struct statement *statement, const struct bound in[3]) {
    const struct opcode *opcode = statement->opcode;
    const struct bound a = in[0], b = in[1];
    const bool is_shift = b.kind == BOUND_NUMBER && b.most < 32;
    const bool is_fixed = is_shift && statement->operands[2].kind == OPERAND_INTEGER;
    switch (opcode->mnemonic) {
    case OP_CVTA:
        if (opcode->spaces[0] != SPACE_SHARED)
            return (struct bound){BOUND_ELSEWHERE, 0};
        return a.kind == BOUND_NUMBER ? unknown : a;
    case OP_CVT:
    case OP_MOV:
    case OP_SHFL:
        return a;
    case OP_SELP:
        return join(a, b);
    case OP_ADD:
    case OP_OR:
    case OP_XOR:
        return sum(a, b);
    case OP_MUL:
        return product(a, b);
    case OP_MAD:
        return sum(product(a, b), in[2]);
    case OP_SHL:
        return is_shift ? product(a, bounded(BOUND_NUMBER, UINT64_C(1) << b.most)) : unknown;
    case OP_SHR:
        return a.kind != BOUND_NUMBER ? unknown
                                      : bounded(a.kind, is_fixed ? a.most >> b.most : a.most);
    case OP_BFE:
        return opcode->types[0] == TYPE_U32 && in[2].kind == BOUND_NUMBER && in[2].most < 32
                   ? bounded(BOUND_NUMBER, (UINT64_C(1) << in[2].most) - 1)
                   : unknown;
    case OP_AND:
        if (a.kind == BOUND_NUMBER && (b.kind != BOUND_NUMBER || a.most < b.most))
            return a;
        return b.kind == BOUND_NUMBER ? b : unknown;
    default:
        return unknown;
    }
}

static bool is_on_whole_words(const struct statement *statement) {
    const struct opcode *opcode = statement->opcode;
    for (uint32_t i = 0; i < MOST_TYPES && opcode->types[i]; i++)
        if (type_bits(opcode->types[i]) < 32 || type_class(opcode->types[i]) == CLASS_FLOAT)
            return false;
    return opcode->traits & TRAIT_WHOLE && statement->operands[0].kind == OPERAND_REGISTER;
}

static struct bound bound_of_value(const struct bounds *bounds, const struct value *value) {
    const struct values *values = &bounds->values;
    struct bound in[3] = {unknown, unknown, unknown}, joined = {0};
    for (uint32_t i = 0; value->kind == VALUE_MERGE && i < value->input_count; i++)
        joined = join(joined, bounds->of_value[values->inputs[value->first_input + i]]);
    if (value->kind != VALUE_WRITE)
        return value->kind == VALUE_MERGE ? joined : unknown;
    const struct statement *statement = &values->function->body.statements[value->statement];
    if (!is_on_whole_words(statement))
        return unknown;
    for (uint32_t i = 1; i < statement->operand_count && i <= COUNT_OF(in); i++) {
        in[i - 1] = bound_of(bounds, &statement->operands[i]);
        if (in[i - 1].kind == BOUND_NONE)
            return in[i - 1];
    }
    return bound_of_result(statement, in);
}

/* Returns whether any bound grew. A merge that still grows after a few sweeps is in a loop. */
static bool sweep(struct bounds *bounds, bool gives_up_loops) {
    bool has_grown = false;
    for (uint32_t i = 0; i < bounds->values.count; i++) {
        const struct value *value = &bounds->values.items[i];
        const struct bound old = bounds->of_value[i];
        const struct bound new = join(old, bound_of_value(bounds, value));
        if (new.kind == old.kind &&new.most == old.most)
            continue;
        const bool gives_up = gives_up_loops && value->kind == VALUE_MERGE && old.kind;
        bounds->of_value[i] = gives_up ? unknown : new;
        has_grown = true;
    }
    return has_grown;
}

const struct bounds *bounds_find(struct arena *arena, struct values values) {
    struct bounds *bounds = NEW(arena, struct bounds);
    *bounds = (struct bounds){values, NEW_ARRAY(arena, struct bound, values.count)};
    for (uint32_t sweeps = 0; sweeps < MOST_SWEEPS; sweeps++)
        if (!sweep(bounds, sweeps >= EXACT_SWEEPS))
            return bounds;
    return NULL;
}

bool bounds_on_chip(const struct bounds *bounds, const struct operand *address, uint32_t bytes) {
    const struct bound bound = bounds && address ? bound_of(bounds, address) : unknown;
    return bound.kind == BOUND_ELSEWHERE ||
           (bound.kind == BOUND_DYNAMIC && bound.most + WIDEST_ACCESS <= bytes);
}

bool bounds_at_most(const struct bounds *bounds, const struct operand *number, uint64_t most) {
    const struct bound bound = bounds ? bound_of(bounds, number) : unknown;
    return bound.kind == BOUND_NUMBER && bound.most <= most;
}
