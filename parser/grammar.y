/* The grammar of PTX. Opcodes and modifiers are not in it, so newer ones parse. The actions only
 * hand their pieces on; parser/state.h says where. */

%require "3.6"
%define api.pure full
%define api.prefix {ptx_}
%define api.token.prefix {T_}
%define api.location.type {struct span}
%define api.value.type union
%define parse.error custom
%locations
%param {struct parser *parser}
%expect 0

%code top {
#include "parser/state.h"

#define YYLLOC_DEFAULT(result, parts, count)                                                       \
    ((result) = (struct span){(count) ? YYRHSLOC(parts, 1).start : YYRHSLOC(parts, 0).end,         \
                              YYRHSLOC(parts, count).end})
/* The stack never grows, so leaving by longjmp leaks nothing. A level takes up to four entries. */
#define YYINITDEPTH (4 * LIMIT_NESTING + 32)
#define YYMAXDEPTH YYINITDEPTH
}

%code {
static int ptx_lex(PTX_STYPE *value, struct span *span, struct parser *parser);
static void ptx_error(const struct span *span, struct parser *parser, const char *message);

#define THREADS_PER_WARP 32
#define NONE ((struct span){0})
#define ZERO ((struct constant){.kind = OPERAND_INTEGER})
#define LITERAL(kind, span) constant_literal(parser, kind, span)
#define UNARY(operation, value, span) constant_unary(parser, operation, value, span)
#define BINARY(operation, left, right, span) constant_binary(parser, operation, left, right, span)
}

/* In the order of enum token_kind. */
%token END 0 "end of input"
%token WORD "a name" DOT_WORD "a directive or modifier" INTEGER "an integer"
%token F32 "an f32 constant" F64 "an f64 constant" DECIMAL "a decimal number" STRING "a string"
%token DWARF SHIFT_LEFT SHIFT_RIGHT LESS_EQUAL GREATER_EQUAL EQUAL NOT_EQUAL AND OR
%token WARP_SIZE "'WARP_SZ'"
%token REG "'.reg'" SPACE "a state space" LINKAGE ALIGN "'.align'" ATTRIBUTE "'.attribute'" PTR
%token ENTRY "'.entry'" FUNC "'.func'" ALIAS CALLPROTOTYPE CALLTARGETS BRANCHTARGETS
%token VERSION TARGET ADDRESS_SIZE PRAGMA FILE LOC SECTION
/* Made by ptx_lex. A function's body is one token at first, and is parsed later by any thread. */
%token BODY "'{' of a body" GOAL_MODULE GOAL_BODY GOAL_INITIALIZER

%type <struct constant> constant addend
%type <const struct opcode *> opcode
%type <uint64_t> integer
%type <uint32_t> operands offset_name

/* A prototype needs no ';', so a directive after a header is ambiguous. It joins the header. */
%precedence HEADER_ALONE
%precedence DOT_WORD PRAGMA
/* `(1)` is a constant; parser_add_instruction makes it a list again in a call. */
%precedence OPERAND
%precedence ')'
%right '?' ':'
%left OR
%left AND
%left '|'
%left '^'
%left '&'
%left EQUAL NOT_EQUAL
%left '<' '>' LESS_EQUAL GREATER_EQUAL
%left SHIFT_LEFT SHIFT_RIGHT
%left '+' '-'
%left '*' '/' '%'
%precedence UNARY

%%

goal
    : GOAL_MODULE items
    | GOAL_BODY statements
    | GOAL_INITIALIZER initializer
    ;

/* ---- The module ---- */

items
    : %empty
    | items item
    ;

item
    : VERSION DECIMAL           { parser_set_version(parser, @2);
                                  parser_add_statement(parser, STATEMENT_VERSION, @$); }
    | ADDRESS_SIZE integer      { parser_set_address_size(parser, $2, @2);
                                  parser_add_statement(parser, STATEMENT_ADDRESS_SIZE, @$); }
    | ALIAS plain_name ',' plain_name ';'
                                { parser_add_statement(parser, STATEMENT_ALIAS, @$); }
    | SECTION section_name '{' section_lines '}'
                                { parser_add_statement(parser, STATEMENT_SECTION, @$); }
    | DOT_WORD directive_values { parser_add_statement(parser, STATEMENT_OTHER, @$); }
    | header BODY               { parser_add_function(parser, @2, true); }
    | header %prec HEADER_ALONE
        { parser_add_function(parser, (struct span){@1.end, @1.end}, false); }
    | anywhere
    | label                     { parser_add_statement(parser, STATEMENT_LABEL, @$); }
    | error BODY                { parser_abandon_statement(parser); yyerrok; }
    ;

/* What may stand both in a module and in a body. */
anywhere
    : linkage variable_qualifiers declarators ';'
                                { const uint32_t start = span_is_empty(@1) ? @2.start : @1.start;
                                  parser_add_statement(parser, STATEMENT_VARIABLES,
                                                (struct span){start, @4.end}); }
    | header ';'                { parser_add_function(parser, @2, false); }
    | TARGET targets            { parser_add_statement(parser, STATEMENT_TARGET, @$); }
    | PRAGMA strings ';'        { parser_add_statement(parser, STATEMENT_PRAGMA, @$); }
    | FILE INTEGER file_path file_stamps
                                { parser_add_statement(parser, STATEMENT_FILE, @$); }
    | DWARF                     { parser_add_dwarf_line(parser, @1); }
    | error ';'                 { parser_abandon_statement(parser); yyerrok; }
    ;

targets
    : WORD                      { parser_add_target(parser, @1); }
    | targets ',' WORD          { parser_add_target(parser, @3); }
    ;

strings: STRING | strings ',' STRING;
file_path: STRING | STRING STRING;
file_stamps: %empty | file_stamps ',' INTEGER;

integer
    : INTEGER                   { $$ = LITERAL(TOKEN_INTEGER, @1).bits; }
    | WARP_SIZE                 { $$ = THREADS_PER_WARP; }
    ;

/* ---- Debug data ---- */

section_name: DOT_WORD | section_name DOT_WORD;

section_lines
    : %empty
    | section_lines WORD ':'    { parser_add_label(parser, @2); }
    | section_lines DOT_WORD section_values
    | section_lines DOT_WORD ',' section_values /* LLVM's `.b84,255`; ptxas refuses it */
    ;

section_values: section_value | section_values ',' section_value;

section_value
    : constant                  { (void)$1; }
    | STRING
    | debug_address
    | debug_name '-' debug_name
    ;

debug_address
    : debug_name
    | debug_symbol '+' constant { parser_end_reference(parser, $3, 0, @$); }
    | DOT_WORD '+' constant     { (void)$3; }
    ;

debug_name: debug_symbol | DOT_WORD;
debug_symbol: WORD              { parser_begin_reference(parser, REFERENCE_DEBUG, @1, @1); };

location: INTEGER INTEGER INTEGER;
/* , function_name LABEL, inlined_at 1 2 3 */
inlining: %empty | ',' WORD debug_address ',' WORD location;

/* ---- Variables ---- */

linkage
    : %empty                    { parser_begin_declaration(parser, NONE); }
    | LINKAGE                   { parser_begin_declaration(parser, @1); }
    ;

variable_qualifiers: qualifiers { parser_end_qualifiers(parser, @1); };

qualifiers
    : storage
    | qualifiers storage
    | qualifiers DOT_WORD       { parser_qualify_word(parser, @2); }
    | qualifiers PTR            { parser->declaration.variable.pointer_span = @2; }
    ;

storage
    : REG                       { parser_qualify_space(parser, @1); }
    | SPACE                     { parser_qualify_space(parser, @1); }
    | ALIGN integer             { parser_qualify_align(parser, $2, @$); }
    | attribute_list
    ;

attribute_list: ATTRIBUTE '(' attributes ')';
attributes: attribute | attributes ',' attribute;

attribute
    : DOT_WORD                  { parser_qualify_word(parser, @1); }
    | DOT_WORD '(' INTEGER ',' INTEGER ')'
    ;

declarators: declarator | declarators ',' declarator;

declarator
    : WORD dimensions           { parser_add_variable(parser, @1, NONE, @$); }
    | WORD dimensions '=' initializer
                                { parser_add_variable(parser, @1, @4, @$); }
    | WORD '<' integer '>'      { parser_add_range(parser, @1, $3, @$); }
    ;

dimensions
    : %empty
    | dimensions '[' ']'        { parser_add_dimension(parser, 0); }
    | dimensions '[' integer ']' { parser_add_dimension(parser, $3); }
    ;

initializer
    : constant                  { parser_add_value(parser, $1, 0); }
    | integer '(' constant ')'  { parser_add_value(parser, $3, $1); }
    | reference addend          { parser_end_reference(parser, $2, 0, @$); }
    | integer '(' reference addend ')'
                                { parser_end_reference(parser, $4, $1, @$); }
    | '{' '}'
    | '{' initializers '}'
    | '{' fields '}'
    ;

initializers: initializer | initializers ',' initializer;

/* Of a texture, sampler or surface. */
fields: field | fields ',' field;
field: WORD '=' WORD | WORD '=' constant { (void)$3; };

reference
    : WORD                      { parser_begin_reference(parser, REFERENCE_INITIALIZER, @1, @$); }
    | WORD '(' WORD ')'         { parser_begin_reference(parser, REFERENCE_INITIALIZER, @3, @$);
                                  parser_set_generic(parser, @1); }
    ;

addend
    : %empty                    { $$ = ZERO; }
    | '+' constant              { $$ = $2; }
    ;

/* ---- Functions ---- */

header
    : signature
    | header directive
    ;

signature
    : linkage keyword function_attributes results WORD parameter_list
                                { parser_end_header(parser, @5, @6); }
    ;

keyword
    : ENTRY                     { parser_begin_function(parser, @1, true); }
    | FUNC                      { parser_begin_function(parser, @1, false); }
    ;

function_attributes: %empty | attribute_list;
results: parameter_list         { parser_end_results(parser, @1); };
parameter_list: %empty | '(' ')' | '(' parameters ')';
parameters: parameter | parameters ',' parameter;

parameter
    : parameter_qualifiers parameter_name dimensions
                            { parser_add_parameter(parser, @2, (struct span){@2.start, @3.end}); }
    ;

parameter_qualifiers: no_linkage variable_qualifiers;
no_linkage: %empty              { parser_begin_declaration(parser, NONE); };
parameter_name: %empty | WORD | '_';

directive
    : DOT_WORD                  { parser_add_directive(parser, @1, @$); }
    | DOT_WORD directive_values { parser_add_directive(parser, @1, @$); }
    | PRAGMA strings ';'        { parser_add_directive(parser, @1, @$); }
    ;

directives: %empty | directives directive;
directive_values: directive_value | directive_values ',' directive_value;
directive_value: STRING | integer { parser_add_directive_value(parser, $1); };

/* ---- Statements ---- */

statements
    : %empty
    | statements statement      { /* A shortcut to the same IR, unless a token is already read. */
                                  if (yychar == T_PTX_EMPTY)
                                      parser_add_plain_statements(parser); }
    ;

statement
    : opcode optional_operands ';'
                                { parser_add_instruction(parser, $1, @$); }
    | guard opcode optional_operands ';'
                                { parser_add_instruction(parser, $2, @$); }
    | label                     { parser_add_statement(parser, STATEMENT_LABEL, @$); }
    | label CALLTARGETS names ';'
                                { parser_add_statement(parser, STATEMENT_CALL_TARGETS, @$); }
    | label BRANCHTARGETS names ';'
                                { parser_add_statement(parser, STATEMENT_BRANCH_TARGETS, @$); }
    | label prototype directives ';'
                                { parser_add_call_prototype(parser, @$); }
    | '{'                       { scope_open(parser, @1);
                                  parser_add_statement(parser, STATEMENT_OPEN, @$); }
    | '}'                       { scope_close(parser);
                                  parser_add_statement(parser, STATEMENT_CLOSE, @$); }
    | LOC location inlining     { parser_add_statement(parser, STATEMENT_LOC, @$); }
    | anywhere
    ;

label: WORD ':'                 { parser_add_label(parser, @1); };

prototype
    : prototype_keyword results prototype_name parameter_list
                                { parser_end_header(parser, @3, @4); }
    ;

prototype_keyword: CALLPROTOTYPE { parser_begin_declaration(parser, NONE);
                                   parser_begin_function(parser, @1, false); };
prototype_name: WORD | '_';

names: listed_name | names ',' listed_name;

listed_name
    : plain_name
    | WORD '<' integer '>'      { parser_push_name_range(parser, @1, $3, @$); }
    ;

guard
    : '@' WORD                  { parser_push_name(parser, @2, @2, 0);
                                  parser_take_guard(parser); }
    | '@' '!' WORD { parser_push_name(parser, @3, (struct span){@2.start, @3.end}, OPERAND_NOT);
                                  parser_take_guard(parser); }
    ;

opcode
    : WORD { $$ = parser_intern_opcode(parser, parser_text(parser, @1), @1).opcode; }
    | spaced_opcode             { $$ = parser_intern_opcode(parser, builder_text(&parser->spelling),
                                                     @1).opcode; }
    ;

spaced_opcode
    : WORD modifier             { parser->spelling.size = 0;
                                  parser_extend_spelling(parser, @1);
                                  parser_extend_spelling(parser, @2); }
    | spaced_opcode modifier    { parser_extend_spelling(parser, @2); }
    ;

modifier: DOT_WORD | SPACE | LINKAGE | ALIAS;

/* ---- Operands. They gather on a stack, and a list's value is its length. ---- */

optional_operands: %empty | operands { (void)$1; };

operands
    : operand                   { $$ = 1; }
    | operands ',' operand      { $$ = $1 + 1; }
    ;

operand
    : WORD                      { parser_push_name(parser, @1, @1, 0); }
    | constant %prec OPERAND    { parser_push_constant(parser, $1, @1); }
    | WORD DOT_WORD             { parser_push_name(parser, @1, @$, OPERAND_SUFFIX); }
    | '!' WORD                  { parser_push_name(parser, @2, @$, OPERAND_NOT); }
    | '-' WORD                  { parser_push_name(parser, @2, @$, OPERAND_MINUS); }
    | '-' WORD DOT_WORD { parser_push_name(parser, @2, @$, OPERAND_MINUS | OPERAND_SUFFIX); }
    | sink
    | vector
    | sum
    | address
    | address DOT_WORD          { parser_add_suffix(parser, @2); }
    | plain_name '[' index ']'  { parser_push_compound(parser, OPERAND_ELEMENT, 2, @$); }
    | '[' plain_name ',' operands ']'
                                { parser_push_compound(parser, OPERAND_TUPLE, 1 + $4, @$); }
    | '(' ')'                   { parser_push_compound(parser, OPERAND_LIST, 0, @$); }
    | '(' operands ')'          { parser_push_compound(parser, OPERAND_LIST, $2, @$); }
    | pair_first '|' pair_second
                                { parser_push_compound(parser, OPERAND_PAIR, 2, @$); }
    ;

plain_name: WORD                { parser_push_name(parser, @1, @1, 0); };
sink: '_'                       { parser_push_sink(parser, @1); };
vector: '{' operands '}'        { parser_push_compound(parser, OPERAND_VECTOR, $2, @$); };
sum: plain_name '+' offset      { parser_push_compound(parser, OPERAND_SUM, 2, @$); };
offset: constant                { parser_push_offset(parser, $1, @1); };
address: '[' offset_name ']'    { parser_push_compound(parser, OPERAND_ADDRESS, $2, @$); };

offset_name
    : plain_name                { $$ = 1; }
    | offset                    { $$ = 1; }
    | plain_name '+' offset     { $$ = 2; }
    ;

index: plain_name | offset | sum;
pair_first: plain_name | sink | vector;
pair_second: plain_name | sink;

/* ---- Constant expressions ---- */

constant
    : INTEGER                           { $$ = LITERAL(TOKEN_INTEGER, @1); }
    | F32                               { $$ = LITERAL(TOKEN_F32, @1); }
    | F64                               { $$ = LITERAL(TOKEN_F64, @1); }
    | DECIMAL                           { $$ = LITERAL(TOKEN_DECIMAL, @1); }
    | WARP_SIZE                         { $$ = (struct constant){.bits = THREADS_PER_WARP,
                                                                 .kind = OPERAND_INTEGER}; }
    | '(' constant ')'                  { $$ = $2; }
    | '(' DOT_WORD ')' constant %prec UNARY { $$ = constant_cast(parser, @2, $4); }
    | '+' constant %prec UNARY          { $$ = $2; }
    | '-' constant %prec UNARY          { $$ = UNARY('-', $2, @1); }
    | '!' constant %prec UNARY          { $$ = UNARY('!', $2, @1); }
    | '~' constant %prec UNARY          { $$ = UNARY('~', $2, @1); }
    | constant '*' constant             { $$ = BINARY('*', $1, $3, @2); }
    | constant '/' constant             { $$ = BINARY('/', $1, $3, @2); }
    | constant '%' constant             { $$ = BINARY('%', $1, $3, @2); }
    | constant '+' constant             { $$ = BINARY('+', $1, $3, @2); }
    | constant '-' constant             { $$ = BINARY('-', $1, $3, @2); }
    | constant SHIFT_LEFT constant      { $$ = BINARY(TOKEN_SHIFT_LEFT, $1, $3, @2); }
    | constant SHIFT_RIGHT constant     { $$ = BINARY(TOKEN_SHIFT_RIGHT, $1, $3, @2); }
    | constant '<' constant             { $$ = BINARY('<', $1, $3, @2); }
    | constant '>' constant             { $$ = BINARY('>', $1, $3, @2); }
    | constant LESS_EQUAL constant      { $$ = BINARY(TOKEN_LESS_EQUAL, $1, $3, @2); }
    | constant GREATER_EQUAL constant   { $$ = BINARY(TOKEN_GREATER_EQUAL, $1, $3, @2); }
    | constant EQUAL constant           { $$ = BINARY(TOKEN_EQUAL, $1, $3, @2); }
    | constant NOT_EQUAL constant       { $$ = BINARY(TOKEN_NOT_EQUAL, $1, $3, @2); }
    | constant '&' constant             { $$ = BINARY('&', $1, $3, @2); }
    | constant '^' constant             { $$ = BINARY('^', $1, $3, @2); }
    | constant '|' constant             { $$ = BINARY('|', $1, $3, @2); }
    | constant AND constant             { $$ = BINARY(TOKEN_AND, $1, $3, @2); }
    | constant OR constant              { $$ = BINARY(TOKEN_OR, $1, $3, @2); }
    | constant '?' constant ':' constant { $$ = $1.bits ? $3 : $5; }
    ;

%%

_Static_assert((int)T_WORD == TOKEN_WORD && (int)T_WARP_SIZE == TOKEN_WARP_SIZE &&
                   (int)T_SECTION == TOKEN_SECTION,
               "the grammar numbers its tokens as the lexer does");

/* Inside an initializer or a section, runs of plain numbers are counted, not parsed. */
static void follow_data(struct parser *parser, int kind) {
    struct token_state *tokens = &parser->tokens;
    if (kind == '{' && ++tokens->data_depth == 1)
        tokens->data_items = 1;
    if (kind == '}' && tokens->data_depth)
        tokens->data_depth--;
    if ((kind == ',' || kind == '{') && tokens->data_depth && parser->goal != GOAL_INITIALIZER) {
        const uint32_t skipped = lexer_skip_numbers(&parser->lexer);
        if (tokens->data_depth == 1)
            tokens->data_items += skipped + (kind == ',');
    }
    if (kind == ';' || (kind == '}' && tokens->in_section)) {
        tokens->in_data = tokens->in_section = false;
        tokens->data_depth = 0;
    }
}

static int ptx_lex(PTX_STYPE *value, struct span *span, struct parser *parser) {
    (void)value;
    struct token_state *tokens = &parser->tokens;
    if (tokens->first || parser->stopped) {
        const int kind = tokens->first;
        tokens->first = T_END;
        *span = (struct span){parser->lexer.cursor, parser->lexer.cursor};
        return kind;
    }
    tokens->previous = *span;
    int kind = lexer_next(&parser->lexer, span);
    if (kind == TOKEN_DOT_WORD || (kind == TOKEN_WORD && parser->lexer.text[span->end] == '-'))
        kind = parser_widen_odd_name(parser, kind, span);
    if (kind > TOKEN_SECTION) {
        parser_bad_token(parser, kind, *span);
        return T_PTX_error;
    }
    if (tokens->in_data) {
        follow_data(parser, kind);
    } else if (kind == '=' || kind == TOKEN_SECTION) {
        tokens->in_data = true;
        tokens->in_section = kind == TOKEN_SECTION;
    } else if (kind == '{' && parser->goal == GOAL_MODULE) {
        const uint32_t end = prescan_block_end(parser->scan, span->start);
        if (end != NO_INDEX)
            parser->lexer.cursor = end;
        else if (!lexer_skip_block(&parser->lexer))
            tokens->unclosed_body = span->start;
        span->end = parser->lexer.cursor;
        return T_BODY;
    }
    return kind;
}

/* Called only when the stack is full. */
static void ptx_error(const struct span *span, struct parser *parser, const char *message) {
    (void)message;
    parser_over_limit(parser, *span, "levels of nesting", LIMIT_NESTING);
}

static int yyreport_syntax_error(const yypcontext_t *context, struct parser *parser) {
    yysymbol_kind_t kinds[YYNTOKENS];
    const char *names[YYNTOKENS];
    const int count = yypcontext_expected_tokens(context, kinds, YYNTOKENS);
    for (int i = 0; i < count; i++)
        names[i] = kinds[i] == YYSYMBOL_BODY ? "'{'" : yysymbol_name(kinds[i]);
    parser_unexpected(parser, *yypcontext_location(context), names, count > 0 ? (size_t)count : 0);
    return 0;
}

void parser_run_grammar(struct parser *parser) {
    parser->tokens = (struct token_state){.first = T_GOAL_MODULE + (int)parser->goal,
                                          .unclosed_body = NO_INDEX};
    parser->stopped = false;
    parser_abandon_statement(parser);
    ptx_parse(parser);
}
