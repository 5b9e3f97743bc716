#include "commands/format.h"
#include "lexer/lexer.h"
#include "tests/unit/helpers.h"

#include <string.h>

static const char *format(const char *text) {
    const struct job job = {.arena = test_arena()};
    return text_join(job.arena, format_module(&job, test_parse(text))).data;
}

/* The tokens of `text`, each followed by `separator`. */
static const char *respace(const char *text, const char *separator, bool keep_comments) {
    struct builder out = {.arena = test_arena()};
    struct lexer lexer = {
        .text = text, .limit = (uint32_t)strlen(text), .keep_comments = keep_comments};
    struct span span;
    while (lexer_next(&lexer, &span) != TOKEN_END) {
        builder_append(&out, (struct text){text + span.start, span.end - span.start});
        builder_puts(&out, separator);
    }
    return builder_text(&out).data;
}

static const char sample[] =
    TEST_HEADER ".global .u32 a[2]={5% 3,1< -2?3:4},b=1 / 1*2|4|| 0&1&& !~0;\n"
                ".func(.param.b32 r)f(.param.b32 x,.param.b32 y).noreturn;\n"
                ".entry k(.param.u64 p).maxntid 1,1,1{.reg.b32 %r<2>;.reg.pred q;\n"
                "l:@!q ld .global .u32 %r1,[a+4];{mov.u32%r0,%tid .x;}bra l;}\n"
                ".section .debug_info{x:.b8 1,2 .b32 .debug_abbrev+4 .b64 l}\n";

static void tokens_are_neither_glued_nor_split(void **state) {
    (void)state;
    assert_string_equal(respace(format(sample), "\n", true), respace(sample, "\n", true));
}

static void the_layout_of_the_input_does_not_matter(void **state) {
    (void)state;
    const char *wanted = format(sample);
    assert_string_equal(format(respace(sample, " ", false)), wanted);
    assert_string_equal(format(respace(sample, "\n\n\t", false)), wanted);
}

static void comments_stay_wherever_they_stand(void **state) {
    (void)state;
    static const char *const comments[] = {" // c\n", "/* c */", "\n/* c\n */ ", "\n// c\n",
                                           "\n#line 1 \"f\"\n"};
    for (size_t i = 0; i < COUNT_OF(comments); i++) {
        const char *text = respace(sample, text_format(test_arena(), " %s", comments[i]), false);
        const char *tidy = format(text);
        assert_string_equal(respace(tidy, "\n", true), respace(text, "\n", true));
        assert_string_equal(format(tidy), tidy);
    }
}

static void the_first_line_end_is_used_throughout(void **state) {
    (void)state;
    assert_string_equal(format(".version 8.0 // a\r\n/* b\n*/.target sm_90"),
                        ".version 8.0 // a\r\n/* b\r\n*/\r\n.target sm_90\r\n");
    assert_string_equal(format(".version 8.0\n.target sm_90 // a\r\n"),
                        ".version 8.0\n.target sm_90 // a\n");
}

static void dwarf_lines_are_kept_as_they_are(void **state) {
    (void)state;
    assert_string_equal(
        format(".version 1.4\n.target sm_10\n  @@DWARF .byte  0x1,2\n@@DWARF .4byte a\n"),
        ".version 1.4\n.target sm_10\n\n@@DWARF .byte  0x1,2\n@@DWARF .4byte a\n");
}

static void deep_nesting_does_not_blow_up_the_text(void **state) {
    (void)state;
    struct builder text = {.arena = test_arena()};
    builder_puts(&text, TEST_HEADER ".entry k()");
    builder_repeat(&text, '{', 900);
    builder_repeat(&text, '}', 900);
    assert_true(strlen(format(builder_text(&text).data)) < 20 * text.size);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tokens_are_neither_glued_nor_split),
        cmocka_unit_test(the_layout_of_the_input_does_not_matter),
        cmocka_unit_test(comments_stay_wherever_they_stand),
        cmocka_unit_test(the_first_line_end_is_used_throughout),
        cmocka_unit_test(dwarf_lines_are_kept_as_they_are),
        cmocka_unit_test(deep_nesting_does_not_blow_up_the_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
