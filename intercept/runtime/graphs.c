/* The nodes whose parameters are not the driver's: kernels and copies. */
#include "intercept/runtime/runtime.h"

#include <string.h>

static CUresult kernel_node(CUgraphNodeParams *node, const struct cudaKernelNodeParams *given) {
    CUkernel kernel;
    VALID(given);
    TRY(registry_kernel(given->func, &kernel));
    const dim3 grid = given->gridDim, block = given->blockDim;
    node->kernel = (CUDA_KERNEL_NODE_PARAMS){NULL,
                                             grid.x,
                                             grid.y,
                                             grid.z,
                                             block.x,
                                             block.y,
                                             block.z,
                                             given->sharedMemBytes,
                                             given->kernelParams,
                                             given->extra,
                                             kernel,
                                             NULL};
    return CUDA_SUCCESS;
}

/* Defines the calls that add a node, change it, and change it in an executable. Each starts with
 * `describe`, which fills in `node` from the parameters that follow it. */
#define NODE(kind, add, set, set_in_executable, describe, ...)                                     \
    CALL(add, CUgraphNode *added, CUgraph graph, const CUgraphNode *dependencies, size_t count,    \
         __VA_ARGS__) {                                                                            \
        CUgraphNodeParams node = {.type = CU_GRAPH_NODE_TYPE_##kind};                              \
        TRY(describe);                                                                             \
        return cuGraphAddNode(added, graph, dependencies, count, &node);                           \
    }                                                                                              \
    CALL(set, CUgraphNode changed, __VA_ARGS__) {                                                  \
        CUgraphNodeParams node = {.type = CU_GRAPH_NODE_TYPE_##kind};                              \
        TRY(describe);                                                                             \
        return cuGraphNodeSetParams(changed, &node);                                               \
    }                                                                                              \
    CALL(set_in_executable, CUgraphExec executable, CUgraphNode changed, __VA_ARGS__) {            \
        CUgraphNodeParams node = {.type = CU_GRAPH_NODE_TYPE_##kind};                              \
        TRY(describe);                                                                             \
        return cuGraphExecNodeSetParams(executable, changed, &node);                               \
    }
#define COPY_NODE(form, ...)                                                                       \
    NODE(MEMCPY, cudaGraphAddMemcpyNode##form, cudaGraphMemcpyNodeSetParams##form,                 \
         cudaGraphExecMemcpyNodeSetParams##form, __VA_ARGS__)
#define COPY (&node.memcpy.copyParams)

NODE(KERNEL, cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams, cudaGraphExecKernelNodeSetParams,
     kernel_node(&node, given), const struct cudaKernelNodeParams *given)
NODE(MEMSET, cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams, cudaGraphExecMemsetNodeSetParams,
     given ? ANSWER(&node.memset, *given) : CUDA_ERROR_INVALID_VALUE,
     const CUDA_MEMSET_NODE_PARAMS *given)
COPY_NODE(, copy_of_volume(COPY, volume), const struct cudaMemcpy3DParms *volume)
COPY_NODE(1D, copy_of_bytes(COPY, to, from, size, kind), void *to, const void *from, size_t size,
          enum cudaMemcpyKind kind)
COPY_NODE(ToSymbol, copy_of_symbol(COPY, symbol, false, from, size, offset, kind),
          const void *symbol, const void *from, size_t size, size_t offset,
          enum cudaMemcpyKind kind)
COPY_NODE(FromSymbol, copy_of_symbol(COPY, symbol, true, to, size, offset, kind), void *to,
          const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind)

CALL(cudaGraphKernelNodeGetParams, CUgraphNode node, struct cudaKernelNodeParams *parameters) {
    CUDA_KERNEL_NODE_PARAMS found;
    VALID(parameters);
    TRY(cuGraphKernelNodeGetParams_v2(node, &found));
    memcpy(parameters, &found, sizeof *parameters); /* ours is the start of the driver's */
    return ANSWER(&parameters->func, registry_host_function(found.kern));
}

/* A cudaGraphNodeParams has the driver's layout, but for the members of those two kinds. */
static CUresult any_node(CUgraphNodeParams *node, const CUgraphNodeParams *given) {
    VALID(given);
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

static CUresult add_node(CUgraphNode *added, CUgraph graph, const CUgraphNode *dependencies,
                         const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *given) {
    CUgraphNodeParams node;
    TRY(any_node(&node, given));
    TRY(cuGraphAddNode_v2(added, graph, dependencies, edges, count, &node));
    return node.type > CU_GRAPH_NODE_TYPE_MEMCPY ? ANSWER(given, node) : CUDA_SUCCESS;
}

#if CUDART_MAJOR == 12
FORWARD(cudaGraphAddNode_v2, add_node)
CALL(cudaGraphAddNode, CUgraphNode *added, CUgraph graph, const CUgraphNode *dependencies,
     size_t count, CUgraphNodeParams *given) {
    return add_node(added, graph, dependencies, NULL, count, given);
}
#else
FORWARD(cudaGraphAddNode, add_node)
#endif

CALL(cudaGraphNodeSetParams, CUgraphNode changed, CUgraphNodeParams *given) {
    CUgraphNodeParams node;
    TRY(any_node(&node, given));
    return cuGraphNodeSetParams(changed, &node);
}

CALL(cudaGraphExecNodeSetParams, CUgraphExec executable, CUgraphNode changed,
     CUgraphNodeParams *given) {
    CUgraphNodeParams node;
    TRY(any_node(&node, given));
    return cuGraphExecNodeSetParams(executable, changed, &node);
}

CALL(cudaGraphConditionalHandleCreate, CUgraphConditionalHandle *handle, CUgraph graph,
     unsigned initial, unsigned flags) {
    return cuGraphConditionalHandleCreate(handle, graph, runtime_context(), initial, flags);
}
