/* Loading modules and libraries, and looking up their kernels. */
#include "intercept/modules.h"

#include "base/file.h"
#include "intercept/images.h"

#include <stdlib.h>
#include <unistd.h>

/* A module or a library that is about to be loaded. */
struct loading {
    CUmodule *handle; /* where the driver puts it */
    bool is_library;
    const void *image; /* the program's, and then the one to load */
    const char *path;  /* instead, unless there is an image */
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

const struct message *kernel_ask(struct job *job, const struct kernel *kernel,
                                 enum message_kind kind, struct load_request head,
                                 struct text addresses) {
    const text_vector parts = message_parts(job->arena, kernel->module->request);
    parts.items[CODE_HEAD] = BYTES_OF(head);
    parts.items[CODE_KERNEL] = text_of(kernel->name);
    parts.items[CODE_ADDRESSES] = addresses;
    struct message *reply = channel_ask(kind, parts);
    arena_defer(job->arena, free, reply);
    return reply;
}

void kernel_tell(const struct kernel *kernel, const char *reason) {
    channel_tell(MESSAGE_KERNEL, PARTS(text_of(kernel->name), text_of(reason)));
}

static void ask_for_patch(struct job *job, void *context) {
    const struct loading *load = context;
    struct loaded_module *module = load->module;
    const struct forwarding *settings = forwarding();
    struct image_code code = {module_request(load->is_library),
                              .name = image_name(load->image, load->path)};
    struct text contents = {load->image, 0};
    if (load->path && !file_read(job, job->arena, load->path, &contents))
        return;
    image_read(job, contents.data, &code);
    const bool works = code.request.flags & LOAD_WORKS;
    module->lack = code.lack;
    if (code.lack || job_failed(job) || code.inputs.count == 0 ||
        /* Only --lower can help what would not load. */
        (!works && !settings->lowers && !settings->patches_all))
        return;
    const text_vector parts = image_parts(job, BYTES_OF(code.request), &code);
    if ((settings->lowers || settings->records) &&
        !(module->request = message_new(MESSAGE_LOAD, parts)))
        arena_fail(job->arena);
    if (works && !settings->patches_all && !(code.request.flags & LOAD_NEEDS_IMAGE))
        return;
    module->reply = channel_ask(MESSAGE_LOAD, parts);
    if (!module->reply)
        report_unavailable(job, NOWHERE, "exec",
                           "cannot patch '%s': 'ptxfix exec' has ended, or is out of reach",
                           code.name);
}

/* Asks `exec` for a patched image. Fails, and shows why, if the module must not be loaded. */
static CUresult begin_load(struct loading *load) {
    const bool is_usable = load->path ? access(load->path, R_OK) == 0 : load->image != NULL;
    /* The driver knows the errors for bad arguments, and for a call before cuInit. */
    if (!is_usable || !load->handle || device_sm(0) == 0)
        return CUDA_SUCCESS;
    struct loaded_module *module = load->module = calloc(1, sizeof *module);
    REQUIRE(module, OUT_OF_MEMORY);
    ptxfix_report *report = ptxfix_report_new();
    const bool is_read = job_run(NO_SETTINGS, report, ask_for_patch, load) == PTXFIX_OK;
    ptxfix_buffer said = {0};
    if (!is_read && report && ptxfix_report_format(report, PTXFIX_PLAIN, &said) == PTXFIX_OK)
        channel_show(MESSAGE_FAILURE, said.data);
    ptxfix_buffer_free(&said);
    ptxfix_report_free(report);
    if (module->reply)
        module->result = *reply_head(module->reply);
    if (module->result.outcome == OUTCOME_NO_SOURCE)
        module->lack = "the cubin was compiled outside 'ptxfix exec'";
    if (module->reply && message_part(module->reply, REPLY_IMAGE).size)
        load->image = message_part(module->reply, REPLY_IMAGE).data;
    if (is_read && module->result.outcome != OUTCOME_REFUSED)
        return CUDA_SUCCESS;
    module_forget(module);
    return CUDA_ERROR_INVALID_PTX;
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

static CUresult end_load(const struct loading *load, CUresult result) {
    if (explain(load->module, result) == CUDA_SUCCESS && load->module)
        handle_add(load->module, *load->handle, "");
    else
        module_forget(load->module);
    return result;
}

/* ---- The driver's functions ---- */

WRAP(cuModuleLoadDataEx) {
    struct loading load = {module, .image = image};
    TRY(begin_load(&load));
    image = load.image;
    return end_load(&load, PASS_ON(cuModuleLoadDataEx));
}

WRAP(cuModuleLoadData) {
    return cuModuleLoadDataEx(module, image, 0, NULL, NULL);
}

WRAP(cuModuleLoadFatBinary) {
    return cuModuleLoadData(module, image);
}

WRAP(cuModuleLoad) {
    struct loading load = {module, .path = path};
    TRY(begin_load(&load));
    return end_load(&load, load.image
                               ? FORWARD(cuModuleLoadDataEx, module, load.image, 0, NULL, NULL)
                               : PASS_ON(cuModuleLoad));
}

WRAP(cuLibraryLoadData) {
    struct loading load = {library, true, .image = image};
    TRY(begin_load(&load));
    image = load.image;
    return end_load(&load, PASS_ON(cuLibraryLoadData));
}

WRAP(cuLibraryLoadFromFile) {
    struct loading load = {library, true, .path = path};
    TRY(begin_load(&load));
    const void *image = load.image;
    return end_load(&load, image ? PASS_ON(cuLibraryLoadData) : PASS_ON(cuLibraryLoadFromFile));
}

WRAP(cuModuleUnload) {
    struct loaded_module *loaded = handle_module(module);
    TRY(PASS_ON(cuModuleUnload));
    module_forget(loaded);
    return CUDA_SUCCESS;
}

WRAP(cuLibraryUnload) {
    struct loaded_module *loaded = handle_module(library);
    TRY(PASS_ON(cuLibraryUnload));
    module_forget(loaded);
    return CUDA_SUCCESS;
}

WRAP(cuLibraryGetModule) {
    struct loaded_module *loaded = handle_module(library);
    TRY(explain(loaded, PASS_ON(cuLibraryGetModule)));
    if (loaded)
        handle_add(loaded, *module, "");
    return CUDA_SUCCESS;
}

static CUresult note_kernel(CUresult result, const CUfunction *handle, CUmodule owner,
                            const char *name, bool is_of_library) {
    struct loaded_module *module = handle_module(owner);
    struct kernel *kernel =
        module && result == CUDA_SUCCESS ? handle_add(module, *handle, name) : NULL;
    if (kernel && is_of_library)
        kernel->library_kernel = *handle;
    if (module && result == CUDA_ERROR_NOT_FOUND && module_is_patched(module))
        channel_warn("the program asks for the kernel '%s', which the patched module lacks", name);
    return explain(module, result);
}

WRAP(cuModuleGetFunction) {
    return note_kernel(PASS_ON(cuModuleGetFunction), function, module, name, false);
}

WRAP(cuLibraryGetKernel) {
    return note_kernel(PASS_ON(cuLibraryGetKernel), kernel, library, name, true);
}

WRAP(cuKernelGetFunction) {
    TRY(explain(handle_module(kernel), PASS_ON(cuKernelGetFunction)));
    const struct kernel *known = kernel_find(kernel);
    if (known)
        handle_add(known->module, *function, known->name);
    return CUDA_SUCCESS;
}
