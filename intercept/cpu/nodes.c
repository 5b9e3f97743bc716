/* Adding nodes to a graph, and reading and changing their parameters. */
#include "intercept/cpu/driver.h"

#include <string.h>

BODY(cuGraphAddNode) {
    VALID(graph_has(graph, dependencies, count));
    for (size_t i = 0; i < count; i++)
        VALID(
            !node_set_has(&(struct node_set){(CUgraphNode *)dependencies, i, i}, dependencies[i]));
    struct operation *operation;
    TRY(operation_new(parameters, NULL, &operation));
    return ANSWER(node, graph_add_node(graph, operation, dependencies, count));
}

static bool node_is(CUgraphNode node, CUgraphNodeType type) {
    return node->operation->parameters.type == type;
}

static CUresult replace_operation(CUgraphNode node, CUgraphNodeParams *parameters,
                                  const struct launch *attributes) {
    struct operation *operation;
    TRY(operation_new(parameters, attributes, &operation));
    operation_release(node->operation);
    return ANSWER(&node->operation, operation);
}

BODY(cuGraphNodeSetParams) {
    VALID(node_is(node, parameters->type) && parameters->type < CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    return replace_operation(node, parameters, &node->operation->launch);
}

DOES(cuGraphNodeGetType, ANSWER(type, node->operation->parameters.type))
DOES(cuGraphExecNodeSetParams, cuGraphNodeSetParams(graph_find_copy(executable, node), parameters))

BODY(cuGraphNodeSetEnabled) {
    node = graph_find_copy(executable, node);
    VALID(node && node->operation->parameters.type <= CU_GRAPH_NODE_TYPE_MEMSET);
    return ANSWER(&node->is_disabled, !is_enabled);
}

BODY(cuGraphNodeGetEnabled) {
    node = graph_find_copy(executable, node);
    VALID(node && node->operation->parameters.type <= CU_GRAPH_NODE_TYPE_MEMSET);
    return ANSWER(is_enabled, !node->is_disabled);
}

BODY(cuGraphKernelNodeSetAttribute) {
    VALID(node_is(node, CU_GRAPH_NODE_TYPE_KERNEL));
    struct launch attributes = node->operation->launch;
    TRY(launch_set_attribute(&attributes, id, value));
    return replace_operation(node, &node->operation->parameters, &attributes);
}

BODY(cuGraphKernelNodeGetAttribute) {
    VALID(node_is(node, CU_GRAPH_NODE_TYPE_KERNEL));
    const struct launch *launch = &node->operation->launch;
    VALID(value);
    *value = (CUlaunchAttributeValue){0};
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        memcpy(&value->clusterDim, launch->cluster, sizeof launch->cluster);
    else if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        value->cooperative = launch->is_cooperative;
    else
        return call_lacks("this attribute of cuGraphKernelNodeGetAttribute");
    return CUDA_SUCCESS;
}

/* Each kind of node also has calls of its own, which are the general ones with one member of the
 * parameters. */
#define ADD(name, kind, ...)                                                                       \
    DOES(name, cuGraphAddNode(node, graph, dependencies, count, NODE_PARAMETERS(kind, __VA_ARGS__)))
#define SET_IN_EXECUTABLE(name, kind, ...)                                                         \
    DOES(name, cuGraphExecNodeSetParams(executable, node, NODE_PARAMETERS(kind, __VA_ARGS__)))
#define GET(name, kind, member)                                                                    \
    DOES(name, node_is(node, CU_GRAPH_NODE_TYPE_##kind)                                            \
                   ? ANSWER(value, node->operation->parameters.member)                             \
                   : CUDA_ERROR_INVALID_VALUE)

/* All four, such as cuGraphAddHostNode and cuGraphExecHostNodeSetParams. */
#define NODE(name, what, version, kind, member, value)                                             \
    ADD(cuGraphAdd##name##version, kind, .member = (value))                                        \
    DOES(cuGraph##name##Set##what##version,                                                        \
         cuGraphNodeSetParams(node, NODE_PARAMETERS(kind, .member = (value))))                     \
    SET_IN_EXECUTABLE(cuGraphExec##name##Set##what##version, kind, .member = (value))              \
    GET(cuGraph##name##Get##what##version, kind, member)

NODE(KernelNode, Params, _v2, KERNEL, kernel, *given)
NODE(MemcpyNode, Params, , MEMCPY, memcpy.copyParams, *given)
NODE(MemsetNode, Params, , MEMSET, memset, *given)
NODE(HostNode, Params, , HOST, host, *given)
NODE(EventRecordNode, Event, , EVENT_RECORD, eventRecord.event, given)
NODE(EventWaitNode, Event, , WAIT_EVENT, eventWait.event, given)

ADD(cuGraphAddEmptyNode, EMPTY, .reserved2 = 0)
ADD(cuGraphAddChildGraphNode, GRAPH, .graph.graph = given)
SET_IN_EXECUTABLE(cuGraphExecChildGraphNodeSetParams, GRAPH, .graph.graph = given)
GET(cuGraphChildGraphNodeGetGraph, GRAPH, graph.graph)
ADD(cuGraphAddMemFreeNode, MEM_FREE, .free.dptr = given)
GET(cuGraphMemFreeNodeGetParams, MEM_FREE, free.dptr)
GET(cuGraphMemAllocNodeGetParams, MEM_ALLOC, alloc)

BODY(cuGraphAddMemAllocNode) {
    TRY(cuGraphAddNode(node, graph, dependencies, count,
                       NODE_PARAMETERS(MEM_ALLOC, .alloc = *given)));
    return cuGraphMemAllocNodeGetParams(*node, given);
}
