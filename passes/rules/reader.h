/* What the files that read rules share. After the first error, every token is TOKEN_END. */
#ifndef PASSES_RULES_READER_H
#define PASSES_RULES_READER_H

#include "lexer/lexer.h"
#include "passes/rules/syntax.h"

#define TOKEN_ARROW (TOKEN_STRAY + 1) /* => */

/* PTX's own, but that a word ends at each dot, and a lone dot is '.'. */
struct token {
    int kind;
    struct span span;
    bool is_spaced, starts_line;
};

struct reader {
    struct rules *rules;
    struct arena *arena, *token_arena; /* the second is freed when the text is read */
    const struct source *source;
    const struct token *token, *end; /* the next one; the TOKEN_END */
    bool failed;
    uint32_t depth;
    /* Of the rule, macro or definition that is being read: */
    text_vector captures;   /* by slot: those in sight */
    uint32_t operand_slots; /* the slots from here on hold operands */
    bool reads_operands;
    uint32_t owner;
    struct table *declared;           /* by the innermost block */
    VECTOR(struct rule_node *) names; /* uses that no block has claimed yet */
};

/* tokens.c */
void reader_start(struct reader *reader, struct rules *rules, const struct source *source);
void reader_fail(struct reader *reader, struct span span, const char *format, ...)
    PRINTF_LIKE(3, 4);
void reader_over_limit(struct reader *reader, struct span span, int limit, const char *what);
void reader_expected(struct reader *reader, const char *what);
/* Counts one more level of nesting, which the caller takes off again. */
void reader_descend(struct reader *reader);
const struct token *reader_peek(const struct reader *reader, uint32_t ahead);
struct text token_text(const struct reader *reader, const struct token *token);
bool reader_next_is(const struct reader *reader, const char *text);
/* Whether the token `ahead` is of that kind, with no space before it. */
bool reader_is_joined(const struct reader *reader, uint32_t ahead, int kind);
const struct token *reader_take(struct reader *reader);
bool reader_take_if(struct reader *reader, const char *text);
void reader_expect(struct reader *reader, const char *text);
/* A node that starts at the next token, and has its text. */
struct rule_node *reader_new_node(struct reader *reader, enum node_kind kind);
/* Makes the node end with the last token that was taken. */
struct rule_node *reader_end_node(const struct reader *reader, struct rule_node *node);
uint32_t reader_find_capture(const struct reader *reader, struct text name);
uint32_t reader_add_capture(struct reader *reader, struct text name);
/* The name of "?name". */
struct text read_capture_name(struct reader *reader);
/* "(f16|m64n*k16|ROUND)", as a list of nodes whose texts are NUL-terminated globs. */
struct rule_node *read_choices(struct reader *reader);

/* read_pattern.c */
void read_pattern(struct reader *reader, struct rule *rule);

/* read_expression.c */
struct rule_node *read_expression(struct reader *reader);
/* "?a", "?a[1]" or "?(expression)". */
struct rule_node *read_value(struct reader *reader);
/* After the opening bracket; takes `closer` too. */
struct rule_node *read_arguments(struct reader *reader, const char *closer, uint32_t *count);

/* read_steps.c */
enum piece_end {
    END_OF_WORD,      /* at a space, or at a sign */
    END_OF_ARGUMENT,  /* at a ',', a ';', or a bracket that closes more than was opened */
    END_OF_STATEMENT, /* at a ';' */
    END_OF_LINE,      /* or at a ';'; a line that ends in a ',' or inside brackets goes on */
    END_OF_HEADER,    /* at a '{' or a ';' */
};
struct rule_node *read_pieces(struct reader *reader, enum piece_end end);
struct rule_node *read_block(struct reader *reader);
/* One statement on a line, as a block. */
struct rule_node *read_line(struct reader *reader);

#endif
