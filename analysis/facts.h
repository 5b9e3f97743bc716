/* The domain of pointer flow: what a value may be, and how each operation changes that. It has two
 * halves. The kind of an address serves `check` and calls to kernels; its dependence on the arrays
 * that are being moved serves --shared and --global. */
#ifndef ANALYSIS_FACTS_H
#define ANALYSIS_FACTS_H

#include "analysis/solver.h"
#include "ir/module.h"

/* A value has a bit for each kind that it may be, so a clear bit is a proof that it is not. */
enum address_kind {
    ADDRESS_GLOBAL = 1 << 0, /* in global or generic form, which are the same number */
    ADDRESS_SHARED = 1 << 1, /* these four are offsets within their space */
    ADDRESS_LOCAL = 1 << 2,
    ADDRESS_CONST = 1 << 3,
    ADDRESS_PARAM = 1 << 4,
    ADDRESS_GENERIC_SHARED = 1 << 5,
    ADDRESS_GENERIC_LOCAL = 1 << 6,
    ADDRESS_GENERIC_CONST = 1 << 7,
    ADDRESS_NONE = 1 << 8,    /* a constant or an index: too few bits for a global address */
    ADDRESS_UNKNOWN = 1 << 9, /* an integer, or a global address that we did not see being made */
    ADDRESS_MIXED = 1 << 10,  /* anything, even something made from an address that is not global */

    ADDRESS_KINDS = (1 << 11) - 1,
    ADDRESS_OFFSETS = ADDRESS_SHARED | ADDRESS_LOCAL | ADDRESS_CONST | ADDRESS_PARAM,
    ADDRESS_WINDOWS = ADDRESS_GENERIC_SHARED | ADDRESS_GENERIC_LOCAL | ADDRESS_GENERIC_CONST,
    ADDRESS_NOT_GLOBAL = ADDRESS_OFFSETS | ADDRESS_WINDOWS | ADDRESS_MIXED,
};

/* The kind of an address in each state space, before and after cvta; 0 if the space has none. */
extern const struct space_kinds { uint32_t offset, generic; } kinds_in_space[SPACE_TEX + 1];

/* The kinds of address that an access to `space` may take; 0 if any will do. */
uint32_t kinds_for_space(enum space space);

/* The kind of address that the host puts in a parameter with .ptr; 0 for any other parameter. */
static inline uint32_t kind_of_parameter(const struct variable *parameter) {
    const enum space space = parameter->pointer_space ? parameter->pointer_space : SPACE_GLOBAL;
    return span_is_empty(parameter->pointer_span) ? 0 : kinds_in_space[space].offset;
}

/* Say that the array's generic address is G, and its offset in shared memory is O. This fact says
 * that a value may be g * G + o * O, plus something that depends on neither; g is -2 to 2, and o is
 * -1 to 1. So `p - q` is (0, 0) for two pointers into the array, and so is `p + (buffer - q)`. */
#define FACT_LINEAR(g, o) (UINT64_C(1) << (16 + 5 * ((o) + 1) + (g) + 2))
#define FACT_ANY_LINEAR (((UINT64_C(1) << 15) - 1) << 16)
#define FACT_INDEPENDENT FACT_LINEAR(0, 0)
/* The loader may put the array anywhere, so in a correct program these can only point into it. */
#define FACT_ARRAY FACT_LINEAR(1, 0)
#define FACT_OFFSET FACT_LINEAR(0, 1)

/* Made only of small constants and thread numbers, so it is not an address. Null is one. */
#define FACT_NUMBER (UINT64_C(1) << 32)
/* For a pointer p into the array, and an x that is known only at run time: */
#define FACT_LOW_HALF (UINT64_C(1) << 33)  /* p & 0xffffffff, in 64 bits */
#define FACT_HIGH_HALF (UINT64_C(1) << 34) /* p >> 32 */
#define FACT_TOP_HALF (UINT64_C(1) << 35)  /* p >> 32 << 32 */
#define FACT_REMAINDER (UINT64_C(1) << 36) /* p % x */
#define FACT_MASKED (UINT64_C(1) << 37)    /* p & x, p ^ x, p - p % x: the array, or no address */
#define FACT_NONLINEAR (UINT64_C(1) << 38) /* any other function of G or O */

/* These only qualify the others. */
#define FACT_LOW_BITS (UINT64_C(1) << 39) /* it has G's last bits, which are those of O too */
#define FACT_RAW (UINT64_C(1) << 40)      /* the array is not global, and no cvta came between */
#define FACT_LOADED (UINT64_C(1) << 41)   /* it came through memory that has no slots */

#define FACT_PIECES                                                                                \
    (FACT_LOW_HALF | FACT_HIGH_HALF | FACT_TOP_HALF | FACT_REMAINDER | FACT_MASKED | FACT_NONLINEAR)
#define FACT_DEPENDS ((FACT_ANY_LINEAR & ~FACT_INDEPENDENT) | FACT_PIECES)

#define FACTS_OF_NUMBER (FACT_NUMBER | ADDRESS_NONE)
#define FACTS_OF_INDEX (FACT_INDEPENDENT | ADDRESS_NONE)
#define FACTS_OF_UNKNOWN (FACT_INDEPENDENT | ADDRESS_UNKNOWN)

static inline uint64_t facts_if(bool condition, uint64_t facts) {
    return condition ? facts : 0;
}

static inline bool depends_on_array(uint64_t facts) {
    return facts & FACT_DEPENDS;
}

/* Whether it is one of `wanted` whenever it is used as an address. */
static inline bool is_always(uint64_t facts, uint64_t wanted) {
    return (facts & wanted) && !(facts & (FACT_DEPENDS | FACT_INDEPENDENT) & ~wanted);
}

static inline bool is_always_array(uint64_t facts) {
    return is_always(facts, FACT_ARRAY | FACT_MASKED);
}

static inline bool may_be_raw(uint64_t facts) {
    return depends_on_array(facts) && (facts & FACT_RAW);
}

/* Whether the instruction treats its operands as whole integers that could hold an address. */
static inline bool opcode_is_address_arithmetic(const struct opcode *opcode) {
    const uint32_t bytes = type_size(opcode->types[0]);
    return (opcode->traits & TRAIT_WHOLE) && (bytes == 4 || bytes == 8);
}

enum flow_rule {
    RULE_COPY,  /* also a merge, and a choice */
    RULE_MOVE,  /* a copy whose bits others may see: a slot, an argument, a shuffle, min and max */
    RULE_ALIGN, /* changes only the last bits: p & ~15, p ^ 16 */
    RULE_NEGATE,
    RULE_LOW_BITS, /* p & 15 */
    RULE_TRUNCATE, /* to 32 bits */
    RULE_WIDEN,
    RULE_HIGH_HALF, /* x >> 32 */
    RULE_TOP_HALF,  /* x << 32 */
    RULE_OPAQUE,    /* any other arithmetic */
    RULE_PART,      /* a few bytes of it, as a narrow load gives */
    RULE_ASSEMBLE,  /* may be put together with other parts into an address */
    RULE_MEMORY,
    RULE_DISCARD,   /* its bits matter, but do not reach the result: a comparison */
    RULE_GLOBAL,    /* cvta to or from global */
    RULE_TO_SHARED, /* these eight are cvta too, in the order of enum space */
    RULE_TO_LOCAL,
    RULE_TO_CONST,
    RULE_TO_PARAM,
    RULE_FROM_SHARED,
    RULE_FROM_LOCAL,
    RULE_FROM_CONST,
    RULE_FROM_PARAM,
    /* Binary. */
    RULE_ADD,
    RULE_SUBTRACT,
    RULE_AND,
    RULE_OR, /* and xor */
    RULE_REMAINDER,
    RULE_EQUAL,
};

/* kind_domain tracks only the kinds of address; dependence_domain tracks both halves. */
extern const struct domain kind_domain, dependence_domain;

uint64_t kinds_after(uint32_t rule, uint64_t left, uint64_t right);

/* Whether an operation is still right if it gets shared offsets in place of generic addresses. */
bool dependence_suits_offsets(enum flow_rule rule, uint64_t left, uint64_t right);

#endif
