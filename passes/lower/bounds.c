/* The least and the greatest that each value of a function can be. After
 *     and.b32 i, x, 255;  mad.lo.u32 p, i, 4, tile;
 * p is from tile to tile + 1020. The bounds of a 32-bit value hold modulo 2^32. */
#include "passes/lower/lower.h"

#include <stdlib.h>
#include <sys/param.h>

enum { WIDEST_ACCESS = 16, EXACT_SWEEPS = 3, MOST_SWEEPS = 24 };
enum { SHARED_WINDOW = 1 << 24 }; /* higher bits of a shared address name a block of the cluster */

enum bound_kind {
    BOUND_NONE, /* no sweep has reached it yet */
    BOUND_NUMBER,
    BOUND_DYNAMIC,   /* the start of a block's dynamic shared memory, plus a number */
    BOUND_ELSEWHERE, /* into a static variable, or into another space */
    BOUND_UNKNOWN,
};

struct bound {
    enum bound_kind kind;
    int64_t least, most;
};

struct bounds {
    struct values values;
    struct bound *of_value;
    uint32_t last_start;
};

static const struct bound unknown = {BOUND_UNKNOWN, 0, 0};

static struct bound between(int64_t least, int64_t most) {
    return least <= most ? (struct bound){BOUND_NUMBER, least, most} : unknown;
}

static struct bound exactly(int64_t number) {
    return between(number, number);
}

static bool is_within(struct bound a, int64_t least, int64_t most) {
    return a.kind == BOUND_NUMBER && a.least >= least && a.most <= most;
}

static bool is_exact(struct bound a) {
    return is_within(a, a.least, a.least);
}

/* The bound as an instruction of this type reads it: -1 is 0xffffffff to a .u32. If it would wrap
 * around, the result is the type's whole range. All 64-bit types count as signed. */
static struct bound as_type(struct bound a, enum type type) {
    if (type_bits(type) != 32)
        return a.kind == BOUND_NUMBER ? a : between(INT64_MIN, INT64_MAX);
    const bool is_signed = type_class(type) == CLASS_SIGNED;
    const struct bound all = is_signed ? between(INT32_MIN, INT32_MAX) : between(0, UINT32_MAX);
    const int64_t least = is_signed ? (int32_t)a.least : (int64_t)(uint32_t)a.least;
    const uint64_t span = (uint64_t)a.most - (uint64_t)a.least;
    return a.kind == BOUND_NUMBER && span <= (uint64_t)(all.most - least)
               ? between(least, least + (int64_t)span)
               : all;
}

static struct bound join(struct bound a, struct bound b) {
    if (a.kind == BOUND_NONE || b.kind == BOUND_NONE)
        return a.kind == BOUND_NONE ? b : a;
    return a.kind != b.kind ? unknown
                            : (struct bound){a.kind, MIN(a.least, b.least), MAX(a.most, b.most)};
}

/* A static variable plus a bounded number stays static. Plus an unknown one it proves nothing, as
 * that number may be the distance from the variable to dynamic memory. */
static struct bound sum(struct bound a, struct bound b) {
    if (a.kind > b.kind)
        return sum(b, a);
    if (a.kind == BOUND_NONE)
        return a;
    if (b.kind == BOUND_ELSEWHERE)
        return is_within(a, -SHARED_WINDOW, SHARED_WINDOW) ? b : unknown;
    return a.kind != BOUND_NUMBER || b.kind == BOUND_UNKNOWN ||
                   __builtin_add_overflow(a.least, b.least, &b.least) ||
                   __builtin_add_overflow(a.most, b.most, &b.most)
               ? unknown
               : b;
}

static struct bound product(struct bound a, struct bound b) {
    struct bound all = {0};
    for (int corner = 0; corner < 4; corner++) {
        int64_t number;
        if (a.kind != BOUND_NUMBER || b.kind != BOUND_NUMBER ||
            __builtin_mul_overflow(corner / 2 ? a.least : a.most, corner % 2 ? b.least : b.most,
                                   &number))
            return unknown;
        all = join(all, exactly(number));
    }
    return all;
}

static struct bound shifted_right(struct bound a, struct bound by) {
    return is_within(by, 0, 32) && a.kind == BOUND_NUMBER
               ? between(MIN(a.least >> by.least, a.least >> by.most),
                         MAX(a.most >> by.least, a.most >> by.most))
               : unknown;
}

/* The low bits in which the numbers can differ. */
static int64_t varying_bits(struct bound a) {
    const uint64_t changed = (uint64_t)(a.least ^ a.most);
    return changed ? (int64_t)(UINT64_MAX >> __builtin_clzll(changed)) : 0;
}

/* `and`. An address may be rounded down, or lose its high bits and become a number, as it does in a
 * matrix descriptor. */
static struct bound masked(const struct bounds *bounds, struct bound a, struct bound mask,
                           enum type type) {
    const struct bound cleared = as_type(between(~mask.most, ~mask.least), type);
    if (a.kind == BOUND_DYNAMIC && mask.kind == BOUND_NUMBER &&
        is_within(cleared, 0, SHARED_WINDOW))
        return sum(a, between(-cleared.most, 0));
    if (a.kind == BOUND_DYNAMIC && is_within(mask, 0, SHARED_WINDOW - 1))
        a = sum(between(a.least, a.most), between(0, bounds->last_start));
    a = as_type(a, type);
    mask = as_type(mask, type);
    const int64_t varying = varying_bits(a), loose = varying_bits(mask);
    /* A mask that clears only the lowest of the varying bits keeps the numbers in order. */
    const uint64_t bits = (uint64_t)mask.least;
    if (!loose && !((uint64_t)varying & ~(bits | (bits - 1))))
        return between(a.least & mask.least, a.most & mask.least);
    return between(a.least & ~varying & mask.least & ~loose,
                   (a.most | varying) & (mask.most | loose));
}

/* `or` and `xor`. For b >= 0, a | b lies from a to a + b, and a ^ b from a - b to a + b. Where a is
 * a number, the high bits that neither operand varies narrow that further. */
static struct bound combined(enum mnemonic mnemonic, struct bound a, struct bound b) {
    if (b.kind > a.kind || (b.kind == a.kind && (uint64_t)b.most > (uint64_t)a.most))
        return combined(mnemonic, b, a);
    if (!is_within(b, 0, INT32_MAX))
        return unknown;
    const struct bound moved = sum(a, between(mnemonic == OP_OR ? 0 : -b.most, b.most));
    const int64_t varying = varying_bits(a) | varying_bits(b);
    if (moved.kind != BOUND_NUMBER || varying < 0)
        return moved;
    if (((a.least | varying_bits(a)) & (b.least | varying_bits(b))) == 0)
        return sum(a, b);
    const int64_t fixed = (mnemonic == OP_OR ? a.least | b.least : a.least ^ b.least) & ~varying;
    return between(MAX(moved.least, fixed), MIN(moved.most, fixed | varying));
}

/* A plain number that is used as a shared address, counted from the start of dynamic memory. That
 * start is only known to lie from 0 to last_start. */
static struct bound as_address(const struct bounds *bounds, struct bound a) {
    const struct bound origin = {BOUND_DYNAMIC, -(int64_t)bounds->last_start, 0};
    return a.kind == BOUND_NUMBER ? sum(origin, a) : a;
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
        bound = exactly((int64_t)operand_constant(&function->body, base));
    else if (base->kind == OPERAND_SPECIAL && base->value == SPECIAL_LANEID)
        bound = between(0, 31);
    else if (base->kind == OPERAND_SPECIAL && base->value == SPECIAL_TID)
        bound = between(0, rules_most_threads(function) - 1);
    else if (base->kind != OPERAND_REGISTER && symbol)
        bound.kind =
            symbol_is_unsized_extern(symbol, SPACE_SHARED) ? BOUND_DYNAMIC : BOUND_ELSEWHERE;
    return sum(bound, location.index ? unknown : exactly(location.offset));
}

/* The plain setp of 32-bit integers that decides a selp, if what it compared is still unchanged. */
static const struct statement *comparison_of(const struct values *values,
                                             const struct statement *choice) {
    const struct statement *test = value_writer(values, &choice->operands[3]);
    if (!test || !statement_is(test, OP_SETP) || test->guarded || test->operand_count != 3 ||
        test->operands[0].kind != OPERAND_REGISTER || type_bits(test->opcode->types[0]) != 32 ||
        type_class(test->opcode->types[0]) == CLASS_FLOAT)
        return NULL;
    const struct statement *first = values->function->body.statements;
    const struct statement *writer = value_writer(values, &test->operands[1]);
    const uint32_t *block_of = values->cfg.block_of;
    return writer && writer < test && test < choice &&
                   block_of[test - first] == block_of[choice - first]
               ? test
               : NULL;
}

/* What operand 1 or 2 of a selp is when it is chosen. The stage of a pipeline goes round as in
 *     add.s32 next, stage, 1;  setp.gt.s32 p, next, 3;  selp.b32 stage, 0, next, p;
 * and its bound goes up to 3 at once, so that it needs no sweep for each stage. */
static struct bound bound_of_arm(const struct bounds *bounds, const struct statement *choice,
                                 uint32_t arm) {
    const struct values *values = &bounds->values;
    const struct bound chosen = bound_of(bounds, &choice->operands[arm]);
    const struct statement *test = comparison_of(values, choice);
    if (!test)
        return chosen;
    const struct opcode *opcode = test->opcode;
    const struct bound x = as_type(bound_of(bounds, &test->operands[1]), opcode->types[0]);
    const struct bound y = as_type(bound_of(bounds, &test->operands[2]), opcode->types[0]);
    const bool if_less = opcode_has_any(opcode, "lt|le|lo|ls|ne") == (arm == 1) && x.least < y.most;
    const bool if_more = opcode_has_any(opcode, "gt|ge|hi|hs|ne") == (arm == 1) && x.most > y.least;
    const bool if_equal = opcode_has_any(opcode, "le|ge|ls|hs|eq") == (arm == 1);
    if (!if_less && !if_more && !(if_equal && x.least <= y.most && x.most >= y.least))
        return (struct bound){0};
    const bool is_compared =
        value_writer(values, &choice->operands[arm]) == value_writer(values, &test->operands[1]) &&
        choice->operands[arm].value == test->operands[1].value;
    return is_compared && !if_more && is_exact(y) ? between(x.least, y.most - !if_equal) : chosen;
}

static struct bound bound_of_result(const struct bounds *bounds, const struct statement *statement,
                                    const struct bound in[3]) {
    const struct opcode *opcode = statement->opcode;
    const enum type type = opcode->types[opcode->mnemonic == OP_CVT];
    const struct bound a = in[0], b = in[1], c = in[2];
    const bool is_shift = is_within(b, 0, 31);
    switch (opcode->mnemonic) {
    case OP_CVTA:
        if (opcode->spaces[0] != SPACE_SHARED)
            return (struct bound){BOUND_ELSEWHERE, 0, 0};
        return a.kind == BOUND_NUMBER ? unknown : a;
    case OP_MAPA:
        return opcode->spaces[0] == SPACE_SHARED ? as_address(bounds, a) : a;
    case OP_CVT:
        return a.kind == BOUND_NUMBER ? as_type(as_type(a, type), opcode->types[0]) : a;
    case OP_MOV:
    case OP_SHFL:
        return a;
    case OP_SELP:
        return statement->operand_count == 4
                   ? join(bound_of_arm(bounds, statement, 1), bound_of_arm(bounds, statement, 2))
                   : unknown;
    case OP_ADD:
        return sum(a, b);
    case OP_SUB:
        return sum(a, product(b, exactly(-1)));
    case OP_NEG:
        return product(a, exactly(-1));
    case OP_MUL:
    case OP_MAD:
        return sum(opcode_has(opcode, ".wide") ? product(as_type(a, type), as_type(b, type))
                                               : product(a, b),
                   opcode->mnemonic == OP_MAD ? c : exactly(0));
    case OP_SHL:
        return is_shift ? product(a, between(INT64_C(1) << b.least, INT64_C(1) << b.most))
                        : unknown;
    case OP_SHR:
        return type_bits(type) == 32 || is_within(a, 0, INT64_MAX)
                   ? shifted_right(as_type(a, type), b)
                   : unknown;
    case OP_BFE:
        return type == TYPE_U32 && is_shift && is_exact(b) && is_exact(c) && is_within(c, 0, 31)
                   ? shifted_right(
                         masked(bounds, a, exactly(((INT64_C(1) << c.most) - 1) << b.most), type),
                         b)
                   : unknown;
    case OP_AND:
        return is_exact(a) ? masked(bounds, b, a, type) : masked(bounds, a, b, type);
    case OP_OR:
    case OP_XOR:
        return combined(opcode->mnemonic, a, b);
    default:
        return unknown;
    }
}

static bool is_on_whole_words(const struct opcode *opcode) {
    for (uint32_t i = 0; i < MOST_TYPES && opcode->types[i]; i++)
        if (type_bits(opcode->types[i]) < 32 || type_class(opcode->types[i]) == CLASS_FLOAT)
            return false;
    return opcode->traits & TRAIT_WHOLE;
}

static struct bound bound_of_write(const struct bounds *bounds, uint32_t index) {
    const struct values *values = &bounds->values;
    const struct body *body = &values->function->body;
    const struct statement *statement = &body->statements[values->items[index].statement];
    const struct operand *result = statement->operands;
    struct bound in[3] = {unknown, unknown, unknown};
    if (!is_on_whole_words(statement->opcode))
        return unknown;
    for (uint32_t i = 1; i < statement->operand_count && i <= COUNT_OF(in); i++) {
        in[i - 1] = bound_of(bounds, &statement->operands[i]);
        if (in[i - 1].kind == BOUND_NONE)
            return in[i - 1];
    }
    if (result->kind == OPERAND_REGISTER)
        return bound_of_result(bounds, statement, in);
    /* mov.b64 {low, high}, whole; */
    if (!statement_is(statement, OP_MOV) || statement->opcode->types[0] != TYPE_B64 ||
        statement->opcode->vector_length != 1 || result->kind != OPERAND_VECTOR ||
        operand_count(result) != 2)
        return unknown;
    const bool is_low = value_written(values, operand_items(result)) == index;
    return is_low ? as_type(in[0], TYPE_S32) : shifted_right(in[0], exactly(32));
}

static struct bound bound_of_value(const struct bounds *bounds, uint32_t index) {
    const struct values *values = &bounds->values;
    const struct value *value = &values->items[index];
    struct bound joined = {0};
    for (uint32_t i = 0; value->kind == VALUE_MERGE && i < value->input_count; i++)
        joined = join(joined, bounds->of_value[values->inputs[value->first_input + i]]);
    return value->kind == VALUE_MERGE   ? joined
           : value->kind == VALUE_WRITE ? bound_of_write(bounds, index)
                                        : unknown;
}

/* Updates every bound once, and returns whether any grew. A merge that still grows after a few
 * sweeps is a loop's counter: `gives_up_loops` makes it unknown, so that the sweeps end. */
static bool sweep(struct bounds *bounds, const uint64_t *order, bool gives_up_loops) {
    bool has_grown = false;
    for (uint32_t step = 0; step < bounds->values.count; step++) {
        const uint32_t i = (uint32_t)order[step];
        const struct bound old = bounds->of_value[i];
        const struct bound joined = join(old, bound_of_value(bounds, i));
        if (joined.kind == old.kind && joined.least == old.least && joined.most == old.most)
            continue;
        const bool gives_up =
            gives_up_loops && bounds->values.items[i].kind == VALUE_MERGE && old.kind;
        bounds->of_value[i] = gives_up ? unknown : joined;
        has_grown = true;
    }
    return has_grown;
}

static int compare_keys(const void *a, const void *b) {
    const uint64_t *x = a, *y = b;
    return (*x > *y) - (*x < *y);
}

const struct bounds *bounds_find(struct arena *arena, struct values values, uint32_t last_start) {
    struct bounds *bounds = NEW(arena, struct bounds);
    *bounds = (struct bounds){values, NEW_ARRAY(arena, struct bound, values.count), last_start};
    /* In the order of the text, with each block's merges first, one sweep crosses any number of
     * loops. */
    uint64_t *order = NEW_ARRAY(arena, uint64_t, values.count);
    for (uint32_t i = 0; i < values.count; i++)
        order[i] =
            (2 * (uint64_t)values.items[i].statement + !values.items[i].joins_paths) << 32 | i;
    qsort(order, values.count, sizeof *order, compare_keys);
    for (uint32_t sweeps = 0; sweeps < MOST_SWEEPS; sweeps++)
        if (!sweep(bounds, order, sweeps >= EXACT_SWEEPS))
            return bounds;
    return NULL;
}

struct extent bounds_extent(const struct bounds *bounds, const struct statement *access) {
    const struct operand *address = statement_address(access);
    struct bound bound = bounds && address ? bound_of(bounds, address) : unknown;
    if (bound.kind == BOUND_ELSEWHERE)
        return (struct extent){0, 0};
    if (bounds && access->opcode->spaces[0] == SPACE_SHARED)
        bound = as_address(bounds, bound);
    bound =
        as_type(bound.kind == BOUND_DYNAMIC ? between(bound.least, bound.most) : unknown, TYPE_S32);
    return (struct extent){bound.least, bound.most + WIDEST_ACCESS};
}

bool bounds_at_most(const struct bounds *bounds, const struct operand *number, uint64_t most) {
    return bounds && most <= INT32_MAX && is_within(bound_of(bounds, number), 0, (int64_t)most);
}
