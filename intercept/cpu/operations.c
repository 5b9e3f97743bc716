/* The kinds of work. A stream runs each at once, and a graph keeps it in a node. */
#include "intercept/cpu/driver.h"

#include <stdlib.h>

/* The graphs inside an operation: a child graph, or the bodies of a conditional. */
static uint32_t nested_graphs(struct operation *operation, CUgraph **graphs) {
    CUgraphNodeParams *parameters = &operation->parameters;
    const bool is_conditional = parameters->type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
    *graphs = is_conditional ? parameters->conditional.phGraph_out : &parameters->graph.graph;
    return is_conditional ? parameters->conditional.size
                          : parameters->type == CU_GRAPH_NODE_TYPE_GRAPH;
}

static CUresult prepare_conditional(CUDA_CONDITIONAL_NODE_PARAMS *conditional) {
    const struct memory *value = memory_find(conditional->handle, 1);
    const unsigned most = conditional->type == CU_GRAPH_COND_TYPE_IF      ? 2
                          : conditional->type == CU_GRAPH_COND_TYPE_WHILE ? 1
                                                                          : UINT16_MAX;
    VALID(value && conditional->type <= CU_GRAPH_COND_TYPE_SWITCH);
    VALID(conditional->size > 0 && conditional->size <= most);
    conditional->phGraph_out = driver_resize(NULL, conditional->size, sizeof(CUgraph));
    for (unsigned i = 0; i < conditional->size; i++)
        conditional->phGraph_out[i] = graph_clone(NULL, OBJECT_GRAPH);
    return CUDA_SUCCESS;
}

static CUresult prepare_allocation(CUDA_MEM_ALLOC_NODE_PARAMS *allocation) {
    struct memory *memory;
    TRY(memory_allocate(MEMORY_DEVICE, allocation->bytesize, &driver_process, &memory));
    memory->pool = pool_of_graphs();
    memory->has_node = memory->is_freed = true;
    return ANSWER(&allocation->dptr, memory->address);
}

static CUresult prepare(struct operation *operation) {
    CUgraphNodeParams *parameters = &operation->parameters;
    switch (parameters->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return launch_prepare(operation);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return memory_copy(&parameters->memcpy.copyParams, false);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return memory_set(&parameters->memset, false);
    case CU_GRAPH_NODE_TYPE_HOST:
        VALID(parameters->host.fn);
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        VALID(object_is(parameters->graph.graph, OBJECT_GRAPH));
        return ANSWER(&parameters->graph.graph, graph_clone(parameters->graph.graph, OBJECT_GRAPH));
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        HANDLE(parameters->eventRecord.event, EVENT);
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return prepare_allocation(&parameters->alloc);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return memory_free(parameters->free.dptr, false);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return prepare_conditional(&parameters->conditional);
    default:
        VALID(parameters->type < CU_GRAPH_NODE_TYPE_CONDITIONAL);
        return call_lacks("graph nodes for semaphores and for batches of memory operations");
    }
}

CUresult operation_new(CUgraphNodeParams *parameters, const struct launch *attributes,
                       struct operation **operation) {
    struct operation *made = driver_resize(NULL, 1, sizeof *made);
    *made = (struct operation){*parameters, attributes ? *attributes : (struct launch){0}, 1};
    const CUresult result = prepare(made);
    if (result) {
        free(made);
        return result;
    }
    if (parameters->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
        parameters->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        *parameters = made->parameters;
    return ANSWER(operation, made);
}

/* The program can still change a nested graph, so a clone needs its own. */
struct operation *operation_share(struct operation *operation) {
    CUgraph *graphs, *clones;
    const uint32_t count = nested_graphs(operation, &graphs);
    if (count == 0) {
        operation->references++;
        return operation;
    }
    struct operation *copy = driver_resize(NULL, 1, sizeof *copy);
    *copy = *operation;
    if (copy->parameters.type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        copy->parameters.conditional.phGraph_out = driver_resize(NULL, count, sizeof(CUgraph));
    nested_graphs(copy, &clones);
    for (uint32_t i = 0; i < count; i++)
        clones[i] = graph_clone(graphs[i], OBJECT_GRAPH);
    return copy;
}

void operation_release(struct operation *operation) {
    if (--operation->references)
        return;
    const CUgraphNodeParams *parameters = &operation->parameters;
    CUgraph *graphs;
    for (uint32_t i = nested_graphs(operation, &graphs); i > 0; i--)
        object_destroy(graphs[i - 1]);
    if (parameters->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        free((void *)graphs);
    if (parameters->type == CU_GRAPH_NODE_TYPE_KERNEL)
        free((void *)parameters->kernel.kernelParams);
    if (parameters->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        struct memory *memory = memory_find(parameters->alloc.dptr, 1);
        memory->has_node = false;
        if (memory->is_freed)
            object_destroy(memory);
    }
    free(operation);
}

static CUresult run_allocation(struct memory *memory) {
    VALID(memory->is_freed);
    memory->is_freed = false;
    pool_count(memory->pool, (int64_t)memory->size);
    return CUDA_SUCCESS;
}

/* The handle is the address of the value, which kernels store to. */
static CUresult run_conditional(const CUDA_CONDITIONAL_NODE_PARAMS *conditional) {
    VALID(memory_find(conditional->handle, 1));
    const volatile uint32_t *value = host_pointer(conditional->handle);
    if (conditional->type == CU_GRAPH_COND_TYPE_WHILE) {
        while (*value && !context_current()->fault)
            TRY(graph_run(conditional->phGraph_out[0]));
        return CUDA_SUCCESS;
    }
    const uint32_t body = conditional->type == CU_GRAPH_COND_TYPE_IF ? *value == 0 : *value;
    return body < conditional->size ? graph_run(conditional->phGraph_out[body]) : CUDA_SUCCESS;
}

CUresult operation_run(const struct operation *operation) {
    const CUgraphNodeParams *parameters = &operation->parameters;
    switch (parameters->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return launch_run(operation);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        return memory_copy(&parameters->memcpy.copyParams, true);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return memory_set(&parameters->memset, true);
    case CU_GRAPH_NODE_TYPE_HOST:
        driver_call_back(parameters->host.fn, parameters->host.userData);
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return graph_run(parameters->graph.graph);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return event_complete(parameters->eventRecord.event);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return run_allocation(memory_find(parameters->alloc.dptr, 1));
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return memory_free(parameters->free.dptr, true);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return run_conditional(&parameters->conditional);
    default:
        return CUDA_SUCCESS;
    }
}
