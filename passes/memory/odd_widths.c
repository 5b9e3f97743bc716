/* Widens odd integer types under --repair. LLVM reads and writes such a variable as the next wider
 * type, and expects zeros in the spare bits. */
#include "analysis/odd_types.h"
#include "lexer/lexer.h"
#include "passes/passes.h"

#include <inttypes.h>

/* LLVM prints 17 as `.u5 x = -15`. */
static void clear_spare_bits(struct editor *editor, const struct module *module,
                             struct span initializer, struct odd_type type) {
    struct lexer lexer = {module->source->text, initializer.start, initializer.end, false};
    struct span minus, number;
    for (int kind; type.letter != 's' && (kind = lexer_next(&lexer, &minus)) != TOKEN_END;)
        if (kind == '-' && lexer_next(&lexer, &number) == TOKEN_INTEGER)
            edit_replace(editor, (struct span){minus.start, number.end}, "%" PRIu64,
                         -lexer_number(TOKEN_INTEGER, module_text(module, number)) &
                             (UINT64_MAX >> (64 - type.bits)));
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
        clear_spare_bits(editor, module, each->variable->initializer, type);
        if (type.span.start != last_head) {
            edit_replace(editor, type.span, ".%c%u", type.letter, type.wider);
            pass_explain(job, module, type.span, "now .%c%u", type.letter, type.wider);
        }
        last_head = type.span.start;
    }
}

void pass_odd_widths(struct job *job, const struct module *module, struct editor *editor) {
    widen_in(job, &module->top, editor);
    for (uint32_t f = 0; f < module->function_count; f++) {
        const struct body *body = &module->functions[f]->body;
        widen_in(job, body, editor);
        for (uint32_t i = 0; i < body->symbol_count; i++)
            if (body->symbols[i].kind == SYMBOL_FUNCTION)
                widen_in(job, &body->symbols[i].function->body, editor);
    }
}
