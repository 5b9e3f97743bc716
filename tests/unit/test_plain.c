/* The shortcut for plain statements gives the IR that the grammar gives. Each text is parsed as it
 * is, and with a form feed in place of every space, which only the grammar takes. */
#include "base/file.h"
#include "parser/load.h"
#include "parser/parser.h"
#include "tests/unit/helpers.h"

#include <glob.h>
#include <string.h>

static const char corners[] = TEST_HEADER
    ".global .u32 g; .entry k() { .reg .b32 %r<20>, %r20, long_name<3>, x<2>; .reg .pred %p<2>;\n"
    "mov.b32 %r01, %r1; mov.b32 %r19, %r20; add %r21, long_name2, x1; mov x, x2, %tid.x; mov "
    "WARP_SZ;\n"
    "{ .reg .b32 %r<2>; add %r1, %r5, %r0000001; .reg .b32 %r7; mov %r7, %r1; } mov %r7, %r1;\n"
    "a 0, 7, 1234567, 12345678, [%r1+0], [%r1+017], %r0000019, %r00000019;\n"
    "mov -1, -0x80000000, 0x80000000, 1U, 010, 0f3F800000, 0d3FF0000000000000; a 1.5; a 1|2; a "
    "-x1;\n"
    "@!%p1 ld {%r1, _}, [g+-4], [%r2], %r1|%p0, %r1|_, !%p0;\n"
    "a.very.long.opcode.of.24b 1; a.very.long.opcode.of.23 1; a.b\n%r1;\n"
    "a %r1, -0, 00, -%r1; a -010; a 0x1; a -999999999, -9999999999; a [%r1+-4], %r2;\n"
    "a %r1, %r2, %r3, %r4, %r5; a %r1, %r2, %r3, %r4, %r5, %r6; a %r1,%r2; a [%r1], [%r2]; a 1-1;\n"
    "a [4]; a {%r1}|%p0; a [g].unified; a g[1]; a _|%p0; a %r1+4; a.b::c .d;\n"
    "{ .reg .b32 %abcde<2>, %bcde<2>; a %bcde1, %abcde1, %r1.x, %r4294967297, %r1a, %R1, %1; }\n"
    "bra $a;\n$a:\nbra $a;\n$b:\n.branchtargets $a;\ncall k; { bra $a;\n$a:\nret ; } }";

static void compare_bodies(const struct body *quick, const struct body *full) {
    assert_int_equal(quick->statement_count, full->statement_count);
    assert_int_equal(quick->operand_count, full->operand_count);
    assert_int_equal(quick->call_count, full->call_count);
    for (uint32_t i = 0; i < quick->statement_count; i++) {
        const struct statement *a = &quick->statements[i], *b = &full->statements[i];
        assert_true(a->span.start == b->span.start && a->span.end == b->span.end &&
                    a->kind == b->kind && a->guarded == b->guarded &&
                    a->operand_count == b->operand_count && a->nested_count == b->nested_count);
        assert_true(a->kind == STATEMENT_INSTRUCTION
                        ? text_equal(a->opcode->spelling, b->opcode->spelling)
                        : a->symbol == b->symbol && a->symbol_count == b->symbol_count);
    }
    /* Registers and constants are numbered in the order that they are met, which may differ. */
    uint32_t *twins = no_indices(test_arena(), quick->register_count);
    for (uint32_t i = 0; i < quick->operand_count; i++) {
        const struct operand *a = &quick->operands[i], *b = &full->operands[i];
        assert_true(a->start == b->start && a->length == b->length && a->kind == b->kind &&
                    a->flags == b->flags);
        if (a->kind == OPERAND_REGISTER) {
            assert_true(text_equal(operand_symbol(quick, a)->name, operand_symbol(full, b)->name));
            assert_true(operand_symbol(quick, a)->statement == operand_symbol(full, b)->statement);
            twins[a->value] = twins[a->value] == NO_INDEX ? b->value : twins[a->value];
            assert_int_equal(twins[a->value], b->value);
        } else if (operand_is_constant(a)) {
            assert_int_equal(operand_constant(quick, a), operand_constant(full, b));
        } else {
            assert_int_equal(a->value, b->value);
        }
    }
    assert_int_equal(quick->register_count, full->register_count);
}

static void compare(struct job *job, struct text text) {
    char *slow = text_copy(job->arena, text);
    for (char *blank = slow; (blank = strpbrk(blank, " \t")) != NULL; blank++)
        *blank = '\f';
    const struct module *quick = parse_bytes(job, job->arena, "quick", text);
    const struct module *full =
        parse_bytes(job, job->arena, "full", (struct text){slow, text.size});
    assert_true(quick || !full);
    const struct module *outline =
        parse_file(job, job->arena, "outline", text, false, ONLY_OUTLINES);
    assert_int_equal(!outline, !quick);
    const struct module *loaded = full ? module_load(job, job->arena, outline) : NULL;
    for (uint32_t i = 0; full && i < full->function_count; i++) {
        compare_bodies(&quick->functions[i]->body, &full->functions[i]->body);
        compare_bodies(&loaded->functions[i]->body, &full->functions[i]->body);
    }
}

static void compare_all(struct job *job, void *context) {
    const glob_t *files = context;
    compare(job, text_of(corners));
    assert_false(job_failed(job));
    for (size_t i = 0; i < files->gl_pathc; i++) {
        struct text text;
        assert_true(file_read(job, job->arena, files->gl_pathv[i], &text));
        compare(job, text);
    }
}

static void both_ways_give_one_ir(void **state) {
    (void)state;
    glob_t files;
    assert_int_equal(glob("tests/cases/*/*.ptx", 0, NULL, &files), 0);
    assert_int_not_equal(job_run(NO_SETTINGS, NULL, compare_all, &files), PTXFIX_NO_MEMORY);
    globfree(&files);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_ways_give_one_ir)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
