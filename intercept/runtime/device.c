/* Errors, the device, and its primary context. */
#include "intercept/runtime/runtime.h"

#include <stdatomic.h>

static _Thread_local CUresult last_error;
static _Atomic(CUcontext) primary;

CUresult runtime_result(CUresult result) {
    if (result && result != CUDA_ERROR_NOT_READY)
        last_error = result;
    return result;
}

static CUresult use_primary_context(void) {
    CUcontext context = primary;
    unsigned flags;
    int is_active;
    TRY(cuDevicePrimaryCtxGetState(0, &flags, &is_active));
    if (context && is_active)
        return cuCtxSetCurrent(context);
    TRY(cuDevicePrimaryCtxRetain(&context, 0));
    primary = context;
    TRY(cuCtxSetCurrent(context));
    return registry_renew();
}

CUcontext runtime_context(void) {
    CUcontext context = NULL;
    cuCtxGetCurrent(&context);
    return context;
}

CUresult runtime_enter(void) {
    TRY(primary ? CUDA_SUCCESS : cuInit(0));
    CUcontext context = runtime_context();
    return !context || context == primary ? use_primary_context() : CUDA_SUCCESS;
}

CUstream runtime_stream(CUstream stream) {
    return !stream && call_has_per_thread_stream ? host_pointer(2) : stream;
}

PLAIN_CALL(CUresult, cudaPeekAtLastError, void) {
    return last_error;
}

PLAIN_CALL(CUresult, cudaGetLastError, void) {
    const CUresult error = last_error;
    last_error = CUDA_SUCCESS;
    return error;
}

static const char *describe_error(CUresult error, bool wants_name) {
    switch (error) {
#define RUNTIME_ERROR(name, number, description)                                                   \
    case name:                                                                                     \
        return wants_name ? #name : (description);
#include "cuda_api.def"
    default:
        return "unrecognized error code";
    }
}

PLAIN_CALL(const char *, cudaGetErrorName, CUresult error) {
    return describe_error(error, true);
}

PLAIN_CALL(const char *, cudaGetErrorString, CUresult error) {
    return describe_error(error, false);
}

PLAIN_CALL(CUresult, cudaRuntimeGetVersion, int *version) {
    return ANSWER(version, RUNTIME_VERSION);
}

BODY(cudaGetDriverEntryPointByVersion) {
    if (!flags && call_has_per_thread_stream)
        flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    return cuGetProcAddress_v2(symbol, function, (int)version, flags, status);
}

DOES(cudaSetDevice, use_primary_context())
DOES(cudaInitDevice, flags ? cuDevicePrimaryCtxSetFlags_v2(device, device_flags) : CUDA_SUCCESS)
DOES(cudaDeviceEnablePeerAccess,
     flags ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_PEER_ACCESS_UNSUPPORTED)
DOES(cudaDeviceDisablePeerAccess, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED)
DOES(cudaSetDeviceFlags, cuDevicePrimaryCtxSetFlags_v2(0, flags & ~(unsigned)CU_CTX_MAP_HOST))

BODY(cudaGetDeviceFlags) {
    TRY(cuCtxGetFlags(flags));
    return ANSWER(flags, *flags | CU_CTX_MAP_HOST);
}

static int attribute_of(int device, CUdevice_attribute attribute) {
    int value = 0;
    cuDeviceGetAttribute(&value, attribute, device);
    return value;
}

BODY(cudaGetDeviceProperties) {
    *properties = (struct cudaDeviceProp){0};
    TRY(cuDeviceGetName(properties->name, sizeof properties->name, device));
    TRY(cuDeviceGetUuid_v2(&properties->uuid, device));
#define PROPERTY(type, member, declarator, attribute)                                              \
    for (unsigned i = 0; (attribute) != 0 && i * sizeof(type) < sizeof properties->member; i++)    \
        ((type *)&properties->member)[i] = (type)attribute_of(device, (attribute) + i);
#include "cuda_api.def"
    return cuDeviceTotalMem_v2(&properties->totalGlobalMem, device);
}
