#include "analysis/shared_memory.h"

#include "analysis/groups.h"
#include "analysis/walk.h"
#include "base/bytes.h"

#include <stdlib.h>

struct shared_finder {
    struct arena *arena;
    const struct body *top;
    /* By module symbol: a shared variable itself, or those that a function declares. */
    shared_variable_vector *owned;
    struct walk walk; /* along the shortcuts of find_shortcuts */
    shared_variable_vector found;
};

static shared_variable_vector find_owned(struct arena *arena, const struct symbol *owner,
                                         bool is_moved) {
    const bool is_private = owner->linkage == LINKAGE_INTERNAL;
    shared_variable_vector owned = {0};
    if (symbol_space(owner) == SPACE_SHARED || is_moved)
        VECTOR_PUSH(arena, &owned,
                    (struct shared_variable){is_private ? RANK_PRIVATE : RANK_VISIBLE, owner, 0});
    if (owner->kind != SYMBOL_FUNCTION)
        return owned;
    const struct body *body = &owner->function->body;
    const enum shared_rank rank = is_private ? RANK_IN_PRIVATE_FUNCTION : RANK_IN_VISIBLE_FUNCTION;
    const bool *is_named = NULL;
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        if (symbol_space(&body->symbols[i]) != SPACE_SHARED)
            continue;
        is_named = is_named ? is_named : body_named_symbols(arena, body);
        VECTOR_PUSH(
            arena, &owned,
            (struct shared_variable){is_named[i] ? rank : RANK_UNUSED, &body->symbols[i], 0});
    }
    return owned;
}

static bool calls_indirectly(const struct body *body) {
    for (uint32_t i = 0; body->call_count && i < body->statement_count; i++)
        if (statement_is(&body->statements[i], OP_CALL) &&
            !statement_call(body, &body->statements[i]).callee)
            return true;
    return false;
}

/* To ptxas, an indirect call may reach every function whose address is taken. One more node, after
 * the symbols, stands between the two. */
static struct use_graph add_indirect_calls(struct arena *arena, const struct module *module,
                                           struct adjacency uses) {
    const uint32_t hub = module->top.symbol_count;
    const bool *is_taken = groups_find_taken(arena, module);
    edge_vector edges = {0};
    for (uint32_t user = 0; user < hub; user++)
        for (uint32_t i = uses.first[user]; i < uses.first[user + 1]; i++)
            VECTOR_PUSH(arena, &edges, (struct edge){user, uses.nodes[i]});
    for (uint32_t i = 0; i < module->function_count; i++) {
        const uint32_t symbol = function_symbol(module->functions[i])->canonical;
        if (calls_indirectly(&module->functions[i]->body))
            VECTOR_PUSH(arena, &edges, (struct edge){symbol, hub});
        if (is_taken[i])
            VECTOR_PUSH(arena, &edges, (struct edge){hub, symbol});
    }
    return (struct use_graph){adjacency_build(arena, hub + 1, &edges, false),
                              adjacency_build(arena, hub + 1, &edges, true)};
}

/* The one shortcut that all the uses of `user` share, or `user` itself if they have several. */
static uint32_t common_shortcut(struct adjacency uses, const uint32_t *shortcuts, uint32_t user) {
    uint32_t common = NO_INDEX;
    for (uint32_t i = uses.first[user]; i < uses.first[user + 1]; i++) {
        const uint32_t next = shortcuts[uses.nodes[i]];
        if (next != NO_INDEX && common != NO_INDEX && next != common)
            return user;
        common = next != NO_INDEX ? next : common;
    }
    return common;
}

/* Many kernels may share a long chain of calls. So each edge of the use graph is dropped if it
 * leads to no shared memory, and otherwise skips ahead: in f -> g -> h -> tile, f gets an edge to
 * `tile`. An edge to a kernel is dropped too, since its launch has shared memory of its own. */
static struct adjacency find_shortcuts(const struct shared_finder *finder, struct use_graph graph) {
    const struct body *top = finder->top;
    const uint32_t count = top->symbol_count + 1;
    struct walk users = walk_new(finder->arena, count, graph.users);
    for (uint32_t i = 0; i < top->symbol_count; i++)
        if (symbol_is_kernel(&top->symbols[i]))
            users.roots[i] = WALK_EXCLUDED;
    for (uint32_t i = 0; i < top->symbol_count; i++)
        if (finder->owned[i].count && !symbol_is_kernel(&top->symbols[i]))
            walk_from(&users, i);
    uint32_t *shortcuts = no_indices(finder->arena, count);
    for (uint32_t i = 0; i < users.count; i++)
        shortcuts[users.nodes[i]] = users.nodes[i];
    for (uint32_t i = 0; i < users.count; i++)
        if (!finder->owned[users.nodes[i]].count)
            shortcuts[users.nodes[i]] = common_shortcut(graph.uses, shortcuts, users.nodes[i]);
    edge_vector edges = {0};
    for (uint32_t user = 0; user < count; user++)
        for (uint32_t i = graph.uses.first[user]; i < graph.uses.first[user + 1]; i++)
            if (shortcuts[graph.uses.nodes[i]] != NO_INDEX)
                VECTOR_PUSH(finder->arena, &edges,
                            (struct edge){user, shortcuts[graph.uses.nodes[i]]});
    return adjacency_build(finder->arena, count, &edges, false);
}

static struct shared_finder *finder_new(struct arena *arena, const struct module *module,
                                        struct use_graph graph, const bool *moved) {
    const struct body *top = &module->top;
    struct shared_finder *finder = NEW(arena, struct shared_finder);
    *finder = (struct shared_finder){
        arena, top, .owned = NEW_ARRAY(arena, shared_variable_vector, top->symbol_count + 1)};
    for (uint32_t i = 0; i < top->symbol_count; i++)
        finder->owned[i] = find_owned(arena, &top->symbols[i], moved && moved[i]);
    graph = add_indirect_calls(arena, module, graph.uses);
    finder->walk = walk_new(arena, top->symbol_count + 1, find_shortcuts(finder, graph));
    return finder;
}

struct shared_finder *shared_finder_new(struct arena *arena, const struct module *module,
                                        struct use_graph graph) {
    return finder_new(arena, module, graph, NULL);
}

static int compare_places(const void *left, const void *right) {
    const struct shared_variable *a = left, *b = right;
    const uint32_t x = a->symbol->span.start, y = b->symbol->span.start;
    return a->rank != b->rank ? (int)a->rank - (int)b->rank : (x > y) - (x < y);
}

struct shared_usage shared_usage_of(struct shared_finder *finder, const struct function *kernel) {
    finder->found.count = 0;
    walk_clear(&finder->walk);
    walk_from(&finder->walk, function_symbol(kernel)->canonical);
    for (uint32_t i = 0; i < finder->walk.count; i++) {
        const shared_variable_vector owned = finder->owned[finder->walk.nodes[i]];
        for (uint32_t j = 0; j < owned.count; j++)
            VECTOR_PUSH(finder->arena, &finder->found, owned.items[j]);
    }
    const shared_variable_vector found = finder->found;
    struct shared_usage usage = {found, .steps = finder->walk.count + found.count};
    if (found.count)
        qsort(found.items, found.count, sizeof *found.items, compare_places);
    for (uint32_t i = 0; i < found.count; i++) {
        const struct symbol *symbol = found.items[i].symbol;
        if (variable_is_unsized(symbol->variable)) {
            VECTOR_PUSH(finder->arena, &usage.dynamic_arrays, symbol->name);
            continue;
        }
        const uint32_t alignment = variable_alignment(symbol->variable);
        found.items[i].offset = aligned_up(usage.static_bytes, alignment);
        usage.static_bytes = found.items[i].offset + symbol->variable->size;
        if (!usage.largest || symbol->variable->size > usage.largest->variable->size)
            usage.largest = symbol;
    }
    return usage;
}

static void report_overlap(struct job *job, const struct function *kernel,
                           shared_variable_vector variables, const bool *chosen,
                           bool refuses_moves) {
    const struct symbol *other = NULL, *blamed = NULL;
    for (const struct shared_variable *each = variables.items;
         each < variables.items + variables.count; each++) {
        if (!variable_is_unsized(each->symbol->variable) ||
            (each->rank != RANK_VISIBLE && each->rank != RANK_PRIVATE))
            continue;
        const bool is_chosen = !chosen || chosen[each->symbol->canonical];
        other = other ? other : is_chosen ? blamed : each->symbol;
        blamed = is_chosen ? each->symbol : blamed;
    }
    if (!other || !blamed)
        return;
    const bool is_refused = refuses_moves && (symbol_space(other) != SPACE_SHARED ||
                                              symbol_space(blamed) != SPACE_SHARED);
    (is_refused ? report_error : report_warning)(
        job, function_name_place(kernel), "shared-overlap",
        "'%.*s' reaches the dynamic shared arrays '%.*s' and '%.*s', which overlap",
        TEXT_ARGS(kernel->name), TEXT_ARGS(other->name), TEXT_ARGS(blamed->name));
    report_note(job, NOWHERE,
                "they start at one address; unless that is meant, give one of them storage of "
                "its own with '--shared %.*s=BYTES'",
                TEXT_ARGS(blamed->name));
    if (is_refused)
        report_note(job, NOWHERE,
                    "if they are meant as one memory, 'ptxfix rewrite --shared-all' makes them so");
}

void report_overlaps(struct job *job, const struct module *module, const bool *chosen,
                     bool refuses_moves) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < module->top.symbol_count; i++)
        count += symbol_is_unsized_extern(&module->top.symbols[i], SPACE_SHARED) ||
                 (chosen && chosen[i]);
    if (count < 2)
        return;
    struct shared_finder *finder =
        finder_new(job->arena, module, use_graph_build(job->arena, module), chosen);
    for (uint32_t i = 0; i < module->function_count; i++)
        if (module->functions[i]->is_kernel && module->functions[i]->is_defined)
            report_overlap(job, module->functions[i],
                           shared_usage_of(finder, module->functions[i]).variables, chosen,
                           refuses_moves);
}
