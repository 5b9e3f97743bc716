/* One kernel of whatever parses, briefly, on the CPU device. */
#include "tests/fuzz/target.h"

#define LARGEST_VARIABLE (1 << 20) /* the device allows more than the fuzzer's memory */

static bool has_large_variable(const struct body *body) {
    for (uint32_t i = 0; i < body->symbol_count; i++)
        if (body->symbols[i].kind == SYMBOL_VARIABLE &&
            body->symbols[i].variable->size > LARGEST_VARIABLE)
            return true;
    return false;
}

static void add_argument(struct session *session, const struct parameter *parameter,
                         struct builder *options) {
    if (parameter->is_aggregate) {
        builder_puts(options, "arg={u8=1");
        for (uint64_t i = 1; i < parameter->size && i < 64; i++)
            builder_puts(options, ",u8=0");
        builder_puts(options, "}\n");
    } else if (parameter->size == sizeof(uint64_t) && parameter->type != TYPE_F64) {
        builder_puts(options, "arg=u32:256=iota\n");
    } else {
        builder_printf(options, "arg=%u\n", session_choose(session, 9));
    }
}

void fuzz(struct session *session, struct text input) {
    const ptxfix_module *opened = session_open(session, input);
    if (!opened || !opened->ptx || has_large_variable(&opened->ptx->top))
        return;
    const struct function *kernel = NULL;
    for (uint32_t i = 0, seen = 0; i < opened->ptx->function_count; i++) {
        const struct function *function = opened->ptx->functions[i];
        if (has_large_variable(&function->body))
            return;
        if (function->is_kernel && session_choose(session, ++seen) == 0)
            kernel = function;
    }
    if (!kernel)
        return;
    static const char *const shapes[] = {"block=1", "block=32", "block=20,2\ngrid=2"};
    struct builder options = {.arena = session->arena};
    builder_printf(&options, "device=cpu\ntimeout=0.02\nshared-bytes=256\nentry-calls=clone\n%s\n",
                   shapes[session_choose(session, COUNT_OF(shapes))]);
    builder_printf(&options, "kernel=%.*s\n", TEXT_ARGS(kernel->name));
    const struct layout layout = kernel_layout(session->arena, kernel);
    for (uint32_t i = 0; i < layout.count; i++)
        add_argument(session, &layout.parameters[i], &options);
    builder_puts(&options, "ptxas=true\n"); /* the real one would take most of the time */
    const struct text said = session_call(session, ptxfix_run, opened, builder_text(&options).data);
    /* What a kernel prints keeps its bytes. */
    REQUIRE(session, is_printable(said) || module_find(opened->ptx, text_of("vprintf")));
}
