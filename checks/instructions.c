/* Checks every instruction against the table. */
#include "analysis/legality.h"
#include "analysis/symbols.h"
#include "analysis/walk.h"
#include "base/limits.h"
#include "checks/checks.h"

/* A module newer than the table may have instructions that it lacks. Warns once for each name. */
static void warn_of_unknown(struct job *job, const struct module *module,
                            const struct statement *statement, struct table *seen) {
    uint32_t *slot = table_slot(job->arena, seen, statement->opcode->name);
    if (*slot != NO_INDEX)
        return;
    *slot = 0;
    const struct explanation why = opcode_explain(job->arena, statement->opcode);
    report_warning(job, place_in(module, statement->span), "unknown-instruction",
                   "%s; ptxas has the last word", why.message);
    if (why.meant)
        report_note(job, NOWHERE, "did you mean '%s'?", why.meant);
}

/* What --repair can respell. It is looked for at the first illegal instruction, and then read in
 * step with the others. */
struct repairable {
    const struct repair_trials *trials; /* NULL once they have been asked */
    statement_vector statements;
    uint32_t next;
};

static void offer_spelling(struct job *job, const struct module *module,
                           const struct statement *statement, struct repairable *own) {
    if (own->trials)
        *own = (struct repairable){.statements = own->trials->respellable(job, module)};
    if (own->next < own->statements.count && own->statements.items[own->next] == statement) {
        own->next++;
        repairs_offer(job, OPTION_REPAIR, NULL, "--repair writes this in a legal way");
    }
}

/* `repairable` is NULL if no repair is to be offered. */
static void report_doubtful(struct job *job, const struct function *function, struct table *unknown,
                            struct repairable *repairable) {
    for (uint32_t i = legality_next_formless(function, 0);
         i != NO_INDEX && job->errors <= LIMIT_DIAGNOSTICS;
         i = legality_next_formless(function, i + 1)) {
        const struct statement *statement = &function->body.statements[i];
        if (!instruction_is_legal(function, statement)) {
            legality_report(job, function, statement);
            if (repairable)
                offer_spelling(job, function->body.module, statement, repairable);
        } else if (statement_is(statement, OP_UNKNOWN) && job->warnings <= LIMIT_DIAGNOSTICS) {
            warn_of_unknown(job, function->body.module, statement, unknown);
        }
    }
}

void check_instructions(struct job *job, const struct screening *screening,
                        const struct repair_trials *trials) {
    const struct module *module = screening->module;
    struct table unknown = {0};
    struct repairable repairable = {.trials = trials};
    for (uint32_t i = 0; i < module->function_count; i++)
        if (screening->kept[i])
            report_doubtful(job, module->functions[i], &unknown, &repairable);
}

void check_reachable(struct job *job, const struct module *module, const struct symbol *kernel) {
    struct walk walk =
        walk_new(job->arena, module->top.symbol_count, use_graph_build(job->arena, module).uses);
    struct table unknown = {0};
    walk_from(&walk, kernel->canonical);
    for (uint32_t i = 0; i < walk.count; i++) {
        const struct symbol *symbol = &module->top.symbols[walk.nodes[i]];
        if (symbol->kind == SYMBOL_FUNCTION)
            report_doubtful(job, symbol->function, &unknown, NULL);
    }
}
