#include "analysis/graph.h"

/* Merges and cells are not shown, and a trail must not wade through thousands of them. */
#define MOST_TRAIL_NODES 256

uint32_t graph_add(struct graph *graph, enum rule rule, struct span span) {
    VECTOR_PUSH(graph->arena, &graph->nodes,
                (struct node){.first_use = NO_INDEX,
                              .cause = NO_INDEX,
                              .origin = graph->nodes.count,
                              .span = span,
                              .rule = (uint8_t)rule});
    return graph->nodes.count - 1;
}

void graph_start(struct graph *graph, struct arena *arena, bool tracks_arrays, uint32_t size_hint) {
    *graph = (struct graph){.arena = arena, .tracks_arrays = tracks_arrays};
    VECTOR_RESERVE(arena, &graph->nodes, size_hint);
    VECTOR_RESERVE(arena, &graph->uses, size_hint);
    for (uint32_t node = NODE_NULL; node <= NODE_LOADED; node++) {
        graph_add(graph, node < NODE_STORED ? RULE_COPY : RULE_MEMORY, (struct span){0});
        graph->nodes.items[node].facts = node == NODE_NULL ? FACT_NULL : FACTS_OF_INTEGER;
    }
    graph_link(graph, NODE_STORED, NODE_LOADED);
}

/* The rules whose kinds do not depend on their input's. */
static bool forgets_kinds(enum rule rule) {
    return rule == RULE_LOW_BITS || rule == RULE_FROM_SHARED || rule == RULE_DISCARD ||
           (rule >= RULE_HIGH_HALF && rule <= RULE_MEMORY);
}

static void add_use(struct graph *graph, uint32_t from, uint32_t to) {
    VECTOR_PUSH(graph->arena, &graph->uses, (struct use){to, graph->nodes.items[from].first_use});
    graph->nodes.items[from].first_use = graph->uses.count - 1;
}

void graph_link(struct graph *graph, uint32_t from, uint32_t to) {
    struct node *user = &graph->nodes.items[to];
    if (!graph->tracks_arrays && forgets_kinds(user->rule))
        from = NODE_INTEGER;
    if (from <= NODE_INTEGER)
        user->facts |= facts_after(user->rule, graph->nodes.items[from].facts, 0);
    else
        add_use(graph, from, to);
}

void graph_combine(struct graph *graph, uint32_t node, enum rule rule, uint32_t left,
                   uint32_t right) {
    struct node *user = &graph->nodes.items[node];
    user->rule = (uint8_t)rule;
    user->left = left;
    user->right = right;
    add_use(graph, left, node);
    add_use(graph, right, node);
}

/* Brings `user` up to date with its input `from`; true if it learnt something. */
static bool update(struct graph *graph, uint32_t from, struct node *user) {
    const struct node *nodes = graph->nodes.items;
    const bool binary = rule_is_binary(user->rule);
    const uint32_t left = binary ? user->left : from, right = binary ? user->right : from;
    const uint32_t learnt =
        facts_after(user->rule, nodes[left].facts, nodes[right].facts) & ~user->facts;
    const uint32_t of_interest =
        graph->tracks_arrays ? FACT_DEPENDS | FACT_FRAGMENT | FACT_CONVERTED : ADDRESS_SEEN;
    if ((learnt & of_interest) && !(user->facts & of_interest)) {
        const uint32_t cause = nodes[left].facts & of_interest ? left : right;
        if (nodes[cause].facts & of_interest) {
            user->cause = cause;
            user->origin = nodes[cause].origin;
        }
    }
    user->facts |= learnt;
    return learnt;
}

/* Sweeps once in the order of the text, and returns to a node only if it changes afterwards. */
static void propagate(struct graph *graph, uint32_t *stack) {
    struct node *nodes = graph->nodes.items;
    for (uint32_t swept = 0; swept < graph->nodes.count; swept++) {
        stack[0] = swept;
        for (uint32_t depth = nodes[swept].queued; depth > 0;) {
            const uint32_t from = stack[--depth];
            nodes[from].queued = false;
            for (uint32_t i = nodes[from].first_use; i != NO_INDEX; i = graph->uses.items[i].next) {
                const uint32_t user = graph->uses.items[i].user;
                if (!update(graph, from, &nodes[user]) || nodes[user].queued)
                    continue;
                nodes[user].queued = true;
                if (user <= swept)
                    stack[depth++] = user;
            }
        }
    }
}

void graph_solve(struct graph *graph) {
    struct node *nodes = graph->nodes.items;
    uint32_t *stack = arena_alloc_uninitialized(graph->arena, graph->nodes.count, sizeof *stack);
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        nodes[i].queued = nodes[i].facts != 0;
    propagate(graph, stack);
    /* An unwritten index must not hide the array that it is added to. This comes second, so that a
     * cell which does get written is not taken for null as well. */
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        nodes[i].queued = !nodes[i].facts && nodes[i].may_be_unwritten;
        nodes[i].facts |= nodes[i].queued ? FACT_NULL : 0;
    }
    propagate(graph, stack);
}

struct trail graph_trail(const struct graph *graph, uint32_t node) {
    const struct node *nodes = graph->nodes.items;
    const struct span origin = nodes[nodes[node].origin].span;
    struct span latest_first[LONGEST_TRAIL];
    uint32_t count = 0;
    for (uint32_t steps = 0;
         nodes[node].cause != NO_INDEX && count < LONGEST_TRAIL - 1 && steps < MOST_TRAIL_NODES;
         node = nodes[node].cause, steps++) {
        const struct span span = nodes[node].span;
        if (!span_is_empty(span) && span.start != origin.start &&
            (count == 0 || span.start != latest_first[count - 1].start))
            latest_first[count++] = span;
    }
    struct trail trail = {.has_gap = nodes[node].span.start != origin.start};
    if (!span_is_empty(origin))
        trail.steps[trail.count++] = origin;
    while (count > 0)
        trail.steps[trail.count++] = latest_first[--count];
    return trail;
}
