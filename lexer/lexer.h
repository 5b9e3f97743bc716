/* The scanner: one token at a time from NUL-terminated text, with no state but its position. */
#ifndef LEXER_LEXER_H
#define LEXER_LEXER_H

#include "base/limits.h"
#include "base/source.h"

/* What the lexer and parser refuse at once. Each is far above what compilers produce. */
#define LIMIT_NESTING 1000                  /* braces or parentheses */
#define LIMIT_REGISTERS (UINT32_C(1) << 24) /* declared in one function */
#define LIMIT_RANGE_VARIABLES 1024 /* declared as name<N> in one function, registers aside */
/* The names that such ranges expand to may take LIMIT_RANGE_GROWTH times the size of the text, plus
 * a share of LIMIT_RANGE_BYTES, which all the functions of a module split. */
#define LIMIT_RANGE_GROWTH 4
#define LIMIT_RANGE_BYTES (UINT64_C(1) << 20)
#define LIMIT_VARIABLE_BYTES (UINT64_C(1) << 48) /* one variable */
#define LIMIT_NESTED_OPERANDS 30000              /* inside one instruction's brackets */
#define LIMIT_OPERAND_BYTES ((UINT32_C(1) << 23) - 1)
#define LIMIT_MODIFIERS 64 /* on one opcode */

/* Any other character that PTX uses is its own token kind. */
enum token_kind {
    TOKEN_END = 0,
    TOKEN_WORD = 258, /* a name or opcode with whatever is dotted to it: ld.shared::cta, %tid.x */
    TOKEN_DOT_WORD,   /* one of .u32, .maxntid, ... that is no keyword below */
    TOKEN_INTEGER,
    TOKEN_F32,     /* 0f3F800000 */
    TOKEN_F64,     /* 0d3FF0000000000000 */
    TOKEN_DECIMAL, /* 1.5, 1e3 */
    TOKEN_STRING,
    TOKEN_DWARF, /* a whole @@DWARF line */
    TOKEN_SHIFT_LEFT,
    TOKEN_SHIFT_RIGHT,
    TOKEN_LESS_EQUAL,
    TOKEN_GREATER_EQUAL,
    TOKEN_EQUAL,
    TOKEN_NOT_EQUAL,
    TOKEN_AND,
    TOKEN_OR,
    /* Keywords. */
    TOKEN_WARP_SIZE,
    TOKEN_REG,
    TOKEN_SPACE,   /* .global .shared .local .const .param .tex */
    TOKEN_LINKAGE, /* .visible .extern .weak .common */
    TOKEN_ALIGN,
    TOKEN_ATTRIBUTE,
    TOKEN_PTR,
    TOKEN_ENTRY,
    TOKEN_FUNC,
    TOKEN_ALIAS,
    TOKEN_CALLPROTOTYPE,
    TOKEN_CALLTARGETS,
    TOKEN_BRANCHTARGETS,
    TOKEN_VERSION,
    TOKEN_TARGET,
    TOKEN_ADDRESS_SIZE,
    TOKEN_PRAGMA,
    TOKEN_FILE,
    TOKEN_LOC,
    TOKEN_SECTION,
    /* Only if the lexer keeps comments. */
    TOKEN_COMMENT,     /* of either kind; a line comment is without its line end */
    TOKEN_LINE_MARKER, /* #line 9 "file", which is otherwise skipped like a comment */
    /* Faults. */
    TOKEN_OPEN_COMMENT,
    TOKEN_OPEN_STRING,
    TOKEN_PREPROCESSOR, /* #include and the like */
    TOKEN_STRAY,        /* any other character */
};

struct lexer {
    const char *text;
    uint32_t cursor;
    uint32_t limit; /* TOKEN_END comes here, which must not be inside a token */
    bool keep_comments;
};

static inline struct lexer lexer_over(const struct source *source, struct span span) {
    return (struct lexer){source->text, span.start, span.end, false};
}

int lexer_next(struct lexer *lexer, struct span *span);
/* From just after a '{', moves past its '}'. Without one, moves to the limit and returns false. */
bool lexer_skip_block(struct lexer *lexer);
/* Moves past a run of "literal," items, as in a large table, and returns how many there were. */
uint32_t lexer_skip_numbers(struct lexer *lexer);

/* An operand of a plain instruction. `kind` is TOKEN_WORD, a kind of number or '_'; '!' or '-' for
 * a word or integer with that sign; or ']', '}' or '|' for one that holds the next `count` items.
 */
struct part {
    struct span span;
    int kind;
    uint32_t count;
    /* For `%rd12`, `stem` packs "%rd" into an integer and `number` is 12. Otherwise `stem` is 0,
     * and `number` is the value of a short decimal integer, or NO_INDEX. */
    uint32_t stem, number;
};

#define MOST_PARTS 32
#define OPCODE_WORDS 3

/* An instruction as compilers write it: on one line, with no comment and no expression. */
struct plain_instruction {
    struct span span;
    struct span opcode; /* any word: see lexer_is_opcode */
    /* Its bytes, and zeros after them. All zero if it is too long, or too near the limit. */
    uint64_t opcode_words[OPCODE_WORDS];
    bool guarded; /* by the first item */
    uint32_t item_count, operand_count;
    struct part items[MOST_PARTS], operands[MOST_PARTS];
};

/* Each of these returns false, and leaves the cursor, if the next statement has another shape. */
bool lexer_plain_label(struct lexer *lexer, struct span *name);
/* An instruction is read in two steps. The first reads its guard and opcode, and leaves the cursor.
 */
bool lexer_plain_opcode(const struct lexer *lexer, struct plain_instruction *instruction);
bool lexer_plain_operands(struct lexer *lexer, struct plain_instruction *instruction);
/* In place of the second step, and without moving: whether the operands are only numbered registers
 * and literals, such as `%r1, [%rd2+4], {%f1, 0f3F800000}`. Sets the end of the span. */
bool lexer_simple_operands(const struct lexer *lexer, struct plain_instruction *instruction);
/* Reads one of those registers. */
void lexer_plain_register(const struct lexer *lexer, uint32_t start, struct part *part);
/* Whether the word that lexer_plain_opcode took for an opcode is one. */
bool lexer_is_opcode(const struct lexer *lexer, struct span word);

/* The tokens of `span`, with one space for each gap, and so without comments. */
void lexer_one_line(struct builder *out, const struct source *source, struct span span);

/* The bits of a TOKEN_INTEGER, TOKEN_F32, TOKEN_F64 or TOKEN_DECIMAL. */
uint64_t lexer_number(int kind, struct text token);

#endif
