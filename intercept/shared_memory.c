/* Launches whose dynamic shared memory changes: --dynamic adds to it, and --lower keeps what does
 * not fit in global memory. That takes a copy of the kernel for each size, which is made at the
 * first such launch and uses the variables of the module that the program loaded. */
#include "intercept/modules.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t variants_lock = PTHREAD_MUTEX_INITIALIZER;

CUfunction kernel_function(const struct kernel *kernel, void *handle) {
    CUfunction function = handle;
    if (handle == kernel->library_kernel)
        FORWARD(cuKernelGetFunction, &function, handle);
    return function;
}

static uint32_t gpu_limit(void) {
    CUdevice device = 0;
    int limit = 0;
    FORWARD(cuCtxGetDevice, &device);
    FORWARD(cuDeviceGetAttribute, &limit, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            device);
    return (uint32_t)limit;
}

static uint32_t room_within(uint32_t limit, CUfunction function) {
    int used = 0;
    FORWARD(cuFuncGetAttribute, &used, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
    return limit > (uint32_t)used ? limit - (uint32_t)used : 0;
}

uint32_t shared_room(const struct kernel *kernel, void *handle) {
    return room_within(gpu_limit(), kernel_function(kernel, handle));
}

/* The program does not know that the kernel needs more than the default. */
static CUresult allow_all(CUfunction function) {
    return FORWARD(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                   (int)room_within(gpu_limit(), function));
}

struct variant_call {
    const struct kernel *kernel;
    CUfunction original;
    struct kernel_variant *variant;
};

/* Appends "=ADDRESS" to each line of names. */
static struct text with_addresses(struct job *job, CUfunction original, struct text names) {
    struct builder out = {.arena = job->arena};
    CUmodule module = NULL;
    FORWARD(cuFuncGetModule, &module, original);
    while (names.size) {
        const char *name = text_copy(job->arena, text_split(&names, '\n'));
        CUdeviceptr address = 0;
        size_t size;
        if (FORWARD(cuModuleGetGlobal_v2, &address, &size, module, name) == CUDA_SUCCESS)
            builder_printf(&out, "%s=%#llx\n", name, address);
    }
    return builder_text(&out);
}

static void load_variant(struct job *job, void *context) {
    const struct variant_call *call = context;
    struct kernel_variant *variant = call->variant;
    struct load_request request = module_request(false);
    request.flags |= LOAD_OVERFLOWS;
    request.shared_bytes = variant->requested_bytes;
    const struct message *reply =
        kernel_ask(job, call->kernel, MESSAGE_LOAD, request, (struct text){0});
    if (reply && reply_head(reply)->outcome == OUTCOME_NEEDS_ADDRESSES)
        reply = kernel_ask(job, call->kernel, MESSAGE_LOAD, request,
                           with_addresses(job, call->original, message_part(reply, REPLY_IMAGE)));
    if (!reply || reply_head(reply)->outcome != OUTCOME_PATCHED)
        return;
    const char *name = call->kernel->name;
    const uint32_t launch_bytes = reply_change(reply, name).launch_bytes;
    variant->launch_bytes = launch_bytes ? launch_bytes : variant->requested_bytes;
    if (FORWARD(cuModuleLoadDataEx, &variant->module, message_part(reply, REPLY_IMAGE).data, 0,
                NULL, NULL) == CUDA_SUCCESS &&
        FORWARD(cuModuleGetFunction, &variant->function, variant->module, name) == CUDA_SUCCESS)
        allow_all(variant->function);
    kernel_tell(call->kernel, "");
}

/* NULL if memory is short. Its function is NULL if it could not be made. */
static const struct kernel_variant *find_variant(struct kernel *kernel, void *handle,
                                                 uint32_t bytes) {
    const unsigned long long context = forward_context_id();
    pthread_mutex_lock(&variants_lock);
    struct kernel_variant *variant = kernel->variants;
    while (variant && (variant->context != context || variant->requested_bytes != bytes))
        variant = variant->next;
    if (!variant && (variant = malloc(sizeof *variant)) != NULL) {
        *variant = (struct kernel_variant){kernel->variants, context, bytes, 0, NULL, NULL};
        kernel->variants = variant;
        job_run(NO_SETTINGS, NULL, load_variant,
                &(struct variant_call){kernel, kernel_function(kernel, handle), variant});
    }
    pthread_mutex_unlock(&variants_lock);
    return variant;
}

/* With --target, that GPU's limit counts too. */
static bool overflows(struct kernel *kernel, void *handle, uint32_t bytes) {
    if (bytes <= atomic_load_explicit(&kernel->bytes_that_fit, memory_order_relaxed))
        return false;
    const uint32_t target = forwarding()->target_sm, own = gpu_limit();
    const uint32_t limit =
        target && max_shared_bytes(target) < own ? max_shared_bytes(target) : own;
    kernel->bytes_that_fit = room_within(limit, kernel_function(kernel, handle));
    return bytes > kernel->bytes_that_fit;
}

CUresult shared_fit(struct kernel_launch *launch) {
    struct kernel *kernel = launch->kernel;
    const uint32_t bytes = launch->config.sharedMemBytes += kernel->change.more_shared_bytes;
    if (!module_can_spill(kernel->module) ||
        (!kernel->change.launch_bytes && !overflows(kernel, launch->function, bytes)))
        return kernel->change.more_shared_bytes
                   ? allow_all(kernel_function(kernel, launch->function))
                   : CUDA_SUCCESS;
    const struct kernel_variant *variant = find_variant(kernel, launch->function, bytes);
    if (!variant || !variant->function)
        return channel_refuse(CUDA_ERROR_INVALID_VALUE,
                              "cannot launch '%s': its %u bytes of dynamic shared memory do not "
                              "fit, and it could not be lowered to use global memory",
                              kernel->name, bytes);
    launch->function = variant->function;
    launch->config.sharedMemBytes = variant->launch_bytes;
    return CUDA_SUCCESS;
}
