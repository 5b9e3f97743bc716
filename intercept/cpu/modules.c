/* Modules, and libraries, which become a module in each context that uses them. */
#include "intercept/cpu/driver.h"

#include <stdlib.h>

static CUmodule instance_in(CUcontext context, CUlibrary library) {
    FOR_EACH_OWNED (CUmodule, module, context, MODULE)
        if (module->library == library)
            return module;
    return NULL;
}

static void release(void *object) {
    CUmodule module = object;
    if (module->loaded)
        driver_device->unload(module->loaded);
    FOR_EACH_OWNED (CUcontext, context, &driver_process, CONTEXT)
        if (module->object.kind == OBJECT_LIBRARY && instance_in(context, module))
            object_destroy(instance_in(context, module));
    free((void *)module->functions);
}

static void load(struct job *job, void *context) {
    CUmodule module = context;
    module->loaded =
        driver_device->load(job, driver_device, (struct device_image){.module = module->ptx});
}

/* Where the PTX of a new module or library comes from: one of the first three. */
struct origin {
    CUlibrary library;
    const void *image;
    const char *path;
    struct error_log log;
};

static CUresult module_new(CUmodule *module, enum object_kind kind, struct origin origin) {
    void *owner = kind == OBJECT_MODULE ? &context_current()->object : &driver_process;
    CUmodule made = object_new(kind, sizeof *made, owner, release);
    made->library = origin.library;
    CUresult result = origin.library ? ANSWER(&made->ptx, origin.library->ptx)
                                     : image_parse(made, origin.image, origin.path, origin.log);
    if (!result && kind == OBJECT_MODULE)
        result = driver_job(load, made, CUDA_ERROR_INVALID_PTX, NULL);
    if (result) {
        object_destroy(made);
        return result;
    }
    made->functions = driver_resize(NULL, made->ptx->function_count, sizeof(CUfunction));
    return ANSWER(module, made);
}

DOES(cuModuleLoad, module_new(module, OBJECT_MODULE, (struct origin){.path = path}))

BODY(cuModuleLoadDataEx) {
    const struct error_log log = error_log_of(option_count, options, values);
    return module_new(module, OBJECT_MODULE, (struct origin){.image = image, .log = log});
}

/* The options of a library are hints about how long the program keeps its image. We copy it.
 * NOLINTBEGIN(readability-non-const-parameter): the types are CUDA's */
BODY(cuLibraryLoadData) {
    VALID(!library_option_count || (library_options && library_values));
    const struct error_log log = error_log_of(jit_option_count, jit_options, jit_values);
    return module_new(library, OBJECT_LIBRARY, (struct origin){.image = image, .log = log});
}

BODY(cuLibraryLoadFromFile) {
    VALID(!library_option_count || (library_options && library_values));
    const struct error_log log = error_log_of(jit_option_count, jit_options, jit_values);
    return module_new(library, OBJECT_LIBRARY, (struct origin){.path = path, .log = log});
}
/* NOLINTEND(readability-non-const-parameter) */

BODY(cuLibraryGetModule) {
    if ((*module = instance_in(context_current(), library)) != NULL)
        return CUDA_SUCCESS;
    TRY(driver_require(NEEDS_DEVICE));
    return module_new(module, OBJECT_MODULE, (struct origin){.library = library});
}

BODY(cuModuleUnload) {
    REQUIRE(!module->library, NOT_PERMITTED);
    object_destroy(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode) {
    return ANSWER(mode, CU_MODULE_LAZY_LOADING);
}

/* ---- Kernels ---- */

static bool is_defined_kernel(const struct function *function) {
    return function->is_kernel && function->is_defined;
}

BODY(cuModuleGetFunction) {
    const struct symbol *symbol = module_find(module->ptx, text_of(name));
    REQUIRE(symbol && symbol->kind == SYMBOL_FUNCTION && is_defined_kernel(symbol->function),
            NOT_FOUND);
    return function_of(module, symbol->function, function);
}

BODY(cuModuleGetFunctionCount) {
    *count = 0;
    for (uint32_t i = 0; i < module->ptx->function_count; i++)
        *count += is_defined_kernel(module->ptx->functions[i]);
    return CUDA_SUCCESS;
}

BODY(cuModuleEnumerateFunctions) {
    for (uint32_t i = 0, listed = 0; i < module->ptx->function_count && listed < count; i++)
        if (is_defined_kernel(module->ptx->functions[i]))
            TRY(function_of(module, module->ptx->functions[i],
                            functions ? &functions[listed++] : NULL));
    return CUDA_SUCCESS;
}

DOES(cuLibraryGetKernel, do_cuModuleGetFunction(kernel, library, name))
DOES(cuLibraryGetKernelCount, do_cuModuleGetFunctionCount(count, library))
DOES(cuLibraryEnumerateKernels, do_cuModuleEnumerateFunctions(kernels, count, library))

BODY(cuKernelGetFunction) {
    CUmodule module;
    TRY(do_cuLibraryGetModule(&module, kernel->module));
    return function_of(module, kernel->kernel, function);
}

/* ---- Variables ---- */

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

BODY(cuModuleGetGlobal_v2) {
    VALID(address || size);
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

BODY(cuLibraryGetGlobal) {
    CUmodule module;
    TRY(cuLibraryGetModule(&module, library));
    return cuModuleGetGlobal_v2(address, size, module, name);
}

BODY(cuLibraryGetManaged) {
    TRY(cuLibraryGetGlobal(address, size, library, name));
    REQUIRE(module_find(library->ptx, text_of(name))->variable->managed, NOT_FOUND);
    return CUDA_SUCCESS;
}
