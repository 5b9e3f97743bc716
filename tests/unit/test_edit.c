/* The edit functions and the emitter. */
#include "ir/edit.h"
#include "tests/unit/helpers.h"

#include <string.h>

struct fixture {
    const struct module *module;
    struct editor *editor;
    const struct statement *code; /* of the first function, if there is one */
};

static struct fixture open_fixture(const char *text) {
    const struct module *module = test_parse(text);
    return (struct fixture){
        module, editor_new(test_arena(), module),
        (module->function_count ? &module->functions[0]->body : &module->top)->statements};
}

static const char *emitted(const struct fixture *fixture) {
    return emit_source(fixture->editor, test_arena())->text;
}

static void new_lines_follow_the_files_layout(void **state) {
    (void)state;
    const struct fixture fixture = open_fixture(".entry k()\r\n{\r\n  ret; // why\r\n}\r\n");
    edit_insert_before(fixture.editor, fixture.code, "{\n\tnop;\n}");
    edit_insert_after(fixture.editor, fixture.code, "trap;");
    edit_insert_at_top(fixture.editor, fixture.module->functions[0], ".reg .b32 r;");
    assert_string_equal(emitted(&fixture),
                        ".entry k()\r\n{\r\n  .reg .b32 r;\r\n  {\r\n    nop;\r\n"
                        "  }\r\n  ret; // why\r\n  trap;\r\n}\r\n");
}

static void a_removal_takes_only_a_line_of_its_own(void **state) {
    (void)state;
    const struct fixture fixture = open_fixture(".entry k() {\n\ta;\n\tb; c;\n\td; // kept\n}");
    edit_remove(fixture.editor, fixture.code[0].span);
    edit_remove(fixture.editor, fixture.code[2].span);
    edit_remove(fixture.editor, fixture.code[3].span);
    assert_string_equal(emitted(&fixture), ".entry k() {\n\tb;\n\t// kept\n}");
}

static void edits_overlap_unless_one_absorbs_the_other(void **state) {
    (void)state;
    for (int absorbs = 0; absorbs < 2; absorbs++) {
        const struct fixture fixture = open_fixture(".entry k() { a; b.x; }");
        edit_modifier(fixture.editor, &fixture.code[1], 0, ".y");
        edit_replace(fixture.editor, fixture.code[1].span, "c;");
        if (absorbs)
            edit_absorb_inner(fixture.editor);
        assert_int_equal(editor_find_overlap(fixture.editor), absorbs ? NO_INDEX : 17);
    }
    const struct fixture fixture = open_fixture(".entry k() { a; b; }");
    edit_remove(fixture.editor, (struct span){13, 17});
    edit_absorb_inner(fixture.editor);
    edit_remove(fixture.editor, fixture.code[1].span);
    assert_int_equal(editor_find_overlap(fixture.editor), 16);
}

static void modifiers_change_around_comments(void **state) {
    (void)state;
    const struct fixture fixture =
        open_fixture(".entry k() { @!p ld/*a*/.global .u32 r, [a], hint; }");
    edit_modifier(fixture.editor, fixture.code, 0, ".shared");
    edit_add_modifier(fixture.editor, fixture.code, 0, ".weak");
    edit_remove_operand(fixture.editor, fixture.code, 2);
    assert_string_equal(emitted(&fixture), ".entry k() { @!p ld.weak/*a*/.shared .u32 r, [a]; }");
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
        const struct fixture fixture = open_fixture(results[0]);
        for (uint32_t i = 0; i < 3; i++)
            if (removed >> i & 1)
                edit_remove_symbol(fixture.editor, &fixture.module->top,
                                   &fixture.module->top.symbols[i]);
        assert_string_equal(emitted(&fixture), results[removed]);
    }
}

static void fresh_names_avoid_every_scope_and_range(void **state) {
    (void)state;
    const struct fixture fixture =
        open_fixture(".global .u32 t; .entry k() { { .reg .b32 t_<9>, u; } }");
    assert_string_equal(edit_fresh_name(fixture.editor, "v"), "v");
    assert_string_equal(edit_fresh_name(fixture.editor, "v"), "v_1");
    assert_string_equal(edit_fresh_name(fixture.editor, "u"), "u_1");
    assert_string_equal(edit_fresh_name(fixture.editor, "t"), "t_1_");
}

static void places_lead_back_to_the_users_text(void **state) {
    (void)state;
    const struct fixture fixture = open_fixture(".entry k() {\n\tfirst;\n\tsecond;\n}");
    edit_insert_before(fixture.editor, &fixture.code[1], "added;");
    edit_mnemonic(fixture.editor, &fixture.code[0], "a_longer_name");
    const struct source *source = emit_source(fixture.editor, test_arena());
    static const char *const words[] = {"added", "second"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        const uint32_t at = (uint32_t)(strstr(source->text, words[i]) - source->text);
        const struct place origin = place_origin((struct place){source, {at, at + 1}});
        assert_ptr_equal(origin.source, fixture.module->source);
        assert_int_equal(origin.span.start, fixture.code[1].span.start);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_lines_follow_the_files_layout),
        cmocka_unit_test(a_removal_takes_only_a_line_of_its_own),
        cmocka_unit_test(edits_overlap_unless_one_absorbs_the_other),
        cmocka_unit_test(modifiers_change_around_comments),
        cmocka_unit_test(one_name_leaves_a_shared_declaration),
        cmocka_unit_test(fresh_names_avoid_every_scope_and_range),
        cmocka_unit_test(places_lead_back_to_the_users_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
