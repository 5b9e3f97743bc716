/* The check for what a module declares and nothing defines. */
#include "isa/externs.h"
#include "analysis/names.h"
#include "analysis/symbols.h"
#include "base/demangle.h"
#include "checks/checks.h"
#include "parser/load.h"

struct externs {
    struct job *job;
    const struct module *module;
    const struct repair_trials *trials;
    struct span *first_uses;  /* by module symbol; NULL until a function is found missing */
    struct table inner_names; /* those reported already */
    const struct renaming *fixes;
    /* By callee's name: 1 if the program goes on after some call to it, 0 if after none. */
    struct table goes_on;
    bool has_calls;
};

reporter *report_unlinked(const struct job *job) {
    return options_get(job->options, OPTION_REPAIR) ? report_error : report_warning;
}

static void note_use(void *first_uses, uint32_t used, struct span use) {
    struct span *first = (struct span *)first_uses + used;
    if (span_is_empty(*first))
        *first = use;
}

static struct span first_use(struct externs *externs, const struct symbol *symbol) {
    const struct body *top = &externs->module->top;
    if (!externs->first_uses) {
        externs->first_uses = NEW_ARRAY(externs->job->arena, struct span, top->symbol_count);
        for (uint32_t i = 0; i < top->symbol_count; i++)
            symbol_visit_uses(externs->module, &top->symbols[i], note_use, externs->first_uses);
    }
    return externs->first_uses[symbol->canonical];
}

/* Compilers put a trap or an exit after a call that cannot return. */
static bool ends_thread_after(const struct body *body, const struct statement *call) {
    const struct statement *next = call + 1, *end = body->statements + body->statement_count;
    while (next < end && next->kind != STATEMENT_INSTRUCTION)
        next++;
    return next < end && !next->guarded &&
           (statement_is(next, OP_TRAP) || statement_is(next, OP_EXIT));
}

static void note_calls(struct externs *externs) {
    const struct module *whole = module_load(externs->job, externs->job->arena, externs->module);
    for (uint32_t f = 0; f < whole->function_count; f++) {
        const struct body *body = &whole->functions[f]->body;
        for (uint32_t i = 0; body->call_count && i < body->statement_count; i++) {
            const struct statement *statement = &body->statements[i];
            const struct function *callee =
                statement_is(statement, OP_CALL) ? statement_call(body, statement).callee : NULL;
            if (!callee || callee->is_defined)
                continue;
            uint32_t *goes_on = table_slot(externs->job->arena, &externs->goes_on, callee->name);
            *goes_on = *goes_on == 1 || !ends_thread_after(body, statement);
        }
    }
}

/* Whether a trap can stand in for it. A name such as `should_abort` proves nothing by itself. */
static bool is_failure_handler(struct externs *externs, const struct symbol *symbol,
                               struct extern_origin origin) {
    if (function_directive(symbol->function, ".noreturn"))
        return true;
    if (origin.supplier != SUPPLIER_HANDLER)
        return false;
    if (!externs->has_calls)
        note_calls(externs);
    externs->has_calls = true;
    return table_get(&externs->goes_on, symbol->name) == 0 ||
           (!symbol->function->result_count &&
            extern_is_from_language_runtime(text_copy(externs->job->arena, symbol->name)));
}

static void advise(struct externs *externs, const struct symbol *symbol,
                   struct extern_origin origin, bool is_used) {
    struct job *job = externs->job;
    const char *name =
        name_after_fixing(job->arena, externs->module, &externs->fixes, symbol->name);
    struct builder quoted = {.arena = job->arena};
    builder_shell_word(&quoted, text_of(name));
    const char *word = builder_text(&quoted).data;
    if (symbol->function->is_kernel) {
        report_note(job, NOWHERE, "define it, or --link the module that does");
    } else if (is_used && externs->trials->builtins_have(job, symbol->name)) {
        repairs_offer(job, OPTION_BUILTINS, NULL, "--builtins supplies it");
    } else if (is_used && externs->trials->libdevice_has(job->arena, symbol->name)) {
        repairs_offer(job, OPTION_LIBDEVICE, NULL,
                      "--libdevice supplies it, from the CUDA toolkit");
    } else if (is_used && origin.supplier == SUPPLIER_LIBRARY) {
        report_note(job, NOWHERE, "%s", origin.advice);
    } else if (!is_used || is_failure_handler(externs, symbol, origin)) {
        repairs_offer(job, OPTION_STUB, name, "--stub %s gives it a body that traps", word);
    } else {
        report_note(job, NOWHERE,
                    "--link the module that defines it; or, if it never runs, --stub %s gives it a "
                    "body that traps",
                    word);
    }
}

static void check_function_symbol(struct externs *externs, const struct symbol *symbol,
                                  struct span use) {
    struct job *job = externs->job;
    const char *name = text_copy(job->arena, symbol->name);
    struct extern_origin origin = extern_origin(name);
    if (origin.supplier == SUPPLIER_DRIVER)
        return;
    struct place place = place_in(externs->module, symbol->span);
    if (symbol->linkage != LINKAGE_EXTERN)
        report_error(job, place, "unresolved-extern", "'%s' has no body, and is not .extern", name);
    else if (!span_is_empty(use))
        (extern_is_in_device_runtime(symbol->name) ? report_warning : report_unlinked(job))(
            job, place, "unresolved-extern",
            "'%s' is used but not defined, so this module cannot be loaded alone", name);
    else
        return;
    demangle_note(job, symbol->name);
    if (!span_is_empty(use))
        report_note(job, place_in(externs->module, use), "it is used here");
    advise(externs, symbol, origin, !span_is_empty(use));
}

/* Shared arrays without a size are dynamic memory, and global ones are check_spaces's concern. */
static void check_variable(const struct externs *externs, const struct symbol *symbol) {
    const struct variable *variable = symbol->variable;
    bool unsized = variable_is_unsized(variable);
    if (unsized && variable->space != SPACE_CONST)
        return;
    reporter *report = unsized ? report_unlinked(externs->job) : report_warning;
    report(externs->job, place_in(externs->module, symbol->span), "unresolved-extern",
           "'%.*s' is not defined, so %s", TEXT_ARGS(symbol->name),
           unsized ? "this module cannot be loaded alone"
                   : "ptxas gives it storage of its own unless it is linked");
    demangle_note(externs->job, symbol->name);
    if (variable->space == SPACE_GLOBAL)
        report_note(externs->job, NOWHERE,
                    "--link the module that defines it, or place it with --address %.*s=0xADDRESS",
                    TEXT_ARGS(symbol->name));
    else
        report_note(externs->job, NOWHERE, "--link the module that defines it");
}

/* Functions that only prototypes inside this body declare. */
static void check_inner_functions(struct externs *externs, const struct body *body) {
    struct arena *arena = externs->job->arena;
    struct span *uses = NULL; /* by symbol of the body */
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        if (!symbol_is_inner_function(body, symbol) ||
            table_get(&externs->inner_names, symbol->name) != NO_INDEX)
            continue;
        if (!uses) {
            uses = NEW_ARRAY(arena, struct span, body->symbol_count);
            for (uint32_t k = 0; k < body->operand_count; k++)
                if (body->operands[k].kind == OPERAND_LOCAL_SYMBOL)
                    note_use(uses, body->operands[k].value, operand_span(&body->operands[k]));
        }
        if (symbol->linkage != LINKAGE_EXTERN || !span_is_empty(uses[i]))
            *table_slot(arena, &externs->inner_names, symbol->name) = i;
        check_function_symbol(externs, symbol, uses[i]);
    }
}

void check_externs(struct job *job, const struct module *module,
                   const struct repair_trials *trials) {
    struct externs externs = {.job = job, .module = module, .trials = trials};
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol->canonical != i)
            continue;
        if (symbol_is_undefined_function(symbol))
            check_function_symbol(&externs, symbol, first_use(&externs, symbol));
        else if (symbol->kind == SYMBOL_VARIABLE && symbol->linkage == LINKAGE_EXTERN)
            check_variable(&externs, symbol);
    }
    for (uint32_t i = 0; i < module->function_count; i++)
        check_inner_functions(&externs, &module->functions[i]->body);
}
