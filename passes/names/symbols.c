#include "passes/names/symbols.h"

#include "passes/name_patterns.h"
#include "passes/passes.h"

/* Each glob is tried on every name. */
#define FREE_GLOBS 256
#define LIMIT_GLOB_TRIES (UINT32_C(8) << 20)

/* Whether a glob of that option may match the symbol. Exact names are checked by the pass. */
static bool suits_option(const struct symbol *symbol, enum option_id id) {
    const struct function *function = symbol->kind == SYMBOL_FUNCTION ? symbol->function : NULL;
    const struct variable *variable = symbol_variable(symbol);
    if (variable && variable->from_range)
        return id == OPTION_KEEP;
    switch (id) {
    case OPTION_LAUNCH_BOUNDS:
    case OPTION_MAX_REGISTERS:
    case OPTION_ONLY:
        return function && function->is_defined && function->is_kernel;
    case OPTION_IN:
    case OPTION_ENTRY:
        return function && function->is_defined;
    case OPTION_LINKAGE:
        return (function || variable) && symbol_is_defined(symbol);
    case OPTION_STUB:
    case OPTION_KEEP:
    case OPTION_RENAME:
        return function || variable;
    default:
        return variable != NULL;
    }
}

index_vector symbols_of_glob(struct arena *arena, const struct module *module, enum option_id id,
                             const char *glob) {
    index_vector found = {0};
    struct arena *scratch = arena_child(arena);
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol->canonical == i && suits_option(symbol, id) &&
            name_matches(scratch, glob, symbol->name))
            VECTOR_PUSH(arena, &found, i);
    }
    arena_free(scratch);
    return found;
}

index_vector symbols_called(struct job *job, const struct module *module, enum option_id id,
                            const char *name) {
    index_vector found = {0};
    if (name_is_glob(name))
        found = symbols_of_glob(job->arena, module, id, name);
    if (found.count)
        pass_count_name(job, module, id, name, true);
    const struct symbol *symbol = found.count ? NULL : pass_find_symbol(job, module, id, name);
    if (symbol)
        VECTOR_PUSH(job->arena, &found, symbol->canonical);
    return found;
}

const struct option *option_for_symbol(struct job *job, const struct option *option,
                                       const struct symbol *symbol) {
    if (!option->name || !name_is_glob(option->name))
        return option;
    struct option *copy = arena_copy(job->arena, option, 1, sizeof *option);
    copy->name = text_copy(job->arena, symbol->name);
    return copy;
}

static bool has_too_many_globs(struct job *job, const struct module *module, enum option_id id) {
    const struct option_list options = options_all(job->options, id);
    uint32_t globs = 0;
    for (uint32_t i = 0; i < options.count; i++)
        globs +=
            name_is_glob(options.items[i].name ? options.items[i].name : options.items[i].text);
    if (globs <= FREE_GLOBS || (uint64_t)globs * module->top.symbol_count <= LIMIT_GLOB_TRIES)
        return false;
    report_error(job, place_of_file(module->source), "limit",
                 "--%s: %u globs on %u names are more than the limit of %u comparisons",
                 option_name(id), globs, module->top.symbol_count, LIMIT_GLOB_TRIES);
    report_note(job, NOWHERE, "give exact names, of which there may be any number");
    return true;
}

const struct option **symbols_named(struct job *job, const struct module *module,
                                    enum option_id id) {
    const struct option **chosen =
        NEW_ARRAY(job->arena, const struct option *, module->top.symbol_count);
    bool *is_exact = NEW_ARRAY(job->arena, bool, module->top.symbol_count);
    const struct option_list options = options_all(job->options, id);
    if (has_too_many_globs(job, module, id))
        return chosen;
    for (uint32_t i = 0; i < options.count; i++) {
        const struct option *option = &options.items[i];
        const char *name = option->name ? option->name : option->text;
        const index_vector found = symbols_called(job, module, id, name);
        for (uint32_t j = 0; j < found.count; j++) {
            const uint32_t index = found.items[j];
            if (is_exact[index] && name_is_glob(name))
                continue;
            is_exact[index] = !name_is_glob(name);
            chosen[index] = option_for_symbol(job, option, &module->top.symbols[index]);
        }
    }
    return chosen;
}

const bool *functions_chosen(struct job *job, const struct module *module) {
    if (!options_get(job->options, OPTION_IN))
        return NULL;
    const struct option **named = symbols_named(job, module, OPTION_IN);
    for (uint32_t i = 0; i < module->top.symbol_count; i++)
        if (named[i] && module->top.symbols[i].kind != SYMBOL_FUNCTION)
            report_error(job, place_in(module, module->top.symbols[i].span), "name",
                         "--in names '%s', which is not a function", named[i]->text);
    bool *chosen = NEW_ARRAY(job->arena, bool, module->function_count);
    for (uint32_t i = 0; i < module->function_count; i++)
        chosen[i] = named[function_symbol(module->functions[i])->canonical] != NULL;
    return chosen;
}
