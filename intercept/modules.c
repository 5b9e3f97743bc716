/* Loading modules and libraries, and looking up their kernels. */
#include "intercept/modules.h"

#include "base/file.h"
#include "base/report.h"
#include "intercept/images.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One of the driver's six ways to load, with its arguments. */
struct load_call {
    CUmodule *module;
    CUlibrary *library; /* instead of `module` */
    const void *image;
    const char *path; /* instead of `image` */
    unsigned jit_count, library_count;
    CUjit_option *jit_options;
    CUlibraryOption *library_options;
    void **jit_values, **library_values;
};

struct loading {
    const struct load_call *call;
    struct loaded_module *module;
};

static uint32_t device_sm(CUdevice device) {
    int major = 0, minor = 0;
    FORWARD(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    FORWARD(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return (uint32_t)(10 * major + minor);
}

struct load_request module_request(bool is_for_all_gpus) {
    CUdevice device = 0;
    int version = 0, count = 0;
    if (FORWARD(cuCtxGetDevice, &device) != CUDA_SUCCESS)
        device = 0;
    FORWARD(cuDriverGetVersion, &version);
    struct load_request request = {
        .sm = device_sm(device),
        .release = (uint32_t)(version / 1000 * 100 + version % 1000 / 10),
        .flags = LOAD_WORKS | (forwarding()->is_cpu ? LOAD_WANTS_PTX : 0),
    };
    if (is_for_all_gpus)
        FORWARD(cuDeviceGetCount, &count);
    for (CUdevice other = 0; other < count; other++)
        if (device_sm(other) != request.sm)
            request.flags |= LOAD_WANTS_PTX;
    return request;
}

/* The file that holds the image or, for one that was made at run time, a stand-in. */
static const char *image_name(const struct load_call *call) {
    Dl_info holder;
    if (call->path)
        return call->path;
    return dladdr(call->image, &holder) && *holder.dli_fname ? basename(holder.dli_fname)
                                                             : "<module>";
}

static void ask_for_patch(struct job *job, void *context) {
    const struct loading *loading = context;
    struct loaded_module *module = loading->module;
    const struct load_call *call = loading->call;
    const struct forwarding *settings = forwarding();
    struct image_code code = {.request = module_request(call->library != NULL)};
    struct text contents = {call->image, 0};
    if (call->path && !file_read(job, job->arena, call->path, &contents))
        return;
    code.name = image_name(call);
    image_read(job, contents.data, &code);
    const bool works = code.request.flags & LOAD_WORKS;
    module->lack = code.lack;
    if (code.lack || job_failed(job) || code.inputs.count == 0 ||
        /* Only --lower can help what would not load. */
        (!works && !settings->lowers && !settings->patches_all))
        return;
    const text_vector parts = image_parts(job, BYTES_OF(code.request), &code);
    module->request = message_new(MESSAGE_LOAD, parts.items, parts.count);
    if (!module->request)
        arena_fail(job->arena);
    if (works && !settings->patches_all && !(code.request.flags & LOAD_NEEDS_IMAGE))
        return;
    module->reply = channel_ask(module->request);
    if (!module->reply)
        report_unavailable(job, NOWHERE, "exec",
                           "cannot patch '%s': 'ptxfix exec' has ended, or is out of reach",
                           code.name);
}

/* False, and reported, if the module must not be loaded. */
static bool patch(struct loading *loading) {
    struct loaded_module *module = loading->module;
    ptxfix_report *report = ptxfix_report_new();
    const bool is_read = job_run(NO_SETTINGS, report, ask_for_patch, loading) == PTXFIX_OK;
    ptxfix_buffer said = {0};
    if (!is_read && report && ptxfix_report_format(report, PTXFIX_PLAIN, &said) == PTXFIX_OK)
        channel_show(MESSAGE_FAILURE, said.data);
    ptxfix_buffer_free(&said);
    ptxfix_report_free(report);
    if (module->reply)
        module->result = *reply_head(module->reply);
    if (module->result.outcome == OUTCOME_NO_SOURCE)
        module->lack = "the cubin was compiled outside 'ptxfix exec'";
    if (!forwarding()->lowers && !forwarding()->records) {
        free(module->request);
        module->request = NULL;
    }
    return is_read && module->result.outcome != OUTCOME_REFUSED;
}

static CUresult forward_load(const struct load_call *call) {
    if (call->module && call->path)
        return FORWARD(cuModuleLoad, call->module, call->path);
    if (call->module)
        return FORWARD(cuModuleLoadDataEx, call->module, call->image, call->jit_count,
                       call->jit_options, call->jit_values);
    if (call->path)
        return FORWARD(cuLibraryLoadFromFile, call->library, call->path, call->jit_options,
                       call->jit_values, call->jit_count, call->library_options,
                       call->library_values, call->library_count);
    return FORWARD(cuLibraryLoadData, call->library, call->image, call->jit_options,
                   call->jit_values, call->jit_count, call->library_options, call->library_values,
                   call->library_count);
}

/* The driver may compile or choose a library's code as late as the first use of a kernel. */
static CUresult explain(const struct loaded_module *module, CUresult result) {
    const bool is_unfit = result == CUDA_ERROR_NO_BINARY_FOR_GPU ||
                          result == CUDA_ERROR_INVALID_PTX ||
                          result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    if (module && module_is_patched(module) && (is_unfit || result == CUDA_ERROR_INVALID_IMAGE))
        channel_fail("the driver refuses a patched module, with error %u", result);
    else if (module && module->lack && is_unfit && forwarding()->lowers)
        channel_warn("cannot lower some kernels: %s", module->lack);
    return result;
}

static CUresult load(struct load_call call) {
    const bool is_usable = call.path ? access(call.path, R_OK) == 0 : call.image != NULL;
    /* The driver knows the errors for bad arguments, and for a call before cuInit. */
    if (!is_usable || (!call.module && !call.library) || device_sm(0) == 0)
        return forward_load(&call);
    struct loaded_module *module = calloc(1, sizeof *module);
    if (!module)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = CUDA_ERROR_INVALID_PTX;
    if (patch(&(struct loading){&call, module})) {
        if (module->reply && message_part(module->reply, REPLY_IMAGE).size) {
            call.image = message_part(module->reply, REPLY_IMAGE).data;
            call.path = NULL;
        }
        result = explain(module, forward_load(&call));
    }
    if (result == CUDA_SUCCESS)
        handle_add(module, call.module ? (void *)*call.module : *call.library, NULL);
    else
        module_forget(module);
    return result;
}

/* ---- The driver's functions ---- */

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    return load((struct load_call){.module = module, .path = path});
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    return load((struct load_call){.module = module, .image = image});
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) {
    return load((struct load_call){.module = module, .image = image});
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned option_count,
                            CUjit_option *options, void **values) {
    return load((struct load_call){module, NULL, image, NULL, option_count, 0, options, NULL,
                                   values, NULL});
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *jit_options,
                           void **jit_values, unsigned jit_option_count,
                           CUlibraryOption *library_options, void **library_values,
                           unsigned library_option_count) {
    return load((struct load_call){NULL, library, image, NULL, jit_option_count,
                                   library_option_count, jit_options, library_options, jit_values,
                                   library_values});
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *jit_options,
                               void **jit_values, unsigned jit_option_count,
                               CUlibraryOption *library_options, void **library_values,
                               unsigned library_option_count) {
    return load((struct load_call){NULL, library, NULL, path, jit_option_count,
                                   library_option_count, jit_options, library_options, jit_values,
                                   library_values});
}

#define DEFINE_UNLOAD(function, type, handle)                                                      \
    CUresult function(type handle) {                                                               \
        struct loaded_module *loaded = handle_module(handle);                                      \
        const CUresult result = FORWARD(function, handle);                                         \
        module_forget(result == CUDA_SUCCESS ? loaded : NULL);                                     \
        return result;                                                                             \
    }

DEFINE_UNLOAD(cuModuleUnload, CUmodule, module)
DEFINE_UNLOAD(cuLibraryUnload, CUlibrary, library)

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) {
    struct loaded_module *loaded = handle_module(library);
    const CUresult result = explain(loaded, FORWARD(cuLibraryGetModule, module, library));
    if (result == CUDA_SUCCESS && loaded && handle_module(*module) != loaded)
        handle_add(loaded, *module, NULL);
    return result;
}

static CUresult note_kernel(CUresult result, void *owner, void *kernel, const char *name) {
    struct loaded_module *module = handle_module(owner);
    if (module && result == CUDA_SUCCESS)
        handle_add(module, kernel, name);
    else if (module && result == CUDA_ERROR_NOT_FOUND && module_is_patched(module))
        channel_warn("the program asks for the kernel '%s', which the patched module lacks", name);
    return explain(module, result);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    const CUresult result = FORWARD(cuModuleGetFunction, function, module, name);
    return note_kernel(result, module, result == CUDA_SUCCESS ? *function : NULL, name);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    const CUresult result = FORWARD(cuLibraryGetKernel, kernel, library, name);
    note_kernel(result, library, result == CUDA_SUCCESS ? *kernel : NULL, name);
    struct kernel *known = result == CUDA_SUCCESS ? kernel_find(*kernel) : NULL;
    if (known)
        known->library_kernel = *kernel;
    return result;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    const CUresult result = FORWARD(cuKernelGetFunction, function, kernel);
    const struct kernel *known = result == CUDA_SUCCESS ? kernel_find(kernel) : NULL;
    if (known)
        handle_add(known->module, *function, known->name);
    return explain(handle_module(kernel), result);
}
