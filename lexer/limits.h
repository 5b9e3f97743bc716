/* What the lexer and parser refuse at once. Each is far above what compilers produce. */
#ifndef LEXER_LIMITS_H
#define LEXER_LIMITS_H

#include "base/limits.h"

#define LIMIT_NESTING 1000                  /* braces or parentheses */
#define LIMIT_REGISTERS (UINT32_C(1) << 24) /* declared in one function */
#define LIMIT_RANGE_VARIABLES 1024 /* declared as name<N> in one function, registers aside */
/* The names that such ranges expand to may take LIMIT_RANGE_GROWTH times the size of the text, plus
 * a share of LIMIT_RANGE_BYTES, which all the functions of a module split. */
#define LIMIT_RANGE_GROWTH 4
#define LIMIT_RANGE_BYTES (UINT64_C(1) << 20)
#define LIMIT_VARIABLE_BYTES (UINT64_C(1) << 48) /* one variable */
#define LIMIT_NESTED_OPERANDS 30000              /* inside one instruction's brackets */
#define LIMIT_OPERAND_BYTES ((UINT32_C(1) << 23) - 1)
#define LIMIT_MODIFIERS 64 /* on one opcode */

#endif
