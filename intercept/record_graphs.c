/* While its kernels are wanted, an executable graph runs in steps: the program's own executable is
 * launched several times, with a few of its nodes enabled each time. So every node runs once, as
 * the program has last set it, and memory can be read around each kernel. */
#include "intercept/record.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct step {
    CUgraphNode node, copy; /* in `graph` and in `clone` */
    unsigned is_enabled;    /* by the program; never for a node that runs at every step */
};

/* An executable that has kernels to record. */
struct pending {
    struct pending *next;
    struct arena *arena;
    CUgraphExec executable;
    CUgraph graph;      /* only its nodes can name the executable's, so we keep it alive */
    CUgraph clone;      /* has the executable's parameters */
    bool has_recorded;  /* in its latest launch */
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

static CUgraphNodeType type_of_node(CUgraphNode node) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_GRAPH;
    FORWARD(cuGraphNodeGetType, node, &type);
    return type;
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

/* The result has room for as many again. */
static CUgraphNode *list_nodes(struct arena *arena, CUgraph graph, size_t *count) {
    *count = 0;
    FORWARD(cuGraphGetNodes, graph, NULL, count);
    CUgraphNode *nodes = NEW_ARRAY(arena, CUgraphNode, 2 * *count);
    if (*count)
        FORWARD(cuGraphGetNodes, graph, nodes, count);
    return nodes;
}

/* Names the kernels that will be missing from the record, also those of child graphs. */
static void explain_graph(struct job *job, void *graph) {
    size_t count;
    const CUgraphNode *nodes = list_nodes(job->arena, graph, &count);
    for (size_t i = 0; i < count; i++) {
        CUgraph child;
        struct kernel *kernel = launch_of(nodes[i]).kernel;
        if (type_of_node(nodes[i]) == CU_GRAPH_NODE_TYPE_GRAPH &&
            FORWARD(cuGraphChildGraphNodeGetGraph, nodes[i], &child) == CUDA_SUCCESS)
            explain_graph(job, child);
        else if (record_wants(kernel) && !kernel->recorded_launches)
            kernel_tell(kernel, "its graph cannot be launched one kernel at a time");
    }
}

/* Kernels, copies and fills can be disabled, unless kernels can enable them, and a host node can be
 * given nothing to do. Any other runs at every step: no harm if it is empty or for an event. */
static bool suits_steps(CUgraphNode node) {
    const CUgraphNodeType type = type_of_node(node);
    CUlaunchAttributeValue updatable = {{0}};
    if (type == CU_GRAPH_NODE_TYPE_KERNEL && !forwarding()->is_cpu)
        FORWARD(cuGraphKernelNodeGetAttribute, node,
                CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &updatable);
    return type <= CU_GRAPH_NODE_TYPE_EVENT_RECORD && type != CU_GRAPH_NODE_TYPE_GRAPH &&
           !updatable.pad[0];
}

/* Adds the node's step after those of its dependencies. */
static bool add_step(struct pending *plan, struct table *placed, const CUgraphNode *node) {
    if (table_get(placed, BYTES_OF(*node)) != NO_INDEX)
        return true;
    *table_slot(plan->arena, placed, BYTES_OF(*node)) = 0;
    size_t count = 0;
    if (!suits_steps(*node) || FORWARD(cuGraphNodeGetDependencies_v2, *node, NULL, NULL, &count))
        return false;
    CUgraphNode *others = NEW_ARRAY(plan->arena, CUgraphNode, count);
    if (count)
        FORWARD(cuGraphNodeGetDependencies_v2, *node, others,
                NEW_ARRAY(plan->arena, CUgraphEdgeData, count), &count);
    while (count > 0 && add_step(plan, placed, &others[count - 1]))
        count--;
    VECTOR_PUSH(plan->arena, &plan->steps, (struct step){.node = *node});
    return count == 0;
}

static void plan_steps(struct job *job, void *context) {
    struct arena *arena = arena_child(job->arena);
    struct pending *plan = arena_copy(arena, context, 1, sizeof *plan);
    plan->arena = arena;
    size_t count;
    plan->nodes = list_nodes(arena, plan->graph, &count);
    /* A graph that can launch itself again must be whole when it does. */
    cuuint64_t flags = 0;
    bool suits = FORWARD(cuGraphExecGetFlags, plan->executable, &flags) == CUDA_SUCCESS &&
                 !(flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
    struct table placed = {0};
    bool is_wanted = false;
    for (size_t i = 0; i < count && suits; i++) {
        suits = add_step(plan, &placed, &plan->nodes[i]);
        is_wanted |= record_wants(launch_of(plan->nodes[i]).kernel);
    }
    struct pending **link = lock_and_find(plan->executable, plan->graph);
    suits = suits && is_wanted && !*link &&
            FORWARD(cuGraphClone, &plan->clone, plan->graph) == CUDA_SUCCESS;
    if (suits) {
        arena_detach(arena);
        *link = plan;
    }
    pthread_mutex_unlock(&lock);
    if (!suits)
        explain_graph(job, plan->graph);
}

static CUresult note_executable(CUresult result, const CUgraphExec *executable, CUgraph graph) {
    if (result == CUDA_SUCCESS && forwarding()->records)
        job_run(NO_SETTINGS, NULL, plan_steps,
                &(struct pending){.executable = *executable, .graph = graph});
    return result;
}

WRAP(cuGraphInstantiateWithFlags) {
    return note_executable(PASS_ON(cuGraphInstantiateWithFlags), executable, graph);
}

WRAP(cuGraphInstantiateWithParams) {
    return note_executable(PASS_ON(cuGraphInstantiateWithParams), executable, graph);
}

WRAP(cuGraphDestroy) {
    struct pending *pending = *lock_and_find(NULL, graph);
    if (pending)
        pending->is_destroyed = true;
    pthread_mutex_unlock(&lock);
    return pending ? CUDA_SUCCESS : PASS_ON(cuGraphDestroy);
}

WRAP(cuGraphExecDestroy) {
    forget_and_unlock(lock_and_find(executable, NULL));
    return PASS_ON(cuGraphExecDestroy);
}

WRAP(cuGraphExecUpdate_v2) {
    forget_and_unlock(lock_and_find(executable, NULL));
    if (forwarding()->records)
        job_run(NO_SETTINGS, NULL, explain_graph, graph);
    return PASS_ON(cuGraphExecUpdate_v2);
}

void record_note_node(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams *parameters) {
    const struct pending *pending = *lock_and_find(executable, NULL);
    if (pending && FORWARD(cuGraphNodeFindInClone, &node, node, pending->clone) == CUDA_SUCCESS)
        FORWARD(cuGraphNodeSetParams, node, parameters);
    pthread_mutex_unlock(&lock);
}

WRAP(cuGraphExecHostNodeSetParams) {
    if (given)
        record_note_node(executable, node,
                         &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_HOST, .host = *given});
    return PASS_ON(cuGraphExecHostNodeSetParams);
}

/* ---- Launches ---- */

/* The steps from `first` up to `end`. */
struct stretch {
    struct kernel_launch launch; /* first, so that a launch_starter can cast it back */
    const struct pending *pending;
    uint32_t first, end;
};

static void do_nothing(void *data) {
    (void)data;
}

static bool enable(const struct pending *pending, uint32_t first, uint32_t end, bool is_enabled) {
    bool succeeded = true;
    for (const struct step *step = pending->steps.items + first; first++ < end; step++) {
        CUDA_HOST_NODE_PARAMS host, idle = {do_nothing, NULL};
        if (type_of_node(step->copy) == CU_GRAPH_NODE_TYPE_HOST)
            succeeded &= !FORWARD(cuGraphHostNodeGetParams, step->copy, &host) &&
                         !FORWARD(cuGraphExecHostNodeSetParams, pending->executable, step->node,
                                  is_enabled ? &host : &idle);
        else if (step->is_enabled)
            succeeded &=
                !FORWARD(cuGraphNodeSetEnabled, pending->executable, step->node, is_enabled);
    }
    return succeeded;
}

static CUresult run_stretch(const struct kernel_launch *launch) {
    const struct stretch *stretch = (const struct stretch *)launch;
    if (stretch->first == stretch->end)
        return CUDA_SUCCESS;
    enable(stretch->pending, stretch->first, stretch->end, true);
    const CUresult result =
        FORWARD(cuGraphLaunch, stretch->pending->executable, launch->config.hStream);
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
        if (FORWARD(cuGraphNodeFindInClone, &step->copy, step->node, pending->clone) ||
            (type_of_node(step->node) <= CU_GRAPH_NODE_TYPE_MEMSET &&
             FORWARD(cuGraphNodeGetEnabled, pending->executable, step->node, &step->is_enabled)))
            return false;
    }
    return true;
}

static CUresult run_in_steps(struct pending *pending, CUstream stream) {
    struct stretch earlier = {.launch.config.hStream = stream, .pending = pending};
    CUresult result = CUDA_SUCCESS;
    for (uint32_t i = 0; i < pending->steps.count && result == CUDA_SUCCESS; i++) {
        CUgraphNode node = pending->steps.items[i].copy;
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
        result = run_stretch(&earlier.launch);
        if (result == CUDA_SUCCESS)
            result = record_launch(&kernel.launch, run_stretch);
        earlier.first = i + 1;
    }
    pending->has_recorded = earlier.first > 0;
    earlier.end = pending->steps.count;
    return result == CUDA_SUCCESS ? run_stretch(&earlier.launch) : result;
}

WRAP(cuGraphLaunch) {
    if (!forwarding()->records || record_is_captured(stream))
        return PASS_ON(cuGraphLaunch);
    struct pending **link = lock_and_find(executable, NULL), *pending = *link;
    const bool is_known = pending && read_states(pending);
    const bool is_stepped = is_known && enable(pending, 0, pending->steps.count, false);
    const CUresult result = is_stepped ? run_in_steps(pending, stream) : CUDA_SUCCESS;
    if (is_known)
        enable(pending, 0, pending->steps.count, true);
    if (pending && !is_stepped)
        job_run(NO_SETTINGS, NULL, explain_graph, pending->clone);
    if (is_stepped && pending->has_recorded)
        pthread_mutex_unlock(&lock);
    else
        forget_and_unlock(link);
    return is_stepped ? result : PASS_ON(cuGraphLaunch);
}

TWIN(cuGraphLaunch, _ptsz)
TWIN(cuGraphInstantiateWithParams, _ptsz)
