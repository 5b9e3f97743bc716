/* Widens odd integer types under --repair. LLVM reads and writes such a variable as the next wider
 * type, and expects zeros in the spare bits. */
#include "passes/memory/odd_widths.h"

#include "lexer/lexer.h"
#include "passes/passes.h"

#include <inttypes.h>
#include <string.h>

static struct lexer lexer_over(const struct module *module, struct span span) {
    return (struct lexer){module->source->text, span.start, span.end, false};
}

struct odd_type odd_type_of(const struct module *module, const struct variable *variable) {
    if (variable->type != TYPE_NONE &&
        (variable->type != TYPE_PRED || variable->space == SPACE_REG))
        return (struct odd_type){0};
    struct lexer lexer = lexer_over(module, variable->head);
    struct span span;
    for (int kind; (kind = lexer_next(&lexer, &span)) != TOKEN_END;) {
        const struct text word = module_text(module, span);
        uint64_t bits = 0;
        if (text_is(word, ".pred")) /* in memory, for LLVM's i1 */
            return (struct odd_type){span, 'u', 1, 8};
        if (kind != TOKEN_DOT_WORD || !strchr("usb", word.data[1]) ||
            !text_to_u64((struct text){word.data + 2, word.size - 2}, &bits) || bits - 1 >= 64)
            continue;
        uint32_t wider = 8;
        while (wider < bits)
            wider *= 2;
        return (struct odd_type){span, word.data[1], (uint32_t)bits, wider};
    }
    return (struct odd_type){0};
}

/* LLVM prints 17 as `.u5 x = -15`. */
static void clear_spare_bits(struct editor *editor, const struct module *module,
                             struct span initializer, struct odd_type type) {
    struct lexer lexer = lexer_over(module, initializer);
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
