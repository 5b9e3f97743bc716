/* dlsym. A lookup in a library's own handle passes over a preloaded function, and that is how
 * Python packages reach NVRTC and nvJitLink.
 *
 * RTLD_NEXT and RTLD_DEFAULT depend on who calls, so they must reach the C library by a tail call.
 * The Makefile therefore always optimizes this file. */
#include "intercept/forward.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>

typedef void *dlsym_function(void *library, const char *symbol);

/* A sanitizer calls this before any of the C library's string functions work. */
static dlsym_function *real_dlsym(void) {
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
    static void *_Atomic found;
    for (size_t i = 0; i < COUNT_OF(versions) && !found; i++)
        found = dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return AS_FUNCTION(dlsym_function *, found);
}

void *lookup_real(void *library, const char *symbol) {
    return real_dlsym()(library, symbol);
}

static int match_library(struct dl_phdr_info *library, size_t size, void *context) {
    const char **name = context;
    (void)size;
    if (!strstr(basename(library->dlpi_name), *name))
        return 0;
    *name = library->dlpi_name;
    return 1;
}

static void *look_up_in_file(const char *path, const char *symbol) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    void *found = library ? lookup_real(library, symbol) : NULL;
    if (library)
        dlclose(library);
    dlerror();
    return found;
}

void *lookup_for(const void *caller, const char *name, const char *symbol) {
    Dl_info file, self;
    void *found = dladdr(caller, &file) ? look_up_in_file(file.dli_fname, symbol) : NULL;
    if (dladdr(found, &file) && dladdr(AS_POINTER(lookup_for), &self) &&
        file.dli_fbase != self.dli_fbase)
        return found;
    return dl_iterate_phdr(match_library, (void *)&name) ? look_up_in_file(name, symbol) : NULL;
}

static void *look_up_and_wrap(void *library, const char *symbol) {
    void *found = lookup_real(library, symbol);
    if (found && symbol[0] == 'c')
        return forward_wrapper(library, symbol, found);
    if (found && strcmp(symbol, "nvrtcGetCUBIN") == 0)
        return found == lookup_for(NULL, "libnvrtc.", symbol) ? AS_POINTER(nvrtcGetCUBIN) : found;
    return found ? linkers_wrapper(symbol, found) : NULL;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those of the C library */
EXPORTED void *dlsym(void *restrict library, const char *restrict symbol) {
    if (library == RTLD_NEXT)
        return real_dlsym()(library, symbol);
    /* cuda-python looks here first, and finds an nvJitLink that was opened with RTLD_GLOBAL. */
    if (library == RTLD_DEFAULT && strncmp(symbol, "nvJitLink", 9) == 0 &&
        lookup_real(library, symbol))
        return look_up_and_wrap(library, symbol);
    /* Our wrapper must not pass for an NVRTC that is not loaded. */
    if (library == RTLD_DEFAULT)
        return real_dlsym()(strcmp(symbol, "nvrtcGetCUBIN") == 0 &&
                                    !lookup_for(NULL, "libnvrtc.", symbol)
                                ? RTLD_NEXT
                                : library,
                            symbol);
    const bool is_wrapped = strncmp(symbol, "cu", 2) == 0 || strncmp(symbol, "nv", 2) == 0;
    return is_wrapped ? look_up_and_wrap(library, symbol) : lookup_real(library, symbol);
}
