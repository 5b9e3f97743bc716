/* The input as rules, and as a pattern of `grep`, on a module with every kind of operand. */
#include "analysis/legality.h"
#include "parser/load.h"
#include "tests/fuzz/target.h"

static const char ptx[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n"
    ".global .align 8 .u32 table[4] = {1, 2};\n"
    ".func (.reg .b32 y) f(.reg .b32 x) { max.s32 y, x, -1; ret; }\n"
    ".visible .entry k(.param .u64 out) {\n"
    ".reg .pred %p<3>; .reg .b32 %r<8>; .reg .f32 %f<4>; .reg .b64 %rd<2>;\n"
    ".reg .v2 .b32 v;\n"
    "ld.param.u64 %rd1, [out]; mov.u32 %r0, %tid.x;\n"
    "again: ld.global.nc.v2.u32 {%r1, %r2}, [%rd1+8];\n"
    "ld.global.u32 v.x, table[1]; setp.lt.and.u32 %p0|%p1, %r1, 1+2, !%p0;\n"
    "@!%p1 mul.lo.u32 %r1, %r1, 0x3; div.rn.f32 %f1, %f1, 2.0;\n"
    "shfl.sync.up.b32 %r3|%p2, %r3, 1, 0, -1; mov.b64 %rd0, {%r1, 7};\n"
    "call (%r4), f, (%r4); @%p0 bra again; st.global.u32 [%rd1], %r4; ret; }\n";

static ptxfix_status grep(const ptxfix_module *module, const ptxfix_options *options,
                          ptxfix_buffer *text, ptxfix_report *report) {
    size_t count;
    return ptxfix_grep(module, options, text, &count, report);
}

static void require_legal(struct session *session, const struct module *module) {
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        for (uint32_t j = 0; j < function->body.statement_count; j++)
            REQUIRE(session, function->body.statements[j].kind != STATEMENT_INSTRUCTION ||
                                 instruction_is_legal(function, &function->body.statements[j]));
    }
}

static void compare(struct session *session, const ptxfix_module *before,
                    const ptxfix_module *after) {
    ptxfix_buffer changes = {0};
    size_t count;
    REQUIRE(session, ptxfix_diff(before, after, NULL, &changes, &count, NULL) == PTXFIX_OK);
    REQUIRE(session, is_printable((struct text){changes.data, changes.size}));
    ptxfix_buffer_free(&changes);
}

void fuzz(struct session *session, struct text input) {
    const ptxfix_module *module = session_open(session, text_of(ptx));
    /* A line is one option, and a form feed is white space to the lexer too. */
    char *rules = text_copy(session->arena, input);
    for (char *at = rules; *at; at++)
        *at = *at == '\n' ? '\f' : *at;
    session_call(session, grep, module, text_format(session->arena, "pattern=%s", rules));
    const char *options = text_format(session->arena, "replace=%s\n%s", rules,
                                      session_choose(session, 8) ? "if-present" : "explain");
    const struct text output = session_call(session, ptxfix_rewrite, module, options);
    if (!output.data)
        return;
    const ptxfix_module *patched = session_open(session, output);
    REQUIRE(session, patched);
    require_legal(session, module_load(&(struct job){.threads = 1}, session->arena, patched->ptx));
    compare(session, module, patched);
}
