#include "device/cuda/driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define DRIVER_LIBRARY "libcuda.so.1"

static const struct entry_point {
    const char *name, *symbol;
    int since;
    size_t offset;
    unsigned traits;
} entry_points[] = {
#define FUNCTION(name, suffix, since, traits, parameters)                                          \
    {#name, #name #suffix, since, offsetof(struct driver, name##suffix), traits},
#include "cuda_api.def"
};

/* The suffix of a function's twin for the per-thread default stream. */
static const char *driver_twin(unsigned traits) {
    return traits & PTSZ ? "_ptsz" : traits & PTDS ? "_ptds" : "";
}

bool driver_symbol(const char *name, int version, cuuint64_t flags,
                   char symbol[DRIVER_SYMBOL_BYTES]) {
    const struct entry_point *best = NULL;
    for (const struct entry_point *row = entry_points; row < entry_points + COUNT_OF(entry_points);
         row++)
        if (row->since <= version && (!best || row->since > best->since) &&
            strcmp(row->name, name) == 0)
            best = row;
    const bool wants_twin = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    if (best)
        snprintf(symbol, DRIVER_SYMBOL_BYTES, "%s%s", best->symbol,
                 wants_twin ? driver_twin(best->traits) : "");
    return best != NULL;
}

const char *driver_bind(struct driver *driver, void *library, bool wants_twins) {
    const char *missing = NULL;
    for (size_t i = 0; i < COUNT_OF(entry_points); i++) {
        char symbol[128];
        snprintf(symbol, sizeof symbol, "%s%s", entry_points[i].symbol,
                 wants_twins ? driver_twin(entry_points[i].traits) : "");
        const void *function = dlsym(library, symbol);
        if (!function && !missing && (entry_points[i].traits & NEEDED))
            missing = entry_points[i].symbol;
        memcpy((char *)driver + entry_points[i].offset, (const void *)&function, sizeof function);
    }
    return missing;
}

static void close_library(void *library) {
    dlclose(library);
}

struct driver_fault driver_open(struct arena *arena, struct driver *driver) {
    /* The driver starts threads of its own, so its code must outlive our handle. */
    void *library = dlopen(DRIVER_LIBRARY, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return (struct driver_fault){
            text_format(arena, "cannot load the NVIDIA driver: %s", dlerror()), true};
    arena_defer(arena, close_library, library);
    const char *missing = driver_bind(driver, library, false);
    if (missing)
        return (struct driver_fault){
            text_format(arena, "the NVIDIA driver is too old: " DRIVER_LIBRARY " has no %s",
                        missing),
            false};
    const CUresult result = driver->cuInit(0);
    if (result == CUDA_SUCCESS)
        return (struct driver_fault){0};
    return (struct driver_fault){text_format(arena, "the NVIDIA driver cannot start: %s",
                                             driver_describe(arena, driver, result)),
                                 result == CUDA_ERROR_NO_DEVICE ||
                                     result == CUDA_ERROR_STUB_LIBRARY};
}

const char *driver_describe(struct arena *arena, const struct driver *driver, CUresult result) {
    const char *name = NULL;
    const char *string = NULL;
    if (driver->cuGetErrorName(result, &name) != CUDA_SUCCESS ||
        driver->cuGetErrorString(result, &string) != CUDA_SUCCESS)
        return text_format(arena, "error %u", result);
    return text_format(arena, "%s (%s)", string, name);
}
