/* How each operation's result depends on the array's address. A rule names the few cases that it
 * understands, and makes all others FACT_NONLINEAR, so no dependence is ever lost. */
#include "analysis/facts.h"

#define CONSTANT (FACT_INDEPENDENT | FACT_NUMBER) /* with respect to the array's address */
#define POSSIBILITIES (FACT_DEPENDS | CONSTANT)
#define MULTIPLES_OF_ARRAY                                                                         \
    (FACT_LINEAR(-2, 0) | FACT_LINEAR(-1, 0) | FACT_LINEAR(1, 0) | FACT_LINEAR(2, 0))
#define MULTIPLES_OF_OFFSET (FACT_LINEAR(0, -1) | FACT_OFFSET)

static uint64_t nonlinear_except(uint64_t facts, uint64_t understood) {
    return facts_if(facts & FACT_DEPENDS & ~understood, FACT_NONLINEAR);
}

/* left + sign * right, for one linear fact or FACT_NUMBER on each side. */
static uint64_t linear_sum(uint64_t left, uint64_t right, int sign) {
    if (left == FACT_NUMBER && right == FACT_NUMBER)
        return FACT_NUMBER;
    const int first = __builtin_ctzll(FACT_LINEAR(-2, -1));
    const int a = __builtin_ctzll(left == FACT_NUMBER ? FACT_INDEPENDENT : left) - first;
    const int b = __builtin_ctzll(right == FACT_NUMBER ? FACT_INDEPENDENT : right) - first;
    const int g = a % 5 - 2 + sign * (b % 5 - 2), o = a / 5 - 1 + sign * (b / 5 - 1);
    return g < -2 || g > 2 || o < -1 || o > 1 ? FACT_NONLINEAR : FACT_LINEAR(g, o);
}

/* The result of a binary rule, where each side has exactly one fact. */
static uint64_t combine_pair(enum flow_rule rule, uint64_t left, uint64_t right) {
    const uint64_t both = left | right;
    if (!(both & FACT_DEPENDS))
        return both == FACT_NUMBER ? FACT_NUMBER : FACT_INDEPENDENT;
    if ((rule == RULE_ADD || rule == RULE_OR) && both == (FACT_LOW_HALF | FACT_TOP_HALF))
        return FACT_ARRAY;
    const bool array_and_constant = (both & FACT_ARRAY) && (both & CONSTANT);
    switch (rule) {
    case RULE_ADD:
    case RULE_SUBTRACT:
        if (!(both & FACT_PIECES))
            return linear_sum(left, right, rule == RULE_ADD ? 1 : -1);
        if (both == (FACT_MASKED | FACT_NUMBER) && (rule == RULE_ADD || left == FACT_MASKED))
            return FACT_MASKED;
        return rule == RULE_SUBTRACT && left == FACT_ARRAY && right == FACT_REMAINDER
                   ? FACT_MASKED
                   : FACT_NONLINEAR;
    case RULE_REMAINDER:
        return array_and_constant && left == FACT_ARRAY ? FACT_REMAINDER : FACT_NONLINEAR;
    default:
        return array_and_constant ? FACT_MASKED : FACT_NONLINEAR;
    }
}

/* The low bits of G, joined to the high bits of another shared address, may rebuild all of G. */
static bool may_complete(uint64_t low, uint64_t rest) {
    return (low & FACT_LOW_BITS) && (rest & FACT_INDEPENDENT) && (rest & ADDRESS_GENERIC_SHARED);
}

static uint64_t combine(enum flow_rule rule, uint64_t left, uint64_t right) {
    uint64_t facts = 0;
    for (uint64_t lefts = left & POSSIBILITIES; lefts; lefts &= lefts - 1)
        for (uint64_t rights = right & POSSIBILITIES; rights; rights &= rights - 1)
            facts |= combine_pair(rule, lefts & (0 - lefts), rights & (0 - rights));
    return facts | facts_if(may_complete(left, right) || may_complete(right, left), FACT_NONLINEAR);
}

static uint64_t transform(enum flow_rule rule, uint64_t facts) {
    const uint64_t constant = facts & CONSTANT;
    const uint64_t independent = facts_if(constant, FACT_INDEPENDENT);
    switch (rule) {
    case RULE_COPY:
    case RULE_MOVE:
    case RULE_GLOBAL:
    case RULE_TO_CONST:
    case RULE_FROM_CONST:
        return facts & POSSIBILITIES;
    case RULE_MEMORY:
        return independent | (facts & FACT_DEPENDS) | facts_if(facts & FACT_DEPENDS, FACT_LOADED);
    case RULE_NEGATE:
        return combine(RULE_SUBTRACT, FACT_NUMBER, facts);
    case RULE_ALIGN:
        return (facts & (CONSTANT | MULTIPLES_OF_ARRAY | FACT_MASKED)) |
               nonlinear_except(facts, MULTIPLES_OF_ARRAY | FACT_MASKED) |
               facts_if(facts & FACT_DEPENDS, FACT_LOW_BITS);
    case RULE_LOW_BITS:
        return constant | facts_if(facts & MULTIPLES_OF_ARRAY, FACT_INDEPENDENT | FACT_LOW_BITS) |
               nonlinear_except(facts, MULTIPLES_OF_ARRAY);
    case RULE_TRUNCATE:
        return (facts & (CONSTANT | FACT_ANY_LINEAR | FACT_HIGH_HALF)) |
               facts_if(facts & FACT_LOW_HALF, FACT_ARRAY) |
               nonlinear_except(facts, FACT_ANY_LINEAR | FACT_HIGH_HALF | FACT_LOW_HALF);
    case RULE_WIDEN:
        return (facts & (CONSTANT | MULTIPLES_OF_OFFSET | FACT_HIGH_HALF)) |
               facts_if(facts & FACT_ARRAY, FACT_LOW_HALF) |
               nonlinear_except(facts, MULTIPLES_OF_OFFSET | FACT_HIGH_HALF | FACT_ARRAY);
    case RULE_HIGH_HALF:
        return constant | facts_if(facts & FACT_ARRAY, FACT_HIGH_HALF) |
               nonlinear_except(facts, FACT_ARRAY);
    case RULE_TOP_HALF:
        return independent | facts_if(facts & FACT_HIGH_HALF, FACT_TOP_HALF) |
               nonlinear_except(facts, FACT_HIGH_HALF);
    case RULE_TO_SHARED:
        return independent | facts_if(facts & FACT_ARRAY, FACT_OFFSET) |
               nonlinear_except(facts, FACT_ARRAY);
    case RULE_FROM_SHARED: /* FACT_ARRAY is here if the array is shared already */
        return independent | facts_if(facts & (FACT_OFFSET | FACT_ARRAY), FACT_ARRAY) |
               nonlinear_except(facts, FACT_OFFSET | FACT_ARRAY) |
               facts_if(constant && (facts & FACT_LOW_BITS), FACT_NONLINEAR);
    case RULE_OPAQUE:
        return constant | nonlinear_except(facts, 0);
    case RULE_PART:
    case RULE_ASSEMBLE:
        return independent | nonlinear_except(facts, 0);
    default: /* a comparison, or a conversion that is undefined for the array */
        return FACT_INDEPENDENT;
    }
}

static uint64_t facts_after(uint32_t rule, uint64_t left, uint64_t right) {
    const uint64_t facts = rule == RULE_EQUAL ? FACT_INDEPENDENT
                           : rule >= RULE_ADD ? combine(rule, left, right)
                                              : transform(rule, left);
    const bool converts =
        rule == RULE_FROM_SHARED || rule == RULE_FROM_CONST || rule == RULE_TO_SHARED;
    const uint64_t qualifiers =
        FACT_LOW_BITS | facts_if(facts & FACT_DEPENDS, FACT_LOADED | facts_if(!converts, FACT_RAW));
    return kinds_after(rule, left, right) | facts | ((left | right) & qualifiers);
}

const struct domain dependence_domain = {facts_after, FACTS_OF_NUMBER, FACT_DEPENDS};

bool dependence_suits_offsets(enum flow_rule rule, uint64_t left, uint64_t right) {
    if ((left | right) & FACT_DEPENDS & ~MULTIPLES_OF_ARRAY)
        return false;
    switch (rule) {
    case RULE_EQUAL: /* an offset may be 0, so a test for null needs the generic address */
        return is_always_array(left | right) && !((left | right) & FACT_NUMBER);
    case RULE_COPY:
    case RULE_ALIGN:
    case RULE_NEGATE:
    case RULE_LOW_BITS:
    case RULE_TRUNCATE:
    case RULE_GLOBAL:
    case RULE_ADD:
    case RULE_SUBTRACT:
        return true;
    default:
        return false;
    }
}
