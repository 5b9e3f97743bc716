/* The parts of the lexer that need no automaton. */
#include "lexer/lexer.h"

#include "lexer/trivia.h"

#include <stdlib.h>
#include <string.h>

bool lexer_skip_block(struct lexer *lexer) {
    const char *at = lexer->text + lexer->cursor;
    for (uint32_t depth = 1; depth > 0;) {
        at += strcspn(at, BRACES_AND_OPAQUE);
        if (!*at) {
            lexer->cursor = lexer->limit;
            return false;
        }
        depth += (uint32_t)((*at == '{') - (*at == '}'));
        at = skip_opaque(at);
    }
    lexer->cursor = (uint32_t)(at - lexer->text);
    return true;
}

/* As in ptxas, what does not fit 64 bits wraps. */
static uint64_t digits_value(const char *at, const char *end, uint32_t base) {
    uint64_t value = 0;
    for (; at < end && *at != 'U'; at++)
        value = value * base + (uint32_t)((*at & 15) + 9 * (*at >> 6)); /* 'a' and 'A' are 1 + 9 */
    return value;
}

uint64_t lexer_number(int kind, struct text token) {
    const char *at = token.data, *end = at + token.size;
    if (kind == TOKEN_DECIMAL) {
        double real;
        uint64_t bits;
        /* The token is the longest number there, so the conversion stops at its end. */
        text_to_double(at, &real);
        memcpy(&bits, &real, sizeof bits);
        return bits;
    }
    if (at[0] != '0' || token.size == 1)
        return digits_value(at, end, 10);
    const int letter = at[1] | 32;
    if (kind != TOKEN_INTEGER || letter == 'x')
        return digits_value(at + 2, end, 16);
    return letter == 'b' ? digits_value(at + 2, end, 2) : digits_value(at, end, 8);
}

void lexer_one_line(struct builder *out, const struct source *source, struct span span) {
    struct lexer lexer = lexer_over(source, span);
    struct span token, run = {span.start, span.start}; /* of text that needs no change */
    for (; lexer_next(&lexer, &token) != TOKEN_END; run.end = token.end) {
        if (token.start == run.end || (token.start == run.end + 1 && source->text[run.end] == ' '))
            continue;
        builder_append(out, source_text(source, run));
        builder_puts(out, " ");
        run.start = token.start;
    }
    builder_append(out, source_text(source, run));
}
