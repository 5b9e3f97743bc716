/* The calls by which a program finds the others. */
#include "device/cuda/driver.h"
#include "intercept/cpu/driver.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

/* In this library, and not in the forwarder before it. */
static void *own_symbol(const char *name) {
    Dl_info self;
    dladdr(&driver_process, &self);
    void *library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = dlsym(library, name);
    dlclose(library);
    return symbol;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
    VALID(symbol && function && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    char name[DRIVER_SYMBOL_BYTES];
    const bool is_listed = driver_symbol(symbol, INT_MAX, flags, name);
    if (is_listed)
        *function = driver_symbol(symbol, version, flags, name) ? own_symbol(name) : NULL;
    else /* one that we lack has a stub */
        *function = strncmp(symbol, "cu", 2) == 0 ? own_symbol(symbol) : NULL;
    (void)ANSWER(status, *function   ? CU_GET_PROC_ADDRESS_SUCCESS
                         : is_listed ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                                     : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *symbol, void **function, int version, cuuint64_t flags) {
    TRY(cuGetProcAddress_v2(symbol, function, version, flags, NULL));
    REQUIRE(*function, NOT_FOUND);
    return CUDA_SUCCESS;
}

/* The way to the driver's private interfaces, without which NVIDIA's own runtime does not start. */
CUresult cuGetExportTable(const void **table, const CUuuid *id) {
    (void)id;
    (void)ANSWER(table, NULL);
    Dl_info caller = {.dli_fname = "the program"};
    dladdr(__builtin_return_address(0), &caller);
    /* These do without. The last is how CMake looks for a GPU, always with a static runtime. */
    static const char *const TOLERANT[] = {"libnvrtc", "libnvJitLink", "libnvidia-ml",
                                           "CMakeDetermineCompilerABI"};
    for (size_t i = 0; i < COUNT_OF(TOLERANT); i++)
        if (strstr(caller.dli_fname, TOLERANT[i]))
            return CUDA_ERROR_NOT_SUPPORTED;
    return channel_refuse(
        CUDA_ERROR_NOT_SUPPORTED,
        "'%s' holds NVIDIA's own CUDA runtime, which does not run on the CPU device "
        "[static-cudart]\nnote: link your program with 'nvcc -cudart shared', or build it under "
        "'ptxfix exec --device cpu'; PyTorch, CuPy and NVIDIA's libraries need a GPU",
        caller.dli_fname);
}
