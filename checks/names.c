/* Names that ptxas refuses, and declarations of one name that disagree about its linkage. */
#include "analysis/names.h"
#include "analysis/symbols.h"
#include "checks/checks.h"

void check_names(struct job *job, const struct module *module) {
    struct renaming renaming = renaming_of_illegal_names(job->arena, module);
    for (uint32_t i = 0; i < renaming.names.count; i++) {
        const struct new_name *name = &renaming.names.items[i];
        report_error(job, place_in(module, name->span), "illegal-name", "'%.*s' is %s",
                     TEXT_ARGS(name->from),
                     name_is_well_formed(name->from) ? "a name that ptxas keeps for itself"
                                                     : "not a legal name in PTX");
        repairs_offer(job, OPTION_FIX_NAMES, NULL, "--fix-names renames it to '%s'", name->to);
    }
}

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
                    symbol_linkage_word(linkage == LINKAGE_EXTERN ? LINKAGE_VISIBLE : linkage));
    repairs_offer(job, OPTION_LINKAGE, value, "--linkage %s makes them agree", value);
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
