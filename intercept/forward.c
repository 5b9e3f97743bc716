/* The driver behind us, and cuGetProcAddress. */
#include "intercept/forward.h"

#include "intercept/modules.h"
#include "isa/versions.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static struct forwarding state;
static struct driver plain_driver, per_thread_driver;
static void *own_library, *driver_library;

static void start(void) {
    const char *device = channel_setting("device"), *target = channel_setting("target");
    own_library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    driver_library = dlopen(EXEC_DRIVER, RTLD_LAZY | RTLD_NOLOAD);
    driver_bind(&plain_driver, driver_library, false);
    driver_bind(&per_thread_driver, driver_library, true);
    dlerror();
    state.is_cpu = device && strcmp(device, "cpu") == 0;
    state.patches_all = channel_setting("passes") != NULL;
    state.lowers = channel_setting("lower") != NULL;
    state.records = channel_setting("record") != NULL;
    state.target_sm = target ? target_named(text_of(target)).sm : 0;
}

const struct forwarding *forwarding(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return &state;
}

const struct driver *forward_driver(void) {
    forwarding();
    return call_has_per_thread_stream ? &per_thread_driver : &plain_driver;
}

/* Later, one thread could wait in `start` for the loader's lock, which another holds while a
 * library's constructor calls us. */
__attribute__((constructor)) static void start_early(void) {
    forwarding();
}

bool forward_lowers_below(uint32_t sm) {
    const struct forwarding *settings = forwarding();
    return settings->lowers &&
           (settings->target_sm ? settings->target_sm : module_request(false).sm) < sm;
}

unsigned long long forward_context_id(void) {
    CUcontext context = NULL;
    unsigned long long id = 0;
    FORWARD(cuCtxGetCurrent, &context);
    FORWARD(cuCtxGetId, context, &id);
    return id;
}

/* For a program that opened the driver by its full path, and so has that library's handle. */
void *forward_wrapper(void *library, const char *symbol, void *found) {
    if (library != driver_library) /* as it is while we start */
        forwarding();
    if (library == driver_library || found != lookup_real(driver_library, symbol)) {
        dlerror();
        return found;
    }
    return lookup_real(own_library, symbol);
}

/* ---- cuGetProcAddress ---- */

/* The driver's pointers are not those of its exported symbols, so only the name, the version and
 * the flags tell which function it gave. */
static CUresult substitute(CUresult result, const char *name, void **function, int version,
                           cuuint64_t flags) {
    char symbol[DRIVER_SYMBOL_BYTES];
    if (result != CUDA_SUCCESS || !*function || !driver_symbol(name, version, flags, symbol))
        return result;
    void *ours = lookup_real(own_library, symbol), *theirs = lookup_real(driver_library, symbol);
    dlerror();
    if (!theirs || ours == theirs)
        return result;
    void *known = *function;
    if (version > CUDA_VERSION)
        FORWARD(cuGetProcAddress_v2, name, &known, CUDA_VERSION, flags, NULL);
    if (known == *function)
        *function = ours;
    else
        channel_fail("the program uses a newer form of %s than ptxfix knows", name);
    return result;
}

WRAP(cuGetProcAddress) {
    return substitute(PASS_ON(cuGetProcAddress), symbol, function, version, flags);
}

WRAP(cuGetProcAddress_v2) {
    return substitute(PASS_ON(cuGetProcAddress_v2), symbol, function, version, flags);
}
