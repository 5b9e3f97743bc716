/* The tokens of a rule file, and the small steps of reading them. */
#include "passes/rules/reader.h"

#include <ctype.h>
#include <string.h>

typedef VECTOR(struct token) token_vector;

static void add_token(struct reader *reader, token_vector *tokens, int kind, struct span span) {
    const char *text = reader->source->text;
    struct token *last = tokens->count ? &tokens->items[tokens->count - 1] : NULL;
    const uint32_t from = last ? last->span.end : 0;
    if (last && last->kind == '=' && kind == '>' && from == span.start) {
        last->kind = TOKEN_ARROW;
        last->span.end = span.end;
        return;
    }
    if (last && last->kind == '-' && kind == '>' && from == span.start)
        reader_fail(reader, (struct span){last->span.start, span.end}, "a rule's arrow is '=>'");
    if (text[span.start] == '.' && kind != TOKEN_DECIMAL)
        kind = span.end - span.start == 1 ? '.' : TOKEN_DOT_WORD;
    VECTOR_PUSH(reader->token_arena, tokens,
                (struct token){kind, span, from != span.start,
                               memchr(text + from, '\n', span.start - from) != NULL});
}

void reader_start(struct reader *reader, struct rules *rules, const struct source *source) {
    *reader =
        (struct reader){rules, rules->job->arena, arena_child(rules->job->arena), .source = source};
    struct lexer lexer = {.text = source->text, .limit = source->size};
    token_vector tokens = {0};
    struct span span;
    for (int kind; !reader->failed && (kind = lexer_next(&lexer, &span)) != TOKEN_END;) {
        const char first = source->text[span.start];
        if (kind == TOKEN_OPEN_COMMENT || kind == TOKEN_OPEN_STRING)
            reader_fail(reader, (struct span){span.start, span.start + 1}, "this %s never ends",
                        kind == TOKEN_OPEN_STRING ? "string" : "comment");
        else if ((unsigned char)first >= 0x80)
            reader_fail(reader, span, "a character that is not ASCII, outside any comment");
        else if (kind > TOKEN_SECTION && first != '.')
            reader_fail(reader, span, "stray '%c'%s", first,
                        first == '#' ? "; a comment starts with '//'" : "");
        for (uint32_t at = span.start + 1; kind == TOKEN_WORD && at < span.end; at++) {
            if (source->text[at] != '.')
                continue;
            add_token(reader, &tokens, kind, (struct span){span.start, at});
            span.start = at;
        }
        add_token(reader, &tokens, kind, span);
    }
    const uint32_t last = tokens.count ? tokens.items[tokens.count - 1].span.end : 0;
    VECTOR_PUSH(reader->token_arena, &tokens, (struct token){TOKEN_END, {last, last}, true, true});
    reader->end = &tokens.items[tokens.count - 1];
    reader->token = reader->failed ? reader->end : tokens.items;
}

static void fail(struct reader *reader, struct span span, const char *code, const char *message) {
    if (!reader->failed)
        report_error(reader->rules->job, (struct place){reader->source, span}, code, "%s", message);
    reader->failed = true;
    reader->token = reader->end;
}

void reader_fail(struct reader *reader, struct span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail(reader, span, "rule", text_vformat(reader->arena, format, arguments));
    va_end(arguments);
}

void reader_over_limit(struct reader *reader, struct span span, int limit, const char *what) {
    fail(reader, span, "limit",
         text_format(reader->arena, "more than the limit of %d %s", limit, what));
}

void reader_expected(struct reader *reader, const char *what) {
    const struct token *token = reader->token;
    if (token == reader->end)
        reader_fail(reader, token->span, "expected %s at the end", what);
    else
        reader_fail(reader, token->span, "expected %s before '%.*s'", what,
                    TEXT_ARGS(token_text(reader, token)));
}

void reader_descend(struct reader *reader) {
    if (++reader->depth > LIMIT_RULE_NESTING)
        reader_over_limit(reader, reader->token->span, LIMIT_RULE_NESTING, "levels of nesting");
}

const struct token *reader_peek(const struct reader *reader, uint32_t ahead) {
    return ahead < reader->end - reader->token ? reader->token + ahead : reader->end;
}

struct text token_text(const struct reader *reader, const struct token *token) {
    return source_text(reader->source, token->span);
}

bool reader_next_is(const struct reader *reader, const char *text) {
    return text_is(token_text(reader, reader->token), text);
}

bool reader_is_joined(const struct reader *reader, uint32_t ahead, int kind) {
    return reader_peek(reader, ahead)->kind == kind && !reader_peek(reader, ahead)->is_spaced;
}

const struct token *reader_take(struct reader *reader) {
    return reader->token == reader->end ? reader->end : reader->token++;
}

bool reader_take_if(struct reader *reader, const char *text) {
    return reader_next_is(reader, text) && reader_take(reader);
}

void reader_expect(struct reader *reader, const char *text) {
    if (!reader_take_if(reader, text))
        reader_expected(reader, text_format(reader->arena, "'%s'", text));
}

struct rule_node *reader_new_node(struct reader *reader, enum node_kind kind) {
    struct rule_node *node = NEW(reader->arena, struct rule_node);
    *node = (struct rule_node){.kind = kind,
                               .slot = NO_INDEX,
                               .is_spaced = reader->token->is_spaced,
                               .text = token_text(reader, reader->token),
                               .place = {reader->source, reader->token->span}};
    return node;
}

struct rule_node *reader_end_node(const struct reader *reader, struct rule_node *node) {
    if (reader->token->span.start > node->place.span.start)
        node->place.span.end = reader->token[-1].span.end;
    return node;
}

uint32_t reader_find_capture(const struct reader *reader, struct text name) {
    for (uint32_t slot = reader->captures.count; slot-- > 0;)
        if (text_equal(reader->captures.items[slot], name))
            return slot;
    return NO_INDEX;
}

uint32_t reader_add_capture(struct reader *reader, struct text name) {
    if (text_is(name, "this"))
        reader_fail(reader, reader->token[-1].span, "'?this' is the instruction that matched");
    if (reader->captures.count == LIMIT_RULE_CAPTURES) {
        reader_over_limit(reader, reader->token[-1].span, LIMIT_RULE_CAPTURES, "captures");
        return 0;
    }
    VECTOR_PUSH(reader->arena, &reader->captures, name);
    return reader->captures.count - 1;
}

struct text read_capture_name(struct reader *reader) {
    reader_expect(reader, "?");
    if (!reader_is_joined(reader, 0, TOKEN_WORD) && !reader_is_joined(reader, 0, '_'))
        reader_expected(reader, "a name, joined to its '?',");
    return token_text(reader, reader_take(reader));
}

/* The words of one of the instruction table's sets, or else `name` itself. */
static struct text expand_set(struct text name) {
#define X(set) {#set, SET_##set},
    static const struct { const char *name, *words; } sets[] = {EVERY_SET(X)};
#undef X
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (text_is(name, sets[i].name))
            return text_of(sets[i].words);
    return name;
}

static bool is_in_choice(const struct reader *reader) {
    const char first = reader->source->text[reader->token->span.start];
    return reader->token != reader->end && (isalnum((unsigned char)first) || strchr("_:*", first));
}

struct rule_node *read_choices(struct reader *reader) {
    struct rule_node *first = NULL, **link = &first;
    reader_expect(reader, "(");
    do {
        struct span span = reader->token->span;
        if (reader->token->kind == TOKEN_DOT_WORD)
            span.start++;
        else if (!is_in_choice(reader))
            reader_expected(reader, "a modifier");
        do
            span.end = reader_take(reader)->span.end;
        while (is_in_choice(reader) && !reader->token->is_spaced);
        for (struct text rest = expand_set(source_text(reader->source, span)); rest.size;) {
            *link = reader_new_node(reader, EXPRESSION_WORD);
            (*link)->text = text_of(text_copy(reader->arena, text_split(&rest, '|')));
            link = &(*link)->next;
        }
    } while (reader_take_if(reader, "|"));
    reader_expect(reader, ")");
    return first;
}
