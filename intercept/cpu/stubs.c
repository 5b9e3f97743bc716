/* The driver's symbols that only lead to another, or say that they are lacking. This file sees no
 * prototypes, so that it can treat all functions alike. */
#include "intercept/cpu/words.h"

#define DECLARE(name) word_function name;
#define LACKING(name)                                                                              \
    EXPORTED unsigned name(void);                                                                  \
    unsigned name(void) {                                                                          \
        return call_lacks(#name);                                                                  \
    }
#include "driver_stubs.def"

/* Calls that take the same arguments as another, and here do the same. */
#define SAME(name, other)                                                                          \
    DECLARE(other)                                                                                 \
    WORD_FUNCTION(name) {                                                                          \
        return other(WORDS);                                                                       \
    }

SAME(cuCtxCreate, cuCtxCreate_v2)
SAME(cuCtxDestroy, cuCtxDestroy_v2)
SAME(cuCtxPopCurrent, cuCtxPopCurrent_v2)
SAME(cuCtxPushCurrent, cuCtxPushCurrent_v2)
SAME(cuDeviceGetUuid, cuDeviceGetUuid_v2)
SAME(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2)
SAME(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2)
SAME(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2)
SAME(cuEventDestroy, cuEventDestroy_v2)
SAME(cuEventElapsedTime, cuEventElapsedTime_v2)
SAME(cuEventQuery, cuEventSynchronize)
SAME(cuKernelGetParamInfo, cuFuncGetParamInfo)
SAME(cuMemcpy2DUnaligned_v2, cuMemcpy2D_v2)
SAME(cuModuleLoadFatBinary, cuModuleLoadData)
SAME(cuProfilerStop, cuProfilerStart)
SAME(cuStreamDestroy, cuStreamDestroy_v2)
SAME(cuStreamQuery, cuStreamSynchronize)
