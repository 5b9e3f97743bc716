#include "analysis/facts.h"

#define MULTIPLES_SHIFT 16
#define CARRIED ((uint32_t)(FACT_FRAGMENT | FACT_CONVERTED))

static uint32_t when(uint32_t condition, uint32_t facts) {
    return condition ? facts : 0;
}

/* In arithmetic, null is the integer 0. */
static uint32_t as_number(uint32_t facts) {
    return (facts & ~(uint32_t)FACT_NULL) | when(facts & FACT_NULL, FACTS_OF_INTEGER);
}

static uint32_t negated_multiples(uint32_t facts) {
    return (facts & FACT_PLAIN) | when(facts & FACT_MINUS_TWO, FACT_TWO) |
           when(facts & FACT_TWO, FACT_MINUS_TWO) | when(facts & FACT_MINUS_ONE, FACT_ARRAY) |
           when(facts & FACT_ARRAY, FACT_MINUS_ONE);
}

static uint32_t tangles(uint32_t facts) {
    return when(facts & (FACT_HIGH_HALF | FACT_TANGLED | FACT_MASKED), FACT_TANGLED);
}

/* Every sum of a multiple from each set. */
static uint32_t summed_multiples(uint32_t left, uint32_t right) {
    const uint32_t lefts = (left & FACT_MULTIPLES) >> MULTIPLES_SHIFT;
    uint32_t sums = 0;
    for (uint32_t rights = (right & FACT_MULTIPLES) >> MULTIPLES_SHIFT; rights;
         rights &= rights - 1)
        sums |= lefts << __builtin_ctz(rights);
    sums <<= MULTIPLES_SHIFT - 2;
    return (sums & FACT_MULTIPLES) | when(sums & ~(uint32_t)FACT_MULTIPLES, FACT_TANGLED);
}

static uint32_t pointers(uint32_t facts) {
    return facts & (ADDRESS_SEEN | ADDRESS_MIXED);
}

static uint32_t kinds_of_sum(uint32_t left, uint32_t right) {
    return when(left & ADDRESS_UNKNOWN, right & ADDRESS_KINDS) |
           when(right & ADDRESS_UNKNOWN, left & ADDRESS_KINDS) |
           when(pointers(left) && pointers(right), ADDRESS_MIXED);
}

static uint32_t kinds_of_difference(uint32_t left, uint32_t right) {
    const uint32_t all = (left & ADDRESS_KINDS) | pointers(right);
    const bool differ = (all & (all - 1)) || (all & ADDRESS_MIXED);
    return when(right & ADDRESS_UNKNOWN, left & ADDRESS_KINDS) |
           when(left & right & ADDRESS_SEEN, ADDRESS_UNKNOWN) |
           when(pointers(right) && differ, ADDRESS_MIXED);
}

static uint32_t combine(enum rule rule, uint32_t left, uint32_t right) {
    const uint32_t both = left | right;
    switch (rule) {
    case RULE_ADD:
        return kinds_of_sum(left, right) | summed_multiples(left, right) | tangles(both) |
               (both & CARRIED);
    case RULE_SUBTRACT:
        return kinds_of_difference(left, right) | summed_multiples(left, negated_multiples(right)) |
               tangles(both) | (both & CARRIED);
    case RULE_COMBINE:
        return kinds_of_sum(left, right) | when(left & FACT_PLAIN, right & FACT_MULTIPLES) |
               when(right & FACT_PLAIN, left & FACT_MULTIPLES) | tangles(both) | (both & CARRIED) |
               when(may_be_array(left) && may_be_array(right), FACT_TANGLED);
    case RULE_MASK:
        return ADDRESS_UNKNOWN | (left & right & FACT_PLAIN) | (both & FACT_FRAGMENT) |
               when(both & FACT_ARRAY, FACT_MASKED) |
               when(may_be_array(both & ~(uint32_t)FACT_ARRAY) ||
                        (may_be_array(left) && may_be_array(right)),
                    FACT_TANGLED);
    case RULE_PACK:
        return ADDRESS_UNKNOWN | (right & FACT_PLAIN) | when(right & FACT_HIGH_HALF, FACT_ARRAY) |
               when((right & FACT_DEPENDS & ~(uint32_t)FACT_HIGH_HALF) || (both & FACT_FRAGMENT) ||
                        (may_be_array(left) && (right & FACT_PLAIN)),
                    FACT_TANGLED);
    default:
        return FACTS_OF_INTEGER;
    }
}

/* An element of a null pointer is no address either, so `p ? p[i] : 0` is always the array. */
static uint32_t indexed(uint32_t base, uint32_t index) {
    const uint32_t others = base & ~(uint32_t)(FACT_NULL | FACT_MASKED);
    return when(others, combine(RULE_ADD, others, as_number(index))) |
           when(base & FACT_MASKED, FACT_MASKED | when(may_be_array(index), FACT_TANGLED)) |
           when(base & FACT_NULL, FACT_NULL | (as_number(index) & ~(uint32_t)FACT_PLAIN));
}

/* A conversion to `offset` from `generic`. An address of another space keeps its kind, so that
 * the access through it is seen to be wrong. */
static uint32_t to_space(uint32_t facts, uint32_t generic, uint32_t offset) {
    const uint32_t fitting = generic | ADDRESS_UNKNOWN | ADDRESS_MIXED | FACT_NULL;
    return FACT_PLAIN | when(facts & fitting, offset) |
           when(facts & ADDRESS_OFFSETS, ADDRESS_MIXED) |
           (facts & ADDRESS_SEEN & ~(generic | ADDRESS_OFFSETS));
}

/* Only an offset is the same address at either width. */
static uint32_t resized_kinds(uint32_t facts) {
    return (facts & (ADDRESS_OFFSETS | ADDRESS_UNKNOWN)) |
           when(pointers(facts) & ~(uint32_t)ADDRESS_OFFSETS, ADDRESS_MIXED);
}

static uint32_t transform(enum rule rule, uint32_t facts) {
    const uint32_t array_facts = facts & ~(uint32_t)ADDRESS_KINDS;
    const uint32_t opaque = FACTS_OF_INTEGER | when(may_be_array(facts), FACT_TANGLED);
    switch (rule) {
    case RULE_NEGATE:
        facts = as_number(facts);
        return negated_multiples(facts) | tangles(facts) | (facts & (CARRIED | ADDRESS_UNKNOWN)) |
               when(pointers(facts), ADDRESS_MIXED);
    case RULE_LOW_BITS:
        return FACTS_OF_INTEGER | when(tangles(facts) | (facts & FACT_FRAGMENT), FACT_FRAGMENT);
    case RULE_TRUNCATE:
        return array_facts | (facts & ADDRESS_GLOBAL) |
               resized_kinds(facts & ~(uint32_t)ADDRESS_GLOBAL);
    case RULE_WIDEN:
        return (facts & (CARRIED | FACT_PLAIN | FACT_NULL)) | resized_kinds(facts) |
               (opaque & FACT_TANGLED);
    case RULE_HIGH_HALF:
        return ADDRESS_UNKNOWN | (facts & (FACT_PLAIN | FACT_NULL | FACT_FRAGMENT)) |
               when(facts & FACT_ARRAY, FACT_HIGH_HALF) |
               when(may_be_array(facts & ~(uint32_t)FACT_ARRAY), FACT_TANGLED);
    case RULE_GLOBAL:
        return array_facts | (facts & ADDRESS_SEEN) |
               when(facts & (ADDRESS_UNKNOWN | ADDRESS_MIXED), ADDRESS_GLOBAL);
    case RULE_FROM_SHARED:
        return ADDRESS_GENERIC_SHARED | when(may_pass_for_offset(facts), facts & FACT_DEPENDS) |
               when(facts & (FACT_PLAIN | FACT_NULL), FACT_PLAIN) |
               when(facts & FACT_CONVERTED, FACT_PLAIN);
    case RULE_OPAQUE:
        return opaque | (facts & FACT_FRAGMENT);
    case RULE_REBUILD:
        return opaque | when(facts & FACT_FRAGMENT, FACT_TANGLED);
    case RULE_PART:
        return FACTS_OF_INTEGER | when(facts & (FACT_DEPENDS | FACT_FRAGMENT), FACT_FRAGMENT);
    case RULE_MEMORY:
        return FACTS_OF_INTEGER | (array_facts & ~(uint32_t)FACT_CONVERTED);
    case RULE_TO_SHARED:
        return to_space(facts, ADDRESS_GENERIC_SHARED, ADDRESS_SHARED) |
               when(facts & FACT_ARRAY, FACT_CONVERTED);
    case RULE_TO_LOCAL:
        return to_space(facts, ADDRESS_GENERIC_LOCAL, ADDRESS_LOCAL);
    case RULE_TO_CONST:
        return to_space(facts, ADDRESS_GENERIC_CONST, ADDRESS_CONST);
    case RULE_DISCARD:
        return FACT_PLAIN;
    default:
        return facts;
    }
}

uint32_t facts_after(enum rule rule, uint32_t left, uint32_t right) {
    const bool binary = rule_is_binary(rule);
    if (!left || (binary && !right))
        return 0;
    const uint32_t facts = rule == RULE_INDEX ? indexed(left, right)
                           : binary           ? combine(rule, as_number(left), as_number(right))
                                              : transform(rule, left);
    const bool bare = (left | when(binary, right)) & FACT_BARE;
    return (facts & ~(uint32_t)FACT_BARE) |
           when(bare && rule != RULE_FROM_SHARED && (facts & (FACT_DEPENDS | FACT_FRAGMENT)),
                FACT_BARE);
}

bool rule_suits_offsets(enum rule rule, uint32_t left, uint32_t right) {
    /* An offset may be 0, so a null test needs generic form. So does an ordering: a pointer that
     * steps below the array's start would wrap. */
    if (rule == RULE_EQUAL)
        return is_always_array(left | right) && !((left | right) & FACT_NULL);
    if (rule == RULE_LOW_BITS)
        return is_always_array(left);
    return rule != RULE_MASK && rule != RULE_PACK && rule < RULE_CELL;
}
