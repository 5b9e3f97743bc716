#include "device/cuda/driver.h"

#include <dlfcn.h>
#include <string.h>

#define DRIVER_LIBRARY "libcuda.so.1"

static const struct entry_point {
    const char *symbol;
    size_t offset;
} entry_points[] = {
#define CONSTANT(name, value)
#define FUNCTION(member, symbol, parameters) {#symbol, offsetof(struct driver, member)},
#include "device/cuda/driver.def"
#undef CONSTANT
#undef FUNCTION
};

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
    for (size_t i = 0; i < COUNT_OF(entry_points); i++) {
        const void *function = dlsym(library, entry_points[i].symbol);
        if (!function)
            return (struct driver_fault){
                text_format(arena, "the NVIDIA driver is too old: " DRIVER_LIBRARY " has no %s",
                            entry_points[i].symbol),
                false};
        memcpy((char *)driver + entry_points[i].offset, (const void *)&function, sizeof function);
    }
    const CUresult result = driver->init(0);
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
    if (driver->error_name(result, &name) != CUDA_SUCCESS ||
        driver->error_string(result, &string) != CUDA_SUCCESS)
        return text_format(arena, "error %u", result);
    return text_format(arena, "%s (%s)", string, name);
}
