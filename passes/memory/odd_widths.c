/* Widens odd integer types under --repair. LLVM reads and writes such a variable as the next wider
 * type, and expects zeros in the spare bits. */
#include "analysis/symbols.h"
#include "parser/parser.h"
#include "passes/passes.h"

#include <inttypes.h>

struct masked_values {
    struct builder text;
    uint64_t mask;
    bool has_changed;
};

static void mask_value(void *context, const struct initial_value *value) {
    struct masked_values *values = context;
    values->has_changed |= value->bits > values->mask;
    builder_printf(&values->text, "%s%" PRIu64, value->index ? ", " : "",
                   value->bits & values->mask);
}

/* LLVM prints 17 as `.u5 x = -15`. */
static void clear_spare_bits(struct arena *arena, struct editor *editor, const struct body *body,
                             const struct variable *variable, struct odd_type type) {
    struct masked_values values = {{.arena = arena}, UINT64_MAX >> (64 - type.bits), false};
    if (type.letter != 's' && !variable->reference_count)
        parse_initializer(arena, body, variable, mask_value, &values);
    if (values.has_changed)
        edit_replace(editor, variable->initializer,
                     variable->rank || variable->vector_length > 1 ? "{%s}" : "%s",
                     builder_text(&values.text).data);
}

static void widen_in(struct job *job, const struct body *body, struct editor *editor) {
    const struct module *module = body->module;
    uint32_t last_head = NO_INDEX;
    for (const struct symbol *each = body->symbols; each < body->symbols + body->symbol_count;
         each++) {
        if (each->kind != SYMBOL_VARIABLE)
            continue;
        const struct odd_type type = odd_type_of(module, each->variable);
        if (span_is_empty(type.span))
            continue;
        clear_spare_bits(job->arena, editor, body, each->variable, type);
        if (type.span.start != last_head) {
            edit_replace(editor, type.span, ".%c%u", type.letter, type.wider);
            pass_explain(job, module, type.span, "now .%c%u", type.letter, type.wider);
        }
        last_head = type.span.start;
    }
    for (uint32_t i = 0; i < body->symbol_count; i++)
        if (body->symbols[i].kind == SYMBOL_FUNCTION)
            widen_in(job, &body->symbols[i].function->body, editor);
}

void pass_odd_widths(struct job *job, const struct module *module, struct editor *editor) {
    widen_in(job, &module->top, editor);
}
