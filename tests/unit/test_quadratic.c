/* Rules and globs that would take quadratic time are refused past a limit, and work below it. */
#include "tests/unit/helpers.h"

static struct outcome with_conditions(int count) {
    struct builder text = {.arena = test_arena()}, rules = {.arena = test_arena()};
    builder_puts(&text, TEST_HEADER ".entry k() {\n.reg .b32 %r<2>;\n");
    for (int i = 0; i < count; i++) {
        builder_printf(&text, "add.u32 %%r1, %%r1, %d;\n", i);
        builder_printf(&rules, "replace=add.u32\t?d,?a,?b\tif\t?b==%d=>sub.u32\t?d,?a,-%d; ", i, i);
    }
    builder_puts(&text, "}\n");
    return test_rewrite(builder_text(&text).data, builder_text(&rules).data);
}

static void rules_with_conditions(void **state) {
    (void)state;
    assert_contains(with_conditions(400).text, "sub.u32 %r1,%r1,-399;");
    assert_contains(with_conditions(3000).diagnostics, "only their conditions tell apart");
}

static struct outcome with_globs(int count) {
    struct builder text = {.arena = test_arena()}, options = {.arena = test_arena()};
    builder_puts(&text, TEST_HEADER);
    builder_puts(&options, "prune");
    for (int i = 0; i < count; i++) {
        builder_printf(&text, ".global .u32 v%d_x;\n", i);
        builder_printf(&options, " keep=v%d_*", i);
    }
    return test_rewrite(builder_text(&text).data, builder_text(&options).data);
}

static void globs(void **state) {
    (void)state;
    assert_contains(with_globs(400).text, "v399_x");
    assert_contains(with_globs(3000).diagnostics, "3000 globs on 3000 names");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(rules_with_conditions),
                                       cmocka_unit_test(globs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
