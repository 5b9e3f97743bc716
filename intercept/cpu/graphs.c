/* The shape of graphs, and their executables. Nodes run one at a time, so an edge's data, which
 * lets a node start before its dependency has ended, changes nothing. */
#include "intercept/cpu/driver.h"

#include <stdlib.h>
#include <string.h>

bool node_set_has(const struct node_set *set, CUgraphNode node) {
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i] == node)
            return true;
    return false;
}

static void append(struct node_set *set, CUgraphNode node) {
    if (set->count == set->capacity)
        set->items = driver_resize((void *)set->items, set->capacity = 2 * set->count + 1,
                                   sizeof(CUgraphNode));
    set->items[set->count++] = node;
}

void node_set_add(struct node_set *set, const CUgraphNode *nodes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!node_set_has(set, nodes[i]))
            append(set, nodes[i]);
}

static void take_out(struct node_set *set, CUgraphNode node) {
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i] != node)
            set->items[kept++] = set->items[i];
    set->count = kept;
}

static void connect(CUgraphNode from, CUgraphNode to) {
    append(&from->dependents, to);
    append(&to->dependencies, from);
}

static void disconnect(CUgraphNode from, CUgraphNode to) {
    take_out(&from->dependents, to);
    take_out(&to->dependencies, from);
}

static void release_node(void *object) {
    CUgraphNode node = object;
    operation_release(node->operation);
    free((void *)node->dependencies.items);
    free((void *)node->dependents.items);
}

CUgraphNode graph_add_node(CUgraph graph, struct operation *operation,
                           const CUgraphNode *dependencies, size_t count) {
    CUgraphNode node = object_new(OBJECT_NODE, sizeof *node, graph, release_node);
    node->operation = operation;
    for (size_t i = 0; i < count; i++)
        connect(dependencies[i], node);
    return node;
}

bool graph_has(CUgraph graph, const CUgraphNode *nodes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!nodes || !object_is(nodes[i], OBJECT_NODE) || nodes[i]->object.owner != graph)
            return false;
    return object_is(graph, OBJECT_GRAPH);
}

CUgraph graph_clone(CUgraph graph, enum object_kind kind) {
    CUgraph clone = object_new(kind, sizeof *clone, &driver_process, NULL);
    clone->is_nested = true;
    if (!graph)
        return clone;
    user_objects_share(graph, clone);
    FOR_EACH_OWNED (CUgraphNode, node, graph, NODE) {
        node->copy = graph_add_node(clone, operation_share(node->operation), NULL, 0);
        node->copy->original = node;
    }
    FOR_EACH_OWNED (CUgraphNode, node, graph, NODE)
        for (size_t i = 0; i < node->dependencies.count; i++)
            connect(node->dependencies.items[i]->copy, node->copy);
    return clone;
}

CUgraphNode graph_find_copy(CUgraph graph, CUgraphNode original) {
    FOR_EACH_OWNED (CUgraphNode, node, graph, NODE)
        if (node->original == original)
            return node;
    return NULL;
}

/* Appends each node after its dependencies. False if there is a cycle. */
static bool sort(CUgraph graph, struct node_set *order) {
    size_t count = 0;
    FOR_EACH_OWNED (CUgraphNode, node, graph, NODE) {
        count++;
        if ((node->waits_for = node->dependencies.count) == 0)
            append(order, node);
    }
    for (size_t i = 0; i < order->count; i++) {
        const struct node_set *next = &order->items[i]->dependents;
        for (size_t j = 0; j < next->count; j++)
            if (--next->items[j]->waits_for == 0)
                append(order, next->items[j]);
    }
    return order->count == count;
}

static void release_set(const struct node_set *set) {
    free((void *)set->items);
}

#define LOCAL_SET(name) __attribute__((cleanup(release_set))) struct node_set name = {0}

CUresult graph_run(CUgraph graph) {
    LOCAL_SET(order);
    VALID(sort(graph, &order));
    for (size_t i = 0; i < order.count && !context_current()->fault; i++)
        TRY(order.items[i]->is_disabled ? CUDA_SUCCESS : operation_run(order.items[i]->operation));
    return CUDA_SUCCESS;
}

DOES(cuGraphCreate, ANSWER(graph, object_new(OBJECT_GRAPH, sizeof **graph, &driver_process, NULL)))

BODY(cuGraphDestroy) {
    VALID(!graph->is_nested);
    FOR_EACH_OWNED (struct capture *, capture, &driver_process, CAPTURE)
        REQUIRE(capture->graph != graph, ILLEGAL_STATE);
    object_destroy(graph);
    return CUDA_SUCCESS;
}

static CUgraphNodeType node_type(CUgraphNode node) {
    return node->operation->parameters.type;
}

BODY(cuGraphClone) {
    FOR_EACH_OWNED (CUgraphNode, node, graph, NODE)
        REQUIRE(node_type(node) < CU_GRAPH_NODE_TYPE_MEM_ALLOC, NOT_SUPPORTED);
    *clone = graph_clone(graph, OBJECT_GRAPH);
    return ANSWER(&(*clone)->is_nested, false);
}

BODY(cuGraphNodeFindInClone) {
    VALID(graph_find_copy(clone, node));
    return ANSWER(copy, graph_find_copy(clone, node));
}

BODY(cuGraphDestroyNode) {
    FOR_EACH_OWNED (struct capture *, capture, &driver_process, CAPTURE)
        REQUIRE(capture->graph != node->object.owner, ILLEGAL_STATE);
    while (node->dependencies.count)
        disconnect(node->dependencies.items[0], node);
    while (node->dependents.count)
        disconnect(node, node->dependents.items[0]);
    object_destroy(node);
    return CUDA_SUCCESS;
}

static CUresult change_edges(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                             size_t count, bool adds) {
    VALID(graph_has(graph, from, count) && graph_has(graph, to, count));
    for (size_t i = 0; i < count; i++) {
        VALID(from[i] != to[i] && node_set_has(&to[i]->dependencies, from[i]) != adds);
        (adds ? connect : disconnect)(from[i], to[i]);
    }
    return CUDA_SUCCESS;
}

DOES(cuGraphAddDependencies, change_edges(graph, from, to, count, true))
DOES(cuGraphRemoveDependencies, change_edges(graph, from, to, count, false))

/* With no array it only counts. Otherwise `*count` is the room, and spare room is cleared. */
static CUresult list(const struct node_set *set, CUgraphNode *nodes, CUgraphEdgeData *edges,
                     size_t *count) {
    VALID(count && (nodes ? *count > 0 : !edges));
    for (size_t i = 0; nodes && i < *count; i++)
        nodes[i] = i < set->count ? set->items[i] : NULL;
    if (edges)
        memset(edges, 0, *count * sizeof *edges);
    return ANSWER(count, nodes && *count < set->count ? *count : set->count);
}

static CUresult list_nodes(CUgraph graph, CUgraphNode *nodes, size_t *count, bool only_roots) {
    LOCAL_SET(found);
    FOR_EACH_OWNED (CUgraphNode, node, graph, NODE)
        if (!only_roots || !node->dependencies.count)
            append(&found, node);
    return list(&found, nodes, NULL, count);
}

DOES(cuGraphGetNodes, list_nodes(graph, nodes, count, false))
DOES(cuGraphGetRootNodes, list_nodes(graph, nodes, count, true))
DOES(cuGraphNodeGetDependencies_v2, list(&node->dependencies, nodes, edges, count))
DOES(cuGraphNodeGetDependentNodes_v2, list(&node->dependents, nodes, edges, count))

BODY(cuGraphGetEdges_v2) {
    VALID(!from == !to);
    LOCAL_SET(sources);
    LOCAL_SET(targets);
    FOR_EACH_OWNED (CUgraphNode, node, graph, NODE)
        for (size_t i = 0; i < node->dependencies.count; i++) {
            append(&sources, node->dependencies.items[i]);
            append(&targets, node);
        }
    TRY(list(&sources, from, NULL, &(size_t){*count}));
    return list(&targets, to, edges, count);
}

/* A handle is the address of three words: the value, its default, and the flags. */
BODY(cuGraphConditionalHandleCreate) {
    REQUIRE(object_is(context, OBJECT_CONTEXT), INVALID_CONTEXT);
    const uint32_t words[] = {initial, initial, flags};
    struct memory *memory;
    TRY(memory_allocate(MEMORY_DEVICE, sizeof words, context, &memory));
    memcpy(host_pointer(memory->address), words, sizeof words);
    return ANSWER(handle, memory->address);
}

/* What happens once for each launch, before any node runs. */
static void reset(CUgraph graph, bool frees) {
    FOR_EACH_OWNED (CUgraphNode, node, graph, NODE) {
        const CUgraphNodeParams *parameters = &node->operation->parameters;
        if (frees && parameters->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            (void)memory_free(parameters->alloc.dptr, true);
        if (parameters->type != CU_GRAPH_NODE_TYPE_CONDITIONAL)
            continue;
        uint32_t *words = host_pointer(parameters->conditional.handle);
        if (memory_find(parameters->conditional.handle, 1) && words[2])
            words[0] = words[1];
        for (unsigned i = 0; i < parameters->conditional.size; i++)
            reset(parameters->conditional.phGraph_out[i], false);
    }
}

BODY(cuGraphInstantiateWithFlags) {
    LOCAL_SET(order);
    VALID(sort(graph, &order));
    *executable = graph_clone(graph, OBJECT_GRAPH_EXEC);
    return ANSWER(&(*executable)->flags, flags);
}

BODY(cuGraphInstantiateWithParams) {
    const CUresult result = cuGraphInstantiateWithFlags(executable, graph, parameters->flags);
    parameters->hErrNode_out = NULL;
    parameters->result_out = result ? CUDA_GRAPH_INSTANTIATE_ERROR : 0;
    return result;
}

DOES(cuGraphExecGetFlags, ANSWER(flags, executable->flags))

BODY(cuGraphLaunch) {
    TRY(capture_check_stream_wait(stream));
    reset(executable, executable->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    return graph_run(executable);
}

/* Nodes are paired in the order in which they were added, and each old one gets its `copy`. */
static CUgraphExecUpdateResult pair_nodes(CUgraph old, CUgraph graph, CUgraphNode *culprit) {
    CUgraphNode node = (CUgraphNode)TAILQ_FIRST(&graph->object.owned[OBJECT_NODE]);
    FOR_EACH_OWNED (CUgraphNode, known, old, NODE) {
        if (!node)
            return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        known->copy = node;
        node = (CUgraphNode)TAILQ_NEXT(&node->object, siblings);
    }
    if (node)
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    FOR_EACH_OWNED (CUgraphNode, known, old, NODE) {
        *culprit = node = known->copy;
        bool is_same = known->dependencies.count == node->dependencies.count;
        for (size_t i = 0; is_same && i < node->dependencies.count; i++)
            is_same = known->dependencies.items[i]->copy == node->dependencies.items[i];
        if (!is_same)
            return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        if (node_type(known) != node_type(node))
            return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    }
    *culprit = NULL;
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

BODY(cuGraphExecUpdate_v2) {
    CUgraphExecUpdateResultInfo found = {0};
    found.result = pair_nodes(executable, graph, &found.errorNode);
    (void)ANSWER(outcome, found);
    REQUIRE(found.result == CU_GRAPH_EXEC_UPDATE_SUCCESS, GRAPH_EXEC_UPDATE_FAILURE);
    user_objects_share(graph, executable);
    FOR_EACH_OWNED (CUgraphNode, node, executable, NODE) {
        operation_release(node->operation);
        node->operation = operation_share(node->copy->operation);
    }
    return CUDA_SUCCESS;
}
