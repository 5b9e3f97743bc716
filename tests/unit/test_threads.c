/* Any number of threads gives the same results. `make test-threads` runs this under TSan. */
#include "tests/unit/helpers.h"

#include "base/parallel.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KERNELS 1500
#define CALLERS 3

/* Every 7th kernel calls a function, and so shares its analysis; every 11th has the `flaw`. */
static const char *large_module(const char *flaw) {
    struct builder out = {.arena = test_arena()};
    builder_puts(&out, TEST_HEADER ".extern .global .align 4 .b8 tile[];\n"
                                   ".extern .global .align 4 .b8 table[];\n"
                                   ".shared .align 4 .b8 near[64];\n");
    for (int i = 0; i < KERNELS; i++) {
        builder_printf(&out,
                       ".func f%d(.reg .b64 %%p)\n{\n\tst.u32 [%%p], 1;\n\tret;\n}\n"
                       ".visible .entry k%d()\n{\n\t// %600d\n"
                       "\t.reg .b64 %%rd<3>;\n\t.reg .b32 %%r;\n"
                       "\tmov.u64 %%rd0, tile;\n\tld.global.u32 %%r, [table+4];\n"
                       "\tst.global.u32 [%%rd0], %%r;\n\tcvta.global.u64 %%rd1, %%rd0;\n",
                       i, i, i);
        if (i % 7 == 0)
            builder_printf(&out, "\tcall f%d, (%%rd1);\n", i / 2);
        builder_printf(&out, "%s\tret;\n}\n", i % 11 == 0 ? flaw : "");
    }
    return builder_text(&out).data;
}

static const char passes[] = "shared=tile address=table=0x1000 prune";

/* Returns what one thread gives. */
static struct outcome agreed(struct outcome (*call)(const char *, const char *), const char *text,
                             const char *options) {
    const struct job job = {.threads = 4};
    assert_int_equal(parallel_threads(&job, strlen(text)), 4);
    const struct outcome alone = call(text, text_format(test_arena(), "jobs=1 %s", options));
    for (int jobs = 2; jobs <= 4; jobs += 2) {
        const struct outcome found =
            call(text, text_format(test_arena(), "jobs=%d %s", jobs, options));
        assert_int_equal(found.status, alone.status);
        assert_true(strcmp(found.text, alone.text) == 0);
        assert_string_equal(found.diagnostics, alone.diagnostics);
    }
    return alone;
}

static void output_is_the_same(void **state) {
    (void)state;
    assert_contains(agreed(test_rewrite, large_module(""), passes).text, "st.shared.u32 [%rd0]");
}

static void patches_are_the_same(void **state) {
    (void)state;
    const char *text = large_module("");
    const char *rules = "rules=examples/patches/probe.rules replace=ld=>ld.nc";
    assert_contains(agreed(test_rewrite, text, rules).text, "call probe, (1);");
    assert_contains(agreed(test_rewrite, text, "replace=st=>{?this;st;}").diagnostics,
                    "only the first 100 errors");
}

static void lowerings_are_the_same(void **state) {
    (void)state;
    const char *lower = "lower target=sm_75";
    const char *text = large_module("\t.reg .b16 %h;\n\tadd.bf16 %h, %h, %h;\n");
    const struct outcome lowered = agreed(test_rewrite, text, lower);
    assert_contains(lowered.text, ".target sm_75");
    assert_lacks(lowered.text, "add.bf16 ");
    text = large_module("\tbarrier.cluster.wait;\n");
    assert_contains(agreed(test_rewrite, text, lower).diagnostics, "cannot be lowered");
}

static void links_are_the_same(void **state) {
    (void)state;
    const char *links = "link=tests/cases/link/parts/helper.ptx builtins";
    assert_contains(agreed(test_rewrite, large_module(""), links).text, " helper(");
}

static void syntax_errors_are_the_same(void **state) {
    (void)state;
    const char *text = large_module("\tadd.u32 %r, , ;\n");
    assert_contains(agreed(test_rewrite, text, "").diagnostics, "only the first 100 errors");
}

static void findings_are_the_same(void **state) {
    (void)state;
    const char *text = large_module("\tmov.u64 %rd2, near;\n\tld.global.u32 %r, [%rd2];\n");
    assert_contains(agreed(test_check, text, "races").diagnostics, "[address-space]");
}

static struct outcome check_and_rewrite(const char *text, const char *words) {
    const int file = memfd_create("test", MFD_CLOEXEC);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    const ptxfix_options *options = test_options(words);
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_module *module;
    ptxfix_buffer result;
    const char *path = text_format(test_arena(), "/proc/self/fd/%d", file);
    assert_int_equal(ptxfix_open_file(path, options, &module, report), PTXFIX_OK);
    ptxfix_check(module, options, report);
    assert_int_equal(ptxfix_rewrite(module, options, &result, report), PTXFIX_OK);
    const struct outcome outcome = {PTXFIX_OK, string_copy(test_arena(), result.data),
                                    test_diagnostics(report)};
    ptxfix_buffer_free(&result);
    ptxfix_close(module);
    ptxfix_report_free(report);
    close(file);
    return outcome;
}

static void checks_and_rewrites_are_the_same(void **state) {
    (void)state;
    const struct outcome outcome =
        agreed(check_and_rewrite, large_module("\ttcgen05.fence::after_thread_sync;\n"),
               "replace=ld=>ld.nc shared=tile");
    assert_contains(outcome.text, "ld.global.nc.u32 %r, [table+4];\n\tst.shared.u32 [%rd0]");
    assert_contains(outcome.diagnostics, "'tcgen05.fence::after_thread_sync' needs");
}

typedef ptxfix_status command(const ptxfix_module *, const ptxfix_options *, ptxfix_buffer *,
                              ptxfix_report *);

static ptxfix_status grep(const ptxfix_module *module, const ptxfix_options *options,
                          ptxfix_buffer *text, ptxfix_report *report) {
    size_t count;
    return ptxfix_grep(module, options, text, &count, report);
}

static ptxfix_status check(const ptxfix_module *module, const ptxfix_options *options,
                           ptxfix_buffer *text, ptxfix_report *report) {
    ptxfix_check(module, options, report);
    return ptxfix_report_format(report, PTXFIX_PLAIN, text);
}

static void assert_agreed(command *call, const ptxfix_module *module, const char *options,
                          const char *part) {
    ptxfix_buffer results[2];
    for (int i = 0; i < 2; i++) {
        const char *words = text_format(test_arena(), "jobs=%d %s", i ? 4 : 1, options);
        ptxfix_report *report = ptxfix_report_new();
        assert_int_equal(call(module, test_options(words), &results[i], report), PTXFIX_OK);
        ptxfix_report_free(report);
    }
    assert_non_null(memmem(results[0].data, results[0].size, part, strlen(part)));
    assert_int_equal(results[1].size, results[0].size);
    assert_memory_equal(results[1].data, results[0].data, results[0].size);
    ptxfix_buffer_free(&results[0]);
    ptxfix_buffer_free(&results[1]);
}

static void binaries_are_the_same(void **state) {
    (void)state;
    struct test_fatbin fatbins[200];
    for (size_t i = 0; i < COUNT_OF(fatbins); i++)
        fatbins[i] = (struct test_fatbin)TEST_FATBIN;
    ptxfix_module *module;
    assert_int_equal(ptxfix_open((const char *)fatbins, sizeof fatbins, NULL, NULL, &module, NULL),
                     PTXFIX_OK);
    assert_agreed(ptxfix_rewrite, module, "replace=1=>77 count=200 lower target=sm_75", "r, 77;");
    assert_agreed(ptxfix_rewrite, module, "link=tests/cases/link/parts/helper.ptx", " helper(");
    assert_agreed(ptxfix_describe, module, "", "200.sm_90.ptx");
    assert_agreed(grep, module, "pattern=mov", "(200.sm_90.ptx):4: mov");
    assert_agreed(check, module, "target=sm_80", "--target sm_80");
    ptxfix_close(module);
}

struct caller {
    const ptxfix_module *module;
    const ptxfix_options *options;
    ptxfix_buffer text, description;
    ptxfix_status checked;
    pthread_t thread;
};

static void *use_module(void *context) {
    struct caller *caller = context;
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_rewrite(caller->module, caller->options, &caller->text, report);
    ptxfix_describe(caller->module, NULL, &caller->description, report);
    caller->checked = ptxfix_check(caller->module, caller->options, report);
    ptxfix_report_free(report);
    return NULL;
}

static void callers_share_a_module_and_options(void **state) {
    (void)state;
    const char *text = large_module("");
    const ptxfix_options *options = test_options(passes);
    ptxfix_module *module;
    assert_int_equal(ptxfix_open(text, strlen(text), NULL, NULL, &module, NULL), PTXFIX_OK);
    struct caller callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (struct caller){.module = module, .options = options};
        assert_int_equal(pthread_create(&callers[i].thread, NULL, use_module, &callers[i]), 0);
    }
    const char *expected = test_rewrite(text, passes).text;
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i].thread, NULL);
        assert_true(callers[i].text.data && strcmp(callers[i].text.data, expected) == 0);
        assert_true(callers[i].description.size > 0);
        assert_int_equal(callers[i].description.size, callers[0].description.size);
        assert_int_equal(callers[i].checked, callers[0].checked);
    }
    for (int i = 0; i < CALLERS; i++) {
        ptxfix_buffer_free(&callers[i].text);
        ptxfix_buffer_free(&callers[i].description);
    }
    ptxfix_close(module);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_is_the_same),
        cmocka_unit_test(patches_are_the_same),
        cmocka_unit_test(lowerings_are_the_same),
        cmocka_unit_test(links_are_the_same),
        cmocka_unit_test(binaries_are_the_same),
        cmocka_unit_test(syntax_errors_are_the_same),
        cmocka_unit_test(findings_are_the_same),
        cmocka_unit_test(checks_and_rewrites_are_the_same),
        cmocka_unit_test(callers_share_a_module_and_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
