/* Every declaration of a function must have the same linkage. */
#include "analysis/names.h"
#include "analysis/symbols.h"
#include "checks/checks.h"

static void report_disagreement(struct job *job, const struct module *module,
                                const struct symbol *first, const struct symbol *later,
                                const struct renaming **fixes) {
    report_error(job, place_in(module, later->span), "linkage",
                 "'%.*s' is declared with two linkages, which ptxas refuses",
                 TEXT_ARGS(later->name));
    report_note(job, place_in(module, first->span), "the first declaration is here");
    const struct symbol *definition = &module->top.symbols[later->canonical];
    if (!definition->function->is_defined) {
        report_note(job, NOWHERE, "make them agree");
        return;
    }
    /* A definition without a linkage takes its prototype's. */
    enum linkage linkage = definition->linkage;
    if (linkage == LINKAGE_INTERNAL && first->linkage != LINKAGE_EXTERN)
        linkage = first->linkage;
    const char *value =
        text_format(job->arena, "%s=%s", name_after_fixing(job->arena, module, fixes, later->name),
                    linkage_word(linkage == LINKAGE_EXTERN ? LINKAGE_VISIBLE : linkage));
    report_note(job, NOWHERE, "--linkage %s makes them agree", value);
    report_repair(job, option_name(OPTION_LINKAGE), value);
}

/* Joining two files leaves one's .extern prototype ahead of the other's definition. */
void check_linkage(struct job *job, const struct module *module) {
    const struct body *top = &module->top;
    const struct symbol **firsts = NEW_ARRAY(job->arena, const struct symbol *, top->symbol_count);
    const struct renaming *fixes = NULL;
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        const struct symbol *symbol = &top->symbols[i];
        if (symbol->kind != SYMBOL_FUNCTION || symbol->clashes_with != NO_INDEX)
            continue;
        const struct symbol *first = firsts[symbol->canonical];
        if (!first)
            firsts[symbol->canonical] = symbol;
        else if (symbol->linkage != first->linkage &&
                 (symbol->linkage != LINKAGE_INTERNAL ||
                  (first->linkage == LINKAGE_EXTERN && symbol->function->is_defined)))
            report_disagreement(job, module, first, symbol, &fixes);
    }
}
