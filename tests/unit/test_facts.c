/* The rules of pointer flow, over all of their inputs: a program rarely depends on one alone. */
#include "analysis/facts.h"
#include "tests/unit/helpers.h"

#define FACT_BITS 42

static uint64_t after(uint32_t rule, uint64_t left, uint64_t right) {
    return dependence_domain.transfer(rule, left, rule >= RULE_ADD ? right : 0);
}

/* What may end a dependence: a comparison, the last bits of G, a conversion that is undefined for
 * the array, or a sum of two values that both depend on it. */
static void no_other_rule_loses_a_dependence(void **state) {
    (void)state;
    for (uint32_t rule = RULE_COPY; rule <= RULE_REMAINDER; rule++) {
        if (rule == RULE_DISCARD || rule == RULE_LOW_BITS || rule == RULE_TO_LOCAL ||
            rule == RULE_TO_PARAM || rule == RULE_FROM_LOCAL || rule == RULE_FROM_PARAM)
            continue;
        for (uint64_t fact = 1; fact < UINT64_C(1) << FACT_BITS; fact <<= 1) {
            if (!depends_on_array(fact))
                continue;
            assert_true(depends_on_array(after(rule, fact, FACTS_OF_UNKNOWN)));
            assert_true(rule < RULE_ADD || depends_on_array(after(rule, FACTS_OF_NUMBER, fact)));
        }
    }
}

static void an_address_and_its_offset_do_not_cancel(void **state) {
    (void)state;
    assert_false(depends_on_array(after(RULE_SUBTRACT, FACT_ARRAY, FACT_ARRAY)));
    assert_false(depends_on_array(after(RULE_SUBTRACT, FACT_OFFSET, FACT_OFFSET)));
    const uint64_t window = after(RULE_SUBTRACT, FACT_ARRAY, FACT_OFFSET);
    assert_true(depends_on_array(window));
    assert_true(is_always_array(after(RULE_ADD, window, FACT_OFFSET)));
}

/* Otherwise the result would depend on the order in which the graph is solved. */
static void more_facts_in_never_give_fewer_out(void **state) {
    (void)state;
    for (uint32_t rule = RULE_COPY; rule <= RULE_EQUAL; rule++) {
        for (uint32_t pick = 0; pick < FACT_BITS * FACT_BITS * FACT_BITS; pick++) {
            const uint64_t left = UINT64_C(1) << pick % FACT_BITS;
            const uint64_t right = UINT64_C(1) << pick / FACT_BITS % FACT_BITS;
            const uint64_t extra = UINT64_C(1) << pick / FACT_BITS / FACT_BITS;
            const uint64_t before = after(rule, left, right);
            assert_false(before & ~after(rule, left | extra, right));
            assert_false(before & ~after(rule, left, right | extra));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_other_rule_loses_a_dependence),
        cmocka_unit_test(an_address_and_its_offset_do_not_cancel),
        cmocka_unit_test(more_facts_in_never_give_fewer_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
