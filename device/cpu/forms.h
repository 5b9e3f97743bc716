/* The instructions that the interpreter runs. Each file that implements some has a table of them;
 * an opcode runs only if one row accounts for its types and for every one of its modifiers. */
#ifndef DEVICE_CPU_FORMS_H
#define DEVICE_CPU_FORMS_H

#include "device/cpu/program.h"

/* Sets of types. */
#define T(type) (UINT64_C(1) << TYPE_##type)
#define UNTYPED T(NONE)
#define BITS (T(B16) | T(B32) | T(B64))
#define WORDS (T(B32) | T(B64))
#define INT32S (T(U32) | T(S32))
#define INT64S (T(U64) | T(S64))
#define INTEGERS (T(U16) | T(S16) | INT32S | INT64S)
#define ALL_INTEGERS (T(U8) | T(S8) | INTEGERS)
#define PACKED_INTEGERS (T(U16X2) | T(S16X2))
#define FLOATS (T(F32) | T(F64))
#define HALVES (T(F16) | T(BF16))
#define PACKED_HALVES (T(F16X2) | T(BF16X2))
#define ALL_FLOATS (FLOATS | HALVES | PACKED_HALVES | T(F32X2))
#define STORABLE (T(B8) | BITS | T(B128) | ALL_INTEGERS | ALL_FLOATS)

/* `operands` has a letter for each operand, with '=' after the results:
 *   t, s   of the first type, of the second     w   twice as wide as the first type
 *   u, l   u32, u64                             p   a predicate
 *   v      a vector of the first type           m   the first type, whole or in pieces
 *   a      an address                           g   the same, of global memory
 *   j      a label or a table of labels         c   all the operands of a call
 *   x      a vector of any number of words
 * '|' allows a predicate to be paired with the result before it; those after '?' are optional. */
struct semantics {
    const char *spelling; /* the mnemonic, and the modifiers that must be there */
    uint64_t types, source_types;
    uint32_t modifiers; /* that may be there */
    const char *operands;
    operation *compute;
    executor *execute; /* NULL stores what `compute` gives */
};

/* Each ends with a row of zeros. */
extern const struct semantics INTEGER_FORMS[], BIT_FORMS[], FLOAT_FORMS[], COMPARE_FORMS[],
    CONVERT_FORMS[], ACCESS_FORMS[], CONTROL_FORMS[], COLLECTIVE_FORMS[], MATRIX_FORMS[];

/* Fills in all that the opcode alone decides. NULL, with `problem` set, if no row fits. */
const struct semantics *form_select(struct arena *arena, const struct opcode *opcode,
                                    struct instruction *instruction);

/* The head of an operation; most need only one of its parameters. */
#define SHARED_OPERATION(name)                                                                     \
    uint64_t name(const struct instruction *instruction __attribute__((unused)), const uint64_t *in)
#define OPERATION(name) static SHARED_OPERATION(name)

/* What several tables use. */
executor execute_operation, execute_call, execute_return, execute_problem;
operation compute_first, compute_add, compute_min, compute_max, compute_and, compute_or,
    compute_xor, compute_float_add, compute_float_min, compute_float_max;

/* A source as a number, and a number as a result, under .ftz, .sat and their kin. */
double float_source(const struct instruction *instruction, const struct float_format *format,
                    uint64_t bits);
uint64_t float_result(const struct instruction *instruction, const struct float_format *format,
                      double value);

#endif
