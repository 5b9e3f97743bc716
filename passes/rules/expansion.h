/* One rule at one place: what it captured, and the text that it writes. */
#ifndef PASSES_RULES_EXPANSION_H
#define PASSES_RULES_EXPANSION_H

#include "parser/constants.h"
#include "passes/rules/syntax.h"

enum rule_value_kind {
    VALUE_NONE, /* something optional that is absent */
    VALUE_INTEGER,
    VALUE_WORDS,   /* an opcode's name, or modifiers without their first dot: "global.nc" */
    VALUE_OPERAND, /* plus `number`, for the inside of [name+4] */
    VALUE_THIS,
    VALUE_PIECES, /* followed by `number` if `is_numbered` */
    VALUE_VECTOR,
    VALUE_LIST, /* a vector without braces */
};

struct rule_value {
    enum rule_value_kind kind;
    bool lacks_sign;  /* the pattern took the operand's '!' or '-' */
    bool is_unsigned; /* of an integer, as in PTX's constant expressions */
    bool is_numbered;
    int64_t number; /* of a vector or a list, its length */
    union {
        struct text words;
        const struct operand *operand;
        const struct rule_value *items;
        struct {
            const struct rule_node *pieces;
            const struct rule_value *frame;
        };
    };
};

/* Where a statement starts in the text, and what wrote it. */
struct mark {
    uint32_t offset;
    const struct rule_node *step;
};

/* One of the instructions that .each takes, and what the pattern captures in it. */
struct run_member {
    const struct statement *statement;
    const struct rule_value *captures;
};

enum operand_use { USE_PLAIN, USE_OVERWRITTEN, USE_OVERWRITES };

struct expansion {
    const struct rules *rules;
    const struct module *module;
    const struct rule_request *request;
    uint32_t generation; /* the N of the names `fixN_...`, which the module has none of */
    uint32_t barrier_count;
    struct arena *arena;
    /* Each is NULL where it has no meaning, as at a function's entry. */
    const struct opcode *opcode;
    const struct function *function;
    const struct statement *statement;
    const struct rule *rule;
    const struct rule_value *opcode_captures;
    VECTOR(struct run_member) run;     /* empty until an .each asks for it */
    bool is_in_condition;              /* the rule's own, not that of an .if */
    bool ignores_condition;            /* while chained() looks ahead */
    bool knows_if_chained, is_chained; /* the answer of chained(), which is worked out once */

    struct builder out;
    VECTOR(struct mark) marks;
    index_vector definitions; /* that the text names */
    text_vector other_names;  /* likewise, in a definition: those that may be the module's */
    const struct rule_node *note;
    const struct rule_node *fault; /* stops the expansion */
    const char *problem;
    bool is_over_limit; /* that is the problem */
    uint32_t steps, depth, indent;

    /* For `add %r1, %r1, 4`: by operand, whether it is a source that a destination overwrites. */
    const enum operand_use *uses;
    uint32_t first_write, last_read; /* in marks, from 1; 0 for none */
    bool has_label, reads_copies;
};

/* evaluate.c */
uint32_t evaluate_barrier_count(const struct module *module);
void expansion_fail(struct expansion *expansion, const struct rule_node *node, const char *format,
                    ...) PRINTF_LIKE(3, 4);
/* Counts a step and a level of depth, which the caller takes off again. False past a limit. */
bool expansion_enter(struct expansion *expansion, const struct rule_node *node);
struct rule_value evaluate(struct expansion *expansion, const struct rule_node *node,
                           const struct rule_value *frame);
int64_t evaluate_integer(struct expansion *expansion, const struct rule_node *node,
                         const struct rule_value *frame);
bool evaluate_condition(struct expansion *expansion, const struct rule_node *node,
                        const struct rule_value *frame);
/* Of an expression that has only numbers in it. */
bool evaluate_to_constant(const struct rule_node *node, struct constant *constant);
/* Anything but a vector or a list is its own only item. */
int64_t value_count(struct rule_value value);
struct rule_value value_item(struct rule_value value, int64_t index);

/* write.c */
void write_value(struct expansion *expansion, struct rule_value value);
void write_pieces(struct expansion *expansion, const struct rule_node *piece,
                  const struct rule_value *frame);
/* What replaces the whole statement, guard and all; empty if nothing does. */
void write_replacement(struct expansion *expansion, const struct rule *rule,
                       struct rule_value *frame);
void write_definition(struct expansion *expansion, const struct definition *definition);

/* match.c */
bool match_word(struct text word, const struct rule_node *choices);
/* Both compare constants by their values in the instruction's type. */
bool match_constant(const struct expansion *expansion, struct constant wanted,
                    const struct operand *operand);
bool match_value(const struct expansion *expansion, struct rule_value a, struct rule_value b);

struct opcode_match {
    const struct opcode *opcode; /* with its modifiers in the table's order */
    uint64_t named;              /* those of them that the pattern's terms stand for */
};
/* Each fills its own captures of the frame, which starts as all zero. */
bool match_opcode(struct expansion *expansion, const struct rule *rule, struct opcode_match *match,
                  struct rule_value *frame);
bool match_operands(struct expansion *expansion, const struct rule *rule, struct rule_value *frame);
bool match_operand(struct expansion *expansion, const struct rule_node *pattern,
                   const struct operand *operand, struct rule_value *frame);

/* run.c */
bool expansion_meets_condition(struct expansion *expansion, const struct rule *rule,
                               const struct rule_value *captures);
void expansion_find_run(struct expansion *expansion);
/* Whether an instruction of the run reads the result of an earlier one. */
bool expansion_is_chained(struct expansion *expansion);
/* What first() or rank(), which is the node, gives for this operand. */
uint32_t expansion_search_run(struct expansion *expansion, const struct rule_node *node,
                              struct rule_value operand);

/* respell.c */
/* The legal spelling if there is one, or else `spelling` as it is. */
const struct opcode *opcode_in_legal_order(struct arena *arena, struct text spelling);
const struct opcode *opcode_in_table_order(struct arena *arena, const struct opcode *opcode);
/* What `div.rn => div.approx` makes of the matched opcode. */
struct text respell_opcode(struct expansion *expansion, const struct rule *rule,
                           struct opcode_match match, const struct rule_value *frame);

#endif
