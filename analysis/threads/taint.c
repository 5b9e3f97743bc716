#include "analysis/threads/trace.h"

static uint64_t filtered(uint32_t filter, uint64_t taint, uint64_t unused) {
    const uint64_t from_stack = taint & TAINT_STACK ? TAINT_UNKNOWN | TAINT_STACK : 0;
    const uint64_t mixed = taint & TAINT_LANE ? TAINT_MIXED : 0;
    (void)unused;
    switch (filter) {
    case FILTER_CONDITION:
        return taint & TAINT_VARIES;
    case FILTER_BLUR:
        return (taint & ~(uint64_t)(TAINT_VARIES | TAINT_IN_WARP)) |
               (taint & TAINT_VARIES ? TAINT_UNKNOWN : 0);
    case FILTER_WARP:
        return taint & ~(uint64_t)TAINT_IN_WARP;
    case FILTER_MIX:
        return taint | mixed;
    case FILTER_SCALE:
        return taint & ~TAINT_BUFFERS;
    case FILTER_LOAD:
        return (taint & (TAINT_VARIES | TAINT_IN_WARP)) | mixed | from_stack |
               (taint & TAINT_SHARED ? TAINT_UNKNOWN : 0);
    case FILTER_LOCK:
        return taint & TAINT_SIGNAL ? TAINT_UNKNOWN : 0;
    case FILTER_CLOBBER:
        return from_stack;
    default:
        return taint;
    }
}

const struct domain taint_domain = {.transfer = filtered};

uint32_t taint_node(struct graph *graph, uint64_t taint, enum filter filter) {
    const uint32_t node = graph_add_many(graph, filter, 1);
    graph_node(graph, node)->facts = taint;
    return node;
}

struct adjacency taint_sources(const struct graph *graph) {
    edge_vector edges = {0};
    for (uint32_t node = 0; node < graph->nodes.count; node++)
        for (uint32_t i = graph_node(graph, node)->first_use; i != NO_INDEX;
             i = graph->uses.items[i].next)
            VECTOR_PUSH(graph->arena, &edges, (struct edge){graph->uses.items[i].user, node});
    return adjacency_build(graph->arena, graph->nodes.count, &edges, false);
}

uint32_t trace_slice(const struct trace *trace, uint32_t node, uint32_t slice[TAINT_SLICE_LIMIT]) {
    const struct adjacency sources = trace->sources;
    uint32_t count = 0;
    uint32_t steps_left = 4 * TAINT_SLICE_LIMIT; /* a merge may have any number of inputs */
    slice[count++] = node;
    for (uint32_t next = 0; next < count; next++) {
        for (uint32_t i = sources.first[slice[next]]; i < sources.first[slice[next] + 1]; i++) {
            if (count == TAINT_SLICE_LIMIT || steps_left-- == 0)
                return count;
            const uint32_t source = sources.nodes[i];
            const enum filter filter = graph_node(&trace->graph, source)->rule;
            bool is_new = filter != FILTER_CONDITION && filter != FILTER_CLOBBER;
            for (uint32_t j = 0; j < count && is_new; j++)
                is_new = slice[j] != source;
            if (is_new)
                slice[count++] = source;
        }
    }
    return count;
}
