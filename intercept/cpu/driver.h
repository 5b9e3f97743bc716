/* A CUDA driver whose one GPU is the CPU device.
 *
 * Every call holds one lock, and work runs to its end inside the call that submits it. That is
 * one of the orders that a GPU may take, and it leaves streams and events with nothing to wait
 * for: they matter only to the capture of graphs.
 *
 * The exported functions are generated from device/cuda/api.txt. Each takes the lock, checks what
 * its row says, and then calls its body: cuMemFree_v2 calls do_cuMemFree_v2, for instance. */
#ifndef INTERCEPT_CPU_DRIVER_H
#define INTERCEPT_CPU_DRIVER_H

#include "device/cpu/emulator.h"
#include "intercept/calls.h"
#include "intercept/channel.h"

#include <sys/queue.h>

/* ---- Calls (calls.c) ---- */

/* What a call needs. Each includes those before it. */
enum need {
    NEEDS_INIT,
    NEEDS_CONTEXT,
    NEEDS_DEVICE,    /* no kernel has faulted in the current context */
    NEEDS_NO_CAPTURE /* the call is one that CUDA forbids while a stream is captured */
};

/* Take and release the lock. Calls may nest. The second returns its argument. */
void driver_enter(void);
CUresult driver_leave(CUresult result);
CUresult driver_require(enum need need);
/* Calls the program's function without the lock. Calls of CUDA from there are refused. */
void driver_call_back(CUhostFn function, void *argument);

extern struct device *driver_device;
extern double driver_timeout; /* the seconds that a kernel or a callback may take, or 0 */

/* Where a program wants the errors of the JIT compiler. */
struct error_log {
    char *text;
    size_t size;
};

/* Runs `work` as a job, and shows its diagnostics. The result is what a GPU gives for the first
 * error's code, or `otherwise`. `log` is NULL unless the work reads code from the program. */
CUresult driver_job(void (*work)(struct job *job, void *context), void *context, CUresult otherwise,
                    const struct error_log *log);

/* ---- What handles point to (objects.c) ---- */

/* An object destroys what it owns in this order. */
enum object_kind {
    OBJECT_CAPTURE,
    OBJECT_STREAM,
    OBJECT_EVENT,
    OBJECT_NODE,
    OBJECT_REFERENCE,
    OBJECT_USER,
    OBJECT_MEMORY,
    OBJECT_FUNCTION,
    OBJECT_MODULE,
    OBJECT_KERNEL,
    OBJECT_LIBRARY,
    OBJECT_LINK,
    OBJECT_GRAPH,
    OBJECT_GRAPH_EXEC,
    OBJECT_POOL,
    OBJECT_RESERVATION,
    OBJECT_PAGES,
    OBJECT_CONTEXT,
    OBJECT_KIND_COUNT
};

/* The first member of each. */
struct object {
    enum object_kind kind;
    uint64_t id; /* never used twice */
    void *owner;
    struct arena *arena; /* or NULL */
    void (*release)(void *object);
    TAILQ_ENTRY(object) siblings;
    TAILQ_HEAD(, object) owned[OBJECT_KIND_COUNT]; /* the oldest first */
};

/* Owns what belongs to no context. */
extern struct object driver_process;

/* Zeroed. `release`, if not NULL, frees what the object holds besides other objects. */
void *object_new(enum object_kind kind, size_t size, void *owner, void (*release)(void *object));
/* Whether a handle from the program is a live object. Safe on any pointer. */
bool object_is(const void *handle, enum object_kind kind);
/* Memory that lasts as long as the object. If it runs out, `job` fails. */
struct arena *object_arena(void *object, struct job *job);
void object_destroy(void *object);
/* Destroys only what it owns. */
void object_clear(void *object);
/* As realloc, but new memory is zeroed, and the process ends if there is none. */
void *driver_resize(void *memory, size_t count, size_t size);

#define HANDLE(handle, kind) REQUIRE(object_is(handle, OBJECT_##kind), INVALID_HANDLE)
#define FOR_EACH_OWNED(type, name, owner, kind)                                                    \
    for (type name = (type)TAILQ_FIRST(&((const struct object *)(owner))->owned[OBJECT_##kind]);   \
         name; name = (type)TAILQ_NEXT((struct object *)name, siblings))

/* ---- The device and its contexts (gpu.c, contexts.c) ---- */

/* Chooses the GPU to pose as. */
void gpu_pose(struct job *job, void *unused);
/* The answer of cuDeviceGetAttribute. */
uint32_t gpu_attribute(CUdevice_attribute attribute);
#define GPU(attribute) gpu_attribute(CU_DEVICE_ATTRIBUTE_##attribute)

static inline uint32_t gpu_sm(void) {
    return emulator_settings(driver_device)->sm;
}

/* It outlives its destruction, since other threads may still have it as their current one. */
struct CUctx_st {
    struct object object;
    bool is_active;
    CUresult fault; /* of a kernel; every later call that needs the device fails with it */
    unsigned flags, cache_config, shared_config;
    size_t limits[CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1];
    CUstream legacy_stream;
};

/* NULL if the calling thread has none. */
CUcontext context_current(void);
/* Checks a context that a program names. NULL becomes the current one. */
CUresult context_resolve(CUcontext *context);

/* ---- Memory (memory.c, pools.c, copies.c) ---- */

enum memory_kind {
    MEMORY_DEVICE,
    MEMORY_MANAGED,
    MEMORY_HOST,
    MEMORY_REGISTERED,
    MEMORY_MAPPED, /* by cuMemMap */
    MEMORY_VARIABLE,
    MEMORY_MANAGED_VARIABLE
};

struct memory {
    struct object object;
    enum memory_kind kind;
    CUdeviceptr address;
    size_t size;
    unsigned flags;
    CUcontext context;
    CUmemoryPool pool;
    /* A graph's allocation keeps its address for as long as a node has it. Each launch allocates
     * it again, and in between it may be freed. */
    bool has_node, is_freed;
};

/* Of a kind that the CPU device allocates. */
CUresult memory_allocate(enum memory_kind kind, size_t size, void *owner, struct memory **memory);
/* Records memory that exists already. */
struct memory *memory_add(enum memory_kind kind, CUdeviceptr address, size_t size, void *owner);
/* Any memory that overlaps the range, or NULL. */
struct memory *memory_find(CUdeviceptr address, size_t size);
/* Lets kernels access memory that the CPU device did not allocate. */
CUresult memory_expose(const struct memory *memory);
/* Counts bytes that are allocated from a pool, or, if negative, that go back to it. */
void pool_count(CUmemoryPool pool, int64_t bytes);
/* The pool of the allocations that graphs make. */
CUmemoryPool pool_of_graphs(void);

/* These check their parameters, and then do the work if `runs`. */
CUresult memory_copy(const CUDA_MEMCPY3D *copy, bool runs);
CUresult memory_set(const CUDA_MEMSET_NODE_PARAMS *set, bool runs);
CUresult memory_free(CUdeviceptr address, bool runs);

/* ---- Code (images.c, modules.c, functions.c, launches.c) ---- */

/* Gives a module the PTX of an image from the program, or else that of the file at `path`. */
CUresult image_parse(CUmodule module, const void *image, const char *path, struct error_log log);
struct error_log error_log_of(unsigned count, const CUjit_option *options, void **values);

/* A module, or a library, which is only PTX until a context uses it. */
struct CUmod_st {
    struct object object;
    const struct module *ptx;
    CUfunction *functions;        /* by the index of a kernel; NULL until it is asked for */
    struct device_module *loaded; /* NULL in a library */
    CUlibrary library;            /* that it is an instance of, or NULL */
};

/* A module's function, or a library's kernel, which has no attributes. */
struct CUfunc_st {
    struct object object;
    CUmodule module;
    const struct function *kernel;
    const char *name;
    struct layout layout;
    int attributes[CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE + 1];
};

#define ATTRIBUTE(function, name) ((function)->attributes[CU_FUNC_ATTRIBUTE_##name])

/* The handle of a kernel in a module or a library. */
CUresult function_of(CUmodule module, const struct function *kernel, CUfunction *function);
/* A handle that may be a CUkernel becomes that kernel's function in the current context. */
CUresult function_resolve(CUfunction *function);
/* How many blocks of a function fit on one multiprocessor. */
uint32_t function_occupancy(CUfunction function, uint32_t threads, size_t dynamic_bytes);

/* Writes what kernels have printed, which CUDA does when the host waits for them. */
void launch_flush_output(void);
/* The fault of a context, for a call that is about to return it. */
CUresult launch_fault(CUcontext context);

/* ---- Work, and the order of it (operations.c, streams.c, capture.c, graphs.c, nodes.c) ---- */

/* What a stream or a node does. It owns all that its parameters point to. */
struct operation {
    CUgraphNodeParams parameters;
    struct launch launch;
    uint32_t references; /* a graph's clones and executables share its operations */
};

/* `operation->launch` has what launch attributes ask for. Fills in the rest of it. */
CUresult launch_prepare(struct operation *operation);
CUresult launch_run(const struct operation *operation);
CUresult launch_set_attribute(struct launch *launch, CUlaunchAttributeID id,
                              const CUlaunchAttributeValue *value);

/* Checks the parameters, copies them, and fills in those that are results. */
CUresult operation_new(CUgraphNodeParams *parameters, const struct launch *attributes,
                       struct operation **operation);
/* For a clone of the graph that has it. */
struct operation *operation_share(struct operation *operation);
void operation_release(struct operation *operation);
CUresult operation_run(const struct operation *operation);

/* Each node is in it once. */
struct node_set {
    CUgraphNode *items;
    size_t count, capacity;
};

bool node_set_has(const struct node_set *set, CUgraphNode node);
void node_set_add(struct node_set *set, const CUgraphNode *nodes, size_t count);

struct CUstream_st {
    struct object object; /* its owner is its context */
    unsigned flags;
    CUlaunchAttributeValue attributes[CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN + 1];
    struct capture *capture; /* or NULL */
    struct node_set last;    /* what the next captured node depends on */
};

/* Turns the handles that stand for a default stream into that stream. */
CUresult stream_resolve(CUstream *stream);
/* Runs the work, or adds it to the graph that the stream is captured into. */
CUresult stream_submit(CUstream stream, CUgraphNodeParams *parameters,
                       const struct launch *attributes);
/* The same for work of one kind, which a member of the parameters describes. */
#define SUBMIT(stream, kind, ...) stream_submit(stream, NODE_PARAMETERS(kind, __VA_ARGS__), NULL)
#define NODE_PARAMETERS(kind, ...) (&(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_##kind, __VA_ARGS__})
/* Notes that a stream has reached the event. */
CUresult event_complete(CUevent event);

struct capture {
    struct object object;
    CUgraph graph;
    CUstream origin;
    CUstreamCaptureMode mode;
    const void *thread;
    bool is_invalid, owns_graph;
};

/* Fails with `error`, and so will the rest of the capture. */
CUresult capture_invalidate(struct capture *capture, CUresult error);
/* Each invalidates the captures that a call would disturb, and fails if there were any. */
CUresult capture_check_unsafe_call(void);
CUresult capture_check_stream_use(CUstream stream);
CUresult capture_check_stream_wait(CUstream stream);

struct CUgraphNode_st {
    struct object object; /* its owner is its graph */
    struct operation *operation;
    struct node_set dependencies, dependents;
    CUgraphNode original; /* in a clone or an executable */
    bool is_disabled;
    CUgraphNode copy; /* while the graph is cloned */
    size_t waits_for; /* while it is sorted */
};

/* An executable is a clone with another kind. */
struct CUgraph_st {
    struct object object;
    bool is_nested; /* it belongs to a node */
    cuuint64_t flags;
};

/* A new nested graph, which is empty if `graph` is NULL. */
CUgraph graph_clone(CUgraph graph, enum object_kind kind);
/* Takes over the operation. The dependencies are nodes of the graph. */
CUgraphNode graph_add_node(CUgraph graph, struct operation *operation,
                           const CUgraphNode *dependencies, size_t count);
/* Whether each is a node of the graph. */
bool graph_has(CUgraph graph, const CUgraphNode *nodes, size_t count);
CUresult graph_run(CUgraph graph);
/* The copy of a node in a clone or an executable, or NULL. */
CUgraphNode graph_find_copy(CUgraph graph, CUgraphNode original);

/* Gives a clone the references that its original has. */
void user_objects_share(CUgraph from, CUgraph to);
/* Calls the destructors that are due. That waits for the end of a call, as it gives up the lock. */
void user_objects_finish(void);

#endif
