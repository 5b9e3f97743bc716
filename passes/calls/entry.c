/* --entry: makes a .func a kernel. Any calls to it are then left to --entry-calls. */
#include "passes/names/symbols.h"
#include "passes/passes.h"

struct promotion {
    struct job *job;
    const struct module *module;
    struct editor *editor;
    const struct option **chosen;
    const struct body *user; /* whose uses are being visited; NULL outside a function */
};

static void refuse(const struct promotion *promotion, struct span span, struct text name,
                   const char *reason) {
    report_error(promotion->job, place_in(promotion->module, span), "entry",
                 "cannot make '%.*s' a kernel: %s", TEXT_ARGS(name), reason);
}

/* The address of a function, or of its parameter, means something else for a kernel. */
static void refuse_parameter_addresses(const struct promotion *promotion,
                                       const struct function *function) {
    const struct body *body = &function->body;
    for (const struct operand *each = body->operands; each < body->operands + body->operand_count;
         each++) {
        if (each->kind != OPERAND_LOCAL_SYMBOL || each->value >= function->parameter_count)
            continue;
        const struct statement *statement = operand_statement(body, each);
        if (!statement_is(statement, OP_LD) || opcode_has(statement->opcode, ".param::func"))
            refuse(promotion, operand_span(each), function->name,
                   "this is not a plain 'ld.param' of its parameter");
    }
}

static void refuse_use(void *context, uint32_t used, struct span use) {
    const struct promotion *promotion = context;
    const struct body *body = promotion->user;
    if (promotion->chosen[used] &&
        !(body && statement_is(body_statement_at(body, use.start), OP_CALL)))
        refuse(promotion, use, promotion->module->top.symbols[used].name,
               body ? "its address is taken" : "an initializer or an alias names it");
}

/* `.reg .b32 x` becomes a parameter, and a register that is loaded from it. */
static void convert_parameters(const struct promotion *promotion, const struct function *function) {
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        const struct symbol *symbol = &function_parameters(function)[i];
        const struct variable *variable = symbol->variable;
        if (variable_is_unsized(variable) || variable->type == TYPE_PRED ||
            (variable->space == SPACE_REG && variable->vector_length > 1))
            refuse(promotion, symbol->span, function->name, "no launch can pass this parameter");
        if (variable->space != SPACE_REG)
            continue;
        edit_replace(promotion->editor, variable->space_span, ".param");
        if (!function->is_defined)
            continue;
        const char *name =
            edit_fresh_name(promotion->editor, text_format(promotion->job->arena, "%.*s_param_%u",
                                                           TEXT_ARGS(function->name), i));
        edit_replace(promotion->editor, symbol->span, "%s%s", symbol->name.size ? "" : " ", name);
        if (!symbol->name.size || text_is(symbol->name, "_"))
            continue;
        edit_insert_at_top(promotion->editor, function, ".reg %s %.*s;\nld.param.b%u %.*s, [%s];",
                           type_name(variable->type), TEXT_ARGS(symbol->name),
                           type_bits(variable->type), TEXT_ARGS(symbol->name), name);
    }
}

static void promote(const struct promotion *promotion, const struct symbol *symbol) {
    const struct function *function = symbol->function;
    if (function->result_count)
        refuse(promotion, symbol->span, function->name, "a kernel returns nothing");
    /* Replaces everything up to the name, so that an empty list of results is removed too. */
    edit_replace(promotion->editor, (struct span){function->keyword_span.start, symbol->span.start},
                 "%s.entry ", symbol->linkage == LINKAGE_INTERNAL ? ".visible " : "");
    if (function_directive(function, ".noreturn"))
        edit_remove(promotion->editor, function_directive(function, ".noreturn")->span);
    refuse_parameter_addresses(promotion, function);
    convert_parameters(promotion, function);
    pass_explain(promotion->job, promotion->module, symbol->span, "'%.*s' becomes a kernel",
                 TEXT_ARGS(function->name));
}

void pass_entry(struct job *job, const struct module *module, struct editor *editor) {
    const struct body *top = &module->top;
    struct promotion promotion = {job, module, editor,
                                  .chosen = symbols_named(job, module, OPTION_ENTRY)};
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        const struct symbol *symbol = &top->symbols[i];
        if (!promotion.chosen[i])
            continue;
        if (symbol->kind != SYMBOL_FUNCTION || !symbol->function->is_defined)
            refuse(&promotion, symbol->span, symbol->name, "it is not a function with a body");
        else if (symbol->function->is_kernel)
            promotion.chosen[i] = NULL;
    }
    for (uint32_t i = 0; i < top->symbol_count && !job_failed(job); i++) {
        const struct symbol *symbol = &top->symbols[i];
        const bool has_body = symbol->kind == SYMBOL_FUNCTION && symbol->function->is_defined;
        promotion.user = has_body ? &symbol->function->body : NULL;
        symbol_visit_uses(module, symbol, refuse_use, &promotion);
        if (symbol->kind == SYMBOL_FUNCTION && promotion.chosen[symbol->canonical])
            promote(&promotion, symbol);
    }
}
