#include "commands/search/search.h"

#include "analysis/legality.h"
#include "base/json.h"
#include "lexer/lexer.h"
#include "parser/constants.h"
#include "parser/parser.h"

#include <inttypes.h>

static void start_line(struct listing *listing, struct span span) {
    VECTOR_PUSH(listing->text.arena, &listing->lines,
                (struct listed_line){span, listing->uses.count});
}

static void use_name(struct listing *listing, uint32_t name) {
    VECTOR_PUSH(listing->text.arena, &listing->uses, name);
}

/* The tokens of `span`, in which `count` symbols of `body` from `first` on are declared. */
static void list_tokens(struct listing *listing, struct span span, const struct body *body,
                        uint32_t first, uint32_t count) {
    struct lexer lexer = lexer_over(listing->module->source, span);
    struct span token;
    for (int kind; (kind = lexer_next(&lexer, &token)) != TOKEN_END;) {
        const struct text text = module_text(listing->module, token);
        for (; count && body->symbols[first].span.start < token.start; count--)
            first++;
        if (count && body->symbols[first].span.start == token.start && kind == TOKEN_WORD) {
            use_name(listing, first);
            builder_puts(&listing->text, "$");
        } else if (kind >= TOKEN_INTEGER && kind <= TOKEN_DECIMAL) {
            const struct constant number = constant_of_token(kind, text);
            builder_printf(&listing->text, "%d:%" PRIx64 "%s", number.kind, number.bits,
                           number.is_unsigned ? "U" : "");
        } else if (kind == TOKEN_STRING) {
            json_text(&(struct json){.out = &listing->text}, NULL, text);
        } else {
            builder_append(&listing->text, text);
        }
        builder_puts(&listing->text, " ");
    }
}

/* A variable's scalars are listed by their values, so that `-1` equals `0xff` in a .u8. */
struct initializer_listing {
    struct listing *listing;
    enum type type;
};

static void list_value(void *context, const struct initial_value *value) {
    const struct initializer_listing *own = context;
    const struct constant constant = {value->bits, (uint8_t)value->kind, false};
    if (value->reference)
        list_tokens(own->listing, value->reference->span, NULL, 0, 0);
    else
        builder_printf(&own->listing->text, "%" PRIx64 " ",
                       constant_in_type(constant, own->type).bits);
}

static void list_variable(struct listing *listing, const struct variable *variable) {
    const struct span initializer = variable->initializer;
    const bool has_values =
        !span_is_empty(initializer) && type_class(variable->type) != CLASS_OPAQUE;
    list_tokens(listing, variable->head, NULL, 0, 0);
    list_tokens(listing,
                (struct span){variable->declarator.start,
                              has_values ? initializer.start : variable->declarator.end},
                NULL, 0, 0);
    builder_printf(&listing->text, "%" PRIu64 " bytes ", variable->size);
    if (has_values)
        parse_initializer(listing->text.arena, &listing->module->top, variable, list_value,
                          &(struct initializer_listing){listing, variable->type});
    builder_puts(&listing->text, "\n");
}

static void list_name(struct listing *listing, const struct body *body,
                      const struct operand *operand) {
    const struct symbol *symbol = operand_symbol(body, operand);
    const bool is_private = symbol && operand->kind != OPERAND_MODULE_SYMBOL &&
                            symbol->kind != SYMBOL_UNDECLARED && symbol->kind != SYMBOL_FUNCTION;
    struct builder *text = &listing->text;
    builder_puts(text, operand->flags & OPERAND_NOT     ? "!"
                       : operand->flags & OPERAND_MINUS ? "-"
                                                        : "");
    if (!is_private) {
        builder_append(text, module_text(body->module, operand_name_span(body, operand)));
        return;
    }
    const struct variable *variable = symbol_variable(symbol);
    use_name(listing, variable && variable->range && operand->kind == OPERAND_REGISTER
                          ? body->symbol_count + operand->value
                          : (uint32_t)(symbol - body->symbols));
    builder_repeat(text, '$', variable ? variable->vector_length : 1);
    builder_puts(text, variable ? type_name(variable->type) : "");
}

/* Small integers and 0f constants have the same value in every type. */
static uint64_t value_of(const struct listing *listing, const struct body *body,
                         const struct operand *operand) {
    const struct constant constant = constant_of_operand(body, operand);
    if (!listing->function || constant.kind == OPERAND_F32 || constant.bits <= INT8_MAX)
        return constant.bits;
    return constant_in_type(
               constant, operand_type(listing->function, operand_statement(body, operand), operand))
        .bits;
}

static void list_operand(struct listing *listing, const struct body *body,
                         const struct operand *operand) {
    struct builder *text = &listing->text;
    builder_puts(text, " ");
    if (operand_is_constant(operand)) {
        builder_printf(text, "%" PRIx64, value_of(listing, body, operand));
    } else if (operand_is_compound(operand)) {
        uint32_t count = operand_count(operand);
        /* [a+0] is [a]. */
        if (operand->kind == OPERAND_ADDRESS && operand_location(body, operand).offset == 0)
            count = 1;
        builder_repeat(text, (char)('A' + operand->kind), 1);
        builder_puts(text, "(");
        for (uint32_t i = 0; i < count; i++)
            list_operand(listing, body, &operand_items(operand)[i]);
        builder_puts(text, ")");
    } else {
        list_name(listing, body, operand);
    }
    builder_append(text, operand_suffix(body, operand));
}

static bool is_listed(const struct body *body, const struct statement *statement,
                      const bool *is_used) {
    switch (statement->kind) {
    case STATEMENT_LABEL:
        return is_used && is_used[statement->symbol];
    case STATEMENT_VARIABLES:
        return is_used && statement->symbol_count &&
               body->symbols[statement->symbol].variable->space != SPACE_REG;
    case STATEMENT_FUNCTION:
        return is_used != NULL;
    case STATEMENT_OPEN:
    case STATEMENT_CLOSE:
    case STATEMENT_FILE:
    case STATEMENT_LOC:
    case STATEMENT_SECTION:
    case STATEMENT_DWARF:
    case STATEMENT_TARGET:
        return false;
    default:
        return true;
    }
}

/* `is_used` says which symbols of a function its code names; it is NULL for the module's level. */
static void list_statements(struct listing *listing, const struct body *body, const bool *is_used) {
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (!is_listed(body, statement, is_used))
            continue;
        start_line(listing, statement->span);
        if (statement->guarded)
            list_operand(listing, body, statement_guard(statement));
        if (statement->kind == STATEMENT_INSTRUCTION)
            builder_append(&listing->text, statement->opcode->spelling);
        else if (statement->operand_count && statement->symbol_count)
            use_name(listing, statement->symbol);
        else if (!statement->operand_count)
            list_tokens(listing, statement->span, body, statement->symbol,
                        statement->kind == STATEMENT_FUNCTION ? 0 : statement->symbol_count);
        for (uint32_t j = 0; j < statement->operand_count; j++)
            list_operand(listing, body, &statement->operands[j]);
        builder_puts(&listing->text, "\n");
    }
}

static void list_function(struct listing *listing, const struct function *function) {
    const struct body *body = &function->body;
    listing->function = function;
    listing->name_count = body->symbol_count + body->register_count;
    start_line(listing, function->header_span);
    list_tokens(listing, function->header_span, body, 0,
                function->result_count + function->parameter_count);
    builder_puts(&listing->text, function->is_defined ? "{\n" : ";\n");
    list_statements(listing, body, body_named_symbols(listing->text.arena, body));
}

static void list_header(struct listing *listing) {
    const struct module *module = listing->module;
    for (uint32_t i = 0; i < module->header.target_count; i++) {
        const struct span word = module->header.targets[i];
        if (text_is(module_text(module, word), "debug"))
            continue;
        start_line(listing, word);
        builder_printf(&listing->text, "%.*s\n", TEXT_ARGS(module_text(module, word)));
    }
    list_statements(listing, &module->top, NULL);
}

struct listing listing_of_symbol(struct arena *arena, const struct module *module,
                                 const struct symbol *symbol) {
    struct listing listing = {.module = module, .text = {.arena = arena}};
    if (!symbol) {
        list_header(&listing);
    } else if (symbol->kind == SYMBOL_FUNCTION) {
        list_function(&listing, symbol->function);
    } else {
        const struct variable *variable = symbol->variable;
        const bool is_first = module->top.statements[symbol->statement].symbol == symbol->canonical;
        start_line(&listing, (struct span){is_first ? variable->head.start : symbol->span.start,
                                           variable->declarator.end});
        list_variable(&listing, variable);
    }
    /* One more, so that each line's uses end where the next one's start. */
    start_line(&listing, (struct span){0});
    listing.lines.count--;
    return listing;
}
