/* Rules as they are after reading: trees of nodes, with captures resolved to slots of a frame. */
#ifndef PASSES_RULES_SYNTAX_H
#define PASSES_RULES_SYNTAX_H

#include "lexer/lexer.h"
#include "passes/rules/rules.h"

#define LIMIT_RULE_BYTES (UINT32_C(4) << 20) /* of all the rule files together */
#define LIMIT_RULE_NESTING 100
#define LIMIT_RULE_CAPTURES 64 /* in sight at once */
#define LIMIT_RULE_DEFINITIONS 1000
#define LIMIT_RULE_DEPTH 400                    /* of blocks, macros and values, as they are run */
#define LIMIT_RULE_STEPS (UINT32_C(4) << 20)    /* for one match; also its bytes */
#define LIMIT_RULE_OUTPUT (UINT32_C(512) << 20) /* steps and bytes for one module */
/* Rules that only their conditions tell apart are tried one by one. Past the free ones for each
 * instruction, the tries of a module have a limit. */
#define FREE_RULE_TRIES 256
#define LIMIT_RULE_TRIES (UINT32_C(4) << 20)
#define LIMIT_RULE_ROUNDS 32
#define LIMIT_RULE_RUN 128 /* instructions that one .each takes */

/* `a`, `b` and `c` are a node's children; a list goes on through `next`. */
enum node_kind {
    /* The words of a pattern's opcode. */
    TERM_ONE,  /* .f32, .?t, .?t(f16|bf16): `a` lists the choices */
    TERM_REST, /* .*, .?others* */
    /* A pattern's operands. */
    PATTERN_ANY,      /* ?a */
    PATTERN_REST,     /* ..., ?others... */
    PATTERN_NAME,     /* %tid.x */
    PATTERN_CONSTANT, /* `operation` is its operand kind, and `number` its bits */
    PATTERN_COMPOUND, /* `operation` is its operand kind, and `a` lists its items */
    /* Expressions. */
    EXPRESSION_INTEGER,
    EXPRESSION_WORD, /* .f32 */
    EXPRESSION_CAPTURE,
    EXPRESSION_THIS,
    EXPRESSION_PIECES,   /* t?i, [?p+4]: an operand, written where it is used */
    EXPRESSION_VECTOR,   /* {a...} */
    EXPRESSION_UNARY,    /* operation a */
    EXPRESSION_BINARY,   /* a operation b */
    EXPRESSION_CHOICE,   /* a ? b : c */
    EXPRESSION_ITEM,     /* a[b] */
    EXPRESSION_IN,       /* a in (b...) */
    EXPRESSION_FUNCTION, /* `operation` is an enum rule_function, and `a` lists the arguments */
    /* The pieces of a statement. */
    PIECE_TEXT,
    PIECE_NAME,  /* `slot` is the owner of its declaration, or NO_INDEX if no block declares it */
    PIECE_VALUE, /* the expression `a`; `operation` is '.' for .?t */
    /* The statements of a replacement. */
    STEP_INSTRUCTION, /* these three list their pieces in `a` */
    STEP_DIRECTIVE,
    STEP_LABEL,
    STEP_BLOCK,     /* a...; `operation` is '{' if it is written with its braces */
    STEP_FOR_COUNT, /* .for ?slot < a b */
    STEP_FOR_ITEMS, /* .for ?slot in a b */
    STEP_EACH,      /* .each ?slot b */
    STEP_IF,        /* .if a b .else c */
    STEP_LET,       /* .let ?slot = a */
    STEP_MACRO,     /* the block `b`, with the arguments `a` */
    STEP_REFUSE,
    STEP_NOTE,
};

/* X(id, name, number of arguments) */
#define RULE_FUNCTIONS(X)                                                                          \
    X(COUNT, "count", 1)                                                                           \
    X(SLICE, "slice", 3)                                                                           \
    X(BITS, "bits", 1)                                                                             \
    X(FLOAT, "float", 2)                                                                           \
    X(TYPE, "type", 1)                                                                             \
    X(SPACE, "space", 1)                                                                           \
    X(CONSTANT, "constant", 1)                                                                     \
    X(INTEGER, "integer", 1)                                                                       \
    X(REGISTER, "register", 1)                                                                     \
    X(FIRST, "first", 1)                                                                           \
    X(RANK, "rank", 1)                                                                             \
    X(SAME, "same", 1)                                                                             \
    X(CHAINED, "chained", 0)                                                                       \
    X(HAS, "has", 1)                                                                               \
    X(TAKES, "takes", 1)                                                                           \
    X(SHAPE, "shape", 1)                                                                           \
    X(KNOWN, "known", 1)                                                                           \
    X(THREADS, "threads", 0)                                                                       \
    X(BARRIERS, "barriers", 0)                                                                     \
    X(SM, "sm", 0)                                                                                 \
    X(VERSION, "version", 0)                                                                       \
    X(ADDRESS_BITS, "address_bits", 0)

enum rule_function {
#define X(id, ...) FUNCTION_##id,
    RULE_FUNCTIONS(X)
#undef X
};

/* The owners of declared names. Macro number N is OWNER_MACRO + N. */
enum { OWNER_DEFINITION, OWNER_ENGINE, OWNER_RULE, OWNER_MACRO };

struct rule_node {
    enum node_kind kind;
    int operation;
    uint32_t slot;  /* of a capture or a variable; NO_INDEX if there is none */
    uint32_t signs; /* OPERAND_NOT or OPERAND_MINUS, in a pattern */
    bool is_spaced, is_optional;
    bool is_unsigned; /* of an integer, such as 1U */
    int64_t number;
    struct text text;
    struct place place;
    struct rule_node *a, *b, *c, *next;
};

enum rule_subject {
    SUBJECT_INSTRUCTION,
    SUBJECT_OPERAND, /* 1024 => %r5 */
    SUBJECT_KERNEL,  /* .entry => { ... } */
    SUBJECT_FUNCTION,
};

enum rule_action {
    ACTION_NONE,
    ACTION_OPCODE, /* the replacement is pieces, as it is for ACTION_OPERAND */
    ACTION_OPERAND,
    ACTION_STATEMENTS /* it is a block */
};

struct rule {
    struct place place;
    enum rule_subject subject;
    const struct rule_node *guard, *name, *terms, *operands;
    bool has_operands; /* without them, other modifiers and any operands match too */
    const struct rule_node *condition;
    bool condition_reads_operands;
    uint32_t slot_count; /* of the pattern */
    enum rule_action action;
    const struct rule_node *replacement;
};

typedef VECTOR(struct rule) rule_vector;

struct macro {
    uint32_t parameter_count;
    struct rule_node *block;
};

/* A function or a variable of a rule file. */
struct definition {
    struct text name;
    const struct rule_node *head, *body; /* pieces; a block, or NULL */
    enum linkage linkage;
    const char *given_name; /* what the module calls it */
    bool is_emitted;
};

struct rules {
    struct job *job;
    rule_vector list, set_aside;
    uint32_t macros_set_aside, definitions_set_aside; /* how many, from the first on */
    VECTOR(struct macro) macros;
    VECTOR(struct definition) definitions;
    struct table macro_names, definition_names;
    struct table noted; /* the texts of the .note statements that were shown */
    index_vector entry_rules;
    bool has_operand_rules, has_statement_rules, has_runs, asks_barriers;
    size_t bytes_read;
    uint32_t rounds;
};

#endif
