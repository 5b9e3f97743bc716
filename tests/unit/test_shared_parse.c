/* Passes that share a parse give what they give one by one. More files may be named as arguments.
 */
#include "base/file.h"
#include "base/options/options.h"
#include "ir/editor.h"
#include "passes/pipeline.h"
#include "tests/unit/helpers.h"

#include <glob.h>
#include <string.h>

static glob_t files;

/* In the order in which the passes run. Without `a`, --linkage has a declaration to split. */
static const char *const passes[] = {
    "strip-debug-target", "set=*=1",     "linkage=[!a]*=weak", "align=*=64", "local-atomics",
    "global=*",           "shared=*=64", "shared=*",           "prune",      "max-registers=*=32",
};

static struct outcome rewrite(const char *text, const char *options) {
    return test_rewrite(text, text_format(test_arena(), "if-present %s", options));
}

/* Marks the pairs of which both passes edit `text`. */
static void compare_pairs(const char *path, const char *text, bool tried[][COUNT_OF(passes)]) {
    for (size_t i = 0; i + 1 < COUNT_OF(passes); i++) {
        const struct outcome first = rewrite(text, passes[i]);
        /* Pruning an excerpt may leave no PTX for a second command to read. */
        if (first.status != PTXFIX_OK || strcmp(first.text, text) == 0 || !strchr(first.text, ';'))
            continue;
        for (size_t j = i + 1; j < COUNT_OF(passes); j++) {
            const char *both = text_format(test_arena(), "%s %s", passes[i], passes[j]);
            const struct outcome apart = rewrite(first.text, passes[j]);
            const struct outcome together = rewrite(text, both);
            if (apart.status != together.status || strcmp(apart.text, together.text) != 0)
                fail_msg("%s differs with '%s'", path, both);
            tried[i][j] |= apart.status == PTXFIX_OK && strcmp(apart.text, first.text) != 0;
        }
    }
}

static const char EVERY_PASS_EDITS[] = ".version 8.0\n.target sm_90, debug\n.address_size 64\n"
                                       ".const .u32 a, b[2] = {3, 4};\n"
                                       ".entry k() {\n"
                                       "\t.local .u32 own;\n\t.reg .b32 r;\n\t.reg .b64 p;\n"
                                       "\tld.const.u32 r, [a];\n"
                                       "\tcvta.local.u64 p, own;\n\tatom.add.u32 r, [p], r;\n"
                                       "}\n";

static void compare_files(struct job *job, void *context) {
    (void)context;
    bool tried[COUNT_OF(passes)][COUNT_OF(passes)] = {0};
    compare_pairs("the example", EVERY_PASS_EDITS, tried);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct text text;
        assert_true(file_read(job, job->arena, files.gl_pathv[i], &text));
        compare_pairs(files.gl_pathv[i], text.data, tried);
    }
    for (size_t i = 0; i + 1 < COUNT_OF(passes); i++)
        if (!tried[i][COUNT_OF(passes) - 1])
            fail_msg("no file takes '%s' and the last pass", passes[i]);
}

static void results_are_the_same(void **state) {
    (void)state;
    assert_int_equal(job_run(NO_SETTINGS, NULL, compare_files, NULL), PTXFIX_OK);
}

static void count_parses(struct job *job, void *context) {
    uint32_t *count = context;
    const struct editor *editor = pipeline_edit(job, test_parse(EVERY_PASS_EDITS));
    assert_non_null(editor);
    for (const struct source *each = editor->module->source; each; each = each->parent)
        ++*count;
}

static uint32_t parses_for(const char *options) {
    uint32_t count = 0;
    assert_int_equal(job_run(options_settings(test_options(options)), NULL, count_parses, &count),
                     PTXFIX_OK);
    return count;
}

static void only_a_pass_that_reads_an_edit_needs_another_parse(void **state) {
    (void)state;
    assert_int_equal(parses_for("strip-debug-target set=a=1 linkage=b=weak max-registers=k=32"), 1);
    assert_int_equal(parses_for("global=a max-registers=k=32"), 1);
    assert_int_equal(parses_for("align=b=64 prune"), 1);
    assert_int_equal(parses_for("linkage=b=weak prune"), 2);
    assert_int_equal(parses_for("linkage=b=weak align=b=64"), 2);
    assert_int_equal(parses_for("rename=k=j max-registers=j=32"), 2);
}

int main(int count, char **arguments) {
    glob("tests/cases/*/*.ptx", 0, NULL, &files);
    for (int i = 1; i < count; i++)
        glob(arguments[i], GLOB_APPEND, NULL, &files);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_are_the_same),
        cmocka_unit_test(only_a_pass_that_reads_an_edit_needs_another_parse)};
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    globfree(&files);
    return failures;
}
