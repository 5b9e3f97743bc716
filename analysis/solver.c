#include "analysis/solver.h"

/* A trail skips merges and slots. This bounds the time that it spends on them. */
#define MOST_TRAIL_NODES 256

uint32_t graph_add_many(struct graph *graph, uint32_t rule, uint32_t count) {
    const uint32_t first = graph->nodes.count;
    VECTOR_RESERVE(graph->arena, &graph->nodes, count);
    graph->nodes.count += count;
    for (uint32_t node = first; node < graph->nodes.count; node++)
        graph->nodes.items[node] = (struct node){
            .first_use = NO_INDEX, .cause = NO_INDEX, .origin = node, .rule = (uint8_t)rule};
    return first;
}

uint32_t graph_add(struct graph *graph, uint32_t rule, struct span span) {
    const uint32_t node = graph_add_many(graph, rule, 1);
    graph_node(graph, node)->span = span;
    return node;
}

void graph_link(struct graph *graph, uint32_t from, uint32_t to) {
    VECTOR_PUSH(graph->arena, &graph->uses, (struct use){to, graph_node(graph, from)->first_use});
    graph_node(graph, from)->first_use = graph->uses.count - 1;
}

void graph_combine(struct graph *graph, uint32_t node, uint32_t rule, uint32_t left,
                   uint32_t right) {
    struct node *user = graph_node(graph, node);
    user->rule = (uint8_t)rule;
    user->is_binary = true;
    user->left = left;
    user->right = right;
    graph_link(graph, left, node);
    graph_link(graph, right, node);
}

/* Brings `user` up to date with its input `from`; true if it gained a fact. */
static bool update(const struct graph *graph, uint32_t from, struct node *user) {
    const struct node *nodes = graph->nodes.items;
    const uint32_t left = user->is_binary ? user->left : from;
    const uint64_t right = user->is_binary ? nodes[user->right].facts : 0;
    if (user->is_binary && !(nodes[left].facts && right))
        return false;
    const uint64_t traced = graph->domain->traced;
    const uint64_t gained =
        graph->domain->transfer(user->rule, nodes[left].facts, right) & ~user->facts;
    if ((gained & traced) && !(user->facts & traced) && ((nodes[left].facts | right) & traced)) {
        user->cause = nodes[left].facts & traced ? left : user->right;
        user->origin = nodes[user->cause].origin;
    }
    user->facts |= gained;
    return gained;
}

/* Sweeps once in the order of the text, and returns to a node only if it changes afterwards. */
static void propagate(struct graph *graph, uint32_t *worklist) {
    struct node *nodes = graph->nodes.items;
    for (uint32_t swept = 0; swept < graph->nodes.count; swept++) {
        worklist[0] = swept;
        for (uint32_t pending = nodes[swept].is_queued; pending > 0;) {
            const uint32_t from = worklist[--pending];
            nodes[from].is_queued = false;
            for (uint32_t i = nodes[from].first_use; i != NO_INDEX; i = graph->uses.items[i].next) {
                const uint32_t user = graph->uses.items[i].user;
                if (!update(graph, from, &nodes[user]) || nodes[user].is_queued)
                    continue;
                nodes[user].is_queued = true;
                if (user <= swept)
                    worklist[pending++] = user;
            }
        }
    }
}

void graph_solve(struct graph *graph) {
    struct node *nodes = graph->nodes.items;
    uint32_t *worklist =
        arena_alloc_uninitialized(graph->arena, graph->nodes.count, sizeof *worklist);
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        nodes[i].is_queued = nodes[i].facts != 0;
    propagate(graph, worklist);
    /* An undefined index must not hide the address that it is added to. This comes second, so that
     * a slot which does get written is not taken for undefined as well. */
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        nodes[i].is_queued = !nodes[i].facts && nodes[i].may_be_undefined;
        nodes[i].facts |= nodes[i].is_queued ? graph->domain->undefined : 0;
    }
    propagate(graph, worklist);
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
