/* Checks that every name is declared once, before its use. */
#include "analysis/names.h"
#include "analysis/symbols.h"
#include "checks/checks.h"
#include "parser/load.h"

/* Suggestions compare with every name in sight, so only the first faults get one. */
#define MOST_SUGGESTIONS 20

struct declaration_checker {
    struct job *job;
    const struct module *module;
    struct table late_names;
    uint32_t suggestions;
};

static void offer_names(struct nearest *nearest, const struct body *body) {
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        if (symbol->kind != SYMBOL_UNDECLARED &&
            !(symbol->kind == SYMBOL_VARIABLE && symbol->variable->range))
            nearest_offer(nearest, symbol->name);
    }
}

/* The declaration that the name would match, if it were long enough or in sight. */
static bool note_near_miss(const struct declaration_checker *checker, const struct body *body,
                           struct text name) {
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        const struct text stem = symbol->name;
        const uint32_t range = symbol->kind == SYMBOL_VARIABLE ? symbol->variable->range : 0;
        const struct place place = place_in(checker->module, symbol->span);
        uint64_t number = 0;
        if (symbol->kind == SYMBOL_UNDECLARED || stem.size > name.size ||
            !text_equal(stem, (struct text){name.data, range ? stem.size : name.size}) ||
            (range &&
             !text_to_u64((struct text){name.data + stem.size, name.size - stem.size}, &number)))
            continue;
        if (range && number >= range)
            report_note(checker->job, place, "this range ends at '%.*s%u'", TEXT_ARGS(stem),
                        range - 1);
        else
            report_note(checker->job, place, "this declaration comes later, or in another scope");
        return true;
    }
    return false;
}

static void report_undeclared(struct declaration_checker *checker, const struct body *body,
                              struct text name, struct span span) {
    report_error(checker->job, place_in(checker->module, span), "undeclared",
                 "'%.*s' is not declared", TEXT_ARGS(name));
    if (checker->suggestions++ >= MOST_SUGGESTIONS || note_near_miss(checker, body, name))
        return;
    struct nearest nearest = {.wanted = name};
    offer_names(&nearest, body);
    offer_names(&nearest, &checker->module->top);
    report_nearest(checker->job, &nearest);
}

static void check_order(struct declaration_checker *checker, const struct symbol *symbol,
                        struct span use) {
    /* A variable is not declared until its initializer has ended. */
    const bool is_own =
        symbol->kind == SYMBOL_VARIABLE && symbol->first_declared == symbol->span.start &&
        symbol->span.start < use.start && use.start < symbol->variable->declarator.end;
    if (symbol->first_declared < use.start && !is_own)
        return;
    uint32_t *seen = table_slot(checker->job->arena, &checker->late_names, symbol->name);
    if (*seen != NO_INDEX)
        return;
    *seen = 0;
    report_error(checker->job, place_in(checker->module, use), "undeclared",
                 is_own ? "'%.*s' is used in its own initializer"
                        : "'%.*s' is used before it is declared",
                 TEXT_ARGS(symbol->name));
    if (symbol->kind == SYMBOL_LABEL)
        return;
    report_note(checker->job, place_in(checker->module, symbol->span), "--repair %s",
                symbol->kind == SYMBOL_FUNCTION ? "puts a prototype of this before the use"
                : is_own                        ? "declares it .extern first"
                                                : "moves this before the use");
    report_repair(checker->job, option_name(OPTION_REPAIR), NULL);
}

static void check_type(const struct declaration_checker *checker, const struct symbol *symbol) {
    struct job *job = checker->job;
    const struct module *module = checker->module;
    const struct odd_type odd = odd_type_of(module, symbol->variable);
    if (!span_is_empty(odd.span)) {
        report_error(job, place_in(module, odd.span), "odd-width",
                     "'%.*s' has the type %.*s, which PTX lacks%s", TEXT_ARGS(symbol->name),
                     TEXT_ARGS(module_text(module, odd.span)),
                     symbol->variable->type == TYPE_PRED ? " outside registers" : "");
        repairs_offer(job, OPTION_REPAIR, NULL, "--repair makes it .%c%u", odd.letter, odd.wider);
    } else if (symbol->variable->type == TYPE_SAMPLERREF && module->header.sm &&
               !module->header.has_samplers) {
        report_error(job, place_in(module, symbol->variable->head), "directive",
                     "a .samplerref needs texmode_independent in the .target");
    } else if (symbol->variable->type == TYPE_NONE) {
        report_warning(job, place_in(module, symbol->variable->head), "unknown-type",
                       "'%.*s' has no known type; ptxas has the last word",
                       TEXT_ARGS(symbol->name));
    }
}

/* An array needs a size, unless it is .extern or the last parameter of a .func. */
static void check_size(const struct declaration_checker *checker, const struct symbol *symbol,
                       const struct function *owner) {
    const struct variable *variable = symbol->variable;
    if (!variable_is_unsized(variable) || variable->type == TYPE_NONE ||
        symbol->linkage == LINKAGE_EXTERN || !span_is_empty(variable->initializer) ||
        (variable->space == SPACE_PARAM &&
         !(owner && owner->is_kernel && symbol->statement == NO_INDEX)))
        return;
    report_error(checker->job, place_in(checker->module, variable->declarator), "unsized",
                 "'%.*s' has no size", TEXT_ARGS(symbol->name));
    report_note(checker->job, NOWHERE, "give it one%s",
                variable->space == SPACE_PARAM ? "" : ", or declare it .extern");
}

static void offer_separation(struct job *job, const struct function *function) {
    struct arena *arena = arena_child(job->arena);
    function = function_load(parser_for_bodies(arena, function->body.module), arena, function);
    if (snippets_separate(arena, &function->body)) {
        repairs_offer(job, OPTION_REPAIR, NULL,
                      "--repair gives each copy of a pasted snippet its own names");
    }
    arena_free(arena);
}

/* True if the body has a prototype of its own, which lets it call what comes later. */
static bool check_symbols(struct declaration_checker *checker, const struct body *body,
                          const struct function *owner) {
    bool has_prototype = false, has_offered = false;
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        has_prototype |= symbol->kind == SYMBOL_FUNCTION;
        if (symbol->kind == SYMBOL_UNDECLARED && !body->is_outline)
            report_undeclared(checker, body, symbol->name, symbol->span);
        if (symbol->kind == SYMBOL_VARIABLE) {
            check_type(checker, symbol);
            check_size(checker, symbol, owner);
        }
        if (symbol->clashes_with == NO_INDEX)
            continue;
        report_error(checker->job, place_in(checker->module, symbol->span), "duplicate",
                     "'%.*s' is declared twice in one scope", TEXT_ARGS(symbol->name));
        report_note(checker->job,
                    place_in(checker->module, body->symbols[symbol->clashes_with].span),
                    "the first declaration is here");
        if (owner && !has_offered)
            offer_separation(checker->job, owner);
        has_offered = true;
    }
    return has_prototype && owner;
}

/* `owner` is NULL for the top level. */
static void check_body(struct declaration_checker *checker, const struct function *owner) {
    const struct body *body = owner ? &owner->body : &checker->module->top;
    const struct symbol *module_symbols = checker->module->top.symbols;
    const bool has_prototype = check_symbols(checker, body, owner);
    for (uint32_t i = 0; i < body->module_use_count && !has_prototype; i++) {
        const struct operand *operand = &body->operands[body->module_uses[i]];
        /* A call to a kernel is a fault of its own, whose repairs supply the prototype. */
        const struct symbol *symbol = &module_symbols[operand->value];
        if (!(symbol->kind == SYMBOL_FUNCTION && symbol->function->is_kernel &&
              statement_is(operand_statement(body, operand), OP_CALL)))
            check_order(checker, symbol, operand_span(operand));
    }
    for (uint32_t i = 0; i < body->reference_count; i++) {
        const struct reference *reference = &body->references[i];
        if (reference->kind != REFERENCE_INITIALIZER || reference->local)
            continue;
        if (reference->symbol == NO_INDEX)
            report_undeclared(checker, body, module_text(checker->module, reference->name),
                              reference->name);
        else
            check_order(checker, &module_symbols[reference->symbol], reference->name);
    }
}

void check_declarations(struct job *job, const struct module *module) {
    struct declaration_checker checker = {.job = job, .module = module};
    check_body(&checker, NULL);
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        const struct directive *no_return = function_directive(function, ".noreturn");
        check_body(&checker, function);
        if (!function->is_kernel || !no_return)
            continue;
        report_error(job, place_in(module, no_return->span), "directive",
                     "a kernel cannot be .noreturn");
        repairs_offer(job, OPTION_REPAIR, NULL, "--repair removes it");
    }
    for (uint32_t i = 0; i < module->top.statement_count; i++)
        if (module->top.statements[i].kind == STATEMENT_OTHER)
            report_warning(job, place_in(module, module->top.statements[i].span),
                           "unknown-directive", "unknown directive; ptxas has the last word");
}
