/* Syntax errors, in the user's terms. They are kept until every thread is done. */
#include "parser/state.h"

#include <string.h>

#define LONGEST_QUOTE 40
#define MOST_EXPECTED 4

static void add(struct parser *parser, struct syntax_error error) {
    if (parser->stopped)
        return;
    VECTOR_PUSH(parser->arena, &parser->errors, error);
    parser->stopped = parser->errors.count > LIMIT_DIAGNOSTICS;
}

static void add_noted(struct parser *parser, struct span span, const char *message,
                      const char *note) {
    add(parser, (struct syntax_error){span, "syntax", message, {0}, note});
}

void parser_error(struct parser *parser, struct span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = text_vformat(parser->arena, format, arguments);
    va_end(arguments);
    add_noted(parser, span, message, NULL);
}

void parser_over_limit(struct parser *parser, struct span span, const char *what, uint64_t limit) {
    const char *message =
        text_format(parser->arena, "more than the limit of %ju %s", (uintmax_t)limit, what);
    add(parser, (struct syntax_error){.span = span, .code = "limit", .message = message});
    parser->stopped = true;
}

static const char *quote(const struct parser *parser, struct span span) {
    const struct text token = parser_text(parser, span);
    if (token.size == 0)
        return parser->lexer.text[span.start] ? "'}'" : "the end of the file";
    const size_t shown = token.data[0] == '{' ? 1 : token.size;
    return text_format(parser->arena, "'%.*s%s'",
                       shown > LONGEST_QUOTE ? LONGEST_QUOTE : (int)shown, token.data,
                       shown > LONGEST_QUOTE ? "..." : "");
}

static bool expects(const char *const *expected, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(expected[i], name) == 0)
            return true;
    return false;
}

static const char *describe(struct arena *arena, const char *const *expected, size_t count) {
    if (expects(expected, count, "an f32 constant"))
        return expects(expected, count, "a name") ? "a name or a value" : "a constant";
    if (count == 0 || count > MOST_EXPECTED)
        return expects(expected, count, "';'")                                         ? "';'"
               : expects(expected, count, "a name") && expects(expected, count, "PTR") ? "a name"
                                                                                       : NULL;
    struct builder list = {.arena = arena};
    for (size_t i = 0; i < count; i++)
        builder_printf(&list, "%s%s", i == 0 ? "" : i + 1 < count ? ", " : " or ", expected[i]);
    return list.data;
}

void parser_unexpected(struct parser *parser, struct span span, const char *const *expected,
                       size_t count) {
    const struct span previous = parser->tokens.previous;
    const char *text = parser->lexer.text, *found = quote(parser, span);
    const char *wanted = describe(parser->arena, expected, count);
    const bool on_new_line = previous.end <= span.start &&
                             memchr(text + previous.end, '\n', span.start - previous.end) != NULL;
    if (text[span.start] == '{')
        span.end = span.start + 1;
    if (count == 3 && expects(expected, count, "a string") && text[previous.start] == '.')
        parser_error(parser, previous, "unexpected %s", quote(parser, previous));
    else if (text[span.start] == '{' && text[previous.start] == ')' && parser->goal == GOAL_BODY)
        parser_error(parser, span, "a function cannot be defined inside another");
    else if (expects(expected, count, "';'") && on_new_line)
        parser_error(parser, (struct span){previous.end, previous.end}, "expected ';' after %s",
                     quote(parser, previous));
    else if (count == 1 && expects(expected, count, "';'") && parser->pending.count)
        parser_error(parser, span, "expected ',' or ';' before %s", found);
    else if (wanted)
        parser_error(parser, span, "expected %s before %s", wanted, found);
    else
        parser_error(parser, span,
                     span_is_empty(span) ? "expected more before %s" : "unexpected %s", found);
}

void parser_bad_token(struct parser *parser, int kind, struct span span) {
    const struct span first = {span.start, span.start + 1};
    if (kind == TOKEN_OPEN_COMMENT)
        add_noted(parser, (struct span){span.start, span.start + 2}, "this comment never ends",
                  "close it with '*/'");
    else if (kind == TOKEN_OPEN_STRING)
        add_noted(parser, first, "this string never ends", "close it with '\"'");
    else if (kind == TOKEN_PREPROCESSOR)
        add_noted(parser, span, "PTX has no preprocessor",
                  "only '#line N \"file\"' is allowed; run the file through 'cpp -P' first");
    else
        parser_error(parser, span, "stray %s", quote(parser, span));
}
