/* The nodes whose parameters are not the driver's: kernels and copies. */
#include "intercept/runtime/runtime.h"

#include <string.h>

/* The runtime's structure is the start of the driver's. */
static CUresult kernel_node(CUgraphNodeParams *ours, const struct cudaKernelNodeParams *given) {
    ours->kernel = (CUDA_KERNEL_NODE_PARAMS){0};
    memcpy(&ours->kernel, given, sizeof *given);
    ours->kernel.kern = ours->kernel.func;
    ours->kernel.func = NULL;
    return registry_kernel(&ours->kernel.kern);
}

BODY(cudaGraphKernelNodeGetParams) {
    CUDA_KERNEL_NODE_PARAMS found;
    TRY(cuGraphKernelNodeGetParams_v2(node, &found));
    memcpy(parameters, &found, sizeof *parameters);
    return ANSWER(&parameters->func, registry_host_function(found.kern));
}

/* A body in which `describe` fills in `ours`, for the driver's `call`. */
#define WITH_NODE(name, kind, describe, call)                                                      \
    BODY(name) {                                                                                   \
        CUgraphNodeParams ours = {.type = CU_GRAPH_NODE_TYPE_##kind};                              \
        TRY(describe);                                                                             \
        return call;                                                                               \
    }
/* The calls that add a node, change it, and change it in an executable. */
#define NODE(name, form, kind, describe)                                                           \
    WITH_NODE(cudaGraphAdd##name##form, kind, describe,                                            \
              cuGraphAddNode(node, graph, dependencies, count, &ours))                             \
    WITH_NODE(cudaGraph##name##SetParams##form, kind, describe, cuGraphNodeSetParams(node, &ours)) \
    WITH_NODE(cudaGraphExec##name##SetParams##form, kind, describe,                                \
              cuGraphExecNodeSetParams(executable, node, &ours))
#define COPY (&ours.memcpy.copyParams)

NODE(KernelNode, , KERNEL, kernel_node(&ours, given))
NODE(MemcpyNode, , MEMCPY, copy_of_volume(COPY, volume))
NODE(MemcpyNode, 1D, MEMCPY, copy_of_bytes(COPY, to, from, size, kind))
NODE(MemcpyNode, ToSymbol, MEMCPY, copy_of_symbol(COPY, symbol, false, from, size, offset, kind))
NODE(MemcpyNode, FromSymbol, MEMCPY, copy_of_symbol(COPY, symbol, true, to, size, offset, kind))

/* A cudaGraphNodeParams has the driver's layout, but for the members of those two kinds. */
static CUresult any_node(CUgraphNodeParams *node, const CUgraphNodeParams *given) {
    *node = *given;
    union {
        struct cudaKernelNodeParams kernel;
        struct cudaMemcpyNodeParams memcpy;
    } own;
    memcpy(&own, given->reserved1, sizeof own);
    if (given->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return kernel_node(node, &own.kernel);
    if (given->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        return copy_of_volume(&node->memcpy.copyParams, &own.memcpy.copyParams);
    return CUDA_SUCCESS;
}

BODY(cudaGraphAddNode_v2) {
    CUgraphNodeParams ours;
    TRY(any_node(&ours, given));
    TRY(cuGraphAddNode_v2(node, graph, dependencies, edges, count, &ours));
    return ours.type > CU_GRAPH_NODE_TYPE_MEMCPY ? ANSWER(given, ours) : CUDA_SUCCESS;
}

WITH_NODE(cudaGraphNodeSetParams, EMPTY, any_node(&ours, given), cuGraphNodeSetParams(node, &ours))
WITH_NODE(cudaGraphExecNodeSetParams, EMPTY, any_node(&ours, given),
          cuGraphExecNodeSetParams(executable, node, &ours))

DOES(cudaGraphConditionalHandleCreate,
     cuGraphConditionalHandleCreate(handle, graph, runtime_context(), initial, flags))
