/* The calls by which a program finds the others. */
#include "intercept/channel.h"
#include "intercept/cpu/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static const struct row {
    const char *name, *suffix;
    int since;
    unsigned traits;
} ROWS[] = {
#define FUNCTION(name, suffix, since, traits, parameters) {#name, #suffix, since, traits},
#include "device/cuda/driver.def"
};

/* In this library, and not in the forwarder before it. */
static void *own_symbol(const char *name) {
    Dl_info self;
    dladdr(ROWS, &self);
    void *library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    void *symbol = dlsym(library, name);
    dlclose(library);
    return symbol;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
    VALID(symbol && function && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    const struct row *best = NULL;
    bool is_listed = false;
    for (const struct row *row = ROWS; row < ROWS + COUNT_OF(ROWS); row++) {
        if (strcmp(row->name, symbol) != 0)
            continue;
        is_listed = true;
        if (row->since <= version && (!best || row->since > best->since))
            best = row;
    }
    const unsigned twin =
        best && flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? best->traits : 0;
    char name[128]; /* if it is not listed, that of a stub */
    snprintf(name, sizeof name, "%s%s%s", symbol, best ? best->suffix : "",
             twin & PTDS   ? "_ptds"
             : twin & PTSZ ? "_ptsz"
                           : "");
    *function = (best || !is_listed) && strncmp(name, "cu", 2) == 0 ? own_symbol(name) : NULL;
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
    char text[1024];
    snprintf(
        text, sizeof text,
        "ptxfix: error: '%.512s' holds NVIDIA's own CUDA runtime, which does not run on the "
        "CPU device [static-cudart]\n"
        "ptxfix: note: link your program with 'nvcc -cudart shared', or build it under 'ptxfix "
        "exec --device cpu'; PyTorch, CuPy and NVIDIA's libraries need a GPU\n",
        caller.dli_fname);
    channel_fail(text);
    return CUDA_ERROR_NOT_SUPPORTED;
}
