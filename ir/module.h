/* The IR: flat, read-only arrays over the source text. A pass never changes them. It records edits
 * (see edit.h), and the pipeline parses the edited text for a pass that needs it.
 *
 * Most instructions only compute with registers, and most commands have no use for them. So a body
 * starts as an outline, and parser/load.h gives the rest to code that asks. An outline omits only
 *   - instructions such as `@%p1 add.s32 %r1, %r2, 4;` and `ld.u32 %r1, [%rd2+8];`: on one line,
 *     spaced as here, with nothing but numbered registers, literals and indices like %tid.x;
 *   - the labels that LLVM gives its blocks, such as `$L__BB3_7:`, and branches to them. Where a
 *     branch is kept and its label is not, the label appears undeclared.
 * It always keeps the body's first instruction, the module's first use of each opcode, every
 * barrier, and every instruction whose operands affect the .version or .target that it needs. */
#ifndef IR_MODULE_H
#define IR_MODULE_H

#include "base/table.h"
#include "isa/opcode.h"
#include "lexer/trivia.h"

/* ---- Operands ---- */

enum operand_kind {
    OPERAND_REGISTER,      /* value is below body->register_count; any undeclared name is one too */
    OPERAND_SPECIAL,       /* value is an enum special */
    OPERAND_MODULE_SYMBOL, /* value indexes module->top.symbols, and is canonical */
    OPERAND_LOCAL_SYMBOL,  /* value indexes body->symbols: a variable, parameter or label */
    OPERAND_SINK,          /* _ */
    OPERAND_INTEGER,       /* these three are constant expressions: see operand_constant */
    OPERAND_F32,
    OPERAND_F64,
    /* The rest hold items: see operand_count and operand_items. */
    OPERAND_SUM,     /* name+4: the name, the integer */
    OPERAND_ADDRESS, /* [name], [name+4] or [4]: the base, and the offset if it is written */
    OPERAND_ELEMENT, /* name[index]: the array, and an integer, a register or a sum */
    OPERAND_TUPLE,   /* [texture, {x, y}] */
    OPERAND_VECTOR,  /* {a, b} */
    OPERAND_LIST,    /* (a, b), in a call */
    OPERAND_PAIR,    /* a|b */
};

enum operand_flag {
    OPERAND_NOT = 1 << 0,    /* !name */
    OPERAND_MINUS = 1 << 1,  /* -name */
    OPERAND_SUFFIX = 1 << 2, /* name.x, name.b0, [address].unified: see operand_suffix */
    OPERAND_POOLED = 1 << 3, /* a constant that is kept in body->constants */
};

struct operand {
    uint32_t start;
    uint32_t value;
    uint32_t length : 23;
    uint32_t kind : 5;
    uint32_t flags : 4;
};

/* ---- Statements ---- */

enum statement_kind {
    STATEMENT_INSTRUCTION,
    STATEMENT_LABEL,
    STATEMENT_OPEN, /* the braces of a nested scope; a body's own are not statements */
    STATEMENT_CLOSE,
    STATEMENT_VARIABLES,      /* one declaration, of `symbol_count` symbols */
    STATEMENT_FUNCTION,       /* a prototype or a definition */
    STATEMENT_PROTOTYPE,      /* label: .callprototype */
    STATEMENT_CALL_TARGETS,   /* label: .calltargets; the operands are the functions */
    STATEMENT_BRANCH_TARGETS, /* label: .branchtargets; the operands are the labels */
    STATEMENT_ALIAS,          /* the operands are the alias and what it stands for */
    STATEMENT_VERSION,
    STATEMENT_TARGET,
    STATEMENT_ADDRESS_SIZE,
    STATEMENT_PRAGMA,
    STATEMENT_FILE,
    STATEMENT_LOC,
    STATEMENT_SECTION, /* with its contents; its labels are the statement's symbols */
    STATEMENT_DWARF,   /* an @@DWARF line */
    STATEMENT_OTHER,   /* a module-level directive that we do not know */
};

struct statement {
    struct span span; /* from the guard or the first token to the last, ';' included */
    union {
        const struct opcode *opcode; /* of an instruction */
        struct {
            uint32_t symbol, symbol_count; /* of any other kind: its part of body->symbols */
        };
    };
    /* For `@p ld.u32 r, [a+4];` the body stores p, a, 4, r, [a+4]. `operands` points to r,
     * operand_count is 2, and nested_count is 3: the guard and the items that come before it. */
    const struct operand *operands;
    uint32_t operand_count;
    uint16_t nested_count;
    uint8_t kind;
    bool guarded : 1;
    bool is_anonymous : 1; /* a hint: if set, its operands are only registers and small integers */
};

/* ---- Symbols ---- */

enum symbol_kind {
    SYMBOL_VARIABLE, /* registers and parameters too */
    SYMBOL_FUNCTION, /* kernels too */
    SYMBOL_LABEL,    /* of code, of a table or prototype (see its statement), or in a section */
    SYMBOL_UNDECLARED,
};

enum linkage { LINKAGE_INTERNAL, LINKAGE_VISIBLE, LINKAGE_WEAK, LINKAGE_EXTERN, LINKAGE_COMMON };

struct variable {
    enum space space;
    enum type type;
    uint32_t vector_length; /* 1 for a scalar */
    uint32_t align;         /* as written; 0 if it is not: see variable_alignment */
    /* `.global .u32 g<2>;` becomes the symbols g0 and g1, which have this set. They share their
     * spans, so they cannot be edited one by one. A range of registers stays one symbol. */
    bool from_range;
    uint32_t range; /* N of name<N>; 0 for a single name */
    uint32_t rank;
    const uint64_t *dimensions; /* for `a[]`, the initializer's length, or 0 without one */
    uint64_t size;              /* in bytes; 0 for an unsized array */
    bool managed;
    enum space pointer_space; /* what .ptr says, if `pointer_span` is not empty */
    struct span head;         /* linkage to type; shared by the names of one declaration */
    struct span linkage_span; /* within the head */
    struct span space_span;   /* likewise */
    struct span pointer_span; /* likewise: ".ptr .global .align 8" */
    struct span declarator;   /* the name, its dimensions and its initializer */
    struct span initializer;  /* after the '=' */
    uint32_t first_reference, reference_count; /* the initializer's, in body->references */
};

struct symbol {
    struct text name;   /* of a range, the part before '<' */
    struct span span;   /* of the name; if undeclared, of its first use */
    uint32_t statement; /* that declares it; NO_INDEX for a parameter or an undeclared name */
    /* A module-level name may be declared many times. Every use and every declaration leads to
     * one of them: the definition if there is one, otherwise the first. In a function, a
     * symbol is its own canonical one. */
    uint32_t canonical;
    uint32_t first_declared; /* the offset of the earliest of those declarations */
    uint32_t clashes_with;   /* an earlier symbol that this one illegally repeats, or NO_INDEX */
    enum symbol_kind kind;
    enum linkage linkage;
    union {
        const struct variable *variable;
        const struct function *function; /* also of a .callprototype's label */
    };
};

/* ---- Names in data ---- */

enum reference_kind {
    REFERENCE_INITIALIZER,
    REFERENCE_DEBUG, /* in a section, an @@DWARF line or a .loc */
};

/* A name outside an instruction: `name`, `generic(name)+4`, `0xFF00(name)`. */
struct reference {
    enum reference_kind kind;
    uint32_t statement;
    struct span span; /* the whole value, with mask and addend */
    struct span name;
    /* NO_INDEX if undeclared. Debug data may also name what is private to some function, and
     * leaves that as NO_INDEX too. */
    uint32_t symbol;
    bool local; /* `symbol` is in the reference's own function, not in the module */
    bool generic;
    int64_t addend;
    uint64_t mask; /* 0xFF00 for `0xFF00(name)`, the second byte of the address; or 0 */
};

/* ---- Functions and modules ---- */

/* The statements of a function, or the top level of a module. */
struct body {
    const struct module *module;
    const struct statement *statements;
    const struct operand *operands; /* of all statements, in their order */
    const struct symbol *symbols;   /* a function's results, its parameters, then the rest */
    const uint32_t *registers;      /* see register_declaration */
    const struct reference *references;
    const uint64_t *constants;
    const uint32_t *module_uses; /* the indices of the operands that name a module symbol */
    uint32_t statement_count, operand_count, symbol_count, register_count, reference_count;
    uint32_t module_use_count, call_count;
    bool is_outline; /* it lacks instructions: see the top of this file */
};

/* Between a header and its body: ".maxntid 64, 1, 1", ".noreturn", ".pragma "...";". */
struct directive {
    struct text name; /* with its dot */
    struct span span;
    uint32_t values[3];
    uint32_t value_count;
};

struct function {
    struct body body; /* of a prototype, only the symbols */
    struct text name;
    uint32_t symbol; /* in the symbols of the body that declares it */
    uint32_t index;  /* in module->functions; NO_INDEX if it is declared inside a function */
    bool is_kernel, is_defined;
    uint32_t alias_of; /* the module symbol that an .alias makes this stand for, or NO_INDEX */
    uint32_t result_count, parameter_count;
    const struct directive *directives;
    uint32_t directive_count;
    struct span linkage_span;
    struct span keyword_span; /* ".entry" or ".func" */
    struct span
        parameters_span;     /* with the parentheses; empty, at the name's end, if there are none */
    struct span header_span; /* from the linkage to the last directive */
    struct span body_span;   /* with the braces; of a prototype, its ';' if it has one */
};

struct header {
    uint32_t version;           /* 100 * major + minor; 0 if the file has no .version */
    uint32_t address_size;      /* in bits; 64, as for ptxas, if the file does not say */
    struct span version_span;   /* the number */
    const struct span *targets; /* each word of the module-level .target directives */
    uint32_t target_count;
    struct span architecture; /* the first of them that is sm_* or compute_* */
    uint32_t sm;              /* its number; 0 if there is none */
    bool has_samplers;        /* texmode_independent: samplers are separate from textures */
};

/* Bytes that ptxas refuses, and that were cleaned before parsing. */
struct byte_fault {
    uint32_t offset; /* in the cleaned text */
    const char *what;
};

/* Decoded opcodes, one for each spelling. */
struct opcode_set {
    VECTOR(const struct opcode *) list;
    struct table indices; /* by spelling */
};

struct module {
    const struct source *source;
    struct text original;                 /* the bytes before cleaning */
    const struct byte_fault *byte_faults; /* the first of each kind */
    uint32_t byte_fault_count;
    struct header header;
    struct body top;
    const struct function *const *functions; /* prototypes and definitions, in order */
    uint32_t function_count;
    struct table names;        /* from a name to its canonical index in top.symbols */
    struct opcode_set opcodes; /* of all instructions, whether an outline has them or not */
    const bool *is_loaded;     /* by opcode, or NULL for all: see module_has_all */
};

/* ---- Queries ---- */

static inline struct place place_in(const struct module *module, struct span span) {
    return (struct place){module->source, span};
}

static inline struct text module_text(const struct module *module, struct span span) {
    return source_text(module->source, span);
}

/* Whether this names a label that an outline may omit. */
static inline bool name_is_block_label(struct text name) {
    return name.size > 6 && memcmp(name.data, "$L__BB", 6) == 0;
}

/* The canonical symbol of that name, or NULL. */
const struct symbol *module_find(const struct module *module, struct text name);
/* Whether the module's outlines are sure to omit no instruction of this spelling. */
bool module_has_all(const struct module *module, const struct opcode *opcode);
/* ".visible"; "" for LINKAGE_INTERNAL. */
const char *linkage_name(enum linkage linkage);
enum linkage linkage_named(struct text word);
uint32_t variable_alignment(const struct variable *variable);

/* The size of one element: 16 for `.v4 .f32 a[8]`. */
static inline uint32_t variable_element_size(const struct variable *variable) {
    return type_size(variable->type) * variable->vector_length;
}

static inline bool variable_is_unsized(const struct variable *variable) {
    return variable->rank > 0 && variable->size == 0;
}

/* These three accept NULL and any kind of symbol; the first two then give NULL and SPACE_GENERIC.
 */
static inline const struct variable *symbol_variable(const struct symbol *symbol) {
    return symbol && symbol->kind == SYMBOL_VARIABLE ? symbol->variable : NULL;
}

static inline enum space symbol_space(const struct symbol *symbol) {
    return symbol && symbol->kind == SYMBOL_VARIABLE ? symbol->variable->space : SPACE_GENERIC;
}

static inline bool symbol_is_kernel(const struct symbol *symbol) {
    return symbol && symbol->kind == SYMBOL_FUNCTION && symbol->function->is_kernel;
}

static inline bool symbol_is_unsized_extern(const struct symbol *symbol, enum space space) {
    return symbol_space(symbol) == space && symbol->linkage == LINKAGE_EXTERN &&
           variable_is_unsized(symbol->variable);
}

/* The symbol that declares a module-level function. */
static inline const struct symbol *function_symbol(const struct function *function) {
    return &function->body.module->top.symbols[function->symbol];
}

static inline struct place function_name_place(const struct function *function) {
    return place_in(function->body.module, function_symbol(function)->span);
}

static inline const struct symbol *function_parameters(const struct function *function) {
    return function->body.symbols + function->result_count;
}

/* The last directive of that name, given with its dot, or NULL. */
const struct directive *function_directive(const struct function *function, const char *name);
/* The size that a directive such as .reqntid gives an axis; 1 if it gives none. */
uint32_t directive_size(const struct directive *directive, uint32_t axis);
/* The product of the sizes in a .maxntid or .reqntid, but at most UINT32_MAX. */
uint64_t directive_thread_count(const struct directive *directive);

/* The index in body->symbols of a register in use. */
static inline uint32_t register_declaration(const struct body *body, uint32_t reg) {
    return body->registers[reg];
}

static inline struct span operand_span(const struct operand *operand) {
    return (struct span){operand->start, operand->start + (uint32_t)operand->length};
}

static inline bool operand_is_constant(const struct operand *operand) {
    return operand->kind >= OPERAND_INTEGER && operand->kind <= OPERAND_F64;
}

static inline bool operand_is_compound(const struct operand *operand) {
    return operand->kind >= OPERAND_SUM;
}

static inline bool operand_is_address(const struct operand *operand) {
    return operand->kind >= OPERAND_ADDRESS && operand->kind <= OPERAND_TUPLE;
}

/* For {a, b}: bits 16-31 of `value` hold the item count (2), and bits 0-15 how many operands back
 * `a` is stored. */
static inline uint32_t operand_count(const struct operand *compound) {
    return compound->value >> 16;
}

static inline const struct operand *operand_items(const struct operand *compound) {
    return compound - (compound->value & 0xffff);
}

/* The bits of an integer (two's complement), an f32 or an f64. A decimal float is an f64. */
uint64_t operand_constant(const struct body *body, const struct operand *operand);
/* What a symbol or register operand names; NULL for any other kind. */
static inline const struct symbol *operand_symbol(const struct body *body,
                                                  const struct operand *operand) {
    if (operand->kind == OPERAND_REGISTER)
        return &body->symbols[register_declaration(body, operand->value)];
    if (operand->kind == OPERAND_MODULE_SYMBOL)
        return &body->module->top.symbols[operand->value];
    return operand->kind == OPERAND_LOCAL_SYMBOL ? &body->symbols[operand->value] : NULL;
}
/* The name alone: without '!', '-' or a suffix, but with a register's number. */
struct span operand_name_span(const struct body *body, const struct operand *operand);
/* ".x" of %tid.x; empty if there is none. */
struct text operand_suffix(const struct body *body, const struct operand *operand);

/* An operand seen as base + offset + index * scale. */
struct location {
    const struct operand *base;  /* the operand itself if it is not a sum, address or element */
    const struct operand *index; /* the register of name[register], or NULL */
    int64_t offset;
    uint32_t scale;
};
struct location operand_location(const struct body *body, const struct operand *operand);

static inline bool statement_is(const struct statement *statement, enum mnemonic mnemonic) {
    return statement->kind == STATEMENT_INSTRUCTION && statement->opcode->mnemonic == mnemonic;
}

/* Only these two take the address of a name, or of name[index], without accessing it. */
static inline bool statement_is_mov_or_cvta(const struct statement *statement) {
    return statement_is(statement, OP_MOV) || statement_is(statement, OP_CVTA);
}

static inline bool statement_is_header(const struct statement *statement) {
    return statement->kind >= STATEMENT_VERSION && statement->kind <= STATEMENT_ADDRESS_SIZE;
}

/* The predicate of a guarded instruction (OPERAND_NOT for @!p), or NULL. */
static inline const struct operand *statement_guard(const struct statement *statement) {
    return statement->guarded ? statement->operands - statement->nested_count : NULL;
}

/* Word 0 is the mnemonic, and the modifiers follow; comments may stand between them. */
struct span statement_opcode_word(const struct module *module, const struct statement *instruction,
                                  uint32_t index);
/* All of `ld.global.u32`. */
struct span statement_opcode_span(const struct module *module, const struct statement *instruction);
/* "@!%p1 ", to put before a new instruction; "" if the statement has no guard. */
const char *statement_guard_text(struct arena *arena, const struct body *body,
                                 const struct statement *statement);
/* For each of body->symbols, whether an operand names it. Registers are never marked. */
bool *body_named_symbols(struct arena *arena, const struct body *body);
/* The operand that an instruction writes, or NULL. It may be a vector, a pair or a call's list. */
const struct operand *statement_result(const struct statement *statement);
/* The first operand that is an address, an element or a tuple, or NULL. */
const struct operand *statement_address(const struct statement *statement);
/* The last statement that starts at or before `offset`, in a body that has any. */
const struct statement *body_statement_at(const struct body *body, uint32_t offset);
/* The function whose body holds `offset` and has statements, or NULL. */
const struct function *module_function_at(const struct module *module, uint32_t offset);
/* The statement that one of body->operands belongs to. */
const struct statement *operand_statement(const struct body *body, const struct operand *operand);

struct call {
    const struct operand *results, *arguments;
    uint32_t result_count, argument_count;
    const struct operand *target; /* a function's name, or a register; NULL if malformed */
    const struct operand *table;  /* an indirect call's prototype or list of targets, or NULL */
    /* What a direct call reaches, through any .alias: the definition if there is one. */
    const struct function *callee;
};
struct call statement_call(const struct body *body, const struct statement *statement);
/* The function that a function's symbol stands for, through any .alias. */
const struct function *symbol_function(const struct module *module, const struct symbol *symbol);

#endif
