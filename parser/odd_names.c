/* Names such as `.str` and `my-kernel`, which some front ends let through. The scanner sees a
 * directive or a subtraction in them. Only a name that parses can be repaired, so the parser takes
 * them as one word where nothing else would be legal. */
#include "lexer/trivia.h"
#include "parser/parser.h"
#include "parser/state.h"

#include <ctype.h>
#include <string.h>

static bool is_name_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$';
}

struct span parser_whole_name(const char *text, struct span span) {
    while (is_name_byte(text[span.end]) || text[span.end] == '.' ||
           (text[span.end] == '-' && is_name_byte(text[span.end + 1])))
        span.end++;
    return span;
}

/* The module's symbols are still being collected, so only its table of names can be asked. */
static bool is_declared(const struct parser *parser, struct span name) {
    return table_get(&parser->module->names, parser_text(parser, name)) != NO_INDEX;
}

static bool is_dashed_name(const struct parser *parser, struct span first, struct span whole) {
    const char *text = parser->lexer.text;
    if (text[first.start] == '%')
        return false;
    if (is_declared(parser, whole))
        return true;
    /* `end-begin` in a section is a difference, and `[table-4]` a slip that deserves its error. */
    const bool subtracts_number =
        first.end + 1 + strspn(text + first.end + 1, "0123456789") == whole.end;
    const bool declares = parser->goal == GOAL_MODULE && !parser->tokens.in_data;
    return !parser->tokens.in_section && (declares || !subtracts_number);
}

static bool is_dotted_name(const struct parser *parser, struct span whole) {
    const struct token_state *tokens = &parser->tokens;
    const char *text = parser->lexer.text;
    const struct text before = parser_text(parser, tokens->previous);
    const char last = before.size ? before.data[before.size - 1] : ';';
    if (is_declared(parser, whole))
        return true;
    if (tokens->in_data || last == ',' || last == '[')
        return !tokens->in_section && !text_is(parser_text(parser, whole), ".unified") &&
               !text_is(parser_text(parser, whole), ".managed");
    const char next = text[source_skip_trivia(parser->module->source, whole.end)];
    if (text_is(before, ".entry") || text_is(before, ".func") || last == ')')
        return last != ')' || next == '(';
    /* A label, a branch to one, or a variable after its type. */
    return next == ':' || (next == ';' && text_starts_with(before, "bra")) ||
           (next && strchr("[=;,)", next) && type_named(before) != TYPE_NONE &&
            type_named(parser_text(parser, whole)) == TYPE_NONE);
}

int parser_widen_odd_name(struct parser *parser, int kind, struct span *span) {
    const char *text = parser->lexer.text;
    /* Sections can be huge, and their directives follow numbers. */
    if (kind == TOKEN_DOT_WORD && parser->tokens.in_section &&
        text[parser->tokens.previous.start] != '.')
        return kind;
    /* Looking ahead from each of the words of `.a.b.c` would take quadratic time. */
    if (kind == TOKEN_DOT_WORD && parser->tokens.previous.end == span->start && span->start > 0 &&
        (is_name_byte(text[span->start - 1]) || text[span->start - 1] == ']'))
        return kind;
    const struct span whole = parser_whole_name(text, *span);
    if (kind == TOKEN_WORD ? !is_dashed_name(parser, *span, whole) : !is_dotted_name(parser, whole))
        return kind;
    *span = whole;
    parser->lexer.cursor = whole.end;
    return TOKEN_WORD;
}
