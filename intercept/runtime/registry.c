/* What the code that nvcc generates tells the runtime before main: each fatbin, and the host's
 * stand-ins for its kernels and variables. The toolkit's crt/host_runtime.h declares these calls.
 * A fatbin is loaded when it is first used. */
#include "intercept/runtime/runtime.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>

enum stand_in_kind { STAND_IN_KERNEL, STAND_IN_VARIABLE, STAND_IN_MANAGED };

struct stand_in {
    const void *host; /* of a managed variable, the pointer through which the host reaches it */
    enum stand_in_kind kind;
    const char *name;
    struct fatbin *fatbin;
    CUkernel kernel; /* once it is used */
    LIST_ENTRY(stand_in) link;
};

struct fatbin {
    const void *image;
    CUlibrary library; /* once it is used */
    LIST_HEAD(, stand_in) stand_ins;
    LIST_ENTRY(fatbin) link;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, fatbin) fatbins;
static void *by_host_address;

static void unlock(const int *locked) {
    (void)locked;
    pthread_mutex_unlock(&lock);
}

#define LOCK() __attribute__((cleanup(unlock), unused)) const int locked = pthread_mutex_lock(&lock)

static int compare_hosts(const void *a, const void *b) {
    const uintptr_t left = (uintptr_t)((const struct stand_in *)a)->host;
    const uintptr_t right = (uintptr_t)((const struct stand_in *)b)->host;
    return (left > right) - (left < right);
}

static struct stand_in *find(const void *host) {
    struct stand_in **found = (struct stand_in **)tfind(&(struct stand_in){.host = host},
                                                        &by_host_address, compare_hosts);
    return found ? *found : NULL;
}

/* These calls have no way to fail. */
static void *allocate(size_t size) {
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

static void add(struct fatbin *fatbin, const void *host, enum stand_in_kind kind,
                const char *name) {
    LOCK();
    struct stand_in *stand_in = allocate(sizeof *stand_in);
    *stand_in = (struct stand_in){host, kind, name, .fatbin = fatbin};
    LIST_INSERT_HEAD(&fatbin->stand_ins, stand_in, link);
    tsearch(stand_in, &by_host_address, compare_hosts);
}

static CUresult bind_managed_variables(const struct fatbin *fatbin) {
    const struct stand_in *variable;
    LIST_FOREACH (variable, &fatbin->stand_ins, link)
        if (variable->kind == STAND_IN_MANAGED)
            TRY(cuLibraryGetManaged((CUdeviceptr *)variable->host, NULL, fatbin->library,
                                    variable->name));
    return CUDA_SUCCESS;
}

static CUresult load(struct fatbin *fatbin) {
    if (fatbin->library)
        return CUDA_SUCCESS;
    TRY(cuLibraryLoadData(&fatbin->library, fatbin->image, NULL, NULL, 0, NULL, NULL, 0));
    return bind_managed_variables(fatbin);
}

CUresult registry_renew(void) {
    LOCK();
    const struct fatbin *fatbin;
    LIST_FOREACH (fatbin, &fatbins, link)
        TRY(fatbin->library ? bind_managed_variables(fatbin) : CUDA_SUCCESS);
    return CUDA_SUCCESS;
}

CUresult registry_kernel(CUkernel *kernel) {
    LOCK();
    struct stand_in *found = find(*kernel);
    const char *name;
    EXPECT(found ? found->kind == STAND_IN_KERNEL : !cuKernelGetName(&name, *kernel),
           InvalidDeviceFunction);
    if (!found)
        return CUDA_SUCCESS;
    TRY(load(found->fatbin));
    if (!found->kernel)
        TRY(cuLibraryGetKernel(&found->kernel, found->fatbin->library, found->name));
    return ANSWER(kernel, found->kernel);
}

CUresult registry_function(CUfunction *function) {
    TRY(registry_kernel(function));
    return cuKernelGetFunction(function, *function);
}

const void *registry_host_function(CUkernel kernel) {
    LOCK();
    const struct fatbin *fatbin;
    const struct stand_in *stand_in;
    LIST_FOREACH (fatbin, &fatbins, link)
        LIST_FOREACH (stand_in, &fatbin->stand_ins, link)
            if (kernel && stand_in->kernel == kernel)
                return stand_in->host;
    return kernel;
}

CUresult registry_variable(const void *symbol, CUdeviceptr *address, size_t *size) {
    LOCK();
    const struct stand_in *found = find(symbol);
    unsigned is_managed = 0; /* then the host names the variable by its own address */
    cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, (uintptr_t)symbol);
    if (is_managed)
        return cuMemGetAddressRange_v2(address, size, (uintptr_t)symbol);
    EXPECT(found && found->kind != STAND_IN_KERNEL, InvalidSymbol);
    TRY(load(found->fatbin));
    const CUresult result = cuLibraryGetGlobal(address, size, found->fatbin->library, found->name);
    return result == CUDA_ERROR_NOT_FOUND ? cudaErrorInvalidSymbol : result;
}

/* nvcc's code calls these. Some take further arguments, which we have no use for. */

PLAIN_CALL(struct fatbin *, __cudaRegisterFatBinary, const void *image) {
    LOCK();
    struct fatbin *fatbin = allocate(sizeof *fatbin);
    fatbin->image = image;
    LIST_INSERT_HEAD(&fatbins, fatbin, link);
    return fatbin;
}

PLAIN_CALL(void, __cudaRegisterFatBinaryEnd, void) {
}

#define REGISTRATION(function, kind)                                                               \
    PLAIN_CALL(void, function, struct fatbin *fatbin, const void *host, const char *unused,        \
               const char *name) {                                                                 \
        (void)unused;                                                                              \
        add(fatbin, host, kind, name);                                                             \
    }

REGISTRATION(__cudaRegisterFunction, STAND_IN_KERNEL)
REGISTRATION(__cudaRegisterVar, STAND_IN_VARIABLE)
REGISTRATION(__cudaRegisterManagedVar, STAND_IN_MANAGED)

PLAIN_CALL(void, __cudaUnregisterFatBinary, struct fatbin *fatbin) {
    LOCK();
    for (struct stand_in *next = LIST_FIRST(&fatbin->stand_ins), *stand_in; (stand_in = next);) {
        next = LIST_NEXT(stand_in, link);
        if (find(stand_in->host) == stand_in) /* a template's may be in several fatbins */
            tdelete(stand_in, &by_host_address, compare_hosts);
        free(stand_in);
    }
    if (fatbin->library)
        cuLibraryUnload(fatbin->library);
    LIST_REMOVE(fatbin, link);
    free(fatbin);
}

/* Any call that takes a cudaKernel_t takes the stand-in too, so nothing is loaded yet. */
PLAIN_CALL(CUresult, __cudaGetKernel, const void **kernel, const void *function) {
    return ANSWER(kernel, function);
}

/* Called before the host first touches a __managed__ variable. True if it may. */
PLAIN_CALL(bool, __cudaInitModule, struct fatbin *fatbin) {
    const CUresult entered = runtime_enter();
    LOCK();
    return runtime_result(entered ? entered : load(fatbin)) == CUDA_SUCCESS;
}
