/* An abridged module gives what the whole one gives. More files may be named as arguments. */
#include "parser/parser.h"
#include "tests/unit/helpers.h"

#include <glob.h>
#include <string.h>

typedef ptxfix_status opener(const char *path, const ptxfix_options *options,
                             ptxfix_module **module, ptxfix_report *report);

static glob_t files;

static const struct use {
    bool checks;
    const char *options;
} uses[] = {
    {true, ""},
    {true, "target=sm_75 for-cuda=11.8"},
    {false, ""},
    {false, "shared-all explain"},
    {false, "shared=*=64 entry-calls=clone"},
    {false, "align=*=256"},
    {false, "strip-debug-target set=*=1 linkage=*=weak max-registers=*=32 if-present"},
    {false, "fix-names launch-bounds=*=64,2"},
    {false, "align=*=256 shared-all"},
    {false, "replace=ld.global=>ld.global.L2::128B"},
    {false, "replace=st.global=>st.global.cs if-present shared-all"},
    {false, "replace=ret=>{.reg.b32\tb;mov.b32\tb,?(barriers());ret;} strip-debug"},
};

static struct outcome perform(opener *open, const char *path, const struct use *use) {
    const ptxfix_options *options = test_options(use->options);
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_module *module;
    ptxfix_buffer text = {0};
    ptxfix_status status = open(path, options, &module, report);
    if (status == PTXFIX_OK)
        status = use->checks ? ptxfix_check(module, options, report)
                             : ptxfix_rewrite(module, options, &text, report);
    const struct outcome outcome = {status, string_copy(test_arena(), text.data ? text.data : ""),
                                    test_diagnostics(report)};
    ptxfix_buffer_free(&text);
    ptxfix_close(module);
    ptxfix_report_free(report);
    return outcome;
}

static void results_are_the_same(void **state) {
    (void)state;
    for (const struct use *use = uses; use < uses + COUNT_OF(uses); use++) {
        size_t successes = 0;
        for (size_t i = 0; i < files.gl_pathc; i++) {
            const struct outcome whole = perform(ptxfix_open_file, files.gl_pathv[i], use);
            const struct outcome abridged = perform(ptxfix_open_unparsed, files.gl_pathv[i], use);
            assert_string_equal(whole.diagnostics, abridged.diagnostics);
            if (whole.status != abridged.status || strcmp(whole.text, abridged.text) != 0)
                fail_msg("%s differs with '%s'", files.gl_pathv[i], use->options);
            successes += whole.status == PTXFIX_OK;
        }
        if (!successes)
            fail_msg("no file takes '%s'", use->options);
    }
}

static bool marks_sums(struct sifter *sifter, const struct function *function, bool *keeps) {
    (void)sifter;
    for (uint32_t i = 0; i < function->body.statement_count; i++)
        keeps[i] = statement_is(&function->body.statements[i], OP_ADD);
    return true;
}

static bool wants_sums(struct sifter *sifter, const struct opcode *opcode) {
    (void)sifter;
    return opcode->mnemonic == OP_ADD;
}

static void assert_keeps(struct job *job, struct sieve sieve, const char *expected) {
    static const char text[] =
        TEST_HEADER ".func f(); .entry k() { .reg .b32 %r<4>; not.b32 %r1, 1; neg.s32 %r2, %r1;\n"
                    "$a:\nadd.s32 %r3, %r2, 7; bra $a; call f; abs.s32 %r0, %r3; }";
    const struct module *module =
        parse_file(job, job->arena, "test.ptx", text_of(text), false, sieve);
    const struct body *body = &module->functions[1]->body;
    struct builder kept = {.arena = job->arena};
    for (uint32_t i = 1; i < body->statement_count; i++)
        builder_append(&kept, module_text(module, body->statements[i].span));
    assert_string_equal(builder_text(&kept).data, expected);
    assert_int_equal(body->statements[body->symbols[1].statement].kind, STATEMENT_LABEL);
    assert_int_equal(operand_constant(body, &body->statements[3].operands[2]), 7);
    assert_int_equal(module_in_full(job, module)->functions[1]->body.statement_count, 8);
}

static void sift(struct job *job, void *context) {
    (void)context;
    assert_keeps(job, (struct sieve){"test", .wants = wants_sums},
                 "not.b32 %r1, 1;$a:add.s32 %r3, %r2, 7;call f;");
    assert_keeps(job, (struct sieve){"test", .marks = marks_sums},
                 "not.b32 %r1, 1;$a:add.s32 %r3, %r2, 7;bra $a;call f;");
}

static void other_instructions_are_dropped(void **state) {
    (void)state;
    assert_int_equal(job_run(NO_SETTINGS, NULL, sift, NULL), PTXFIX_OK);
}

int main(int count, char **arguments) {
    glob("tests/cases/*/*.ptx", 0, NULL, &files);
    for (int i = 1; i < count; i++)
        glob(arguments[i], GLOB_APPEND, NULL, &files);
    const struct CMUnitTest tests[] = {cmocka_unit_test(results_are_the_same),
                                       cmocka_unit_test(other_instructions_are_dropped)};
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    globfree(&files);
    return failures;
}
