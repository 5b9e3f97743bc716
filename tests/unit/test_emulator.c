/* The CPU device inside a program that has its own floating-point environment. */
#include "tests/unit/helpers.h"

#include <fenv.h>
#include <string.h>

/* 1 + 2^-25 rounds to 1 unless it is rounded up, and the literal 0.1 rounds up unless down. */
static const char KERNEL[] = TEST_HEADER ".visible .entry k(.param .u64 out) {\n"
                                         "  .reg .b64 %rd; .reg .f32 %f<4>;\n"
                                         "  ld.param.u64 %rd, [out];\n"
                                         "  add.rn.f32 %f0, 0f3F800000, 0f33000000;\n"
                                         "  add.rp.f32 %f1, 0f3F800000, 0f33000000;\n"
                                         "  mov.f32 %f2, 0.1;\n"
                                         "  div.rn.f32 %f3, 0f3F800000, 0f00000000;\n"
                                         "  st.v4.f32 [%rd], {%f0, %f1, %f2, %f3};\n"
                                         "}\n";

static void host_rounding_is_neither_used_nor_changed(void **state) {
    (void)state;
    static const int DIRECTIONS[] = {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST};
    const ptxfix_options *options =
        test_options("device=cpu arg=u32:4 expect=0=0x3f800000,0x3f800001,0x3dcccccd,0x7f800000");
    ptxfix_module *module = NULL;
    assert_int_equal(ptxfix_open(KERNEL, strlen(KERNEL), "test.ptx", NULL, &module, NULL),
                     PTXFIX_OK);
    for (size_t i = 0; i < COUNT_OF(DIRECTIONS); i++) {
        ptxfix_buffer output = {0};
        fesetround(DIRECTIONS[i]);
        feclearexcept(FE_ALL_EXCEPT);
        assert_int_equal(ptxfix_run(module, options, &output, NULL), PTXFIX_OK);
        assert_int_equal(fegetround(), DIRECTIONS[i]);
        assert_false(fetestexcept(FE_DIVBYZERO));
        ptxfix_buffer_free(&output);
    }
    ptxfix_close(module);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_rounding_is_neither_used_nor_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
