/* What a pass writes is validated; what it leaves alone, or found illegal, is not. */
#include "ir/edit.h"
#include "parser/load.h"
#include "passes/passes.h"
#include "passes/pipeline.h"
#include "tests/unit/helpers.h"

static const char KERNEL[] = TEST_HEADER ".entry k() {\n.reg .b32 r;\nadd.s32 r, r, 1;\n"
                                         "add.s64 r, r, 2;\n}\n";
enum { LEGAL = 1, ILLEGAL = 2 };

struct change {
    uint32_t statement;
    const char *replacement;
};

static void change_and_validate(struct job *job, void *context) {
    const struct change *change = context;
    const struct module *before = test_parse(KERNEL);
    struct editor *editor = editor_new(test_arena(), before);
    edit_replace(editor, before->functions[0]->body.statements[change->statement].span, "%s",
                 change->replacement);
    pass_context(job)->running = "example";
    written_validate(job, editor);
}

static const char *validated(uint32_t statement, const char *replacement) {
    ptxfix_report *report = ptxfix_report_new();
    job_run(NO_SETTINGS, report, change_and_validate, &(struct change){statement, replacement});
    const char *said = test_diagnostics(report);
    ptxfix_report_free(report);
    return said;
}

static void an_illegal_instruction_is_refused(void **state) {
    (void)state;
    const char *said = validated(LEGAL, "add.f64 r, r, r;");
    assert_contains(said, "error: 'add.f64' needs");
    assert_contains(said, "the pass 'example' wrote this as: add.f64 r, r, r;");
    assert_lacks(said, "add.s64");
}

static void a_fault_of_the_input_is_not_blamed_on_the_pass(void **state) {
    (void)state;
    assert_string_equal(validated(LEGAL, "sub.s32 r, r, 1;"), "");
    assert_string_equal(validated(ILLEGAL, "sub.s64 r, r, 2;"), "");
}

static void change_in_outline(struct job *job, void *index) {
    struct builder text = {.arena = job->arena};
    builder_puts(&text, TEST_HEADER ".entry k() {\n.reg .b32 %r<2>;\n");
    for (int i = 0; i < 9; i++)
        builder_puts(&text, i == 4 ? "bar.sync 0;\n" : "add.s32 %r1, %r1, 1; // a comment\n");
    builder_puts(&text, "}\n");
    const struct module *outline =
        parse_file(job, job->arena, "k", builder_text(&text), false, ONLY_OUTLINES);
    const struct body *whole = &module_load(job, job->arena, outline)->functions[0]->body;
    struct editor *editor = editor_new(job->arena, outline);
    edit_operand(editor, whole->statements[*(uint32_t *)index].operands, "1.5");
    pass_context(job)->running = "example";
    written_validate(job, editor);
}

static void an_edit_of_what_an_outline_omits_is_validated(void **state) {
    (void)state;
    for (uint32_t index = 1; index <= 9; index++)
        assert_int_equal(job_run(NO_SETTINGS, NULL, change_in_outline, &index), PTXFIX_REFUSED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_edit_of_what_an_outline_omits_is_validated),
        cmocka_unit_test(an_illegal_instruction_is_refused),
        cmocka_unit_test(a_fault_of_the_input_is_not_blamed_on_the_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
