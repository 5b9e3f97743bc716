/* check --races, one rule at a time. tests/scripts/checks/test_races.sh covers compilers' output.
 */
#include "tests/unit/helpers.h"

#include <string.h>

/* %out is the same for all threads, %t is the thread's number, and %p holds in all but one. */
static const char prelude[] =
    TEST_HEADER ".extern .func (.param .b32 r) elsewhere(.param .b64 p);\n"
                ".shared .u32 tile;\n"
                ".func (.reg .b32 r) same(.reg .b32 x) { mov.b32 r, x; ret; }\n"
                ".func only_first() { .reg .pred p; .reg .b32 t; mov.u32 t, %tid.x;\n"
                "    setp.ne.u32 p, t, 0; @p exit; ret; }\n"
                ".func bump(.param .b64 at) { .reg .b64 a; .reg .b32 v; ld.param.b64 a, [at];\n"
                "    ld.u32 v, [a]; add.u32 v, v, 1; st.u32 [a], v; ret; }\n"
                ".func (.reg .b32 r) forever(.reg .b32 x) { call (r), forever, (x); ret; }\n"
                ".entry k(.param .u64 out) {\n"
                ".reg .pred %p, %q; .reg .b32 %t, %v, %w; .reg .b64 %out, %own, %a;\n"
                ".local .align 8 .b8 stack[16]; .param .b64 staged;\n"
                "ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; setp.ne.u32 %p, %t, 0;\n"
                "mad.wide.u32 %own, %t, 4, %out;\n";

#define INCREMENT "ld.u32 %v, [%out]; add.u32 %v, %v, 1; st.u32 [%out], %v;"

static void assert_races(const char *const *bodies, size_t count, bool wanted) {
    for (size_t i = 0; i < count; i++) {
        const struct outcome outcome =
            test_check(text_format(test_arena(), "%s%s\nret; }\n", prelude, bodies[i]), "races");
        if (outcome.status != PTXFIX_OK ||
            (strstr(outcome.diagnostics, "[race]") != NULL) != wanted)
            fail_msg("%s\n%s", bodies[i], outcome.diagnostics);
    }
}

static void races_are_found(void **state) {
    (void)state;
    static const char *const bodies[] = {
        INCREMENT,
        "st.global.u32 [%out], %t;",
        "st.shared.u32 [tile], %t;",
        "mov.u32 %v, %ctaid.x; st.u32 [%out], %v;",
        "ld.u32 %v, [%own]; st.u32 [%out], %v;",
        "ld.shared.u32 %v, [tile]; add.u32 %v, %v, 1; st.shared.u32 [tile], %v;",
        "ld.v2.u32 {%v, %w}, [%out]; add.u64 %a, %out, 4; not.b32 %w, %w; st.u32 [%a], %w;",
        "mov.u32 %v, 0; @%p mov.u32 %v, 1; st.u32 [%out], %v;",
        "mov.u32 %v, 0; @%p bra join; mov.u32 %v, 1; join: st.u32 [%out], %v;",
        "setp.eq.u64 %q, %out, 0; @%q ret;" INCREMENT,
        "call (%v), same, (%t); st.u32 [%out], %v;",
        "st.param.b64 [staged], %own; call bump, (staged);"
        "st.param.b64 [staged], %out; call bump, (staged);",
        "st.local.u64 [stack+8], %out; st.local.u32 [stack], %t; bra on;"
        "on: ld.local.u64 %a, [stack+8]; ld.local.u32 %v, [stack]; st.u32 [%a], %v;",
    };
    assert_races(bodies, COUNT_OF(bodies), true);
}

static void what_is_not_proven_is_not_reported(void **state) {
    (void)state;
    static const char *const bodies[] = {
        "st.u32 [%own], %t;",
        "st.u32 [%out], 1;",
        "ld.u32 %v, [%out+4]; st.u32 [%out], %v;",
        "@%p st.u32 [%out], %t;",
        "@%p ret;" INCREMENT,
        "@%p bra done;" INCREMENT "done:",
        "@!%p bra on; spin: bra spin; on:" INCREMENT,
        "st.relaxed.gpu.u32 [%out], %t; st.volatile.u32 [%out], %t; red.add.u32 [%out], %t;",
        "mov.u32 %v, %ctaid.x; cvta.shared.u64 %a, tile; st.u32 [%a], %v;",
        "shfl.sync.idx.b32 %v, %t, 0, 31, -1; st.u32 [%out], %v;",
        "cvta.local.u64 %a, stack; st.u32 [%a], %t;",
        "call (%v), same, (%t); call (%v), same, (1); st.u32 [%out], %v;",
        "call (%v), forever, (%t); st.u32 [%out], %v;",
        "call only_first;" INCREMENT,
        "call only_first; bra on; on:" INCREMENT,
        "@%p call bump, (%out);",
        "st.local.u64 [stack], %out; @%p st.local.u64 [stack], %own;"
        "ld.local.u64 %a, [stack]; st.u32 [%a], %t;",
        "st.local.u64 [stack], %out; cvta.local.u64 %a, stack; call (%v), elsewhere, (%a);"
        "ld.local.u64 %a, [stack]; st.u32 [%a], %t;",
        "st.local.u64 [stack], %out; again: ld.local.u64 %a, [stack]; st.u32 [%a], %t;"
        "st.local.u64 [stack], %own; bra again;",
    };
    assert_races(bodies, COUNT_OF(bodies), false);
}

static void blocks_of_one_thread_race_only_with_each_other(void **state) {
    (void)state;
    const char *text = TEST_HEADER ".shared .u32 own; .global .u32 all, last;\n"
                                   ".entry k() .maxntid 1 { .reg .b32 %v;\n"
                                   "ld.shared.u32 %v, [own]; st.shared.u32 [own], %v;\n"
                                   "mov.u32 %v, %tid.x; st.global.u32 [last], %v;\n"
                                   "ld.global.u32 %v, [all]; st.global.u32 [all], %v; ret; }\n";
    const char *diagnostics = test_check(text, "races").diagnostics;
    assert_contains(diagnostics, "[all]");
    assert_lacks(diagnostics, "[own]");
    assert_lacks(diagnostics, "[last]");
}

/* Each function calls the one before it twice, so there are 2^60 paths. */
static void calls_are_followed_only_so_far(void **state) {
    (void)state;
    struct builder text = {.arena = test_arena()};
    builder_puts(&text, TEST_HEADER ".func f0() { ret; }\n");
    for (int i = 1; i <= 60; i++)
        builder_printf(&text, ".func f%d() { call f%d; call f%d; ret; }\n", i, i - 1, i - 1);
    builder_puts(&text, ".entry k() { call f60; ret; }\n");
    assert_contains(test_check(builder_text(&text).data, "races").diagnostics, "too many calls");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(races_are_found),
        cmocka_unit_test(what_is_not_proven_is_not_reported),
        cmocka_unit_test(blocks_of_one_thread_race_only_with_each_other),
        cmocka_unit_test(calls_are_followed_only_so_far),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
