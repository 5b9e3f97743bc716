/* A stand-in for libcuda.so.1. It runs no code: a kernel's name says what happens.
 *
 * MOCK_FAULT names one way to misbehave, and MOCK_SM the GPU. It ends the process if it is used
 * against the real driver's rules, and tells of a few events on standard error. */
#include "device/cuda/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The driver sets the signatures. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter) */

enum { OUT_OF_MEMORY = 2, MISMATCHED_DRIVER = 803, DEFAULT_SHARED = 49152, MOST_SHARED = 100000 };

struct CUctx_st {
    CUresult state;
    void *owned[64];
    size_t owned_count;
};

struct CUfunc_st {
    char name[64];
    int shared_bytes;
};

static _Thread_local CUcontext stack[4];
static _Thread_local size_t depth;

static bool misbehaves(const char *how) {
    const char *fault = getenv("MOCK_FAULT");
    return fault && strcmp(fault, how) == 0;
}

static void require(bool holds, const char *rule) {
    if (!holds) {
        (void)fprintf(stderr, "mock: broken rule: %s\n", rule);
        abort();
    }
}

static CUcontext current(void) {
    require(depth > 0, "a context is current");
    return stack[depth - 1];
}

static void *own(size_t size) {
    CUcontext context = current();
    require(context->owned_count < COUNT_OF(context->owned), "few allocations");
    void *memory = aligned_alloc(256, (size + 255) / 256 * 256);
    context->owned[context->owned_count++] = memory;
    return memory;
}

static void *host_address(CUdeviceptr address) {
    void *pointer = NULL;
    memcpy((void *)&pointer, &address, sizeof pointer);
    return pointer;
}

static void never_return(void) {
    for (;;)
        pause();
}

CUresult cuInit(unsigned flags) {
    require(flags == 0, "cuInit takes 0");
    if (misbehaves("no-device"))
        return CUDA_ERROR_NO_DEVICE;
    return misbehaves("mismatch") ? MISMATCHED_DRIVER : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    *version = 12040;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    static _Thread_local char text[32];
    (void)snprintf(text, sizeof text, "MOCK_ERROR_%u", error);
    *name = text;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **string) {
    *string = error == OUT_OF_MEMORY ? "out of memory" : "it went wrong";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    (void)snprintf(name, (size_t)size, "Mock %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    const char *setting = getenv("MOCK_SM");
    const int sm = setting ? (int)strtol(setting, NULL, 10) : 90;
    *value = attribute == CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK ? 1024 : MOST_SHARED;
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *value = sm / 10;
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        *value = sm % 10;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    require(depth < COUNT_OF(stack), "contexts are popped");
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    *context = current();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = depth ? current() : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) {
    if (misbehaves("no-context"))
        return OUT_OF_MEMORY;
    /* As in the real driver, a context that is never destroyed stays within reach. */
    static struct CUctx_st contexts[4];
    static size_t count;
    require(count < COUNT_OF(contexts), "few contexts");
    *context = &contexts[count++];
    return cuCtxPushCurrent_v2(*context);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
    if (context->state == CUDA_ERROR_NOT_READY)
        never_return();
    for (size_t i = 0; i < context->owned_count; i++)
        free(context->owned[i]);
    (void)fputs("mock: context destroyed\n", stderr);
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    require(current()->state != CUDA_ERROR_NOT_READY, "no wait for an endless kernel");
    return current()->state;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
    if (misbehaves("no-memory"))
        return OUT_OF_MEMORY;
    *address = (uintptr_t)own(size);
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    return cuCtxSynchronize();
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr address, const void *bytes, size_t size) {
    memcpy(host_address(address), bytes, size);
    return cuCtxSynchronize();
}

CUresult cuMemcpyDtoH_v2(void *bytes, CUdeviceptr address, size_t size) {
    memcpy(bytes, host_address(address), size);
    return cuCtxSynchronize();
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
    const bool is_cubin = strncmp(image, "\177ELF", 4) == 0;
    (void)fprintf(stderr, "mock: loading %s\n", is_cubin ? "a cubin" : "PTX");
    if (is_cubin && (misbehaves("old") || misbehaves("older")))
        return CUDA_ERROR_INVALID_IMAGE;
    if (misbehaves("older"))
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    if (misbehaves("bad-ptx")) {
        require(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER, "a log is asked for");
        (void)snprintf(values[0], (uintptr_t)values[1],
                       "ptxas application ptx input, line 2; error   : Not today\n");
        return CUDA_ERROR_INVALID_PTX;
    }
    *module = own(1);
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
    return cuCtxSynchronize();
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    *function = own(sizeof **function);
    (*function)->shared_bytes = DEFAULT_SHARED;
    (void)snprintf((*function)->name, sizeof(*function)->name, "%s", name);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module,
                              const char *name) {
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    const int values[] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 512,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = 128,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = function->shared_bytes,
    };
    *value = values[attribute];
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= MOST_SHARED,
            "shared memory within the limit");
    function->shared_bytes = value;
    return CUDA_SUCCESS;
}

#ifndef WITHOUT_LAUNCH
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra) {
    require(shared_bytes <= (unsigned)function->shared_bytes, "an opt-in above 48 KiB");
    (void)fprintf(stderr, "mock: launching %s<<<(%u,%u,%u), (%u,%u,%u), %u>>>\n", function->name,
                  grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes);
    if (strcmp(function->name, "fault") == 0)
        current()->state = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (strcmp(function->name, "spin") == 0)
        current()->state = CUDA_ERROR_NOT_READY;
    if (strcmp(function->name, "count") == 0)
        ++**(uint32_t **)parameters[0];
    if (strcmp(function->name, "add") == 0)
        **(uint32_t **)parameters[0] = **(uint32_t **)parameters[1] + *(uint32_t *)parameters[2];
    if (!misbehaves("blocking"))
        return CUDA_SUCCESS;
    if (current()->state == CUDA_ERROR_NOT_READY)
        never_return();
    return current()->state;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters,
                          void **extra) {
    (void)fprintf(stderr, "mock: %u launch attributes\n", config->numAttrs);
    return CUDA_SUCCESS;
}
#endif

CUresult cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode *dependencies,
                                              const CUgraphEdgeData *edges, size_t count,
                                              unsigned flags) {
    (void)fprintf(stderr, "mock: %s edges\n", edges ? "special" : "ordinary");
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    *event = own(1);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    return current()->state == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : current()->state;
}

CUresult cuEventQuery(CUevent event) {
    return current()->state;
}

/* The first launch is slow, as on a real GPU. */
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    static bool is_warm;
    *milliseconds = is_warm ? 0.125F : 9;
    is_warm = true;
    return CUDA_SUCCESS;
}
/* NOLINTEND(misc-unused-parameters, readability-non-const-parameter) */
