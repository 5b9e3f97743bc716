/* What --entry-calls refuses. tests/cases/entry-calls runs what it accepts. */
#include "tests/unit/helpers.h"

#include <string.h>

#define CALLER_START                                                                               \
    ".entry k(.param .u64 out) {\n"                                                                \
    ".reg .pred %p; .reg .b16 %h; .reg .u32 %u; .reg .f32 %f; .reg .b64 %a, %b;\n"                 \
    ".shared .u32 tile; .local .u32 slot;\n"

static struct outcome rewrite_call(const char *remedy, const char *parameters, const char *body) {
    return test_rewrite(text_format(test_arena(),
                                    TEST_HEADER ".entry inner(%s) { ret; }\n%s%s\nret; }\n",
                                    parameters, CALLER_START, body),
                        text_format(test_arena(), "entry-calls=%s", remedy));
}

static void assert_refused(struct outcome outcome, const char *why) {
    assert_contains(outcome.diagnostics, why);
    assert_int_equal(outcome.status, PTXFIX_REFUSED);
}

static void arguments_must_fit(void **state) {
    (void)state;
    static const struct {
        const char *parameters, *body, *why;
    } misfits[] = {
        {".param .u32 n", "call inner;", "passes 0 arguments, and the kernel takes 1"},
        {"", "call inner, (1);", "passes 1 argument, and the kernel takes 0"},
        {"", "call (%u), inner;", "a kernel returns none"},
        {".param .u64 n", "call inner, (%u);", "argument 1 is .u32, and parameter 'n' is .u64"},
        {".param .u32 n", "call inner, (%a);", "argument 1 is .b64"},
        {".param .u32 n", "call inner, (%h);", "argument 1 is .b16"},
        {".param .u8 n", "call inner, (%a);", "argument 1 is .b64"},
        {".param .u8 n", "call inner, (%p);", "argument 1 is .pred"},
        {".param .u32 n", "call inner, (%f);", "argument 1 is .f32"},
        {".param .u8 n", "call inner, (256);", "a constant out of range"},
        {".param .s8 n", "call inner, (-129);", "a constant out of range"},
        {".param .f32 n", "call inner, (1);", "an integer constant"},
        {".param .u32 n", "call inner, (1.5);", "a floating-point constant"},
        {".param .b8 n[4]", "call inner, (1);", "is a constant, and parameter 'n' is 4 bytes"},
        {".param .u64 n", "call inner, (tile);", "not a register, a constant or a .param"},
        {".param .b8 n[16]", ".param .b8 x[12]; call inner, (x);", "argument 1 is 12 bytes"},
        {".param .u8 n, .param .b8 m[1]", ".param .b8 x[1]; call inner, (x, x);", "also serves"},
        {".param .texref n", "call inner, (%a);", "only the host can pass"},
        {".param .b8 n[40000]", ".param .b8 x[40000]; call inner, (x);", "more room than any GPU"},
    };
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        assert_refused(rewrite_call("clone", misfits[i].parameters, misfits[i].body),
                       misfits[i].why);
        assert_refused(rewrite_call("launch", misfits[i].parameters, misfits[i].body),
                       misfits[i].why);
    }
}

static void private_addresses_cannot_be_launched(void **state) {
    (void)state;
    static const struct {
        const char *parameters, *body, *why;
    } calls[] = {
        {".param .u64 p", "cvta.shared.u64 %a, tile; call inner, (%a);", "a shared address"},
        {".param .u64 p",
         "cvta.local.u64 %a, slot; add.u64 %a, %a, 4;"
         ".param .b64 x; st.param.b64 [x], %a; call inner, (x);",
         "a local address"},
        {".param .align 16 .b8 p[16]",
         "ld.param.u64 %a, [out]; cvta.shared.u64 %b, tile;"
         ".param .align 16 .b8 x[16]; st.param.v2.b64 [x], {%a, %b}; call inner, (x);",
         "a shared address"},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        assert_refused(rewrite_call("launch", calls[i].parameters, calls[i].body), calls[i].why);
        assert_int_equal(rewrite_call("clone", calls[i].parameters, calls[i].body).status,
                         PTXFIX_OK);
    }
}

static void an_address_that_may_be_global_is_launched(void **state) {
    (void)state;
    const struct outcome outcome =
        rewrite_call("launch", ".param .u64 p",
                     "ld.param.u64 %a, [out]; @%p cvta.shared.u64 %a, tile; call inner, (%a);");
    assert_int_equal(outcome.status, PTXFIX_OK);
}

static void old_headers_are_refused_unless_raised(void **state) {
    (void)state;
    const char *kernels = ".entry inner() { ret; }\n.entry k() { call inner; ret; }\n";
    const char *tesla = text_format(test_arena(), ".version 1.4\n.target sm_13\n%s", kernels);
    const char *kepler =
        text_format(test_arena(), ".version 3.1\n.target sm_30\n.address_size 64\n%s", kernels);
    const char *narrow =
        text_format(test_arena(), ".version 6.0\n.target sm_60\n.address_size 32\n%s", kernels);
    assert_refused(test_rewrite(tesla, "entry-calls=clone"), "needs PTX 2.0 and sm_20");
    assert_refused(test_rewrite(kepler, "entry-calls=launch"), "needs PTX 3.1 and sm_35");
    assert_refused(test_rewrite(narrow, "entry-calls=launch"), "needs '.address_size 64'");
    assert_int_equal(test_rewrite(kepler, "entry-calls=launch target=sm_35").status, PTXFIX_OK);
}

static void a_tensor_map_cannot_move_to_local_memory(void **state) {
    (void)state;
    const char *text = TEST_HEADER ".entry inner(.param .align 64 .b8 map[128]) {\n"
                                   ".reg .b64 %a; cvta.param.u64 %a, map;\n"
                                   "prefetch.tensormap [%a]; ret; }\n"
                                   ".entry k(.param .align 64 .b8 map[128]) {\n"
                                   "call inner, (map); ret; }\n";
    assert_refused(test_rewrite(text, "entry-calls=clone"), "in local memory");
    assert_refused(test_rewrite(text, "entry-calls=launch"), "differs from GPU to GPU");
}

static void the_runtimes_names_must_be_free(void **state) {
    (void)state;
    assert_refused(test_rewrite(TEST_HEADER ".global .u32 __cudaCDP2LaunchDeviceV2;\n"
                                            ".entry k() { call k; ret; }\n",
                                "entry-calls=launch"),
                   "this is something else");
}

static void a_stand_in_takes_a_free_name_and_the_files_line_ends(void **state) {
    (void)state;
    const struct outcome outcome = test_rewrite(
        ".global .u32 k_body;\r\n.entry k()\r\n{\r\n  call k;\r\n}\r\n", "entry-calls=clone");
    assert_contains(outcome.text, ".func k_body");
    assert_lacks(outcome.text, "call k_body;");
    for (const char *end = outcome.text; (end = strchr(end + 1, '\n'));)
        assert_int_equal(end[-1], '\r');
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_must_fit),
        cmocka_unit_test(private_addresses_cannot_be_launched),
        cmocka_unit_test(an_address_that_may_be_global_is_launched),
        cmocka_unit_test(old_headers_are_refused_unless_raised),
        cmocka_unit_test(a_tensor_map_cannot_move_to_local_memory),
        cmocka_unit_test(the_runtimes_names_must_be_free),
        cmocka_unit_test(a_stand_in_takes_a_free_name_and_the_files_line_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
