#include "analysis/shared_memory.h"

#include <stdlib.h>

/* ptxas places variables in this order, and those of one rank in the order of the file. */
enum rank {
    RANK_VISIBLE,
    RANK_IN_VISIBLE_FUNCTION,
    RANK_PRIVATE,
    RANK_IN_PRIVATE_FUNCTION,
    RANK_UNUSED, /* a function's own variable takes room even if nothing names it */
};

struct ranked_variable {
    enum rank rank;
    const struct symbol *symbol;
};

typedef VECTOR(struct ranked_variable) variable_vector;

/* The arrays are by module symbol. */
struct shared_finder {
    struct arena *arena;
    const struct body *top;
    struct use_graph graph;
    variable_vector *owned; /* a shared variable itself, or those that a function declares */
    /* Where to look for the shared memory that a symbol reaches; NO_INDEX if it reaches none. In
     * the chain f -> g -> h -> tile, the lead of f, g and h is `tile`. */
    uint32_t *leads;
    uint32_t *latest_kernels; /* that reached it */
    index_vector reached;
    variable_vector found;
};

static bool is_kernel(const struct symbol *symbol) {
    return symbol->kind == SYMBOL_FUNCTION && symbol->function->is_kernel;
}

static bool *find_named(struct arena *arena, const struct body *body) {
    bool *is_named = NEW_ARRAY(arena, bool, body->symbol_count);
    for (uint32_t i = 0; i < body->operand_count; i++)
        if (body->operands[i].kind == OPERAND_LOCAL_SYMBOL)
            is_named[body->operands[i].value] = true;
    return is_named;
}

static variable_vector find_owned(struct arena *arena, const struct symbol *owner) {
    const bool is_private = owner->linkage == LINKAGE_INTERNAL;
    variable_vector owned = {0};
    if (symbol_is_shared(owner))
        VECTOR_PUSH(arena, &owned,
                    (struct ranked_variable){is_private ? RANK_PRIVATE : RANK_VISIBLE, owner});
    if (owner->kind != SYMBOL_FUNCTION)
        return owned;
    const struct body *body = &owner->function->body;
    const enum rank rank = is_private ? RANK_IN_PRIVATE_FUNCTION : RANK_IN_VISIBLE_FUNCTION;
    const bool *is_named = NULL;
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        if (!symbol_is_shared(&body->symbols[i]))
            continue;
        is_named = is_named ? is_named : find_named(arena, body);
        VECTOR_PUSH(arena, &owned,
                    (struct ranked_variable){is_named[i] ? rank : RANK_UNUSED, &body->symbols[i]});
    }
    return owned;
}

/* The one lead that all the uses of `user` share, or `user` itself if they have several. */
static uint32_t common_lead(const struct shared_finder *finder, uint32_t user) {
    const struct adjacency uses = finder->graph.uses;
    uint32_t common = NO_INDEX;
    for (uint32_t i = uses.first[user]; i < uses.first[user + 1]; i++) {
        const uint32_t lead = finder->leads[uses.nodes[i]];
        if (lead != NO_INDEX && common != NO_INDEX && lead != common)
            return user;
        common = lead != NO_INDEX ? lead : common;
    }
    return common;
}

/* A kernel that another one names is launched with memory of its own, so it gets no lead. */
static void spread_leads(struct shared_finder *finder, index_vector order) {
    const struct adjacency users = finder->graph.users;
    const uint32_t owner_count = order.count;
    for (uint32_t next = 0; next < order.count; next++) {
        const uint32_t used = order.items[next];
        for (uint32_t i = users.first[used]; i < users.first[used + 1]; i++) {
            const uint32_t user = users.nodes[i];
            if (finder->leads[user] != NO_INDEX || is_kernel(&finder->top->symbols[user]))
                continue;
            finder->leads[user] = user;
            VECTOR_PUSH(finder->arena, &order, user);
        }
    }
    for (uint32_t next = owner_count; next < order.count; next++)
        finder->leads[order.items[next]] = common_lead(finder, order.items[next]);
}

struct shared_finder *shared_finder_new(struct arena *arena, const struct module *module,
                                        struct use_graph graph) {
    const struct body *top = &module->top;
    struct shared_finder *finder = NEW(arena, struct shared_finder);
    *finder = (struct shared_finder){arena,
                                     top,
                                     graph,
                                     .owned = NEW_ARRAY(arena, variable_vector, top->symbol_count),
                                     .leads = no_indices(arena, top->symbol_count),
                                     .latest_kernels = no_indices(arena, top->symbol_count)};
    index_vector owners = {0};
    for (uint32_t i = 0; i < top->symbol_count; i++) {
        finder->owned[i] = find_owned(arena, &top->symbols[i]);
        if (!finder->owned[i].count || is_kernel(&top->symbols[i]))
            continue;
        finder->leads[i] = i;
        VECTOR_PUSH(arena, &owners, i);
    }
    spread_leads(finder, owners);
    return finder;
}

static void find_variables(struct shared_finder *finder, uint32_t kernel) {
    const struct adjacency uses = finder->graph.uses;
    finder->reached.count = finder->found.count = 0;
    VECTOR_PUSH(finder->arena, &finder->reached, kernel);
    for (uint32_t next = 0; next < finder->reached.count; next++) {
        const uint32_t user = finder->reached.items[next];
        for (uint32_t i = 0; i < finder->owned[user].count; i++)
            VECTOR_PUSH(finder->arena, &finder->found, finder->owned[user].items[i]);
        for (uint32_t i = uses.first[user]; i < uses.first[user + 1]; i++) {
            const uint32_t lead = finder->leads[uses.nodes[i]];
            if (lead == NO_INDEX || finder->latest_kernels[lead] == kernel)
                continue;
            finder->latest_kernels[lead] = kernel;
            VECTOR_PUSH(finder->arena, &finder->reached, lead);
        }
    }
}

static int compare_places(const void *left, const void *right) {
    const struct ranked_variable *a = left, *b = right;
    const uint32_t x = a->symbol->span.start, y = b->symbol->span.start;
    return a->rank != b->rank ? (int)a->rank - (int)b->rank : (x > y) - (x < y);
}

struct shared_usage shared_usage_of(struct shared_finder *finder, const struct function *kernel) {
    find_variables(finder, finder->top->symbols[kernel->symbol].canonical);
    const variable_vector found = finder->found;
    struct shared_usage usage = {.steps = finder->reached.count + found.count};
    if (found.count)
        qsort(found.items, found.count, sizeof *found.items, compare_places);
    for (uint32_t i = 0; i < found.count; i++) {
        const struct symbol *symbol = found.items[i].symbol;
        if (variable_is_unsized(symbol->variable)) {
            VECTOR_PUSH(finder->arena, &usage.dynamic_arrays, symbol->name);
            continue;
        }
        const uint32_t alignment = variable_alignment(symbol->variable);
        const uint64_t excess = alignment ? usage.static_bytes % alignment : 0;
        usage.static_bytes += (excess ? alignment - excess : 0) + symbol->variable->size;
        if (!usage.largest || symbol->variable->size > usage.largest->variable->size)
            usage.largest = symbol;
    }
    return usage;
}
