/* Which variable each value of a function points into, and at which offset. After
 *     mov.u64 %SP, depot;  add.u64 %rd1, %SP, 8;  add.u64 %rd2, %rd1, %rd9;
 * %rd1 is exactly depot+8, and %rd2 is somewhere in depot. */
#ifndef ANALYSIS_OFFSETS_H
#define ANALYSIS_OFFSETS_H

#include "analysis/values.h"

struct pointer {
    const struct operand *name; /* of the variable; NULL if no variable is known */
    uint64_t offset;
    bool is_exact; /* otherwise it may have any offset, or come from elsewhere on some paths */
};

struct offsets {
    const struct values *values;
    const struct pointer *of_value; /* NULL if the function takes no variable's address */
    /* By operand: whether the address that it holds is used only in a way that we follow, as the
     * base of an access, a copy or a sum. */
    const bool *followed;
};

/* A pointer that goes round a loop unchanged is found to be exact only by an optimistic walk. Each
 * one that fails costs another walk over the text. */
struct offsets offsets_build(struct arena *arena, const struct values *values,
                             uint32_t optimistic_walks);
/* Where an operand points. It may be a source register, a name, a sum, an address or an element. */
struct pointer offsets_pointer(const struct offsets *offsets, const struct operand *operand);

typedef void escape_visitor(void *context, const struct operand *name, const struct operand *use);
/* Visits each use of a variable's address that is not followed. `use` is NULL where the address
 * meets another one, or is returned. */
void offsets_visit_escapes(const struct offsets *offsets, escape_visitor *visit, void *context);

/* The size of a register operand; 0 if it is none, or is not declared. */
uint32_t register_bytes(const struct body *body, const struct operand *operand);
/* Whether an operand is an integer constant, or a register that was given one. */
bool offsets_constant(const struct values *values, const struct operand *operand,
                      uint64_t *constant);

/* A result that is `base` plus `distance`; `base` is NULL for any other kind of instruction. */
struct displacement {
    const struct operand *base;
    uint64_t distance;
    bool is_or; /* it is a sum only if those bits of `base` are clear */
};

/* Recognizes mov and cvta, and an add, sub or `or` with a constant. */
struct displacement offsets_displacement(const struct values *values,
                                         const struct statement *statement);

#endif
