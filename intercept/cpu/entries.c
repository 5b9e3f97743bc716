/* The driver's exported functions. api.awk writes them with these macros. */
#include "intercept/cpu/driver.h"

#define ENTRY(name, row)                                                                           \
    EXPORTED CUresult name(PARAMETERS_##row);                                                      \
    CUresult name(PARAMETERS_##row) {                                                              \
        driver_enter();                                                                            \
        return driver_leave(checked_##row(ARGUMENTS_##row));                                       \
    }
/* Its C name differs from its symbol, since some have a prototype. */
#define LACKING(name)                                                                              \
    EXPORTED CUresult lacking_##name(void) __asm__(#name);                                         \
    CUresult lacking_##name(void) {                                                                \
        return call_lacks(#name);                                                                  \
    }

/* How an argument of each type is checked. Some handles stand for others, and are replaced. */
#define LIVE(handle, kind, error)                                                                  \
    (object_is(handle, OBJECT_##kind) ? CUDA_SUCCESS : CUDA_ERROR_##error)
#define CHECK_CUcontext(context) context_resolve(&(context))
#define CHECK_CUdevice(device) ((device) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE)
#define CHECK_CUevent(event) LIVE(event, EVENT, INVALID_HANDLE)
#define CHECK_CUfunction(function) function_resolve(&(function))
#define CHECK_CUgraph(graph) LIVE(graph, GRAPH, INVALID_VALUE)
#define CHECK_CUgraphExec(executable) LIVE(executable, GRAPH_EXEC, INVALID_VALUE)
#define CHECK_CUgraphNode(node) LIVE(node, NODE, INVALID_VALUE)
#define CHECK_CUkernel(kernel) LIVE(kernel, KERNEL, INVALID_HANDLE)
#define CHECK_CUlibrary(library) LIVE(library, LIBRARY, INVALID_HANDLE)
#define CHECK_CUlinkState(state) LIVE(state, LINK, INVALID_HANDLE)
#define CHECK_CUmemoryPool(pool) LIVE(pool, POOL, INVALID_VALUE)
#define CHECK_CUmodule(module) LIVE(module, MODULE, INVALID_HANDLE)
#define CHECK_CUstream(stream) stream_resolve(&(stream))
#define CHECK_CUuserObject(user_object) LIVE(user_object, USER, INVALID_VALUE)

#include "cpu_entries.def"
