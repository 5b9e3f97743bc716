/* Encodings, and files that are not PTX. */
#include "tests/unit/helpers.h"

#define BYTES(literal)                                                                             \
    { literal, sizeof(literal) - 1 }

static const struct sample {
    struct text bytes;
    const char *rewritten; /* NULL if it is refused */
    const char *says;
} samples[] = {
    {BYTES("\xef\xbb\xbf.version 8.0\r\n"), ".version 8.0\r\n", "byte order mark"},
    {BYTES("\xff\xfe.\0a\0 \0001\0/\0/\0\x3d\xd8\x00\xde"), ".a 1//\\U0001F600", "UTF-16"},
    {BYTES("\xfe\xff\0.\0a\0 \0001"), ".a 1", "UTF-16"},
    {BYTES(".\0a\0 \0001\0"), ".a 1", "UTF-16"},
    {BYTES(".version 8.0\n\0\0\n"), ".version 8.0\n", "trailing NUL"},
    {BYTES(".version 8.0\n\0"), ".version 8.0\n", ""},
    {BYTES(".file 1 \"caf\xc3\xa9\" /* \xe9 \xc3\xa9 */"),
     ".file 1 \"caf\\303\\251\" /* \\xE9 \\u00E9 */", "file paths"},
    {BYTES(".version 8.0\n\0.target sm_90"), NULL, ":2:1: error: a NUL byte"},
    {BYTES(".version\xc2\xa0"
           "8.0"),
     NULL, ":1:9: error: non-ASCII character U+00A0 (a no-break"},
    {BYTES(".pragma \xe2\x80\x9cx\xe2\x80\x9d;"), NULL, "a curly quote"},
    {BYTES(".pragma \"\xe9\";"), NULL, "non-ASCII byte 0xE9"},
    {BYTES("\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\2\0\xbe\0"), NULL, "this is a cubin"},
    {BYTES("\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\2\0\x3e\0"), NULL, "truncated"},
    {BYTES("\x50\xed\x55\xba\1\0"), NULL, "truncated"},
    {BYTES("PK\3\4"), NULL, "zip archive is truncated"},
    {BYTES("BC\xc0\xde"), NULL, "LLVM bitcode"},
    {BYTES("; ModuleID = 'a.c'\n"), NULL, "llc -march=nvptx64"},
    {BYTES("// A kernel.\n__global__ void k() {}\n"), NULL, "nvcc -ptx"},
    {BYTES("// From __global__ code.\n.version 8.0"), "// From __global__ code.\n.version 8.0", ""},
    {BYTES(""), NULL, "there is no PTX"},
    {BYTES("// Old Macintosh.\r.version 8.0\r"), "// Old Macintosh.\n.version 8.0\n", "CR alone"},
    {BYTES(".version 8.0\r// Later.\r.a 1\r\n"), ".version 8.0\n// Later.\n.a 1\n", "CR alone"},
    {BYTES(".version 8.0\r.a 1\r"), ".version 8.0\r.a 1\r", ""},
    {BYTES(".version 8.0 // One line.\r\n"), ".version 8.0 // One line.\r\n", ""},
    {BYTES("\xff\xfe\0\0.\0\0\0a\0\0\0 \0\0\0001\0\0\0"), ".a 1", "UTF-32"},
    {BYTES("\xff\xfe.\0a\0 \0001\0\n"), ".a 1\n", "UTF-16"},
    {BYTES("\xff\xfe.\0\x3d\xd8.\0"), NULL, "not valid at byte 4"},
};

static void each_sample_is_cleaned_or_named(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        const struct sample *sample = &samples[i];
        ptxfix_report *report = ptxfix_report_new();
        ptxfix_module *module;
        ptxfix_buffer text = {0};
        const ptxfix_status status =
            ptxfix_open(sample->bytes.data, sample->bytes.size, "in", NULL, &module, report);
        if (module)
            assert_int_equal(ptxfix_rewrite(module, NULL, &text, report), PTXFIX_OK);
        assert_contains(test_diagnostics(report), sample->says);
        assert_int_equal(ptxfix_report_get(report, 0) != NULL, sample->says[0] != '\0');
        assert_int_equal(status, sample->rewritten ? PTXFIX_OK : PTXFIX_REFUSED);
        if (sample->rewritten)
            assert_string_equal(text.data, sample->rewritten);
        ptxfix_buffer_free(&text);
        ptxfix_close(module);
        ptxfix_report_free(report);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_sample_is_cleaned_or_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
