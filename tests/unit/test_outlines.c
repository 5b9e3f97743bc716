/* Outlines give what whole bodies give. More files may be named as arguments. */
#include "commands/handle.h"
#include "parser/load.h"
#include "tests/unit/helpers.h"

#include <glob.h>
#include <string.h>

static glob_t files;

static const struct use {
    bool checks;
    const char *options;
} uses[] = {
    {true, ""},
    {true, "target=sm_75 for-cuda=11.8"},
    {false, "format"},
    {false, "prune strip-debug explain"},
    {false, "address=*=0x1000 explain"},
    {false, "pointer=*=0x1000"},
    {false, "target=sm_75 for-cuda=12.0"},
    {false, "target=sm_75 lower explain"},
    {false, "target=sm_61 lower"},
    {false, "shared-all explain"},
    {false, "shared=*=64 entry-calls=clone"},
    {false, "align=*=256"},
    {false, "strip-debug-target set=*=1 linkage=*=weak max-registers=*=32 if-present"},
    {false, "fix-names launch-bounds=*=64,2"},
    {false, "align=*=256 shared-all"},
    {false, "replace=ld.global=>ld.global.L2::128B"},
    {false, "replace=st.global=>st.global.cs if-present shared-all"},
    /* The second parse skips what the first one omitted, around edits of every kind. */
    {false, "replace=add.s32=>add.u32 replace=mov.u32\t?d,?a=>{} if-present target=sm_52 format"},
    {false,
     "replace=ld.param=>{brkpt;?this;} replace=.entry=>{brkpt;} if-present target=sm_61 lower"},
    {false, "replace=ret=>{.reg.b32\tb;mov.b32\tb,?(barriers());ret;} strip-debug"},
};

static struct outcome perform(bool is_whole, const char *path, const struct use *use) {
    const ptxfix_options *options = test_options(use->options);
    ptxfix_report *report = ptxfix_report_new();
    ptxfix_module *module;
    ptxfix_buffer text = {0};
    ptxfix_status status = ptxfix_open_file(path, options, &module, report);
    if (status == PTXFIX_OK && is_whole)
        module->ptx = module_load(&(struct job){0}, module->arena, module->ptx);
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
            const struct outcome whole = perform(true, files.gl_pathv[i], use);
            const struct outcome outlined = perform(false, files.gl_pathv[i], use);
            assert_string_equal(whole.diagnostics, outlined.diagnostics);
            if (whole.status != outlined.status || strcmp(whole.text, outlined.text) != 0)
                fail_msg("%s differs with '%s'", files.gl_pathv[i], use->options);
            successes += whole.status == PTXFIX_OK;
        }
        if (!successes)
            fail_msg("no file takes '%s'", use->options);
    }
}

static bool is_sum(void *context, const struct opcode *opcode) {
    (void)context;
    return opcode->mnemonic == OP_ADD;
}

static const char *instructions_of(const struct module *module) {
    const struct body *body = &module->functions[0]->body;
    struct builder kept = {.arena = test_arena()};
    for (uint32_t i = 0; i < body->statement_count; i++)
        if (body->statements[i].kind == STATEMENT_INSTRUCTION)
            builder_append(&kept, module_text(module, body->statements[i].span));
    return builder_text(&kept).data;
}

static const struct module *outline_of(const char *declarations, const char *code) {
    const char *text = text_format(
        test_arena(), TEST_HEADER "%s .entry k() { .reg .b32 %%r<4>; .reg .b64 %%rd<2>;\n%s }",
        declarations, code);
    return parse_file(&(struct job){.arena = test_arena()}, test_arena(), "test.ptx", text_of(text),
                      false, ONLY_OUTLINES);
}

static void repeated_opcodes_are_omitted_until_they_are_loaded(void **state) {
    (void)state;
    const char *code = "add.s32 %r1, %r2, 1;not.b32 %r1, 2;add.s32 %r1, %r2, 3;not.b32 %r1, 4;";
    const struct module *module = outline_of("", code);
    const struct job job = {0};
    assert_string_equal(instructions_of(module), "add.s32 %r1, %r2, 1;not.b32 %r1, 2;");
    assert_string_equal(instructions_of(module_load_some(&job, test_arena(), module, is_sum, NULL)),
                        "add.s32 %r1, %r2, 1;not.b32 %r1, 2;add.s32 %r1, %r2, 3;");
    assert_string_equal(instructions_of(module_load(&job, test_arena(), module)), code);
}

static void what_names_more_than_registers_is_kept(void **state) {
    (void)state;
    static const char *const kept[][2] = {
        {"", "mov.u32 %r1, 0;mov.u32 %r1, %pm0;mov.u32 %r1, %laneid;"},
        {".global .u32 %g1;", "mov.u64 %rd1, 0;mov.u64 %rd1, %g1;"},
        {"", "ld.global.u32 %r1, [%rd1];ld.global.u32 %r1, [%r2];"},
        {"", "bar.sync 0;bar.sync 1;"},
    };
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        assert_string_equal(instructions_of(outline_of(kept[i][0], kept[i][1])), kept[i][1]);
    assert_string_equal(
        instructions_of(outline_of("", ".local .u32 %v1; mov.u64 %rd1, 0;mov.u64 %rd1, %v1;")),
        "mov.u64 %rd1, 0;mov.u64 %rd1, %v1;");
}

/* Long tables are checked in blocks, so each kind of item is tried at every place in one. */
static void long_tables_are_counted_and_checked(void **state) {
    (void)state;
    static const char *const items[] = {"0x1f", "-3", "010", "1+2", "09", "1 2", ""};
    for (uint32_t place = 0; place < 80; place++) {
        for (size_t item = 0; item < COUNT_OF(items); item++) {
            struct builder table = {.arena = test_arena()};
            builder_puts(&table, ".global .u8 table[] = {7");
            for (uint32_t i = 0; i < 150; i++)
                builder_printf(&table, ", %s", i == place ? items[item] : i % 3 ? "0" : "255");
            builder_puts(&table, "};");
            const struct module *module = outline_of(builder_text(&table).data, "ret;");
            assert_int_equal(module ? module->top.symbols[0].variable->size : 0,
                             item < 4 ? 151 : 0);
        }
    }
}

static void a_run_goes_on_past_omitted_moves(void **state) {
    (void)state;
    const char *text =
        test_rewrite(TEST_HEADER ".entry k() { .reg .b32 %r<4>; mov.u32 %r0, 1; neg.s32 %r1, %r0;"
                                 "mov.u32 %r2, 2; neg.s32 %r3, %r0; }",
                     "replace=neg.s32\t?d,?a=>{brkpt;.each\t?i{sub.s32\t?d,0,?a;}}")
            .text;
    assert_contains(text, "brkpt");
    assert_lacks(strstr(text, "brkpt") + 1, "brkpt");
}

int main(int count, char **arguments) {
    glob("tests/cases/*/*.ptx", 0, NULL, &files);
    for (int i = 1; i < count; i++)
        glob(arguments[i], GLOB_APPEND, NULL, &files);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_are_the_same), cmocka_unit_test(a_run_goes_on_past_omitted_moves),
        cmocka_unit_test(long_tables_are_counted_and_checked),
        cmocka_unit_test(repeated_opcodes_are_omitted_until_they_are_loaded),
        cmocka_unit_test(what_names_more_than_registers_is_kept)};
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    globfree(&files);
    return failures;
}
