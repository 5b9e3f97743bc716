/* What the grammar's actions work on. Each thread has a parser of its own. */
#ifndef PARSER_STATE_H
#define PARSER_STATE_H

#include "lexer/lexer.h"
#include "parser/constants.h"
#include "parser/load.h"

/* A name used before it is declared, as in `bra done;`. Its value indexes scope.forward_uses. */
#define OPERAND_FORWARD (OPERAND_PAIR + 1)

enum goal { GOAL_MODULE, GOAL_BODY, GOAL_INITIALIZER };

struct syntax_error {
    struct span span;
    const char *code, *message;
    struct span note_span;
    const char *note; /* or NULL */
};

typedef VECTOR(struct syntax_error) error_vector;

/* The body being parsed. parser_keep_draft copies it out, and the next body reuses the arrays. */
struct draft {
    VECTOR(struct statement) statements;
    VECTOR(struct operand) operands;
    VECTOR(struct symbol) symbols;
    index_vector registers;
    VECTOR(struct reference) references;
    VECTOR(uint64_t) constants;
    uint32_t call_count;
    bool is_outline;
};

/* Context that decides how the next token is read. */
struct token_state {
    int first;                /* the token that selects the goal, until it has been given */
    bool in_data, in_section; /* after an '=', or a .section */
    uint32_t data_depth;
    uint64_t data_items; /* in the outermost braces of the latest initializer */
    struct span previous;
    uint32_t unclosed_body; /* where a body starts that runs to the end, or NO_INDEX */
};

struct declaration_state {
    enum linkage linkage;
    struct variable variable; /* the qualifiers, then the current name's own parts too */
    VECTOR(uint64_t) dimensions;
    uint32_t range_variables;
    uint64_t range_labels;
    uint64_t range_bytes;     /* of the names that ranges stand for */
    struct function function; /* the header being read */
    struct span function_name;
    enum linkage function_linkage;
    VECTOR(struct symbol) parameters;
    VECTOR(struct directive) directives;
    struct directive directive;
};

/* Only for GOAL_INITIALIZER. */
struct value_walk {
    void (*visit)(void *context, const struct initial_value *value);
    void *context;
    const struct reference *next_reference;
    uint64_t index;
};

#define RECENT_RANGE_BITS 5

/* A cache entry for a declaration such as `.reg .b32 %r<9>`, whose stem is `%r`. It is made only if
 * no other name in scope, such as a separate `%r3`, has that stem. */
struct recent_range {
    uint32_t stem;                      /* as the lexer packs it; 0 if the entry is free */
    uint32_t symbol, range, first_slot; /* all of its slots are in near_slots */
};

struct scope {
    struct recent_range recent[1 << RECENT_RANGE_BITS];
    struct table indices; /* into `names` */
    VECTOR(struct name) names;
    VECTOR(struct visible_name) bindings; /* those in scope, innermost last */
    VECTOR(struct level) levels;          /* the open braces */
    VECTOR(struct forward_use) forward_uses;
    /* Each declared register has a slot, which gets an index in the body at its first use.
     * Slots below near_limit are in an array. The rest are in a hash table, so that `%r<1000000>`
     * in a short function costs nothing. */
    uint32_t slot_count, near_limit;
    index_vector near_slots;
    struct table far_slots;
};

struct prescan {
    const struct source *source;
    struct stretch *stretches;
    uint32_t count;
    bool is_plain;          /* no NUL, and nothing past ASCII */
    uint32_t stretch, next; /* where the next search starts */
};

struct known_opcode {
    const struct opcode *opcode;
    bool is_wanted; /* none of its instructions is omitted */
};

#define OPCODE_CACHE_BITS 9

/* An entry of the opcode cache. The key is the spelling, padded with zeros. */
struct recent_opcode {
    uint64_t words[OPCODE_WORDS];
    struct known_opcode known;
};

struct parser {
    struct arena *arena; /* for the IR */
    struct arena *opcode_arena;
    struct arena *work;    /* for the parser's own arrays */
    struct arena *scratch; /* emptied for each body */
    const struct module *module;
    struct module *building; /* the same, but only for GOAL_MODULE */
    struct prescan *scan;    /* likewise */
    enum goal goal;
    struct lexer lexer;
    struct token_state tokens;
    struct draft draft;
    struct scope scope;
    VECTOR(struct operand) pending;       /* operands whose statement or brackets are still open */
    uint32_t first_operand, first_symbol; /* of the statement being read */
    bool guarded;
    struct recent_opcode *recent_opcodes; /* only for GOAL_BODY */
    const struct opcode_set *module_opcodes;
    struct opcode_set opcodes; /* those that the module lacks */
    /* While an outline is made. */
    const struct opcode_filter *filter; /* NULL at any other time */
    bool has_instruction;               /* the shortcut has added one to this body */
    bool has_confusing_name; /* such as a variable `%v1` or `$L__BB1`: nothing is omitted */
    /* While module_load_some adds to an outline. */
    struct load_filter load;
    /* Then, and while an edited text is parsed: the earlier outline from the cursor on. */
    const struct statement *outline_next, *outline_last;
    const struct module *earlier;  /* whose decoded opcodes are used again, or NULL */
    const struct segment *segment; /* of that text, at the cursor; NULL if there is no outline */
    struct builder spelling;       /* of an opcode that is written with spaces */
    struct declaration_state declaration;
    struct value_walk walk;
    VECTOR(struct function *) functions;
    VECTOR(struct span) targets;
    error_vector errors;
    bool stopped; /* the rest of the text is not read */
};

static inline struct text parser_text(const struct parser *parser, struct span span) {
    return (struct text){parser->lexer.text + span.start, span.end - span.start};
}

/* A register gets its index in body->registers at its first use, and `slot` remembers it. */
static ALWAYS_INLINE uint32_t number_register(struct parser *parser, uint32_t *slot,
                                              uint32_t symbol) {
    if (*slot == NO_INDEX) {
        *slot = parser->draft.registers.count;
        VECTOR_PUSH(parser->work, &parser->draft.registers, symbol);
    }
    return *slot;
}

static inline void set_constant(struct parser *parser, struct operand *operand,
                                struct constant value) {
    operand->value = (uint32_t)value.bits;
    if (value.kind == OPERAND_INTEGER ? value.bits == (uint64_t)(int32_t)value.bits
                                      : value.bits <= UINT32_MAX)
        return;
    operand->flags |= OPERAND_POOLED;
    operand->value = parser->draft.constants.count;
    VECTOR_PUSH(parser->work, &parser->draft.constants, value.bits);
}

/* bytes.c */
/* Gives the module a source in ASCII, without NULs and with the lines of its own, and notes what
 * was cleaned. Returns the scan of that source, in `work`; NULL after an error. */
struct prescan *bytes_clean(struct job *job, struct arena *arena, struct arena *work,
                            struct module *module);

/* foreign.c. Each reports a file of another kind, with the way to get PTX from it, and is then
 * true. */
bool foreign_binary(struct job *job, const struct source *source);
bool foreign_text(struct job *job, const struct source *source);

/* parser.c */
struct parser *parser_new(struct arena *arena, struct arena *work, const struct module *module,
                          enum goal goal);

/* grammar.y */
void parser_run_grammar(struct parser *parser);

/* errors.c */
void parser_error(struct parser *parser, struct span span, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Also stops the parser. */
void parser_over_limit(struct parser *parser, struct span span, const char *what, uint64_t limit);
void parser_unexpected(struct parser *parser, struct span span, const char *const *expected,
                       size_t count);
void parser_bad_token(struct parser *parser, int kind, struct span span);

/* constants.c */
struct constant constant_literal(const struct parser *parser, int kind, struct span span);
struct constant constant_unary(struct parser *parser, int operation, struct constant value,
                               struct span span);
struct constant constant_binary(struct parser *parser, int operation, struct constant left,
                                struct constant right, struct span span);
struct constant constant_cast(struct parser *parser, struct span type, struct constant value);

/* operands.c */
void parser_push_name(struct parser *parser, struct span name, struct span whole, uint32_t flags);
void parser_push_sink(struct parser *parser, struct span span);
void parser_push_constant(struct parser *parser, struct constant value, struct span span);
void parser_push_offset(struct parser *parser, struct constant value, struct span span);
/* name<N>, in a list of branch targets. */
void parser_push_name_range(struct parser *parser, struct span stem, uint64_t count,
                            struct span whole);
/* Replaces the last `count` operands with one that holds them. */
void parser_push_compound(struct parser *parser, enum operand_kind kind, uint32_t count,
                          struct span span);
void parser_add_suffix(struct parser *parser, struct span suffix);
void parser_take_guard(struct parser *parser);
/* Moves the pending operands to the draft, as the statement's own. */
void parser_take_operands(struct parser *parser, struct statement *statement);

/* scope.c */
void scope_open(struct parser *parser, struct span brace);
void scope_close(struct parser *parser);
/* Adds the symbol to the draft, and makes it visible in the current scope. */
void scope_declare(struct parser *parser, struct symbol symbol);
/* For a name such as `%r3`, fills in the cache entry, except its stem. False if it cannot be
 * cached. */
bool scope_recall_range(struct parser *parser, struct text name, struct recent_range *recent);
/* Sets the kind and value of an operand, and OPERAND_SUFFIX if the name ends in one. */
void scope_resolve(struct parser *parser, struct text name, struct operand *operand);
/* Records an OPERAND_FORWARD's final index in the draft, for scope_finish to patch. */
void scope_place_forward(struct parser *parser, uint32_t operand);
/* Resolves the forward uses, and the names in data. */
void scope_finish(struct parser *parser);
void scope_resolve_reference(struct parser *parser, struct reference *reference);

/* prescan.c */
struct prescan *prescan(const struct job *job, struct arena *arena, const struct source *source);
/* The offset after the '}' that closes the '{' at `open`, or NO_INDEX if only the lexer can tell.
 * `open` must rise from call to call. */
uint32_t prescan_block_end(struct prescan *scan, uint32_t open);

/* plain.c */
void parser_add_plain_statements(struct parser *parser);

/* statements.c */
/* Whether no instruction of this opcode is omitted. `filter` is NULL for whole bodies. */
bool outline_keeps_all(const struct opcode_filter *filter, const struct opcode *opcode);
struct known_opcode parser_intern_opcode(struct parser *parser, struct text spelling,
                                         struct span span);
void opcode_set_add(struct arena *arena, struct opcode_set *set, const struct opcode *opcode);
void parser_extend_spelling(struct parser *parser, struct span word);
void parser_add_instruction(struct parser *parser, const struct opcode *opcode, struct span span);
void parser_add_statement(struct parser *parser, enum statement_kind kind, struct span span);
void parser_abandon_statement(struct parser *parser);
void parser_set_version(struct parser *parser, struct span number);
void parser_add_target(struct parser *parser, struct span word);
void parser_set_address_size(struct parser *parser, uint64_t bits, struct span span);
void parser_add_dwarf_line(struct parser *parser, struct span line);
struct body parser_keep_draft(struct parser *parser);

/* declarations.c */
struct symbol parser_new_symbol(const struct parser *parser, enum symbol_kind kind,
                                struct span name);
void parser_begin_declaration(struct parser *parser, struct span linkage);
void parser_qualify_space(struct parser *parser, struct span word);
void parser_qualify_word(struct parser *parser, struct span word);
void parser_qualify_align(struct parser *parser, uint64_t align, struct span span);
void parser_end_qualifiers(struct parser *parser, struct span qualifiers);
void parser_add_dimension(struct parser *parser, uint64_t size);
void parser_add_variable(struct parser *parser, struct span name, struct span initializer,
                         struct span declarator);
bool parser_may_expand_range(struct parser *parser, struct span stem, uint64_t count,
                             struct span whole);
void parser_add_range(struct parser *parser, struct span stem, uint64_t count,
                      struct span declarator);
void parser_add_parameter(struct parser *parser, struct span name, struct span declarator);
void parser_add_label(struct parser *parser, struct span name);

/* functions.c */
void parser_begin_function(struct parser *parser, struct span keyword, bool is_kernel);
void parser_end_results(struct parser *parser, struct span results);
void parser_add_directive_value(struct parser *parser, uint64_t value);
void parser_add_directive(struct parser *parser, struct span name, struct span span);
void parser_end_header(struct parser *parser, struct span name, struct span parameters);
/* `ending` is the body, the ';', or empty. */
void parser_add_function(struct parser *parser, struct span ending, bool is_defined);
void parser_add_call_prototype(struct parser *parser, struct span span);

/* values.c */
void parser_begin_reference(struct parser *parser, enum reference_kind kind, struct span name,
                            struct span whole);
void parser_set_generic(struct parser *parser, struct span keyword);
void parser_end_reference(struct parser *parser, struct constant addend, uint64_t mask,
                          struct span whole);
void parser_add_value(struct parser *parser, struct constant value, uint64_t mask);

/* odd_names.c */
/* Makes the token just read a TOKEN_WORD over all of `.str` or `my-kernel`, if it starts one. */
int parser_widen_odd_name(struct parser *parser, int kind, struct span *span);

#endif
