/* The rules of pointer flow, one at a time: a program rarely depends on one of them alone. */
#include "analysis/facts.h"
#include "tests/unit/helpers.h"

#define INTEGER FACTS_OF_INTEGER
#define PIECE (FACTS_OF_INTEGER | FACT_FRAGMENT)
#define FACT_BITS 27

static void no_rule_loses_an_address(void **state) {
    (void)state;
    static const struct {
        enum rule rule;
        uint32_t left, right, possible;
    } rows[] = {
        {RULE_ADD, FACT_NULL, INTEGER, FACT_PLAIN},
        {RULE_ADD, FACT_TWO, FACT_ARRAY, FACT_TANGLED},
        {RULE_ADD, FACT_TWO, FACT_MINUS_ONE, FACT_ARRAY},
        {RULE_ADD, ADDRESS_SHARED, ADDRESS_GLOBAL, ADDRESS_MIXED},
        {RULE_INDEX, FACT_NULL, FACT_TANGLED, FACT_TANGLED},
        {RULE_INDEX, FACT_NULL, PIECE, FACT_FRAGMENT},
        {RULE_SUBTRACT, FACT_MINUS_TWO, FACT_ARRAY, FACT_TANGLED},
        {RULE_SUBTRACT, ADDRESS_GLOBAL, ADDRESS_SHARED, ADDRESS_MIXED},
        {RULE_SUBTRACT, ADDRESS_UNKNOWN, ADDRESS_SHARED, ADDRESS_MIXED},
        {RULE_COMBINE, FACT_ARRAY, FACT_ARRAY, FACT_TANGLED},
        {RULE_PACK, FACT_ARRAY, FACT_HIGH_HALF, FACT_ARRAY},
        {RULE_PACK, PIECE, PIECE, FACT_TANGLED},
        {RULE_PACK, FACT_ARRAY, INTEGER, FACT_TANGLED},
        {RULE_NEGATE, FACT_ARRAY, 0, FACT_MINUS_ONE},
        {RULE_LOW_BITS, FACT_TANGLED, 0, FACT_FRAGMENT},
        {RULE_LOW_BITS, PIECE, 0, FACT_FRAGMENT},
        {RULE_WIDEN, FACT_ARRAY, 0, FACT_TANGLED},
        {RULE_HIGH_HALF, FACT_MINUS_ONE, 0, FACT_TANGLED},
        {RULE_OPAQUE, PIECE, 0, FACT_FRAGMENT},
        {RULE_REBUILD, PIECE, 0, FACT_TANGLED},
        {RULE_PART, FACT_ARRAY, 0, FACT_FRAGMENT},
        {RULE_TO_SHARED, FACT_ARRAY, 0, FACT_CONVERTED},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (!(facts_after(rows[i].rule, rows[i].left, rows[i].right) & rows[i].possible))
            fail_msg("row %zu loses a possibility", i);
}

static void offsets_stay_only_where_they_cannot_be_told_from_addresses(void **state) {
    (void)state;
    assert_true(rule_suits_offsets(RULE_EQUAL, FACT_ARRAY, FACT_ARRAY));
    assert_false(rule_suits_offsets(RULE_EQUAL, FACT_ARRAY, FACT_NULL));
    assert_false(rule_suits_offsets(RULE_EQUAL, FACT_ARRAY, INTEGER));
    assert_true(rule_suits_offsets(RULE_LOW_BITS, FACT_ARRAY, 0));
    assert_false(rule_suits_offsets(RULE_LOW_BITS, FACT_HIGH_HALF, 0));
    assert_false(rule_suits_offsets(RULE_PACK, FACT_ARRAY, FACT_HIGH_HALF));
    assert_false(rule_suits_offsets(RULE_CELL, FACT_ARRAY, 0));
}

/* Otherwise the result would depend on the order in which the graph is solved. */
static void more_possibilities_in_never_give_fewer_out(void **state) {
    (void)state;
    for (enum rule rule = RULE_ADD; rule <= RULE_DISCARD; rule++) {
        for (uint32_t pick = 0; pick < FACT_BITS * FACT_BITS * FACT_BITS; pick++) {
            const uint32_t left = 1U << pick % FACT_BITS,
                           right = 1U << pick / FACT_BITS % FACT_BITS;
            const uint32_t extra = 1U << pick / FACT_BITS / FACT_BITS;
            const uint32_t before = facts_after(rule, left, right);
            assert_false(before & ~facts_after(rule, left | extra, right));
            assert_false(before & ~facts_after(rule, left, right | extra));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_rule_loses_an_address),
        cmocka_unit_test(offsets_stay_only_where_they_cannot_be_told_from_addresses),
        cmocka_unit_test(more_possibilities_in_never_give_fewer_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
