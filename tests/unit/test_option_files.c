/* The library overwrites no file that one of its options reads. */
#include "tests/unit/helpers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void refuses_to_overwrite(const char *option, const char *contents) {
    char path[] = "/tmp/ptxfix-test-XXXXXX";
    const int file = mkstemp(path);
    assert_int_equal(write(file, contents, strlen(contents)), strlen(contents));
    close(file);
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_options *options = ptxfix_options_new();
    ptxfix_module *module;
    assert_int_equal(ptxfix_options_set(options, option, path, report), PTXFIX_OK);
    assert_int_equal(ptxfix_open_file("examples/make/reverse.ptx", NULL, &module, report),
                     PTXFIX_OK);
    assert_int_equal(ptxfix_rewrite_file(module, options, path, report), PTXFIX_USAGE);
    assert_contains(test_diagnostics(report), "would overwrite");
    assert_int_equal(ptxfix_validate_output(options, path, report), PTXFIX_USAGE);
    assert_int_equal(ptxfix_validate_output(options, "/dev/null", report), PTXFIX_OK);
    struct stat after;
    assert_int_equal(stat(path, &after), 0);
    assert_int_equal(after.st_size, strlen(contents));
    ptxfix_close(module);
    ptxfix_options_free(options);
    ptxfix_report_free(report);
    unlink(path);
}

static void option_files_stay(void **state) {
    (void)state;
    refuses_to_overwrite("rules", "ld.global => ld.global.nc\n");
    refuses_to_overwrite("addresses", "tile=0x1000\n");
    refuses_to_overwrite("link", TEST_HEADER);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(option_files_stay)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
