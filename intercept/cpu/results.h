/* What our driver and our runtime share: how a call ends, and the one address space. */
#ifndef INTERCEPT_CPU_RESULTS_H
#define INTERCEPT_CPU_RESULTS_H

#include "device/cuda/api.h"

#include <stdbool.h>

/* Leaves a function that returns a CUresult, if the call fails or the condition does not hold. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const CUresult failure = (call);                                                           \
        if (failure)                                                                               \
            return failure;                                                                        \
    } while (0)
#define REQUIRE(condition, error) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_##error)
#define VALID(condition) REQUIRE(condition, INVALID_VALUE)

/* Ends a call by storing its result, unless the pointer for that is NULL. */
#define ANSWER(pointer, value)                                                                     \
    (is_null(pointer) ? (CUresult)CUDA_ERROR_INVALID_VALUE : (*(pointer) = (value), 0U))

static inline bool is_null(const void *pointer) {
    return !pointer;
}

static inline void *host_pointer(CUdeviceptr address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): they are one space */
}

#endif
