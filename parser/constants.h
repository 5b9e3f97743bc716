/* Constant expressions, evaluated as ptxas does: in 64 bits, and signed unless an operand is not.
 * The parser and the rule engine both use these. */
#ifndef PARSER_CONSTANTS_H
#define PARSER_CONSTANTS_H

#include "ir/module.h"

struct constant {
    uint64_t bits;
    uint8_t kind; /* OPERAND_INTEGER, OPERAND_F32 or OPERAND_F64 */
    bool is_unsigned;
};

enum constant_fault { CONSTANT_OK, CONSTANT_MISMATCH, CONSTANT_DIVISION_BY_ZERO };

/* `kind` and `operation` are kinds of token. The result replaces the first operand. */
struct constant constant_of_token(int kind, struct text token);
enum constant_fault constant_apply_unary(int operation, struct constant *value);
enum constant_fault constant_apply_binary(int operation, struct constant *left,
                                          struct constant right);

/* The value that an instruction or a variable of this type gets, as an integer. It is the same for
 * every spelling: -8 and 0xfffffff8 as a .u32, or 3.0 and 0f40400000 as an .f32, whose bits it is.
 * With TYPE_NONE, the bits stay as they are. */
struct constant constant_in_type(struct constant constant, enum type type);
/* Writes a result of constant_in_type, so that ptxas reads it back in that type. */
void constant_write(struct builder *out, uint64_t bits, enum type type);

static inline struct constant constant_of_operand(const struct body *body,
                                                  const struct operand *operand) {
    return (struct constant){operand_constant(body, operand), (uint8_t)operand->kind, false};
}

#endif
