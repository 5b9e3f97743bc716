/* Launches, and the kernel nodes of graphs. Each is fitted to the patched kernel, or refused. */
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
        kernel_tell(kernel, lack ? lack : "");
}

/* Every launch and kernel node passes here before the driver sees it. */
static CUresult prepare(struct kernel_launch *launch) {
    struct kernel *kernel = launch->kernel = kernel_find(launch->function);
    if (!kernel)
        return CUDA_SUCCESS;
    if (kernel_lost_clusters(kernel))
        TRY(fit_attributes(launch));
    TRY(tensor_maps_check(launch));
    TRY(shared_fit(launch));
    if (!atomic_load_explicit(&kernel->has_run, memory_order_relaxed) &&
        !atomic_exchange(&kernel->has_run, true))
        announce(kernel);
    return CUDA_SUCCESS;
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

static CUresult start(const struct kernel_launch *launch) {
    const CUlaunchConfig *config = &launch->config;
    if (launch->how == LAUNCH_EX)
        return FORWARD(cuLaunchKernelEx, config, launch->function, launch->parameters,
                       launch->extra);
    if (launch->how == LAUNCH_PLAIN)
        return FORWARD(cuLaunchKernel, launch->function, SHAPE_OF(config), config->hStream,
                       launch->parameters, launch->extra);
    return FORWARD(cuLaunchCooperativeKernel, launch->function, SHAPE_OF(config), config->hStream,
                   launch->parameters);
}

static CUresult launch_kernel(enum launch_function how, CUfunction function,
                              const CUlaunchConfig *config, void **parameters, void **extra) {
    VALID(config);
    struct kernel_launch launch; /* with no initializer, which would clear `fitted` */
    launch.function = function;
    launch.how = how;
    launch.config = *config;
    launch.parameters = parameters;
    launch.extra = extra;
    TRY(prepare(&launch));
    return conclude(&launch,
                    record_wants(launch.kernel) ? record_launch(&launch, start) : start(&launch));
}

WRAP(cuLaunchKernel) {
    return launch_kernel(LAUNCH_PLAIN, function, &SHAPE_CONFIG(NULL, 0), parameters, extra);
}

WRAP(cuLaunchCooperativeKernel) {
    return launch_kernel(LAUNCH_COOPERATIVE, function, &SHAPE_CONFIG(NULL, 0), parameters, NULL);
}

WRAP(cuLaunchKernelEx) {
    return launch_kernel(LAUNCH_EX, function, config, parameters, extra);
}

/* ---- Graphs. A launch that a stream captures has passed above. ---- */

/* The driver's arguments for a node, fitted to its kernel. */
struct node {
    struct kernel_launch launch;
    CUgraphNodeParams fitted;
};

struct kernel_launch launch_of_node(const CUDA_KERNEL_NODE_PARAMS *node) {
    return (struct kernel_launch){
        .function = node->func ? node->func : node->kern,
        .config = {SHAPE_OF(node), .hStream = NULL},
        .parameters = node->kernelParams,
        .extra = node->extra,
    };
}

static CUresult prepare_node(struct node *node) {
    CUDA_KERNEL_NODE_PARAMS *kernel = &node->fitted.kernel;
    if (node->fitted.type != CU_GRAPH_NODE_TYPE_KERNEL)
        return CUDA_SUCCESS;
    node->launch = launch_of_node(kernel);
    const void *function = node->launch.function;
    TRY(prepare(&node->launch));
    if (node->launch.function != function)
        kernel->func = node->launch.function;
    return ANSWER(&kernel->sharedMemBytes, node->launch.config.sharedMemBytes);
}

/* Lowered code has no griddepcontrol, so a programmatic edge becomes an ordinary one. */
static const CUgraphEdgeData *fit_edges(const CUgraphEdgeData *edges) {
    return edges && forward_lowers_below(FIRST_HOPPER_SM) ? NULL : edges;
}

/* The wrapper of a function that takes a kernel node's parameters, whose first version is the start
 * of the second. `also` is done before the call. */
#define KERNEL_NODE(name, also)                                                                    \
    WRAP(name) {                                                                                   \
        VALID(given);                                                                              \
        struct node ours = {.fitted.type = CU_GRAPH_NODE_TYPE_KERNEL};                             \
        given = memcpy(&ours.fitted.kernel, given, sizeof *given);                                 \
        TRY(prepare_node(&ours));                                                                  \
        also;                                                                                      \
        return conclude(&ours.launch, PASS_ON(name));                                              \
    }

/* The same for a node of any type. The driver writes results into the parameters of some. */
#define ANY_NODE(name, also)                                                                       \
    WRAP(name) {                                                                                   \
        VALID(parameters);                                                                         \
        struct node ours = {.fitted = *parameters};                                                \
        TRY(prepare_node(&ours));                                                                  \
        parameters = ours.launch.kernel ? &ours.fitted : parameters;                               \
        also;                                                                                      \
        return conclude(&ours.launch, PASS_ON(name));                                              \
    }

KERNEL_NODE(cuGraphAddKernelNode, )
KERNEL_NODE(cuGraphAddKernelNode_v2, )
KERNEL_NODE(cuGraphKernelNodeSetParams, )
KERNEL_NODE(cuGraphKernelNodeSetParams_v2, )
KERNEL_NODE(cuGraphExecKernelNodeSetParams, record_note_node(executable, node, &ours.fitted))
KERNEL_NODE(cuGraphExecKernelNodeSetParams_v2, record_note_node(executable, node, &ours.fitted))
ANY_NODE(cuGraphAddNode, )
ANY_NODE(cuGraphAddNode_v2, edges = fit_edges(edges))
ANY_NODE(cuGraphNodeSetParams, )
ANY_NODE(cuGraphExecNodeSetParams, record_note_node(executable, node, &ours.fitted))

WRAP(cuGraphAddDependencies_v2) {
    edges = fit_edges(edges);
    return PASS_ON(cuGraphAddDependencies_v2);
}

WRAP(cuStreamUpdateCaptureDependencies_v2) {
    edges = fit_edges(edges);
    return PASS_ON(cuStreamUpdateCaptureDependencies_v2);
}

WRAP(cuStreamBeginCaptureToGraph) {
    edges = fit_edges(edges);
    return PASS_ON(cuStreamBeginCaptureToGraph);
}

WRAP(cuGraphKernelNodeSetAttribute) {
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    if (value && forward_lowers_below(FIRST_HOPPER_SM))
        FORWARD(cuGraphKernelNodeGetParams_v2, node, &kernel);
    struct kernel_launch launch = {.kernel = kernel_find(kernel.func ? kernel.func : kernel.kern)};
    if (value && launch.kernel && kernel_lost_clusters(launch.kernel)) {
        CUlaunchAttribute attribute = {id, *value};
        launch.config = (CUlaunchConfig){.attrs = &attribute, .numAttrs = 1};
        TRY(fit_attributes(&launch));
        if (launch.config.numAttrs == 0)
            return CUDA_SUCCESS;
    }
    return PASS_ON(cuGraphKernelNodeSetAttribute);
}

TWIN(cuLaunchKernel, _ptsz)
TWIN(cuLaunchCooperativeKernel, _ptsz)
TWIN(cuLaunchKernelEx, _ptsz)
TWIN(cuStreamUpdateCaptureDependencies_v2, _ptsz)
TWIN(cuStreamBeginCaptureToGraph, _ptsz)
