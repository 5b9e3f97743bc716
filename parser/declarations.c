/* Declarations of variables, parameters and labels. */
#include "parser/state.h"

struct symbol parser_new_symbol(const struct parser *parser, enum symbol_kind kind,
                                struct span name) {
    return (struct symbol){.name = parser_text(parser, name),
                           .span = name,
                           .statement = parser->draft.statements.count,
                           .first_declared = name.start,
                           .clashes_with = NO_INDEX,
                           .kind = kind};
}

void parser_begin_declaration(struct parser *parser, struct span linkage) {
    struct declaration_state *state = &parser->declaration;
    state->linkage =
        span_is_empty(linkage) ? LINKAGE_INTERNAL : linkage_named(parser_text(parser, linkage));
    state->variable = (struct variable){.vector_length = 1,
                                        .linkage_span = linkage,
                                        .first_reference = parser->draft.references.count};
    state->dimensions.count = 0;
}

void parser_qualify_space(struct parser *parser, struct span word) {
    struct variable *variable = &parser->declaration.variable;
    const struct text text = parser_text(parser, word);
    const enum space space = text.data[text.size - 1] == ']' ? SPACE_CONST : space_named(text);
    if (!span_is_empty(variable->pointer_span)) {
        variable->pointer_space = space;
        variable->pointer_span.end = word.end;
    } else if (variable->space != SPACE_GENERIC) {
        parser_error(parser, word, "a declaration has only one state space");
    } else {
        variable->space = space;
        variable->space_span = word;
    }
}

void parser_qualify_word(struct parser *parser, struct span word) {
    struct variable *variable = &parser->declaration.variable;
    const struct text text = parser_text(parser, word);
    const enum type type = type_named(text);
    if (type != TYPE_NONE)
        variable->type = type;
    else if (vector_length_named(text))
        variable->vector_length = vector_length_named(text);
    else if (text_is(text, ".managed"))
        variable->managed = true;
    else if (space_named(text) != SPACE_GENERIC)
        parser_qualify_space(parser, word);
}

void parser_qualify_align(struct parser *parser, uint64_t align, struct span span) {
    struct variable *variable = &parser->declaration.variable;
    if (align == 0 || align > INT32_MAX || (align & (align - 1)) != 0) {
        parser_error(parser, span, "an alignment must be a power of two below 2^31");
    } else if (span_is_empty(variable->pointer_span)) {
        variable->align = (uint32_t)align;
    } else {
        variable->pointer_span.end = span.end;
    }
}

void parser_end_qualifiers(struct parser *parser, struct span qualifiers) {
    struct variable *variable = &parser->declaration.variable;
    variable->head = qualifiers;
    if (!span_is_empty(variable->linkage_span))
        variable->head.start = variable->linkage_span.start;
    if (variable->space == SPACE_GENERIC)
        parser_error(parser, qualifiers, "this declaration names no state space");
}

void parser_add_dimension(struct parser *parser, uint64_t size) {
    VECTOR_PUSH(parser->work, &parser->declaration.dimensions, size);
}

static uint64_t size_of(struct parser *parser, const struct variable *variable) {
    uint64_t size = (uint64_t)type_size(variable->type) * variable->vector_length;
    for (uint32_t i = 0; i < variable->rank; i++) {
        if (__builtin_mul_overflow(size, variable->dimensions[i], &size) ||
            size > LIMIT_VARIABLE_BYTES) {
            parser_over_limit(parser, variable->declarator, "bytes in one variable",
                              LIMIT_VARIABLE_BYTES);
            return 0;
        }
    }
    return size;
}

/* Completes the variable from the qualifiers and dimensions that were read. */
static struct symbol make_variable(struct parser *parser, struct span name, struct span declarator,
                                   struct variable **made) {
    struct declaration_state *state = &parser->declaration;
    if (state->variable.type == TYPE_NONE) {
        const char *dotted =
            text_format(parser->scratch, ".%.*s", TEXT_ARGS(parser_text(parser, name)));
        if (type_named(text_of(dotted)) != TYPE_NONE)
            parser_error(parser, name, "a type starts with a dot: '%s'", dotted);
    }
    struct variable *variable = arena_copy(parser->arena, &state->variable, 1, sizeof *variable);
    variable->declarator = declarator;
    variable->rank = state->dimensions.count;
    variable->dimensions =
        arena_copy(parser->arena, state->dimensions.items, variable->rank, sizeof(uint64_t));
    variable->size = size_of(parser, variable);
    variable->reference_count = parser->draft.references.count - variable->first_reference;
    state->variable.first_reference = parser->draft.references.count;
    state->dimensions.count = 0;

    struct symbol symbol = parser_new_symbol(parser, SYMBOL_VARIABLE, name);
    symbol.linkage = state->linkage;
    symbol.variable = *made = variable;
    return symbol;
}

void parser_add_variable(struct parser *parser, struct span name, struct span initializer,
                         struct span declarator) {
    struct declaration_state *state = &parser->declaration;
    if (state->dimensions.count && state->dimensions.items[0] == 0 && !span_is_empty(initializer) &&
        parser->lexer.text[initializer.start] == '{')
        state->dimensions.items[0] = parser->tokens.data_items;
    struct variable *variable;
    const struct symbol symbol = make_variable(parser, name, declarator, &variable);
    variable->initializer = initializer;
    scope_declare(parser, symbol);
}

/* Limits how much text the names of a range such as `label<1000000>` expand to. Each function gets
 * an equal share of the limit, so that the outcome does not depend on the order of threads. */
bool parser_may_expand_range(struct parser *parser, struct span stem, uint64_t count,
                             struct span whole) {
    const uint64_t text_bytes = parser->building ? parser->lexer.limit : parser->scope.near_limit;
    const uint64_t room = LIMIT_RANGE_GROWTH * text_bytes +
                          LIMIT_RANGE_BYTES / ((uint64_t)parser->module->function_count + 1);
    parser->declaration.range_bytes += count * (stem.end - stem.start + sizeof "999");
    if (parser->declaration.range_bytes > room)
        parser_over_limit(parser, whole, "bytes in the names that these ranges stand for", room);
    return parser->declaration.range_bytes <= room;
}

void parser_add_range(struct parser *parser, struct span stem, uint64_t count,
                      struct span declarator) {
    struct variable *variable;
    struct symbol symbol = make_variable(parser, stem, declarator, &variable);
    uint32_t *expanded = &parser->declaration.range_variables;
    if (variable->space == SPACE_REG && !parser->building) {
        variable->range = count > LIMIT_REGISTERS ? LIMIT_REGISTERS + 1 : (uint32_t)count;
        if (count)
            scope_declare(parser, symbol);
    } else if (count > LIMIT_RANGE_VARIABLES - *expanded) {
        parser_over_limit(parser, declarator, "variables declared as ranges",
                          LIMIT_RANGE_VARIABLES);
    } else if (parser_may_expand_range(parser, stem, count, declarator)) {
        variable->from_range = true;
        *expanded += (uint32_t)count;
        for (uint32_t i = 0; i < count; i++) {
            symbol.name = text_of(
                text_format(parser->arena, "%.*s%u", TEXT_ARGS(parser_text(parser, stem)), i));
            scope_declare(parser, symbol);
        }
    }
}

void parser_add_parameter(struct parser *parser, struct span name, struct span declarator) {
    struct variable *variable;
    struct symbol symbol = make_variable(parser, name, declarator, &variable);
    if (variable->space != SPACE_PARAM && variable->space != SPACE_REG)
        parser_error(parser, variable->head, "a parameter must be '.param' or '.reg'");
    symbol.statement = NO_INDEX;
    symbol.canonical = parser->declaration.parameters.count;
    VECTOR_PUSH(parser->work, &parser->declaration.parameters, symbol);
}

void parser_add_label(struct parser *parser, struct span name) {
    scope_declare(parser, parser_new_symbol(parser, SYMBOL_LABEL, name));
}
