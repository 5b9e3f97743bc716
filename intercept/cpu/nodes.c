/* Adding nodes to a graph, and reading and changing their parameters. */
#include "intercept/cpu/driver.h"

CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                        size_t dependency_count, CUgraphNodeParams *parameters) {
    ENTER(NEEDS_INIT);
    VALID(node && graph_has(graph, dependencies, dependency_count));
    for (size_t i = 0; i < dependency_count; i++)
        VALID(
            !node_set_has(&(struct node_set){(CUgraphNode *)dependencies, i, i}, dependencies[i]));
    struct operation *operation;
    TRY(operation_new(parameters, NULL, &operation));
    return ANSWER(node, graph_add_node(graph, operation, dependencies, dependency_count));
}

static bool node_is(CUgraphNode node, CUgraphNodeType type) {
    return object_is(node, OBJECT_NODE) && node->operation->parameters.type == type;
}

static CUresult replace_operation(CUgraphNode node, CUgraphNodeParams *parameters,
                                  const struct launch *attributes) {
    struct operation *operation;
    TRY(operation_new(parameters, attributes, &operation));
    operation_release(node->operation);
    return ANSWER(&node->operation, operation);
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *parameters) {
    ENTER(NEEDS_INIT);
    VALID(parameters && node_is(node, parameters->type) &&
          parameters->type < CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    return replace_operation(node, parameters, &node->operation->launch);
}

CUresult cuGraphExecNodeSetParams(CUgraphExec graph_exec, CUgraphNode node,
                                  CUgraphNodeParams *parameters) {
    ENTER_EXECUTABLE(graph_exec);
    return cuGraphNodeSetParams(graph_find_copy((CUgraph)graph_exec, node), parameters);
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
    ENTER(NEEDS_INIT);
    VALID(object_is(node, OBJECT_NODE));
    return ANSWER(type, node->operation->parameters.type);
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned is_enabled) {
    ENTER_EXECUTABLE(executable);
    node = graph_find_copy((CUgraph)executable, node);
    VALID(node && node->operation->parameters.type <= CU_GRAPH_NODE_TYPE_MEMSET);
    return ANSWER(&node->is_disabled, !is_enabled);
}

CUresult cuGraphNodeGetEnabled(CUgraphExec executable, CUgraphNode node, unsigned *is_enabled) {
    ENTER_EXECUTABLE(executable);
    node = graph_find_copy((CUgraph)executable, node);
    VALID(node);
    return ANSWER(is_enabled, !node->is_disabled);
}

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUlaunchAttributeID id,
                                       const CUlaunchAttributeValue *value) {
    ENTER(NEEDS_INIT);
    VALID(node_is(node, CU_GRAPH_NODE_TYPE_KERNEL));
    struct launch attributes = node->operation->launch;
    TRY(launch_set_attribute(&attributes, id, value));
    return replace_operation(node, &node->operation->parameters, &attributes);
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUlaunchAttributeID id,
                                       CUlaunchAttributeValue *value) {
    ENTER(NEEDS_INIT);
    VALID(node_is(node, CU_GRAPH_NODE_TYPE_KERNEL));
    const uint32_t *cluster = node->operation->launch.cluster;
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        return ANSWER(
            value, ((CUlaunchAttributeValue){.clusterDim = {cluster[0], cluster[1], cluster[2]}}));
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        return ANSWER(
            value, (CUlaunchAttributeValue){.cooperative = node->operation->launch.is_cooperative});
    return call_lacks("this attribute of cuGraphKernelNodeGetAttribute");
}

/* Each kind of node also has calls of its own, which are the general ones with one member of the
 * parameters. That member becomes `value`, and the rest of a row is the call's last parameters. */
#define WITH(kind, member, value)                                                                  \
    &(CUgraphNodeParams) {                                                                         \
        CU_GRAPH_NODE_TYPE_##kind, .member = (value)                                               \
    }
#define ADD(name, kind, member, value, ...)                                                        \
    CUresult name(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies, size_t count, \
                  __VA_ARGS__) {                                                                   \
        VALID(given);                                                                              \
        return cuGraphAddNode(node, graph, dependencies, count, WITH(kind, member, value));        \
    }
#define SET_IN_EXECUTABLE(name, kind, member, value, ...)                                          \
    CUresult name(CUgraphExec executable, CUgraphNode node, __VA_ARGS__) {                         \
        VALID(given);                                                                              \
        return cuGraphExecNodeSetParams(executable, node, WITH(kind, member, value));              \
    }
#define GET(name, kind, member, type)                                                              \
    CUresult name(CUgraphNode node, __typeof__(type) *value) {                                     \
        ENTER(NEEDS_INIT);                                                                         \
        VALID(node_is(node, CU_GRAPH_NODE_TYPE_##kind));                                           \
        return ANSWER(value, node->operation->parameters.member);                                  \
    }

/* All four calls, such as cuGraphAddHostNode and cuGraphExecHostNodeSetParams. `more` is ALONE,
 * or IN_CONTEXT if two of them also take a context, which does not matter on one device. */
#define ALONE(parameter) parameter
#define IN_CONTEXT(parameter) parameter, __attribute__((unused)) CUcontext context
#define NODE(name, what, version, kind, member, type, value, parameter, more)                      \
    ADD(cuGraphAdd##name##version, kind, member, value, more(parameter))                           \
    SET_IN_EXECUTABLE(cuGraphExec##name##Set##what##version, kind, member, value, more(parameter)) \
    GET(cuGraph##name##Get##what##version, kind, member, type)                                     \
    CUresult cuGraph##name##Set##what##version(CUgraphNode node, parameter) {                      \
        VALID(given);                                                                              \
        return cuGraphNodeSetParams(node, WITH(kind, member, value));                              \
    }
#define PARAMS_NODE(name, version, kind, member, type, more)                                       \
    NODE(name, Params, version, kind, member, type, *given, const type *given, more)
#define EVENT_NODE(name, kind, member)                                                             \
    NODE(name, Event, , kind, member, CUevent, given, CUevent given, ALONE)

PARAMS_NODE(KernelNode, _v2, KERNEL, kernel, CUDA_KERNEL_NODE_PARAMS, ALONE)
PARAMS_NODE(MemcpyNode, , MEMCPY, memcpy.copyParams, CUDA_MEMCPY3D, IN_CONTEXT)
PARAMS_NODE(MemsetNode, , MEMSET, memset, CUDA_MEMSET_NODE_PARAMS, IN_CONTEXT)
PARAMS_NODE(HostNode, , HOST, host, CUDA_HOST_NODE_PARAMS, ALONE)
EVENT_NODE(EventRecordNode, EVENT_RECORD, eventRecord.event)
EVENT_NODE(EventWaitNode, WAIT_EVENT, eventWait.event)

ADD(cuGraphAddChildGraphNode, GRAPH, graph.graph, given, CUgraph given)
SET_IN_EXECUTABLE(cuGraphExecChildGraphNodeSetParams, GRAPH, graph.graph, given, CUgraph given)
GET(cuGraphChildGraphNodeGetGraph, GRAPH, graph.graph, CUgraph)
ADD(cuGraphAddMemFreeNode, MEM_FREE, free.dptr, given, CUdeviceptr given)
GET(cuGraphMemFreeNodeGetParams, MEM_FREE, free.dptr, CUdeviceptr)
GET(cuGraphMemAllocNodeGetParams, MEM_ALLOC, alloc, CUDA_MEM_ALLOC_NODE_PARAMS)

CUresult cuGraphAddEmptyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                             size_t count) {
    return cuGraphAddNode(node, graph, dependencies, count, WITH(EMPTY, reserved2, 0));
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *given) {
    VALID(given);
    TRY(cuGraphAddNode(node, graph, dependencies, count, WITH(MEM_ALLOC, alloc, *given)));
    return cuGraphMemAllocNodeGetParams(*node, given);
}
