/* The headers of functions, kernels and call prototypes. */
#include "parser/state.h"

void parser_begin_function(struct parser *parser, struct span keyword, bool is_kernel) {
    struct declaration_state *state = &parser->declaration;
    const struct span linkage = state->variable.linkage_span;
    state->function = (struct function){
        .index = NO_INDEX,
        .alias_of = NO_INDEX,
        .is_kernel = is_kernel,
        .linkage_span = linkage,
        .keyword_span = keyword,
        .header_span = {span_is_empty(linkage) ? keyword.start : linkage.start, keyword.end},
    };
    state->function_linkage = state->linkage;
    state->parameters.count = state->directives.count = 0;
    state->directive = (struct directive){0};
}

void parser_end_results(struct parser *parser, struct span results) {
    struct function *function = &parser->declaration.function;
    function->result_count = parser->declaration.parameters.count;
    if (function->is_kernel && !span_is_empty(results))
        parser_error(parser, results, "a kernel returns nothing");
}

void parser_end_header(struct parser *parser, struct span name, struct span parameters) {
    struct declaration_state *state = &parser->declaration;
    state->function_name = name;
    state->function.name = parser_text(parser, name);
    state->function.parameters_span = parameters;
    state->function.parameter_count = state->parameters.count - state->function.result_count;
    state->function.header_span.end = parameters.end;
}

void parser_add_directive_value(struct parser *parser, uint64_t value) {
    struct directive *directive = &parser->declaration.directive;
    if (directive->value_count < COUNT_OF(directive->values))
        directive->values[directive->value_count++] =
            value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
}

void parser_add_directive(struct parser *parser, struct span name, struct span span) {
    struct declaration_state *state = &parser->declaration;
    state->directive.name = parser_text(parser, name);
    state->directive.span = span;
    VECTOR_PUSH(parser->work, &state->directives, state->directive);
    state->directive = (struct directive){0};
    state->function.header_span.end = span.end;
}

static struct function *keep_header(struct parser *parser, uint32_t symbol) {
    const struct declaration_state *state = &parser->declaration;
    struct function *function = arena_copy(parser->arena, &state->function, 1, sizeof *function);
    function->symbol = symbol;
    function->directive_count = state->directives.count;
    function->directives = arena_copy(parser->arena, state->directives.items,
                                      state->directives.count, sizeof(struct directive));
    function->body = (struct body){
        .module = parser->module,
        .symbols = arena_copy(parser->arena, state->parameters.items, state->parameters.count,
                              sizeof(struct symbol)),
        .symbol_count = state->parameters.count,
    };
    return function;
}

void parser_add_function(struct parser *parser, struct span ending, bool is_defined) {
    struct function *function = keep_header(parser, parser->draft.symbols.count);
    function->is_defined = is_defined;
    function->body_span = ending;
    if (parser->building) {
        function->index = parser->functions.count;
        VECTOR_PUSH(parser->arena, &parser->functions, function);
    }
    struct symbol symbol =
        parser_new_symbol(parser, SYMBOL_FUNCTION, parser->declaration.function_name);
    symbol.linkage = parser->declaration.function_linkage;
    symbol.function = function;
    scope_declare(parser, symbol);
    parser_add_statement(parser, STATEMENT_FUNCTION,
                         (struct span){function->header_span.start, ending.end});
}

void parser_add_call_prototype(struct parser *parser, struct span span) {
    const uint32_t label = parser->draft.symbols.count - 1;
    parser->draft.symbols.items[label].function = keep_header(parser, label);
    parser_add_statement(parser, STATEMENT_PROTOTYPE, span);
}
