/* A mapped file that changes under an open module fails the call, and never kills the caller. */
#include "base/file.h"
#include "tests/unit/helpers.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PATTERN "/tmp/ptxfix-test-XXXXXX"

static void write_large_module(char *path) {
    FILE *file = fdopen(mkstemp(path), "w");
    assert_non_null(file);
    fputs(".version 7.0\n.target sm_75\n", file);
    for (int i = 0; i < 1000; i++)
        fprintf(file, ".entry k%d() {%9000s ret; }\n", i, "");
    assert_int_equal(fclose(file), 0);
}

static void a_call_after_the_change_fails(void **state) {
    (void)state;
    char path[] = PATTERN;
    write_large_module(path);
    struct sigaction before, after;
    sigaction(SIGBUS, NULL, &before);
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_module *module;
    assert_int_equal(ptxfix_open_file(path, NULL, &module, report), PTXFIX_OK);
    assert_int_equal(truncate(path, 4096), 0);
    ptxfix_buffer text;
    assert_int_equal(ptxfix_rewrite(module, NULL, &text, report), PTXFIX_UNAVAILABLE);
    assert_null(text.data);
    assert_contains(test_diagnostics(report), "truncated or changed meanwhile");
    ptxfix_close(module);
    ptxfix_report_free(report);
    sigaction(SIGBUS, NULL, &after);
    assert_true(after.sa_handler == before.sa_handler);
    unlink(path);
}

struct accident {
    const char *path;
    struct text contents;
    bool went_on;
};

static void truncate_and_read(void *context) {
    struct accident *accident = context;
    assert_int_equal(truncate(accident->path, 4096), 0);
    (void)*(const volatile char *)&accident->contents.data[accident->contents.size - 1];
    accident->went_on = true;
}

static void map_and_read(struct job *job, void *context) {
    struct accident *accident = context;
    bool is_mapped;
    assert_true(file_map(job, job->arena, accident->path, &accident->contents, &is_mapped));
    assert_true(is_mapped);
    assert_false(file_guard(job, "large", accident->contents, truncate_and_read, accident));
}

static void a_fault_during_the_call_abandons_it(void **state) {
    (void)state;
    char path[] = PATTERN;
    write_large_module(path);
    struct accident accident = {.path = path};
    assert_int_equal(job_run(NO_SETTINGS, NULL, map_and_read, &accident), PTXFIX_UNAVAILABLE);
    assert_false(accident.went_on);
    unlink(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_after_the_change_fails),
        cmocka_unit_test(a_fault_during_the_call_abandons_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
