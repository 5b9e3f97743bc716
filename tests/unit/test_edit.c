/* The edit functions and the emitter. */
#include "ir/edit.h"
#include "tests/unit/helpers.h"

#include <string.h>

struct bench {
    const struct module *module;
    struct editor *editor;
    const struct statement *code; /* of the first function, if there is one */
};

static struct bench open_bench(const char *text) {
    const struct module *module = test_parse(text);
    return (struct bench){
        module, editor_new(test_arena(), module),
        (module->function_count ? &module->functions[0]->body : &module->top)->statements};
}

static const char *emitted(const struct bench *bench) {
    return emit_source(bench->editor, test_arena())->text;
}

static void new_lines_follow_the_files_layout(void **state) {
    (void)state;
    const struct bench bench = open_bench(".entry k()\r\n{\r\n  ret; // why\r\n}\r\n");
    edit_insert_before(bench.editor, bench.code, "{\n\tnop;\n}");
    edit_insert_after(bench.editor, bench.code, "trap;");
    edit_insert_at_top(bench.editor, bench.module->functions[0], ".reg .b32 r;");
    assert_string_equal(emitted(&bench), ".entry k()\r\n{\r\n  .reg .b32 r;\r\n  {\r\n    nop;\r\n"
                                         "  }\r\n  ret; // why\r\n  trap;\r\n}\r\n");
}

static void a_removal_takes_only_a_line_of_its_own(void **state) {
    (void)state;
    const struct bench bench = open_bench(".entry k() {\n\ta;\n\tb; c;\n\td; // kept\n}");
    edit_remove(bench.editor, bench.code[0].span);
    edit_remove(bench.editor, bench.code[2].span);
    edit_remove(bench.editor, bench.code[3].span);
    edit_mnemonic(bench.editor, &bench.code[3], "dropped");
    assert_string_equal(emitted(&bench), ".entry k() {\n\tb;\n\t// kept\n}");
}

static void modifiers_change_around_comments(void **state) {
    (void)state;
    const struct bench bench = open_bench(".entry k() { @!p ld/*a*/.global .u32 r, [a], hint; }");
    edit_modifier(bench.editor, bench.code, 0, ".shared");
    edit_add_modifier(bench.editor, bench.code, 0, ".weak");
    edit_remove_operand(bench.editor, bench.code, 2);
    assert_string_equal(emitted(&bench), ".entry k() { @!p ld.weak/*a*/.shared .u32 r, [a]; }");
}

static void one_name_leaves_a_shared_declaration(void **state) {
    (void)state;
    static const char *const results[] = {
        ".global .u32 a, b = 1, c;\n", ".global .u32 b = 1, c;\n",
        ".global .u32 a, c;\n",        ".global .u32 c;\n",
        ".global .u32 a, b = 1;\n",    ".global .u32 b = 1;\n",
        ".global .u32 a;\n",           "",
    };
    for (uint32_t removed = 0; removed < COUNT_OF(results); removed++) {
        const struct bench bench = open_bench(results[0]);
        for (uint32_t i = 0; i < 3; i++)
            if (removed >> i & 1)
                edit_remove_symbol(bench.editor, &bench.module->top, &bench.module->top.symbols[i]);
        assert_string_equal(emitted(&bench), results[removed]);
    }
}

static void fresh_names_avoid_every_scope_and_range(void **state) {
    (void)state;
    const struct bench bench = open_bench(".global .u32 t; .entry k() { { .reg .b32 t_<9>, u; } }");
    assert_string_equal(edit_fresh_name(bench.editor, "v"), "v");
    assert_string_equal(edit_fresh_name(bench.editor, "v"), "v_1");
    assert_string_equal(edit_fresh_name(bench.editor, "u"), "u_1");
    assert_string_equal(edit_fresh_name(bench.editor, "t"), "t_1_");
}

static void places_lead_back_to_the_users_text(void **state) {
    (void)state;
    const struct bench bench = open_bench(".entry k() {\n\tfirst;\n\tsecond;\n}");
    edit_insert_before(bench.editor, &bench.code[1], "added;");
    edit_mnemonic(bench.editor, &bench.code[0], "a_longer_name");
    const struct source *source = emit_source(bench.editor, test_arena());
    static const char *const words[] = {"added", "second"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const uint32_t at = (uint32_t)(strstr(source->text, words[i]) - source->text);
        const struct place origin = place_origin((struct place){source, {at, at + 1}});
        assert_ptr_equal(origin.source, bench.module->source);
        assert_int_equal(origin.span.start, bench.code[1].span.start);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_lines_follow_the_files_layout),
        cmocka_unit_test(a_removal_takes_only_a_line_of_its_own),
        cmocka_unit_test(modifiers_change_around_comments),
        cmocka_unit_test(one_name_leaves_a_shared_declaration),
        cmocka_unit_test(fresh_names_avoid_every_scope_and_range),
        cmocka_unit_test(places_lead_back_to_the_users_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
