/* The readers of fatbins, ELF files and archives, and the writer that grows them. */
#include "tests/fuzz/target.h"

/* An entry may claim a gigabyte, which is legal, but slow under a sanitizer. */
static bool is_small(const struct binary *binary) {
    for (uint32_t i = 0; i < binary->items.count; i++)
        if (binary->items.items[i].entry.size > 1 << 20)
            return false;
    return true;
}

static ptxfix_status check(const ptxfix_module *module, const ptxfix_options *options,
                           ptxfix_buffer *result, ptxfix_report *report) {
    (void)result;
    return ptxfix_check(module, options, report);
}

/* Each `ret` becomes many statements that do not compress, so that the fatbin outgrows its room. */
static const char *growing_options(struct session *session) {
    struct builder options = {.arena = session->arena};
    builder_puts(&options,
                 "jobs=1\ndrop-cubins\nother-arch\npartial\nreplace=ret => { .reg .b32 noise;");
    for (uint32_t count = 40 * session_choose(session, 3); count > 0; count--)
        builder_printf(&options, "mov.b32 noise, %u;", session_choose(session, INT32_MAX));
    builder_puts(&options, "ret; }");
    return builder_text(&options).data;
}

void fuzz(struct session *session, struct text input) {
    const ptxfix_module *module = binary_recognize(input) ? session_open(session, input) : NULL;
    if (!module || !is_small(module->binary))
        return;
    REQUIRE(session, text_equal(session_call(session, ptxfix_rewrite, module, "jobs=1"), input));
    REQUIRE(session, is_printable(session_call(session, ptxfix_describe, module, "jobs=1")));
    REQUIRE(session, is_printable(session_call(session, ptxfix_describe, module, "jobs=1\njson")));
    session_call(session, check, module, "jobs=1\ntarget=sm_75\nfor-cuda=11.4");

    const struct text output =
        session_call(session, ptxfix_rewrite, module, growing_options(session));
    const ptxfix_module *patched = output.data ? session_open(session, output) : NULL;
    REQUIRE(session, !output.data || patched);
    REQUIRE(session, !patched || patched->binary->modules.count >= module->binary->modules.count);
}
