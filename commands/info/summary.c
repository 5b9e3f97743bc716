#include "commands/info/summary.h"

#include "analysis/cfg.h"
#include "isa/externs.h"
#include "passes/names/symbols.h"

#include <inttypes.h>
#include <stdlib.h>

/* Who names whom, over canonical module symbols. */
struct summarizer {
    struct arena *arena;
    const struct module *module;
    edge_vector edges;
    uint32_t user;   /* whose edges are being added */
    uint32_t *marks; /* by symbol: who met it last, so that nothing is counted twice */
    struct adjacency uses, users;
    uint32_t *leads; /* by symbol: where to look for the shared memory it reaches, or NO_INDEX */
};

static bool is_shared_variable(const struct symbol *symbol) {
    return symbol->kind == SYMBOL_VARIABLE && symbol->variable->space == SPACE_SHARED;
}

static bool is_kernel(const struct symbol *symbol) {
    return symbol->kind == SYMBOL_FUNCTION && symbol->function->is_kernel;
}

/* False if `used` already has that mark. */
static bool mark(struct summarizer *survey, uint32_t used, uint32_t value) {
    const bool is_new = survey->marks[used] != value + 1;
    survey->marks[used] = value + 1;
    return is_new;
}

static void add_use(void *context, uint32_t used, struct span use) {
    struct summarizer *survey = context;
    (void)use;
    if (mark(survey, used, survey->user))
        VECTOR_PUSH(survey->arena, &survey->edges, (struct edge){survey->user, used});
}

static bool owns_shared_memory(const struct symbol *symbol) {
    if (symbol->kind != SYMBOL_FUNCTION || is_kernel(symbol))
        return is_shared_variable(symbol);
    const struct body *body = &symbol->function->body;
    for (uint32_t i = 0; i < body->symbol_count; i++)
        if (is_shared_variable(&body->symbols[i]))
            return true;
    return false;
}

/* The one symbol through which `user` reaches shared memory, or NO_INDEX if there are several. */
static uint32_t only_lead(const struct summarizer *survey, uint32_t user) {
    uint32_t only = NO_INDEX;
    for (uint32_t i = survey->uses.first[user]; i < survey->uses.first[user + 1]; i++) {
        const uint32_t lead = survey->leads[survey->uses.nodes[i]];
        if (lead != NO_INDEX && only != NO_INDEX && lead != only)
            return NO_INDEX;
        only = lead != NO_INDEX ? lead : only;
    }
    return only;
}

/* Keeps each kernel's search to the symbols that matter, and skips chains of mere callers. Another
 * kernel that it names is launched, with memory of its own, so that leads nowhere. */
static void spread_leads(struct summarizer *survey) {
    const struct body *top = &survey->module->top;
    index_vector order = {0};
    for (uint32_t i = 0; i < top->symbol_count; i++)
        if (survey->leads[i] != NO_INDEX)
            VECTOR_PUSH(survey->arena, &order, i);
    const uint32_t owner_count = order.count;
    for (uint32_t next = 0; next < order.count; next++) {
        const uint32_t used = order.items[next];
        for (uint32_t i = survey->users.first[used]; i < survey->users.first[used + 1]; i++) {
            const uint32_t user = survey->users.nodes[i];
            if (survey->leads[user] != NO_INDEX || is_kernel(&top->symbols[user]))
                continue;
            survey->leads[user] = user;
            VECTOR_PUSH(survey->arena, &order, user);
        }
    }
    for (uint32_t next = owner_count; next < order.count; next++) {
        const uint32_t only = only_lead(survey, order.items[next]);
        if (only != NO_INDEX)
            survey->leads[order.items[next]] = only;
    }
}

static struct summarizer survey_module(struct arena *arena, const struct module *module) {
    const uint32_t count = module->top.symbol_count;
    struct summarizer survey = {.arena = arena,
                                .module = module,
                                .marks = NEW_ARRAY(arena, uint32_t, count),
                                .leads = no_indices(arena, count)};
    for (uint32_t i = 0; i < count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol->canonical != i)
            continue;
        survey.user = i;
        symbol_visit_uses(module, symbol, add_use, &survey);
        if (owns_shared_memory(symbol))
            survey.leads[i] = i;
    }
    survey.uses = adjacency_build(arena, count, &survey.edges, false);
    survey.users = adjacency_build(arena, count, &survey.edges, true);
    survey.marks = NEW_ARRAY(arena, uint32_t, count);
    spread_leads(&survey);
    return survey;
}

/* ---- Shared memory ---- */

static int compare_indices(const void *a, const void *b) {
    const uint32_t x = *(const uint32_t *)a;
    const uint32_t y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

/* In the order of the file. */
static void find_reached(struct summarizer *survey, uint32_t kernel, index_vector *reached) {
    reached->count = 0;
    VECTOR_PUSH(survey->arena, reached, kernel);
    for (uint32_t next = 0; next < reached->count; next++) {
        const uint32_t user = reached->items[next];
        for (uint32_t i = survey->uses.first[user]; i < survey->uses.first[user + 1]; i++) {
            const uint32_t used = survey->leads[survey->uses.nodes[i]];
            if (used != NO_INDEX && mark(survey, used, kernel))
                VECTOR_PUSH(survey->arena, reached, used);
        }
    }
    qsort(reached->items, reached->count, sizeof *reached->items, compare_indices);
}

static void count_if_shared(struct arena *arena, struct kernel_summary *kernel,
                            const struct symbol *symbol) {
    if (!is_shared_variable(symbol))
        return;
    if (variable_is_unsized(symbol->variable)) {
        VECTOR_PUSH(arena, &kernel->dynamic_shared, symbol->name);
        return;
    }
    const uint32_t alignment = variable_alignment(symbol->variable);
    const uint64_t excess = alignment > 0 ? kernel->static_shared_bytes % alignment : 0;
    kernel->static_shared_bytes += (excess > 0 ? alignment - excess : 0) + symbol->variable->size;
}

static struct kernel_summary summarize_kernel(struct summarizer *survey, uint32_t index,
                                              index_vector *reached) {
    const struct symbol *symbols = survey->module->top.symbols;
    struct kernel_summary kernel = {.function = symbols[index].function};
    kernel.layout = kernel_layout(survey->arena, kernel.function);
    find_reached(survey, index, reached);
    for (uint32_t i = 0; i < reached->count; i++) {
        const struct symbol *symbol = &symbols[reached->items[i]];
        count_if_shared(survey->arena, &kernel, symbol);
        if (symbol->kind != SYMBOL_FUNCTION)
            continue;
        for (uint32_t k = 0; k < symbol->function->body.symbol_count; k++)
            count_if_shared(survey->arena, &kernel, &symbol->function->body.symbols[k]);
    }
    return kernel;
}

/* ---- The module ---- */

/* What kind of thing another module must supply, or NULL if nothing is missing. */
static const char *unresolved_kind(struct arena *arena, const struct symbol *symbol) {
    if (symbol->kind == SYMBOL_VARIABLE) {
        const bool is_dynamic = is_shared_variable(symbol) && variable_is_unsized(symbol->variable);
        return symbol->linkage == LINKAGE_EXTERN && !is_dynamic ? "variable" : NULL;
    }
    if (!symbol_is_undefined_function(symbol) ||
        extern_origin(text_copy(arena, symbol->name)).supplier == SUPPLIER_DRIVER)
        return NULL;
    return is_kernel(symbol) ? "kernel" : "function";
}

static struct extern_summary summarize_extern(const struct summarizer *survey, uint32_t index,
                                              const char *kind) {
    const struct symbol *symbols = survey->module->top.symbols;
    struct extern_summary summary = {.symbol = &symbols[index], .kind = kind};
    for (uint32_t i = survey->users.first[index]; i < survey->users.first[index + 1]; i++)
        VECTOR_PUSH(survey->arena, &summary.users, symbols[survey->users.nodes[i]].name);
    return summary;
}

/* Adds the externs that only prototypes inside this function declare. `listed` finds them again. */
static void add_inner_externs(struct arena *arena, struct summary *summary, struct table *listed,
                              const struct function *function) {
    const struct body *body = &function->body;
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        const char *kind =
            symbol_is_inner_function(body, symbol) ? unresolved_kind(arena, symbol) : NULL;
        if (!kind)
            continue;
        uint32_t *index = table_slot(arena, listed, symbol->name);
        if (*index >= summary->externs.count) {
            *index = summary->externs.count;
            VECTOR_PUSH(arena, &summary->externs,
                        (struct extern_summary){.symbol = symbol, .kind = kind});
        }
        text_vector *users = &summary->externs.items[*index].users;
        if (users->count == 0 || !text_equal(users->items[users->count - 1], function->name))
            VECTOR_PUSH(arena, users, function->name);
    }
}

struct summary summarize(struct arena *arena, const struct module *module) {
    struct summarizer survey = survey_module(arena, module);
    struct summary summary = {.module = module};
    index_vector reached = {0};
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol->canonical != i)
            continue;
        const char *kind = unresolved_kind(arena, symbol);
        if (kind)
            VECTOR_PUSH(arena, &summary.externs, summarize_extern(&survey, i, kind));
        else if (is_kernel(symbol) && symbol->function->is_defined)
            VECTOR_PUSH(arena, &summary.kernels, summarize_kernel(&survey, i, &reached));
        if (symbol->kind == SYMBOL_VARIABLE)
            VECTOR_PUSH(arena, &summary.variables, symbol);
    }
    struct table listed = {0};
    for (uint32_t i = 0; i < module->function_count; i++)
        add_inner_externs(arena, &summary, &listed, module->functions[i]);
    return summary;
}

/* ---- Words that the table and the JSON share ---- */

const char *element_word(struct arena *arena, enum type type, uint32_t vector_length) {
    const char *name = type == TYPE_NONE ? "unknown" : type_name(type) + 1;
    return vector_length > 1 ? text_format(arena, "v%" PRIu32 ".%s", vector_length, name) : name;
}

const char *parameter_element_word(struct arena *arena, const struct parameter *parameter) {
    return element_word(arena, parameter->type,
                        parameter->symbol ? parameter->symbol->variable->vector_length : 1);
}

const char *pointer_word(const struct parameter *parameter) {
    if (!parameter->symbol || span_is_empty(parameter->symbol->variable->pointer_span))
        return NULL;
    const enum space space = parameter->symbol->variable->pointer_space;
    return space == SPACE_GENERIC ? "generic" : space_name(space) + 1;
}

bool is_launch_directive(const struct function *kernel, const struct directive *directive) {
    for (const struct directive *later = directive + 1;
         later < kernel->directives + kernel->directive_count; later++)
        if (text_equal(later->name, directive->name))
            return false;
    return !text_is(directive->name, ".pragma");
}
