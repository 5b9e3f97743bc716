/* What kind of address each operation gives. */
#include "analysis/facts.h"

#define WHOLE (ADDRESS_GLOBAL | ADDRESS_UNKNOWN)

const struct space_kinds kinds_in_space[SPACE_TEX + 1] = {
    [SPACE_GLOBAL] = {ADDRESS_GLOBAL, ADDRESS_GLOBAL},
    [SPACE_SHARED] = {ADDRESS_SHARED, ADDRESS_GENERIC_SHARED},
    [SPACE_LOCAL] = {ADDRESS_LOCAL, ADDRESS_GENERIC_LOCAL},
    [SPACE_CONST] = {ADDRESS_CONST, ADDRESS_GENERIC_CONST},
    [SPACE_PARAM] = {ADDRESS_PARAM, ADDRESS_PARAM},
};

uint32_t kinds_for_space(enum space space) {
    return space == SPACE_GENERIC ? ADDRESS_GLOBAL | ADDRESS_WINDOWS
           : space == SPACE_PARAM ? 0
                                  : kinds_in_space[space].offset;
}

/* The kinds of a value computed from `kinds`. The generic ones stay, to show where it came from. */
static uint64_t mixed(uint64_t kinds) {
    return facts_if(kinds & ADDRESS_NOT_GLOBAL, ADDRESS_MIXED | (kinds & ADDRESS_WINDOWS));
}

/* An offset is small, so `buffer + offset` may well be an element of the buffer. */
static uint64_t added_to(uint64_t base, uint64_t other) {
    return facts_if(other & ADDRESS_NONE, base) |
           facts_if(other & WHOLE,
                    (base & ADDRESS_WINDOWS) | facts_if(base & WHOLE, ADDRESS_UNKNOWN) |
                        facts_if(base & (ADDRESS_OFFSETS | ADDRESS_MIXED), ADDRESS_MIXED)) |
           facts_if(other & ADDRESS_NOT_GLOBAL, mixed(base));
}

static uint64_t difference(uint64_t left, uint64_t right) {
    return facts_if(right & ADDRESS_NONE, left) |
           facts_if(right & ADDRESS_NOT_GLOBAL, ADDRESS_MIXED) |
           facts_if(right & WHOLE,
                    mixed(left) | facts_if(left & (WHOLE | ADDRESS_NONE), ADDRESS_UNKNOWN));
}

static uint64_t opaque(uint64_t kinds) {
    return mixed(kinds) | (kinds & ADDRESS_NONE) | facts_if(kinds & WHOLE, ADDRESS_UNKNOWN);
}

/* An address of another space keeps its kind, so that the access through it is seen to be wrong. */
static uint64_t to_space(uint64_t kinds, struct space_kinds space) {
    return facts_if(kinds & (space.generic | ADDRESS_NONE | ADDRESS_UNKNOWN | ADDRESS_MIXED),
                    space.offset) |
           facts_if(kinds & ADDRESS_OFFSETS, ADDRESS_MIXED) |
           (kinds & (ADDRESS_GLOBAL | ADDRESS_WINDOWS) & ~space.generic);
}

uint64_t kinds_after(uint32_t rule, uint64_t left, uint64_t right) {
    left &= ADDRESS_KINDS;
    right &= ADDRESS_KINDS;
    switch ((enum flow_rule)rule) {
    case RULE_COPY:
    case RULE_MOVE:
    case RULE_ALIGN:
        return left;
    case RULE_TRUNCATE: /* only an offset is the same address at either width */
        return (left & ~(uint64_t)ADDRESS_WINDOWS) | mixed(left & ADDRESS_WINDOWS);
    case RULE_WIDEN:
        return (left & ADDRESS_OFFSETS) | opaque(left & ~(uint64_t)ADDRESS_OFFSETS);
    case RULE_LOW_BITS:
        return ADDRESS_NONE | facts_if(left & (ADDRESS_OFFSETS | ADDRESS_MIXED), ADDRESS_MIXED);
    case RULE_PART:
        return mixed(left) | facts_if(left & (WHOLE | ADDRESS_NONE), ADDRESS_NONE);
    case RULE_TOP_HALF:
    case RULE_ASSEMBLE:
    case RULE_MEMORY:
        return mixed(left) | facts_if(left & (WHOLE | ADDRESS_NONE), ADDRESS_UNKNOWN);
    case RULE_DISCARD:
    case RULE_EQUAL:
        return ADDRESS_NONE;
    case RULE_GLOBAL:
        return (left & ADDRESS_NOT_GLOBAL) |
               facts_if(left & (WHOLE | ADDRESS_NONE), ADDRESS_GLOBAL);
    case RULE_TO_SHARED:
    case RULE_TO_LOCAL:
    case RULE_TO_CONST:
        return to_space(left, kinds_in_space[SPACE_SHARED + rule - RULE_TO_SHARED]);
    case RULE_TO_PARAM:
        return ADDRESS_PARAM;
    case RULE_FROM_SHARED:
    case RULE_FROM_LOCAL:
    case RULE_FROM_CONST:
        return kinds_in_space[SPACE_SHARED + rule - RULE_FROM_SHARED].generic;
    case RULE_FROM_PARAM:
        return ADDRESS_MIXED;
    case RULE_ADD:
        return added_to(left, right) | added_to(right, left);
    case RULE_SUBTRACT:
        return difference(left, right);
    case RULE_NEGATE:
        return difference(ADDRESS_NONE, left);
    default:
        return opaque(left | right);
    }
}

const struct domain kind_domain = {kinds_after, ADDRESS_NONE,
                                   ADDRESS_GLOBAL | ADDRESS_OFFSETS | ADDRESS_WINDOWS};
