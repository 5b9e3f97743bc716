/* Modules, and libraries, which become a module in each context that uses them. */
#include "intercept/cpu/driver.h"

#include <stdlib.h>
#include <string.h>

struct CUlib_st {
    struct object object;
    struct arena *arena;
    const struct module *ptx;
    CUkernel *kernels; /* as a module's `functions` */
};

struct CUkern_st {
    struct object object; /* its owner is its library */
    const struct function *kernel;
    char name[];
};

static void release_module(void *object) {
    CUmodule module = object;
    if (module->loaded)
        driver_device->unload(module->loaded);
    arena_free(module->arena);
    free((void *)module->functions);
}

static void load(struct job *job, void *context) {
    CUmodule module = context;
    module->loaded =
        driver_device->load(job, driver_device, (struct device_image){.module = module->ptx});
}

/* Loads into the current context the PTX of a library, or else that of an image or a file. */
static CUresult module_new(CUmodule *module, CUlibrary library, const void *image, const char *path,
                           struct error_log log) {
    ENTER(NEEDS_DEVICE);
    VALID(module);
    CUmodule made = object_new(OBJECT_MODULE, sizeof *made, context_current(), release_module);
    CUresult result = CUDA_SUCCESS;
    made->library = library;
    if (library)
        made->ptx = library->ptx;
    else
        result = image_parse(made->arena = arena_new(), image, path, log, &made->ptx);
    if (result || (result = driver_job(load, made, CUDA_ERROR_INVALID_PTX, NULL))) {
        object_destroy(made);
        return result;
    }
    made->functions = driver_resize(NULL, made->ptx->function_count, sizeof(CUfunction));
    return ANSWER(module, made);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned option_count,
                            CUjit_option *options, void **values) {
    return module_new(module, NULL, image, NULL, error_log_of(option_count, options, values));
}

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    return module_new(module, NULL, NULL, path, (struct error_log){0});
}

CUresult cuModuleUnload(CUmodule module) {
    ENTER(NEEDS_INIT);
    HANDLE(module, MODULE);
    REQUIRE(!module->library, NOT_PERMITTED);
    object_destroy(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode) {
    return ANSWER(mode, CU_MODULE_LAZY_LOADING);
}

static bool is_defined_kernel(const struct function *function) {
    return function->is_kernel && function->is_defined;
}

static CUresult find_kernel(const struct module *ptx, const char *name,
                            const struct function **kernel) {
    VALID(name);
    const struct symbol *symbol = module_find(ptx, text_of(name));
    REQUIRE(symbol && symbol->kind == SYMBOL_FUNCTION && is_defined_kernel(symbol->function),
            NOT_FOUND);
    return ANSWER(kernel, symbol->function);
}

static CUresult function_of(CUmodule module, const struct function *kernel, CUfunction *function) {
    CUfunction *known = &module->functions[kernel->index];
    TRY(*known ? CUDA_SUCCESS : function_new(module, kernel, known));
    return ANSWER(function, *known);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER(NEEDS_CONTEXT);
    HANDLE(module, MODULE);
    const struct function *kernel;
    TRY(find_kernel(module->ptx, name, &kernel));
    return function_of(module, kernel, function);
}

struct variable_query {
    CUmodule module;
    const char *name;
    uint64_t address, size;
};

static void find_variable(struct job *job, void *context) {
    struct variable_query *query = context;
    driver_device->find_variable(job, query->module->loaded, query->name, &query->address,
                                 &query->size);
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module,
                              const char *name) {
    ENTER(NEEDS_CONTEXT);
    HANDLE(module, MODULE);
    VALID(name && (address || size));
    struct variable_query query = {module, name, 0, 0};
    TRY(driver_job(find_variable, &query, CUDA_ERROR_INVALID_PTX, NULL));
    REQUIRE(query.address, NOT_FOUND);
    const bool is_managed = module_find(module->ptx, text_of(name))->variable->managed;
    if (query.size && !memory_find(query.address, 1))
        memory_add(is_managed ? MEMORY_MANAGED_VARIABLE : MEMORY_VARIABLE, query.address,
                   query.size, module);
    (void)ANSWER(address, query.address);
    (void)ANSWER(size, query.size);
    return CUDA_SUCCESS;
}

static CUmodule instance_in(CUcontext context, CUlibrary library) {
    FOR_EACH_OWNED (CUmodule, module, context, MODULE)
        if (module->library == library)
            return module;
    return NULL;
}

static void release_library(void *object) {
    CUlibrary library = object;
    FOR_EACH_OWNED (CUcontext, context, &driver_process, CONTEXT)
        if (instance_in(context, library))
            object_destroy(instance_in(context, library));
    arena_free(library->arena);
    free((void *)library->kernels);
}

static CUresult library_new(CUlibrary *library, const void *image, const char *path,
                            struct error_log log) {
    ENTER(NEEDS_INIT);
    VALID(library);
    CUlibrary made = object_new(OBJECT_LIBRARY, sizeof *made, &driver_process, release_library);
    const CUresult result = image_parse(made->arena = arena_new(), image, path, log, &made->ptx);
    if (result) {
        object_destroy(made);
        return result;
    }
    made->kernels = driver_resize(NULL, made->ptx->function_count, sizeof(CUkernel));
    return ANSWER(library, made);
}

/* The options of a library are hints about how long the program keeps its image. We copy it.
 * NOLINTBEGIN(readability-non-const-parameter): the types are CUDA's */
CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_option_count,
                           CUlibraryOption *library_options, void **library_values,
                           unsigned library_option_count) {
    VALID(!library_option_count || (library_options && library_values));
    return library_new(library, image, NULL,
                       error_log_of(jit_option_count, jit_options, jit_values));
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_option_count,
                               CUlibraryOption *library_options, void **library_values,
                               unsigned library_option_count) {
    VALID(!library_option_count || (library_options && library_values));
    return library_new(library, NULL, path,
                       error_log_of(jit_option_count, jit_options, jit_values));
}
/* NOLINTEND(readability-non-const-parameter) */

CUresult cuLibraryUnload(CUlibrary library) {
    ENTER(NEEDS_INIT);
    HANDLE(library, LIBRARY);
    object_destroy(library);
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) {
    ENTER(NEEDS_CONTEXT);
    HANDLE(library, LIBRARY);
    CUmodule loaded = instance_in(context_current(), library);
    return loaded ? ANSWER(module, loaded)
                  : module_new(module, library, NULL, NULL, (struct error_log){0});
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library,
                            const char *name) {
    CUmodule module;
    TRY(cuLibraryGetModule(&module, library));
    return cuModuleGetGlobal_v2(address, size, module, name);
}

CUresult cuLibraryGetManaged(CUdeviceptr *address, size_t *size, CUlibrary library,
                             const char *name) {
    ENTER(NEEDS_CONTEXT);
    TRY(cuLibraryGetGlobal(address, size, library, name));
    REQUIRE(module_find(library->ptx, text_of(name))->variable->managed, NOT_FOUND);
    return CUDA_SUCCESS;
}

static CUkernel kernel_of(CUlibrary library, const struct function *kernel) {
    CUkernel *known = &library->kernels[kernel->index];
    if (!*known) {
        *known = object_new(OBJECT_KERNEL, sizeof **known + kernel->name.size + 1, library, NULL);
        (*known)->kernel = kernel;
        memcpy((*known)->name, kernel->name.data, kernel->name.size);
    }
    return *known;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    ENTER(NEEDS_INIT);
    HANDLE(library, LIBRARY);
    const struct function *found;
    TRY(find_kernel(library->ptx, name, &found));
    return ANSWER(kernel, kernel_of(library, found));
}

/* The calls that count and list the kernels of a module or a library. `store` gives `item` the
 * handle of `kernel`. */
#define ENUMERATION(counter, lister, kind, owner_type, item_type, store)                           \
    CUresult counter(unsigned *count, owner_type owner) {                                          \
        ENTER(NEEDS_INIT);                                                                         \
        HANDLE(owner, kind);                                                                       \
        TRY(ANSWER(count, 0));                                                                     \
        for (uint32_t i = 0; i < owner->ptx->function_count; i++)                                  \
            *count += is_defined_kernel(owner->ptx->functions[i]);                                 \
        return CUDA_SUCCESS;                                                                       \
    }                                                                                              \
    CUresult lister(__typeof__(item_type) *item, unsigned room, owner_type owner) {                \
        ENTER(NEEDS_INIT);                                                                         \
        HANDLE(owner, kind);                                                                       \
        for (uint32_t i = 0; i < owner->ptx->function_count && room; i++) {                        \
            const struct function *kernel = owner->ptx->functions[i];                              \
            if (!is_defined_kernel(kernel))                                                        \
                continue;                                                                          \
            TRY(store);                                                                            \
            item++, room--;                                                                        \
        }                                                                                          \
        return CUDA_SUCCESS;                                                                       \
    }

ENUMERATION(cuModuleGetFunctionCount, cuModuleEnumerateFunctions, MODULE, CUmodule, CUfunction,
            function_of(owner, kernel, item))
ENUMERATION(cuLibraryGetKernelCount, cuLibraryEnumerateKernels, LIBRARY, CUlibrary, CUkernel,
            ANSWER(item, kernel_of(owner, kernel)))

#define ENTER_KERNEL(kernel)                                                                       \
    ENTER(NEEDS_INIT);                                                                             \
    HANDLE(kernel, KERNEL)

QUERY(cuKernelGetLibrary, CUlibrary, CUkernel kernel, ENTER_KERNEL(kernel), kernel->object.owner)
QUERY(cuKernelGetName, const char *, CUkernel kernel, ENTER_KERNEL(kernel), kernel->name)

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    ENTER(NEEDS_CONTEXT);
    HANDLE(kernel, KERNEL);
    CUmodule module;
    TRY(cuLibraryGetModule(&module, kernel->object.owner));
    return function_of(module, kernel->kernel, function);
}
