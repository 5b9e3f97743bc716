/* Each allocation of each command fails in turn. tools/make/robustness.mk sends the library's calls
 * of malloc here. Under AddressSanitizer every allocation from an arena is one of them. */
#include "tests/unit/helpers.h"

#include "base/file.h"

#include <dirent.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEVER INT64_MAX
/* Trying each of N allocations makes N * N / 2 of them. Past this, an even sample is tried. */
#define MOST_ALLOCATIONS 2000000

static atomic_int_fast64_t countdown = NEVER; /* allocations before the one that fails */
static atomic_int_fast64_t live_blocks;

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size), *__wrap_realloc(void *block, size_t size);
void __real_free(void *block), __wrap_free(void *block);

static bool may_allocate(bool is_new) {
    const bool may = countdown-- != 0;
    live_blocks += may && is_new;
    return may;
}

void *__wrap_malloc(size_t size) {
    return may_allocate(true) ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return may_allocate(true) ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *block, size_t size) {
    return may_allocate(!block) ? __real_realloc(block, size) : NULL;
}

void __wrap_free(void *block) {
    live_blocks -= block != NULL;
    __real_free(block);
}

/* Where outputs and ptxas's files go. It is empty between calls. */
static char folder[] = "/tmp/ptxfix-test-XXXXXX";
static const char *output_path;

typedef ptxfix_status command(const ptxfix_module *, const ptxfix_options *, ptxfix_buffer *,
                              ptxfix_report *);

static ptxfix_status check(const ptxfix_module *module, const ptxfix_options *options,
                           ptxfix_buffer *unused, ptxfix_report *report) {
    (void)unused;
    return ptxfix_check(module, options, report);
}

static ptxfix_status save(const ptxfix_module *module, const ptxfix_options *options,
                          ptxfix_buffer *unused, ptxfix_report *report) {
    (void)unused;
    const ptxfix_status status = ptxfix_rewrite_file(module, options, output_path, report);
    assert_int_equal(unlink(output_path) == 0, status == PTXFIX_OK);
    return status;
}

#define DEMO "examples/demo/demo.ptx"
#define TEMPLATE "tests/template/version1"
#define CASE(name) "tests/cases/" name ".ptx"

#define PATCHED "examples/patches/scale.ptx"

/* This program is itself a binary to patch, with a fatbin and its wrapper. */
#define PROGRAM "/proc/self/exe"
#define GROW "replace=mov=>{.for?i<40{?this;}}"

__attribute__((section(".nv_fatbin"))) static const struct test_fatbin fatbin = TEST_FATBIN;
__attribute__((section(".nvFatBinSegment"), used)) static struct {
    uint32_t magic, version;
    const void *fatbin, *unused;
} wrapper = {0x466243b1, 1, &fatbin, NULL};

static ptxfix_status extract(const ptxfix_module *module, const ptxfix_options *options,
                             ptxfix_buffer *unused, ptxfix_report *report) {
    (void)unused;
    char path[sizeof folder + 32];
    snprintf(path, sizeof path, "%s/exe.1.sm_90.ptx", folder);
    const ptxfix_status status = ptxfix_extract(module, options, folder, report);
    assert_true(unlink(path) == 0 || status != PTXFIX_OK);
    return status;
}

static ptxfix_status grep(const ptxfix_module *module, const ptxfix_options *options,
                          ptxfix_buffer *text, ptxfix_report *report) {
    size_t count;
    return ptxfix_grep(module, options, text, &count, report);
}

static ptxfix_status diff(const ptxfix_module *module, const ptxfix_options *options,
                          ptxfix_buffer *text, ptxfix_report *report) {
    size_t count;
    return ptxfix_diff(module, module, options, text, &count, report);
}

static const struct scenario {
    command *call;
    const char *path, *options;
    ptxfix_status status;
    bool is_threaded; /* opened from memory, and padded until threads are worth starting */
} scenarios[] = {
    {ptxfix_rewrite, DEMO, "shared=tile entry-calls=clone explain diff", PTXFIX_OK, false},
    {ptxfix_rewrite, DEMO, "shared-all entry-calls=launch jobs=2", PTXFIX_OK, true},
    {ptxfix_rewrite, DEMO, "shared=tiel entry-calls=clone", PTXFIX_REFUSED, false},
    {save, CASE("format/layout"), "format", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("address/forms"), "address=table=0x1000", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("pointer/loads"), "pointer=slots+8=0x1000", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("link/debug-data"), "link=" CASE("link/parts/debug"), PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("link/builtin-prototypes"), "builtins", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("repair-option/initializer-cycles"), "repair", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("repairs/fix-names"), "fix-names", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("repairs/rename"), "rename=one=two rename=two=one", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("repairs/strip-debug"), "strip-debug for-cuda=12.4", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("repairs/stub"), "stub=* prune", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("repairs/linkage"), "linkage=b=visible", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("repairs/launch-bounds"), "launch-bounds=k=128,2", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("repairs/header-lower"), "ptx-version=1.0", PTXFIX_REFUSED, false},
    {ptxfix_rewrite, DEMO, "addresses=" DEMO, PTXFIX_USAGE, false},
    {ptxfix_rewrite, PATCHED, "rules=examples/patches/probe.rules in=s* explain", PTXFIX_OK, false},
    {ptxfix_rewrite, PATCHED, "replace=div=>div.full replace=sqrt=>{}", PTXFIX_REFUSED, false},
    {ptxfix_rewrite, PATCHED, "set=t*=1 entry=fill only=fill", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("patch/lost-call"), "replace=call=>{}", PTXFIX_REFUSED, false},
    {ptxfix_rewrite, "examples/lowering/halve.ptx", "lower target=sm_75 explain", PTXFIX_OK, false},
    {ptxfix_rewrite, CASE("lower/refused"), "lower target=sm_75", PTXFIX_REFUSED, false},
    {ptxfix_rewrite, CASE("link/two-modules"),
     "link=" CASE("link/parts/helper") " override=" CASE("link/parts/doubler"), PTXFIX_OK, false},
    {grep, PATCHED, "pattern=ld json", PTXFIX_OK, false},
    {diff, PATCHED, "", PTXFIX_OK, false},
    {save, PROGRAM, GROW, PTXFIX_OK, false},
    {ptxfix_rewrite, PROGRAM, "rename=k=other", PTXFIX_REFUSED, false},
    {ptxfix_rewrite, PROGRAM, "add-arch=sm_90 for-cuda=13.0", PTXFIX_OK, false},
    {ptxfix_describe, PROGRAM, "json", PTXFIX_OK, false},
    {ptxfix_describe, PROGRAM, "", PTXFIX_OK, false},
    {save, PROGRAM, "lower target=sm_75 link=" CASE("link/parts/helper"), PTXFIX_OK, false},
    {check, PROGRAM, "", PTXFIX_OK, false},
    {check, PROGRAM, "target=sm_80", PTXFIX_REFUSED, false},
    {extract, PROGRAM, "", PTXFIX_OK, false},
    {grep, PROGRAM, "pattern=mov", PTXFIX_OK, false},
    {diff, PROGRAM, "", PTXFIX_OK, false},
    {check, CASE("repairs/doctor"), "for-cuda=12.4", PTXFIX_REFUSED, false},
    {check, CASE("races/increment"), "races", PTXFIX_OK, false},
    {check, DEMO, "races jobs=2", PTXFIX_REFUSED, true},
    {check, "examples/demo/demo.c", "", PTXFIX_REFUSED, false},
    {ptxfix_describe, CASE("info/module"), "", PTXFIX_OK, false},
    {ptxfix_describe, CASE("patch/names"), "", PTXFIX_OK, false},
    {ptxfix_describe, CASE("info/module"), "json", PTXFIX_OK, false},
    {ptxfix_describe, TEMPLATE ".template", "", PTXFIX_OK, false},
    {ptxfix_bind, TEMPLATE ".template", "address=table=0x1000 pointer=slots+8=8", PTXFIX_OK, false},
    {ptxfix_assemble, TEMPLATE ".ptx", "address=table=late", PTXFIX_OK, false},
    {ptxfix_assemble, CASE("assemble/messages"), "", PTXFIX_REFUSED, false},
    {ptxfix_run, CASE("cpu-device/calls"), "device=cpu kernel=heap arg=u32:2 expect=0=8,0",
     PTXFIX_OK, false},
    {ptxfix_run, CASE("cpu-device/printf"), "device=cpu kernel=ordinary arg=u32:1 expect=0=1",
     PTXFIX_REFUSED, false},
    {ptxfix_run, CASE("cpu-device/races"),
     "device=cpu races kernel=chain grid=2 block=64 arg=u32:2 arg=0", PTXFIX_OK, false},
    {ptxfix_run, CASE("cpu-device/races"),
     "device=cpu races kernel=product block=128 arg=u32:1 arg=1", PTXFIX_REFUSED, false},
    {ptxfix_run, CASE("cpu-device/unwritten"), "device=cpu kernel=discarded block=4 arg=u32:4",
     PTXFIX_OK, false},
    {ptxfix_run, CASE("run/bind"),
     "device=cpu bind=table=u32:2 bind=pointer=u32:1 bind=total=u64:1 arg=u32:1 print=0 "
     "allow-vacuous "
     "against=" CASE("run/bind"),
     PTXFIX_OK, false},
};

static ptxfix_status set_options(ptxfix_options *options, const char *words,
                                 ptxfix_report *report) {
    char copy[256];
    assert_in_range(strlen(words), 0, sizeof copy - 1);
    char *rest = memcpy(copy, words, strlen(words) + 1);
    ptxfix_status status = PTXFIX_OK;
    for (char *value; status == PTXFIX_OK && (value = strsep(&rest, " ")) != NULL && *value;) {
        const char *name = strsep(&value, "=");
        status = ptxfix_options_set(options, name, value, report);
    }
    return status;
}

/* All that a program does, from its first call to its last. */
static ptxfix_status perform(const struct scenario *scenario, struct text padded) {
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_options *options = report ? ptxfix_options_new() : NULL;
    ptxfix_module *module = NULL;
    ptxfix_buffer result = {0}, shown = {0};
    ptxfix_status status =
        options ? set_options(options, scenario->options, report) : PTXFIX_NO_MEMORY;
    if (status == PTXFIX_OK)
        status = scenario->is_threaded
                     ? ptxfix_open(padded.data, padded.size, NULL, options, &module, report)
                     : ptxfix_open_file(scenario->path, options, &module, report);
    if (status == PTXFIX_OK)
        status = scenario->call(module, options, &result, report);
    if (options && ptxfix_report_format(report, PTXFIX_PLAIN, &shown) != PTXFIX_OK) {
        status = PTXFIX_NO_MEMORY;
    } else if (options && status == PTXFIX_NO_MEMORY) {
        assert_null(result.data);
        assert_contains(shown.data, "out of memory");
    }
    ptxfix_buffer_free(&shown);
    ptxfix_buffer_free(&result);
    ptxfix_close(module);
    ptxfix_options_free(options);
    ptxfix_report_free(report);
    return status;
}

static int count_entries(const char *path) {
    DIR *entries = opendir(path);
    int count = 0;
    while (entries && readdir(entries))
        count++;
    assert_true(entries && closedir(entries) == 0);
    return count;
}

static bool is_interrupt_held(void) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, SIGINT) == 1;
}

static void read_padded(struct job *job, void *context) {
    struct text *text = context;
    struct builder padded = {.arena = test_arena()};
    if (file_read(job, job->arena, text->data, text))
        builder_append(&padded, *text);
    for (int line = 0; line < 600; line++)
        builder_printf(&padded, "//%1000d\n", line);
    *text = builder_text(&padded);
}

static void every_allocation_may_fail(void **state) {
    const struct scenario *scenario = *state;
    struct text padded = text_of(scenario->path);
    assert_int_equal(job_run(NO_SETTINGS, NULL, read_padded, &padded), PTXFIX_OK);
    const bool was_held = is_interrupt_held();
    countdown = NEVER;
    const ptxfix_status status = perform(scenario, padded);
    const int64_t total = NEVER - countdown, step = 1 + total * total / 2 / MOST_ALLOCATIONS;
    const bool needs_ptxas =
        scenario->call == ptxfix_assemble || strstr(scenario->options, "add-arch");
    if (needs_ptxas && status == PTXFIX_UNAVAILABLE)
        skip();
    assert_int_equal(status, scenario->status);

    const int64_t blocks = live_blocks;
    const int descriptors = count_entries("/proc/self/fd"), files = count_entries(folder);
    int64_t allowed = 0;
    for (bool failed = true; failed; allowed += step) {
        countdown = allowed;
        const ptxfix_status found = perform(scenario, padded);
        failed = atomic_exchange(&countdown, NEVER) < 0;
        assert_int_equal(found, failed ? PTXFIX_NO_MEMORY : scenario->status);
        assert_int_equal(live_blocks, blocks);
        assert_int_equal(count_entries("/proc/self/fd"), descriptors);
        assert_int_equal(count_entries(folder), files);
        assert_int_equal(is_interrupt_held(), was_held);
        assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    }
    assert_true(allowed > 5);
}

int main(void) {
    if (!mkdtemp(folder) || setenv("TMPDIR", folder, true) != 0)
        return 1;
    output_path = text_format(test_arena(), "%s/output.ptx", folder);
    struct CMUnitTest tests[COUNT_OF(scenarios)];
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        struct scenario *scenario = arena_copy(test_arena(), &scenarios[i], 1, sizeof *scenario);
        tests[i] = (struct CMUnitTest){
            .name = text_format(test_arena(), "%s %s", scenario->path, scenario->options),
            .test_func = every_allocation_may_fail,
            .initial_state = scenario};
    }
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return rmdir(folder) != 0 || failures;
}
