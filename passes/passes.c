/* What every pass may need. */
#include "passes/passes.h"

#include "passes/match_counts.h"
#include "passes/name_patterns.h"
#include "passes/names/symbols.h"

static text_vector names_that_suit(struct job *job, const struct module *module,
                                   enum option_id option) {
    const index_vector found = symbols_of_glob(job->arena, module, option, "*");
    text_vector names = {0};
    for (uint32_t i = 0; i < found.count; i++)
        VECTOR_PUSH(job->arena, &names, module->top.symbols[found.items[i]].name);
    return names;
}

void pass_count_name(struct job *job, const struct module *module, enum option_id option,
                     const char *name, bool is_found) {
    const char *message = text_format(job->arena, "--%s names '%s', which no module declares",
                                      option_name(option), name);
    struct match_count *counter = match_count_add(job, message, is_found);
    if (!counter)
        return;
    counter->code = "name";
    counter->message = message;
    const struct nearest nearest =
        name_nearest(name, names_that_suit(job, module, option), &(struct table){0});
    if (nearest.best.size) {
        counter->note = text_format(job->arena, "did you mean '%.*s'?", TEXT_ARGS(nearest.best));
        counter->note_score = UINT32_MAX - (uint32_t)nearest.distance;
    }
}

const struct symbol *pass_find_symbol(struct job *job, const struct module *module,
                                      enum option_id option, const char *name) {
    const index_vector found =
        name_is_glob(name) ? symbols_of_glob(job->arena, module, option, name) : (index_vector){0};
    const struct symbol *symbols = module->top.symbols;
    if (found.count > 1) {
        report_error(job, place_of_file(module->source), "name",
                     "--%s needs one name, but '%s' matches %u, such as '%.*s' and '%.*s'",
                     option_name(option), name, found.count,
                     TEXT_ARGS(symbols[found.items[0]].name),
                     TEXT_ARGS(symbols[found.items[1]].name));
        return NULL;
    }
    const struct symbol *symbol =
        module_find(module, found.count ? symbols[found.items[0]].name : text_of(name));
    if (symbol && symbol->kind == SYMBOL_VARIABLE && symbol->variable->from_range) {
        report_error(job, place_in(module, symbol->variable->declarator), "name",
                     "--%s cannot change '%s' alone, since it is one of a range",
                     option_name(option), name);
        report_note(job, NOWHERE, "declare it by itself");
        return NULL;
    }
    if (pass_context(job)->defers_match_counts)
        pass_count_name(job, module, option, name, symbol != NULL);
    if (symbol || pass_context(job)->defers_match_counts ||
        options_get(job->options, OPTION_IF_PRESENT))
        return symbol;
    report_error(job, place_of_file(module->source), "name",
                 name_is_glob(name) ? "--%s names '%s', which matches nothing that it can apply to"
                                    : "--%s names '%s', which this module does not declare",
                 option_name(option), name);
    if (!job->muted)
        report_nearest_names(job, name, names_that_suit(job, module, option));
    return NULL;
}

void pass_note_cleaned_bytes(struct job *job, const struct module *module) {
    for (uint32_t i = 0; i < module->byte_fault_count; i++)
        report_remark(job, place_of_file(module->source), "bytes",
                      "cleaned %s, which ptxas refuses", module->byte_faults[i].what);
}

bool pass_explain(struct job *job, const struct module *module, struct span span,
                  const char *format, ...) {
    if (!options_get(job->options, OPTION_EXPLAIN))
        return false;
    va_list arguments;
    va_start(arguments, format);
    const char *reason = text_vformat(job->arena, format, arguments);
    va_end(arguments);
    report_remark(job, place_in(module, span), "explain", "%s (pass '%s')", reason,
                  pass_context(job)->running);
    return true;
}
