#include "checks/races/taint.h"

uint32_t taint_node(struct taint_graph *graph, uint32_t taint, enum filter filter) {
    VECTOR_PUSH(graph->arena, &graph->nodes, (struct node){(uint8_t)taint, (uint8_t)filter});
    return graph->nodes.count - 1;
}

uint32_t taint_nodes(struct taint_graph *graph, uint32_t count, enum filter filter) {
    const uint32_t first = graph->nodes.count;
    for (uint32_t i = 0; i < count; i++)
        taint_node(graph, 0, filter);
    return first;
}

void taint_edge(struct taint_graph *graph, uint32_t from, uint32_t to) {
    VECTOR_PUSH(graph->arena, &graph->edges, (struct edge){from, to});
}

static uint32_t filtered(enum filter filter, uint32_t taint) {
    const uint32_t from_stack = taint & TAINT_STACK ? TAINT_UNKNOWN | TAINT_STACK : 0;
    switch (filter) {
    case FILTER_CONDITION:
        return taint & TAINT_VARIES;
    case FILTER_BLUR:
        return (taint & ~(uint32_t)TAINT_VARIES) | (taint & TAINT_VARIES ? TAINT_UNKNOWN : 0);
    case FILTER_LOAD:
        return (taint & TAINT_VARIES) | from_stack | (taint & TAINT_SHARED ? TAINT_UNKNOWN : 0);
    case FILTER_LOCK:
        return taint & TAINT_SIGNAL ? TAINT_UNKNOWN : 0;
    case FILTER_CLOBBER:
        return from_stack;
    case FILTER_NONE:
        break;
    }
    return taint;
}

void taint_solve(struct taint_graph *graph) {
    struct node *nodes = graph->nodes.items;
    const struct adjacency users =
        adjacency_build(graph->arena, graph->nodes.count, &graph->edges, false);
    index_vector pending = {0};
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        if (nodes[i].taint != 0)
            VECTOR_PUSH(graph->arena, &pending, i);
    while (pending.count > 0) {
        const uint32_t from = pending.items[--pending.count];
        for (uint32_t i = users.first[from]; i < users.first[from + 1]; i++) {
            struct node *user = &nodes[users.nodes[i]];
            const uint32_t taint = user->taint | filtered(user->filter, nodes[from].taint);
            if (taint != user->taint)
                VECTOR_PUSH(graph->arena, &pending, users.nodes[i]);
            user->taint = (uint8_t)taint;
        }
    }
    graph->sources = adjacency_build(graph->arena, graph->nodes.count, &graph->edges, true);
}

static bool contains(const uint32_t *items, uint32_t count, uint32_t wanted) {
    for (uint32_t i = 0; i < count; i++)
        if (items[i] == wanted)
            return true;
    return false;
}

uint32_t taint_slice(const struct taint_graph *graph, uint32_t node,
                     uint32_t slice[TAINT_SLICE_LIMIT]) {
    const struct adjacency sources = graph->sources;
    uint32_t count = 0;
    uint32_t steps_left = 4 * TAINT_SLICE_LIMIT; /* a merge may have any number of inputs */
    slice[count++] = node;
    for (uint32_t next = 0; next < count; next++) {
        for (uint32_t i = sources.first[slice[next]]; i < sources.first[slice[next] + 1]; i++) {
            if (count == TAINT_SLICE_LIMIT || steps_left-- == 0)
                return count;
            const uint32_t source = sources.nodes[i];
            const enum filter filter = graph->nodes.items[source].filter;
            if (filter != FILTER_CONDITION && filter != FILTER_CLOBBER &&
                !contains(slice, count, source))
                slice[count++] = source;
        }
    }
    return count;
}
