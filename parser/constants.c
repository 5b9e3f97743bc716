#include "parser/constants.h"

#include "isa/floats.h"
#include "parser/state.h"

#include <inttypes.h>
#include <string.h>

static struct constant integer(uint64_t bits, bool is_unsigned) {
    return (struct constant){bits, OPERAND_INTEGER, is_unsigned};
}

static struct constant real(double value) {
    struct constant constant = {.kind = OPERAND_F64};
    memcpy(&constant.bits, &value, sizeof value);
    return constant;
}

static double real_value(struct constant constant) {
    double value;
    memcpy(&value, &constant.bits, sizeof value);
    return value;
}

struct constant constant_of_token(int kind, struct text token) {
    const uint64_t bits = lexer_number(kind, token);
    if (kind == TOKEN_INTEGER)
        return integer(bits, bits > INT64_MAX || token.data[token.size - 1] == 'U');
    return (struct constant){bits, kind == TOKEN_F32 ? OPERAND_F32 : OPERAND_F64, false};
}

enum constant_fault constant_apply_unary(int operation, struct constant *value) {
    if (value->kind != OPERAND_INTEGER) {
        value->bits ^= UINT64_C(1) << (value->kind == OPERAND_F32 ? 31 : 63);
        return operation == '-' ? CONSTANT_OK : CONSTANT_MISMATCH;
    }
    *value = operation == '-'   ? integer(-value->bits, value->is_unsigned)
             : operation == '~' ? integer(~value->bits, true)
                                : integer(!value->bits, false);
    return CONSTANT_OK;
}

/* 0 or 1, or -1 if the operation is no comparison. */
static int compare(int operation, bool less, bool equal, bool greater) {
    switch (operation) {
    case '<':
        return less;
    case '>':
        return greater;
    case TOKEN_LESS_EQUAL:
        return less || equal;
    case TOKEN_GREATER_EQUAL:
        return greater || equal;
    case TOKEN_EQUAL:
        return equal;
    case TOKEN_NOT_EQUAL:
        return !equal;
    default:
        return -1;
    }
}

static enum constant_fault combine_reals(int operation, struct constant *left, double b) {
    const double a = real_value(*left);
    const int truth = compare(operation, a < b, a == b, b < a);
    if (truth >= 0)
        *left = integer((uint64_t)truth, false);
    else if (operation == '+' || operation == '-')
        *left = real(operation == '+' ? a + b : a - b);
    else if (operation == '*' || operation == '/')
        *left = real(operation == '*' ? a * b : a / b);
    else
        return CONSTANT_MISMATCH;
    return CONSTANT_OK;
}

static uint64_t divide(uint64_t a, uint64_t b, bool is_unsigned) {
    /* INT64_MIN / -1 would trap, so dividing by -1 is done by negating. */
    return is_unsigned ? a / b : b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static struct constant combine_integers(int operation, struct constant left,
                                        struct constant right) {
    const uint64_t a = left.bits, b = right.bits;
    const bool is_unsigned = left.is_unsigned || right.is_unsigned;
    switch (operation) {
    case '+':
        return integer(a + b, is_unsigned);
    case '-':
        return integer(a - b, is_unsigned);
    case '*':
        return integer(a * b, is_unsigned);
    case '/':
        return integer(divide(a, b, is_unsigned), is_unsigned);
    case '%':
        return integer(a % b, true);
    case '&':
        return integer(a & b, is_unsigned);
    case '|':
        return integer(a | b, is_unsigned);
    case '^':
        return integer(a ^ b, is_unsigned);
    case TOKEN_SHIFT_LEFT:
        return integer(a << b % 64, left.is_unsigned);
    case TOKEN_SHIFT_RIGHT:
        return integer(left.is_unsigned ? a >> b % 64 : (uint64_t)((int64_t)a >> b % 64),
                       left.is_unsigned);
    case TOKEN_AND:
        return integer(a && b, false);
    case TOKEN_OR:
        return integer(a || b, false);
    default: {
        const bool less = is_unsigned ? a < b : (int64_t)a < (int64_t)b;
        return integer((uint64_t)compare(operation, less, a == b, !less && a != b), false);
    }
    }
}

enum constant_fault constant_apply_binary(int operation, struct constant *left,
                                          struct constant right) {
    if (left->kind != right.kind || left->kind == OPERAND_F32)
        return CONSTANT_MISMATCH;
    if (left->kind == OPERAND_F64)
        return combine_reals(operation, left, real_value(right));
    if ((operation == '/' || operation == '%') && right.bits == 0)
        return CONSTANT_DIVISION_BY_ZERO;
    *left = combine_integers(operation, *left, right);
    return CONSTANT_OK;
}

/* ptxas converts only a double to an .f32. Elsewhere it cuts the bits, or pads them with zeros,
 * even those of a 0f constant in an .f64 instruction. */
struct constant constant_in_type(struct constant constant, enum type type) {
    const uint32_t size = type_bits(type);
    const bool is_signed = type == TYPE_NONE || type_class(type) == CLASS_SIGNED;
    if (type == TYPE_PRED)
        return integer(constant.bits != 0, false);
    if (type == TYPE_F32 && constant.kind == OPERAND_F64)
        return integer(float_bits(&FORMAT_F32, real_value(constant)), false);
    if (size < 8 || size >= 64)
        return integer(constant.bits, !is_signed);
    const uint64_t sign = UINT64_C(1) << (size - 1), bits = constant.bits & (2 * sign - 1);
    return integer(is_signed ? (bits ^ sign) - sign : bits, false);
}

void constant_write(struct builder *out, uint64_t bits, enum type type) {
    builder_printf(out,
                   type == TYPE_F32                   ? "0f%08" PRIX64
                   : type == TYPE_F64                 ? "0d%016" PRIX64
                   : type_class(type) == CLASS_SIGNED ? "%" PRId64
                   : type_bits(type) == 64            ? "%" PRIu64 "U"
                                                      : "%" PRIu64,
                   bits);
}

/* ---- The grammar's actions ---- */

struct constant constant_literal(const struct parser *parser, int kind, struct span span) {
    return constant_of_token(kind, parser_text(parser, span));
}

static struct constant mismatch(struct parser *parser, struct span operator) {
    parser_error(parser, operator, "'%.*s' does not apply to constants of these types",
                 TEXT_ARGS(parser_text(parser, operator)));
    return integer(0, false);
}

struct constant constant_cast(struct parser *parser, struct span type, struct constant value) {
    const enum type named = type_named(parser_text(parser, type));
    if (value.kind != OPERAND_INTEGER || (named != TYPE_S64 && named != TYPE_U64))
        return mismatch(parser, type);
    return integer(value.bits, named == TYPE_U64);
}

struct constant constant_unary(struct parser *parser, int operation, struct constant value,
                               struct span span) {
    return constant_apply_unary(operation, &value) == CONSTANT_OK ? value : mismatch(parser, span);
}

struct constant constant_binary(struct parser *parser, int operation, struct constant left,
                                struct constant right, struct span span) {
    const enum constant_fault fault = constant_apply_binary(operation, &left, right);
    if (fault == CONSTANT_DIVISION_BY_ZERO)
        parser_error(parser, span, "division by zero in a constant expression");
    return fault == CONSTANT_MISMATCH ? mismatch(parser, span) : left;
}
