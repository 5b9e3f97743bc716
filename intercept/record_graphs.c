/* The first launch of an executable graph is taken in steps: the program's own executable is
 * launched several times, with a few of its nodes enabled each time. So every node runs once, as
 * the program has last set it, and memory can be read around each kernel. */
#include "intercept/record.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct step {
    CUgraphNode node;
    unsigned is_enabled; /* by the program; never for an empty node */
};

/* An executable that has not been launched yet. */
struct pending {
    struct pending *next;
    struct arena *arena;
    CUgraphExec executable;
    CUgraph graph;      /* only its nodes can name the executable's, so we keep it alive */
    CUgraph clone;      /* has the executable's parameters */
    bool is_destroyed;  /* the program has destroyed `graph` */
    CUgraphNode *nodes; /* of `graph` as the driver listed them, and room for as many again */
    VECTOR(struct step) steps; /* each after its dependencies */
};

static struct pending *pending_list;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Takes the lock. The result leads to the entry that has either handle, or to NULL. */
static struct pending **lock_and_find(CUgraphExec executable, CUgraph graph) {
    pthread_mutex_lock(&lock);
    struct pending **link = &pending_list;
    while (*link && (*link)->executable != executable && (*link)->graph != graph)
        link = &(*link)->next;
    return link;
}

static void forget_and_unlock(struct pending **link) {
    const struct pending *pending = *link;
    if (pending) {
        *link = pending->next;
        FORWARD(cuGraphDestroy, pending->clone);
        if (pending->is_destroyed)
            FORWARD(cuGraphDestroy, pending->graph);
        arena_free(pending->arena);
    }
    pthread_mutex_unlock(&lock);
}

/* Its kernel is NULL for any other kind of node. */
static struct kernel_launch launch_of(CUgraphNode node) {
    CUDA_KERNEL_NODE_PARAMS given = {0};
    FORWARD(cuGraphKernelNodeGetParams_v2, node, &given);
    struct kernel_launch launch = launch_of_node(&given);
    launch.kernel = kernel_find(launch.function);
    return launch;
}

/* ---- Instantiation ---- */

static bool is_ready(struct arena *arena, const struct table *placed, CUgraphNode node) {
    size_t count = 0;
    if (FORWARD(cuGraphNodeGetDependencies_v2, node, NULL, NULL, &count) != CUDA_SUCCESS)
        return false;
    CUgraphNode *others = NEW_ARRAY(arena, CUgraphNode, count);
    if (count)
        FORWARD(cuGraphNodeGetDependencies_v2, node, others,
                NEW_ARRAY(arena, CUgraphEdgeData, count), &count);
    while (count > 0 && table_get(placed, BYTES_OF(others[count - 1])) != NO_INDEX)
        count--;
    return count == 0;
}

/* Any other kind of node cannot be disabled, and would run at every step. So might one that kernels
 * can enable. */
static bool can_be_skipped(CUgraphNode node) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_HOST;
    FORWARD(cuGraphNodeGetType, node, &type);
    CUlaunchAttributeValue updatable = {{0}};
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && !forwarding()->is_cpu)
        FORWARD(cuGraphKernelNodeGetAttribute, node,
                CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &updatable);
    return (type <= CU_GRAPH_NODE_TYPE_MEMSET || type == CU_GRAPH_NODE_TYPE_EMPTY) &&
           !updatable.pad[0];
}

static void plan_steps(struct job *job, void *context) {
    struct pending plan = *(struct pending *)context;
    plan.arena = arena_child(job->arena);
    size_t count = 0;
    FORWARD(cuGraphGetNodes, plan.graph, NULL, &count);
    CUgraphNode *nodes = plan.nodes = NEW_ARRAY(plan.arena, CUgraphNode, 2 * count);
    FORWARD(cuGraphGetNodes, plan.graph, nodes, &count);
    struct table placed = {0};
    for (uint32_t earlier = NO_INDEX; earlier != placed.count;) {
        earlier = placed.count;
        for (size_t i = 0; i < count; i++) {
            if (table_get(&placed, BYTES_OF(nodes[i])) != NO_INDEX || !can_be_skipped(nodes[i]) ||
                !is_ready(job->arena, &placed, nodes[i]))
                continue;
            *table_slot(job->arena, &placed, BYTES_OF(nodes[i])) = 0;
            VECTOR_PUSH(plan.arena, &plan.steps, (struct step){nodes[i], 0});
        }
    }
    bool is_wanted = false;
    for (size_t i = 0; i < count; i++) {
        struct kernel *kernel = launch_of(nodes[i]).kernel;
        if (placed.count < count && record_wants(kernel))
            record_explain(kernel, "it is in a graph with more than kernels, copies and fills");
        is_wanted |= placed.count == count && record_wants(kernel);
    }
    struct pending *pending = arena_copy(plan.arena, &plan, 1, sizeof plan);
    struct pending **link = lock_and_find(plan.executable, plan.graph);
    if (is_wanted && !*link && FORWARD(cuGraphClone, &pending->clone, plan.graph) == CUDA_SUCCESS) {
        arena_detach(plan.arena);
        *link = pending;
    }
    pthread_mutex_unlock(&lock);
}

static CUresult note_executable(CUresult result, const CUgraphExec *executable, CUgraph graph) {
    /* A graph that can launch itself again must be whole when it does. */
    cuuint64_t flags = 0;
    if (result == CUDA_SUCCESS && forwarding()->records &&
        FORWARD(cuGraphExecGetFlags, *executable, &flags) == CUDA_SUCCESS &&
        !(flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH))
        job_run(NO_SETTINGS, NULL, plan_steps,
                &(struct pending){.executable = *executable, .graph = graph});
    return result;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    return note_executable(FORWARD(cuGraphInstantiateWithFlags, executable, graph, flags),
                           executable, graph);
}

CUresult cuGraphDestroy(CUgraph graph) {
    struct pending *pending = *lock_and_find(NULL, graph);
    if (pending)
        pending->is_destroyed = true;
    pthread_mutex_unlock(&lock);
    return pending ? CUDA_SUCCESS : FORWARD(cuGraphDestroy, graph);
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    forget_and_unlock(lock_and_find(executable, NULL));
    return FORWARD(cuGraphExecDestroy, executable);
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph,
                              CUgraphExecUpdateResultInfo *outcome) {
    forget_and_unlock(lock_and_find(executable, NULL));
    return FORWARD(cuGraphExecUpdate_v2, executable, graph, outcome);
}

void record_note_node(CUgraphExec executable, CUgraphNode node, const void *parameters,
                      size_t size) {
    const struct pending *pending = *lock_and_find(executable, NULL);
    CUDA_KERNEL_NODE_PARAMS whole = {0};
    if (pending && parameters &&
        FORWARD(cuGraphNodeFindInClone, &node, node, pending->clone) == CUDA_SUCCESS)
        FORWARD(cuGraphKernelNodeSetParams_v2, node, memcpy(&whole, parameters, size));
    pthread_mutex_unlock(&lock);
}

/* ---- The first launch ---- */

/* The steps from `first` up to `end`. */
struct stretch {
    struct kernel_launch launch; /* first, so that a launch_starter can cast it back */
    const struct pending *pending;
    uint32_t first, end;
};

static bool enable(const struct pending *pending, uint32_t first, uint32_t end, bool is_enabled) {
    bool succeeded = true;
    for (const struct step *step = pending->steps.items + first; first++ < end; step++)
        succeeded &= !step->is_enabled || FORWARD(cuGraphNodeSetEnabled, pending->executable,
                                                  step->node, is_enabled) == CUDA_SUCCESS;
    return succeeded;
}

static CUresult run_stretch(const struct driver *driver, const struct kernel_launch *launch) {
    const struct stretch *stretch = (const struct stretch *)launch;
    if (stretch->first == stretch->end)
        return CUDA_SUCCESS;
    enable(stretch->pending, stretch->first, stretch->end, true);
    const CUresult result =
        CALL_IN(driver, cuGraphLaunch, stretch->pending->executable, launch->config.hStream);
    enable(stretch->pending, stretch->first, stretch->end, false);
    return result;
}

/* False if the program has since removed a node from the graph, as it then cannot be disabled. */
static bool read_states(struct pending *pending) {
    size_t count = pending->steps.count;
    CUgraphNode *now = pending->nodes + count;
    if (FORWARD(cuGraphGetNodes, pending->graph, now, &count) != CUDA_SUCCESS ||
        memcmp((void *)now, (void *)pending->nodes, pending->steps.count * sizeof(CUgraphNode)) !=
            0)
        return false;
    for (uint32_t i = 0; i < pending->steps.count; i++) {
        struct step *step = &pending->steps.items[i];
        CUgraphNodeType type;
        if (FORWARD(cuGraphNodeGetType, step->node, &type) != CUDA_SUCCESS ||
            (type != CU_GRAPH_NODE_TYPE_EMPTY &&
             FORWARD(cuGraphNodeGetEnabled, pending->executable, step->node, &step->is_enabled)))
            return false;
    }
    return true;
}

static CUresult run_in_steps(const struct driver *driver, const struct pending *pending,
                             CUstream stream) {
    struct stretch earlier = {.launch.config.hStream = stream, .pending = pending};
    CUresult result = CUDA_SUCCESS;
    for (uint32_t i = 0; i < pending->steps.count && result == CUDA_SUCCESS; i++) {
        CUgraphNode node = NULL;
        FORWARD(cuGraphNodeFindInClone, &node, pending->steps.items[i].node, pending->clone);
        struct stretch kernel = {launch_of(node), pending, i, i + 1};
        earlier.end = i;
        if (!pending->steps.items[i].is_enabled || !record_wants(kernel.launch.kernel))
            continue;
        CUlaunchAttribute attributes[] = {{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE},
                                          {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}};
        for (size_t j = 0; j < COUNT_OF(attributes); j++)
            FORWARD(cuGraphKernelNodeGetAttribute, node, attributes[j].id, &attributes[j].value);
        kernel.launch.config.attrs = attributes;
        kernel.launch.config.numAttrs = COUNT_OF(attributes);
        kernel.launch.config.hStream = stream;
        result = run_stretch(driver, &earlier.launch);
        if (result == CUDA_SUCCESS)
            result = record_launch(driver, &kernel.launch, run_stretch);
        earlier.first = i + 1;
    }
    earlier.end = pending->steps.count;
    return result == CUDA_SUCCESS ? run_stretch(driver, &earlier.launch) : result;
}

static CUresult launch_graph(const struct driver *driver, CUgraphExec executable, CUstream stream) {
    if (!forwarding()->records || record_is_captured(driver, stream))
        return CALL_IN(driver, cuGraphLaunch, executable, stream);
    struct pending **link = lock_and_find(executable, NULL), *pending = *link;
    const bool is_stepped =
        pending && read_states(pending) && enable(pending, 0, pending->steps.count, false);
    const CUresult result = is_stepped ? run_in_steps(driver, pending, stream) : CUDA_SUCCESS;
    if (pending)
        enable(pending, 0, pending->steps.count, true);
    forget_and_unlock(link);
    return is_stepped ? result : CALL_IN(driver, cuGraphLaunch, executable, stream);
}

/* The two functions, or their twins for the per-thread default stream. */
#define DEFINE_GRAPH_CALLS(twin, behind)                                                           \
    CUresult cuGraphLaunch##twin(CUgraphExec executable, CUstream stream) {                        \
        return launch_graph(&forwarding()->behind, executable, stream);                            \
    }                                                                                              \
    CUresult cuGraphInstantiateWithParams##twin(CUgraphExec *executable, CUgraph graph,            \
                                                CUDA_GRAPH_INSTANTIATE_PARAMS *parameters) {       \
        return note_executable(CALL_IN(&forwarding()->behind, cuGraphInstantiateWithParams,        \
                                       executable, graph, parameters),                             \
                               executable, graph);                                                 \
    }

EXPORTED __typeof__(cuGraphLaunch) cuGraphLaunch_ptsz;
EXPORTED __typeof__(cuGraphInstantiateWithParams) cuGraphInstantiateWithParams_ptsz;

DEFINE_GRAPH_CALLS(, driver)
DEFINE_GRAPH_CALLS(_ptsz, per_thread)
