#include "analysis/symbols.h"
#include "lexer/lexer.h"

#include <string.h>

struct odd_type odd_type_of(const struct module *module, const struct variable *variable) {
    if (variable->type != TYPE_NONE &&
        (variable->type != TYPE_PRED || variable->space == SPACE_REG))
        return (struct odd_type){0};
    struct lexer lexer = lexer_over(module->source, variable->head);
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
