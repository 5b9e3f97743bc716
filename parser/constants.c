/* Constant expressions, evaluated as ptxas does: in 64 bits, signed unless an operand is not. */
#include "parser/state.h"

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

struct constant constant_literal(const struct parser *parser, int kind, struct span span) {
    const struct text token = parser_text(parser, span);
    const uint64_t bits = lexer_number(kind, token);
    if (kind == TOKEN_INTEGER)
        return integer(bits, bits > INT64_MAX || token.data[token.size - 1] == 'U');
    return (struct constant){bits, kind == TOKEN_F32 ? OPERAND_F32 : OPERAND_F64, false};
}

static struct constant mismatch(struct parser *parser, struct span operator) {
    parser_error(parser, operator, "'%.*s' does not apply to constants of these types",
                 TEXT_ARGS(parser_text(parser, operator)));
    return integer(0, false);
}

struct constant constant_unary(struct parser *parser, int operation, struct constant value,
                               struct span span) {
    if (value.kind != OPERAND_INTEGER) {
        value.bits ^= UINT64_C(1) << (value.kind == OPERAND_F32 ? 31 : 63);
        return operation == '-' ? value : mismatch(parser, span);
    }
    return operation == '-'   ? integer(-value.bits, value.is_unsigned)
           : operation == '~' ? integer(~value.bits, true)
                              : integer(!value.bits, false);
}

struct constant constant_cast(struct parser *parser, struct span type, struct constant value) {
    const enum type named = type_named(parser_text(parser, type));
    if (value.kind != OPERAND_INTEGER || (named != TYPE_S64 && named != TYPE_U64))
        return mismatch(parser, type);
    return integer(value.bits, named == TYPE_U64);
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

static struct constant combine_reals(struct parser *parser, int operation, double a, double b,
                                     struct span span) {
    switch (operation) {
    case '+':
        return real(a + b);
    case '-':
        return real(a - b);
    case '*':
        return real(a * b);
    case '/':
        return real(a / b);
    default: {
        const int truth = compare(operation, a < b, a == b, b < a);
        return truth < 0 ? mismatch(parser, span) : integer((uint64_t)truth, false);
    }
    }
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

struct constant constant_binary(struct parser *parser, int operation, struct constant left,
                                struct constant right, struct span span) {
    if (left.kind != right.kind || left.kind == OPERAND_F32)
        return mismatch(parser, span);
    if (left.kind == OPERAND_F64)
        return combine_reals(parser, operation, real_value(left), real_value(right), span);
    if ((operation == '/' || operation == '%') && right.bits == 0) {
        parser_error(parser, span, "division by zero in a constant expression");
        return left;
    }
    return combine_integers(operation, left, right);
}
