/* Launches, and the kernel nodes of graphs. Each is fitted to the patched kernel, or refused. */
#include "intercept/launches.h"

#include "intercept/record.h"

#include <string.h>

CUresult kernel_refuse(const struct kernel *kernel, const char *feature) {
    return channel_refuse(CUDA_ERROR_NOT_SUPPORTED,
                          "cannot launch '%s' with %s: it is lowered to sm_%u, which has none",
                          kernel->name, feature, kernel->module->result.target_sm);
}

static CUresult fit_attributes(struct kernel_launch *launch) {
    const CUlaunchAttribute *given = launch->config.attrs;
    const unsigned count = launch->config.numAttrs;
    if (!given || count > MOST_LAUNCH_ATTRIBUTES)
        return count ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
    launch->config.attrs = launch->fitted;
    launch->config.numAttrs = 0;
    for (unsigned i = 0; i < count; i++) {
        const CUlaunchAttributeValue *value = &given[i].value;
        if (given[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT)
            return kernel_refuse(launch->kernel, "a programmatic event");
        if (given[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
            launch->kernel->module->result.uses_clusters &&
            value->clusterDim.x * value->clusterDim.y * value->clusterDim.z > 1)
            return kernel_refuse(launch->kernel, "clusters of several blocks");
        /* Without this one, the launch waits for the whole of the kernel before it. */
        if (given[i].id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
            given[i].id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            launch->fitted[launch->config.numAttrs++] = given[i];
    }
    return CUDA_SUCCESS;
}

static void announce(const struct kernel *kernel) {
    /* Our own wrapper learns the CUfunction, by which a graph's node will name a CUkernel. */
    if (forwarding()->records && kernel->library_kernel)
        cuKernelGetFunction(&(CUfunction){0}, kernel->library_kernel);
    const char *lack = forwarding()->patches_all ? kernel->module->lack : NULL;
    if (lack || module_is_patched(kernel->module))
        channel_tell(MESSAGE_KERNEL,
                     (struct text[]){text_of(kernel->name), text_of(lack ? lack : "")}, 2);
}

/* Every launch and kernel node passes here before the driver sees it. */
static CUresult prepare(struct kernel_launch *launch) {
    struct kernel *kernel = launch->kernel = kernel_find(launch->function);
    if (!kernel)
        return CUDA_SUCCESS;
    CUresult result = kernel_lost_clusters(kernel) ? fit_attributes(launch) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        result = tensor_maps_check(launch);
    if (result == CUDA_SUCCESS)
        result = shared_fit(launch);
    if (result == CUDA_SUCCESS && !atomic_load_explicit(&kernel->has_run, memory_order_relaxed) &&
        !atomic_exchange(&kernel->has_run, true))
        announce(kernel);
    return result;
}

/* And here afterwards, with the driver's answer. */
static CUresult conclude(const struct kernel_launch *launch, CUresult result) {
    const CUlaunchConfig *config = &launch->config;
    const char *name = "an error";
    if ((result != CUDA_ERROR_INVALID_VALUE && result != CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) ||
        !launch->kernel || !module_is_patched(launch->kernel->module))
        return result;
    FORWARD(cuGetErrorName, result, &name);
    channel_warn("the patched kernel '%s' cannot be launched with %u threads and %u bytes of "
                 "dynamic shared memory in a block: %s",
                 launch->kernel->name, config->blockDimX * config->blockDimY * config->blockDimZ,
                 config->sharedMemBytes, name);
    return result;
}

/* ---- Launches ---- */

static CUresult start(const struct driver *driver, const struct kernel_launch *launch) {
    const CUlaunchConfig config = launch->config;
    if (launch->how == LAUNCH_EX)
        return CALL_IN(driver, cuLaunchKernelEx, &config, launch->function, launch->parameters,
                       launch->extra);
    if (launch->how == LAUNCH_PLAIN)
        return CALL_IN(driver, cuLaunchKernel, launch->function, config.gridDimX, config.gridDimY,
                       config.gridDimZ, config.blockDimX, config.blockDimY, config.blockDimZ,
                       config.sharedMemBytes, config.hStream, launch->parameters, launch->extra);
    return CALL_IN(driver, cuLaunchCooperativeKernel, launch->function, config.gridDimX,
                   config.gridDimY, config.gridDimZ, config.blockDimX, config.blockDimY,
                   config.blockDimZ, config.sharedMemBytes, config.hStream, launch->parameters);
}

static CUresult launch_kernel(const struct driver *driver, enum launch_function how,
                              CUfunction function, CUlaunchConfig config, void **parameters,
                              void **extra) {
    struct kernel_launch launch;
    launch.function = function;
    launch.how = how;
    launch.config = config;
    launch.parameters = parameters;
    launch.extra = extra;
    CUresult result = prepare(&launch);
    if (result != CUDA_SUCCESS)
        return result;
    result = record_wants(launch.kernel) ? record_launch(driver, &launch, start)
                                         : start(driver, &launch);
    return conclude(&launch, result);
}

/* The three functions, or their twins for the per-thread default stream. */
#define DEFINE_LAUNCHES(twin, behind)                                                              \
    CUresult cuLaunchKernel##twin(CUfunction function, SHAPE_PARAMETERS, void **parameters,        \
                                  void **extra) {                                                  \
        return launch_kernel(&forwarding()->behind, LAUNCH_PLAIN, function, SHAPE_CONFIG(NULL, 0), \
                             parameters, extra);                                                   \
    }                                                                                              \
    CUresult cuLaunchCooperativeKernel##twin(CUfunction function, SHAPE_PARAMETERS,                \
                                             void **parameters) {                                  \
        return launch_kernel(&forwarding()->behind, LAUNCH_COOPERATIVE, function,                  \
                             SHAPE_CONFIG(NULL, 0), parameters, NULL);                             \
    }                                                                                              \
    CUresult cuLaunchKernelEx##twin(const CUlaunchConfig *config, CUfunction function,             \
                                    void **parameters, void **extra) {                             \
        return config ? launch_kernel(&forwarding()->behind, LAUNCH_EX, function, *config,         \
                                      parameters, extra)                                           \
                      : CUDA_ERROR_INVALID_VALUE;                                                  \
    }

EXPORTED __typeof__(cuLaunchKernel) cuLaunchKernel_ptsz;
EXPORTED __typeof__(cuLaunchCooperativeKernel) cuLaunchCooperativeKernel_ptsz;
EXPORTED __typeof__(cuLaunchKernelEx) cuLaunchKernelEx_ptsz;

DEFINE_LAUNCHES(, driver)
DEFINE_LAUNCHES(_ptsz, per_thread)

/* ---- Graphs. A launch that a stream captures has passed above. ---- */

/* The driver's arguments for a node, fitted to its kernel. */
struct node {
    struct kernel_launch launch;
    CUgraphNodeParams fitted;
};

struct kernel_launch launch_of_node(const CUDA_KERNEL_NODE_PARAMS *node) {
    return (struct kernel_launch){
        .function = node->func ? (void *)node->func : node->kern,
        .config = {node->gridDimX, node->gridDimY, node->gridDimZ, node->blockDimX, node->blockDimY,
                   node->blockDimZ, node->sharedMemBytes, NULL, NULL, 0},
        .parameters = node->kernelParams,
        .extra = node->extra,
    };
}

/* `given` has `size` bytes: the first version of the structure is the start of the second. */
static CUresult prepare_node(struct node *node, const void *given, size_t size) {
    CUDA_KERNEL_NODE_PARAMS *kernel = &node->fitted.kernel;
    if (!given)
        return CUDA_ERROR_INVALID_VALUE;
    *kernel = (CUDA_KERNEL_NODE_PARAMS){0};
    memcpy(kernel, given, size);
    node->launch = launch_of_node(kernel);
    const void *function = node->launch.function;
    const CUresult result = prepare(&node->launch);
    if (node->launch.function != function)
        kernel->func = node->launch.function;
    kernel->sharedMemBytes = node->launch.config.sharedMemBytes;
    kernel->kernelParams = node->launch.parameters;
    return result;
}

/* The body of a function whose last argument, `parameters`, describes a kernel node. */
#define FORWARD_KERNEL_NODE(function, ...)                                                         \
    struct node ours;                                                                              \
    const CUresult result = prepare_node(&ours, parameters, sizeof *parameters);                   \
    return result != CUDA_SUCCESS ? result                                                         \
                                  : conclude(&ours.launch, FORWARD(function, __VA_ARGS__,          \
                                                                   (void *)&ours.fitted.kernel))

/* The same for a node of any type. */
#define FORWARD_NODE(function, ...)                                                                \
    if (!parameters || parameters->type != CU_GRAPH_NODE_TYPE_KERNEL)                              \
        return FORWARD(function, __VA_ARGS__, parameters);                                         \
    struct node ours = {.fitted = *parameters};                                                    \
    const CUresult result = prepare_node(&ours, &parameters->kernel, sizeof parameters->kernel);   \
    return result != CUDA_SUCCESS                                                                  \
               ? result                                                                            \
               : conclude(&ours.launch, FORWARD(function, __VA_ARGS__, &ours.fitted))

/* The three functions that take one version of the structure. */
#define DEFINE_KERNEL_NODES(version, type)                                                         \
    CUresult cuGraphAddKernelNode##version(CUgraphNode *node, CUgraph graph,                       \
                                           const CUgraphNode *dependencies, size_t count,          \
                                           const type *parameters) {                               \
        FORWARD_KERNEL_NODE(cuGraphAddKernelNode##version, node, graph, dependencies, count);      \
    }                                                                                              \
    CUresult cuGraphKernelNodeSetParams##version(CUgraphNode node, const type *parameters) {       \
        FORWARD_KERNEL_NODE(cuGraphKernelNodeSetParams##version, node);                            \
    }                                                                                              \
    CUresult cuGraphExecKernelNodeSetParams##version(CUgraphExec graph_exec, CUgraphNode node,     \
                                                     const type *parameters) {                     \
        record_note_node(graph_exec, node, parameters, sizeof *parameters);                        \
        FORWARD_KERNEL_NODE(cuGraphExecKernelNodeSetParams##version, graph_exec, node);            \
    }

DEFINE_KERNEL_NODES(, CUDA_KERNEL_NODE_PARAMS_v1)
DEFINE_KERNEL_NODES(_v2, CUDA_KERNEL_NODE_PARAMS)

CUresult cuGraphAddNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                        size_t dependency_count, CUgraphNodeParams *parameters) {
    FORWARD_NODE(cuGraphAddNode, node, graph, dependencies, dependency_count);
}

/* Lowered code has no griddepcontrol, so a programmatic edge becomes an ordinary one. */
static const CUgraphEdgeData *fit_edges(const CUgraphEdgeData *edges) {
    return edges && forward_lowers_below(FIRST_HOPPER_SM) ? NULL : edges;
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edges, size_t count) {
    return FORWARD(cuGraphAddDependencies_v2, graph, from, to, fit_edges(edges), count);
}

/* A capture can be given edges too. */
EXPORTED __typeof__(cuStreamUpdateCaptureDependencies_v2) cuStreamUpdateCaptureDependencies_v2_ptsz;
EXPORTED __typeof__(cuStreamBeginCaptureToGraph) cuStreamBeginCaptureToGraph_ptsz;
#define DEFINE_CAPTURES(twin, behind)                                                              \
    CUresult cuStreamUpdateCaptureDependencies_v2##twin(                                           \
        CUstream stream, CUgraphNode *dependencies, const CUgraphEdgeData *edges, size_t count,    \
        unsigned flags) {                                                                          \
        return CALL_IN(&forwarding()->behind, cuStreamUpdateCaptureDependencies_v2, stream,        \
                       dependencies, fit_edges(edges), count, flags);                              \
    }                                                                                              \
    CUresult cuStreamBeginCaptureToGraph##twin(                                                    \
        CUstream stream, CUgraph graph, const CUgraphNode *dependencies,                           \
        const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode) {                    \
        return CALL_IN(&forwarding()->behind, cuStreamBeginCaptureToGraph, stream, graph,          \
                       dependencies, fit_edges(edges), count, mode);                               \
    }

DEFINE_CAPTURES(, driver)
DEFINE_CAPTURES(_ptsz, per_thread)

CUresult cuGraphKernelNodeSetAttribute(CUgraphNode node, CUlaunchAttributeID id,
                                       const CUlaunchAttributeValue *value) {
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    if (value && forward_lowers_below(FIRST_HOPPER_SM))
        FORWARD(cuGraphKernelNodeGetParams_v2, node, &kernel);
    struct kernel_launch launch = {
        .kernel = kernel_find(kernel.func ? (void *)kernel.func : kernel.kern)};
    if (value && launch.kernel && kernel_lost_clusters(launch.kernel)) {
        CUlaunchAttribute attribute = {id, *value};
        launch.config = (CUlaunchConfig){.attrs = &attribute, .numAttrs = 1};
        const CUresult result = fit_attributes(&launch);
        if (result != CUDA_SUCCESS || launch.config.numAttrs == 0)
            return result;
    }
    return FORWARD(cuGraphKernelNodeSetAttribute, node, id, value);
}

CUresult cuGraphAddNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                           const CUgraphEdgeData *edges, size_t dependency_count,
                           CUgraphNodeParams *parameters) {
    FORWARD_NODE(cuGraphAddNode_v2, node, graph, dependencies, fit_edges(edges), dependency_count);
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *parameters) {
    FORWARD_NODE(cuGraphNodeSetParams, node);
}

CUresult cuGraphExecNodeSetParams(CUgraphExec graph_exec, CUgraphNode node,
                                  CUgraphNodeParams *parameters) {
    if (parameters && parameters->type == CU_GRAPH_NODE_TYPE_KERNEL)
        record_note_node(graph_exec, node, &parameters->kernel, sizeof parameters->kernel);
    if (parameters && parameters->type == CU_GRAPH_NODE_TYPE_HOST)
        record_note_node(graph_exec, node, &parameters->host, sizeof parameters->host);
    FORWARD_NODE(cuGraphExecNodeSetParams, graph_exec, node);
}
