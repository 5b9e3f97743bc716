/* What is known of a value, as a set of possibilities that only grows, and how each operation
 * changes it. */
#ifndef ANALYSIS_FACTS_H
#define ANALYSIS_FACTS_H

#include <stdbool.h>
#include <stdint.h>

/* What kind of address a value may be. A value is provably one of a set of kinds if its kinds are
 * not empty and lie within the set. */
enum address_kind {
    ADDRESS_GLOBAL = 1 << 0, /* in global or generic form, which are the same number */
    ADDRESS_SHARED = 1 << 1, /* these four are offsets within their space */
    ADDRESS_LOCAL = 1 << 2,
    ADDRESS_CONST = 1 << 3,
    ADDRESS_PARAM = 1 << 4,
    ADDRESS_GENERIC_SHARED = 1 << 5,
    ADDRESS_GENERIC_LOCAL = 1 << 6,
    ADDRESS_GENERIC_CONST = 1 << 7,
    ADDRESS_UNKNOWN = 1 << 8, /* an integer, or an address that we did not see being made */
    ADDRESS_MIXED = 1 << 9,   /* made from addresses in a way that we do not follow */

    ADDRESS_KINDS = (1 << 10) - 1,
    ADDRESS_SEEN = ADDRESS_UNKNOWN - 1,
    ADDRESS_OFFSETS = ADDRESS_SHARED | ADDRESS_LOCAL | ADDRESS_CONST | ADDRESS_PARAM,
};

/* How a value may depend on the address of the tracked arrays. The first five say that it is that
 * address times -2 to 2, plus something else. So a difference of two pointers is plain, and so is
 * `p + (global - array)`, which compilers make when they walk two arrays with one register. */
enum array_fact {
    FACT_MINUS_TWO = 1 << 16,
    FACT_MINUS_ONE = 1 << 17,
    FACT_PLAIN = 1 << 18,
    FACT_ARRAY = 1 << 19,
    FACT_TWO = 1 << 20,
    FACT_HIGH_HALF = 1 << 21, /* of a pointer into the array */
    FACT_TANGLED = 1 << 22,   /* any other function of it */
    FACT_NULL = 1 << 23,      /* zero, near it, or unwritten: no access goes through it */
    /* A few bytes of the address, as a narrow load may give. Used as an index it is no pointer, but
     * it becomes one again when it is stored, packed or shifted up. */
    FACT_FRAGMENT = 1 << 24,
    /* For an array that is already declared shared: the address is still a bare offset. */
    FACT_BARE = 1 << 25,
    /* The program itself made a shared offset of it, which stays one whatever we do. */
    FACT_CONVERTED = 1 << 26,
    /* The address under a mask that is only known at run time. Accessed as it is, or with an index,
     * it was being aligned; in any other sum it may be an offset, or one side of a choice. */
    FACT_MASKED = 1 << 27,

    FACT_MULTIPLES = FACT_MINUS_TWO | FACT_MINUS_ONE | FACT_PLAIN | FACT_ARRAY | FACT_TWO,
    FACT_DEPENDS = (FACT_MULTIPLES & ~FACT_PLAIN) | FACT_HIGH_HALF | FACT_TANGLED | FACT_MASKED,
};

#define FACTS_OF_INTEGER ((uint32_t)FACT_PLAIN | ADDRESS_UNKNOWN)

static inline bool may_be_array(uint32_t facts) {
    return facts & FACT_DEPENDS;
}

/* Wherever it is used as an address, that is. */
static inline bool is_always_array(uint32_t facts) {
    const uint32_t within = FACT_ARRAY | FACT_MASKED;
    return (facts & within) && !(facts & (FACT_DEPENDS | FACT_PLAIN) & ~within);
}

/* Whether a cvta.shared of it may be a half patch: the array's address as mov gave it. */
static inline bool may_pass_for_offset(uint32_t facts) {
    return may_be_array(facts) &&
           ((facts & FACT_BARE) || ((facts & FACT_ARRAY) && (facts & ADDRESS_GLOBAL)));
}

enum rule {
    /* Of two inputs. */
    RULE_ADD,
    RULE_INDEX, /* an addition whose right input is too small to be an address */
    RULE_SUBTRACT,
    RULE_COMBINE, /* or, xor */
    RULE_EQUAL,
    RULE_MASK, /* and, of two registers */
    RULE_PACK, /* the low half and the high */
    /* Of any number of inputs, each taken by itself. */
    RULE_COPY, /* also a choice, and a mask that aligns */
    RULE_NEGATE,
    RULE_LOW_BITS,
    RULE_TRUNCATE,
    RULE_GLOBAL, /* cvta to or from global */
    RULE_FROM_SHARED,
    RULE_CELL, /* a copy that sees all of the bits: memory, an argument, a shuffle, min, max */
    RULE_WIDEN,
    RULE_HIGH_HALF,
    RULE_OPAQUE,
    RULE_REBUILD, /* opaque, and able to make an address of fragments */
    RULE_PART,    /* a load of less than an address, or a remainder */
    RULE_MEMORY,  /* a store to who knows where */
    RULE_TO_SHARED,
    RULE_TO_LOCAL,
    RULE_TO_CONST,
    RULE_DISCARD, /* the result is no address, whatever comes in */
};

static inline bool rule_is_binary(enum rule rule) {
    return rule <= RULE_PACK;
}

/* `right` is ignored by a rule that is not binary. */
uint32_t facts_after(enum rule rule, uint32_t left, uint32_t right);
/* Whether the operation means the same on shared offsets as on generic addresses. */
bool rule_suits_offsets(enum rule rule, uint32_t left, uint32_t right);

#endif
