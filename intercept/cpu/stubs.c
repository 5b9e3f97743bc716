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

/* Calls that are another with these of their arguments, and 0 for the rest. The data of a graph's
 * edges is left out, since nodes run one at a time. */
static unsigned call_with(word_function *function, const uintptr_t w[WORD_COUNT]) {
    /* A tail call would store its words over stack slots that our caller never passed. */
    volatile const unsigned result = function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8],
                                              w[9], w[10], w[11], w[12], w[13]);
    return result;
}

#define VIA(name, other, ...)                                                                      \
    DECLARE(other)                                                                                 \
    WORD_FUNCTION(name) {                                                                          \
        return call_with(other, (uintptr_t[WORD_COUNT]){__VA_ARGS__});                             \
    }

VIA(cuCtxCreate_v2, cuCtxCreate_v4, w0, 0, w1, w2)
VIA(cuCtxGetDevice, cuCtxGetDevice_v2, w0)
VIA(cuEventRecord, cuEventRecordWithFlags, w0, w1)
VIA(cuGraphAddDependencies_v2, cuGraphAddDependencies, w0, w1, w2, w4)
VIA(cuGraphAddNode_v2, cuGraphAddNode, w0, w1, w2, w4, w5)
VIA(cuGraphGetEdges, cuGraphGetEdges_v2, w0, w1, w2, 0, w3)
VIA(cuGraphNodeGetDependencies, cuGraphNodeGetDependencies_v2, w0, w1, 0, w2)
VIA(cuGraphNodeGetDependentNodes, cuGraphNodeGetDependentNodes_v2, w0, w1, 0, w2)
VIA(cuGraphRemoveDependencies_v2, cuGraphRemoveDependencies, w0, w1, w2, w4)
VIA(cuMemAllocHost_v2, cuMemHostAlloc, w0, w1)
VIA(cuMemcpyBatchAsync, cuMemcpyBatchAsync_v2, w0, w1, w2, w3, w4, w5, w6, w8)
VIA(cuModuleLoadData, cuModuleLoadDataEx, w0, w1)
VIA(cuOccupancyMaxActiveBlocksPerMultiprocessor,
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, w0, w1, w2, w3)
VIA(cuOccupancyMaxPotentialBlockSize, cuOccupancyMaxPotentialBlockSizeWithFlags, w0, w1, w2, w3, w4,
    w5)
VIA(cuStreamCreate, cuStreamCreateWithPriority, w0, w1)
VIA(cuStreamGetCaptureInfo_v2, cuStreamGetCaptureInfo_v3, w0, w1, w2, w3, w4, 0, w5)
VIA(cuStreamIsCapturing, cuStreamGetCaptureInfo_v3, w0, w1)
VIA(cuStreamUpdateCaptureDependencies_v2, cuStreamUpdateCaptureDependencies, w0, w1, w3, w4)
