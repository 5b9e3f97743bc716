/* What our three libraries share for defining CUDA's functions. */
#ifndef INTERCEPT_CALLS_H
#define INTERCEPT_CALLS_H

#include "device/cuda/api.h"

#include <stdbool.h>

#include "cuda_parameters.h"

#define EXPORTED __attribute__((visibility("default")))
#define TENSOR_MAP_ALIGNMENT 64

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

/* Starts the body of a function of the CPU driver or the runtime. Its row names the parameters, and
 * says what has been checked by then. */
#define BODY(name)                                                                                 \
    CUresult do_##name(PARAMETERS_##name);                                                         \
    CUresult do_##name(PARAMETERS_##name)
/* Defines a body that is a single expression. */
#define DOES(name, ...)                                                                            \
    BODY(name) {                                                                                   \
        return __VA_ARGS__;                                                                        \
    }
/* The generated function that makes those checks. */
#define CHECKED(name) __attribute__((unused)) static CUresult checked_##name(PARAMETERS_##name)

/* Set during a call of a twin with the suffix _ptds or _ptsz, in which stream 0 is the calling
 * thread's own. nvcc's `--default-stream per-thread` makes a program call those. */
extern _Thread_local bool call_has_per_thread_stream;

/* Defines such a twin of a function that has the parameters of `row`. */
#define TWIN_WITH(name, suffix, row)                                                               \
    EXPORTED __typeof__(name) name##suffix;                                                        \
    CUresult name##suffix(PARAMETERS_##row) {                                                      \
        call_has_per_thread_stream = true;                                                         \
        const CUresult returned = name(ARGUMENTS_##row);                                           \
        call_has_per_thread_stream = false;                                                        \
        return returned;                                                                           \
    }
#define TWIN(name, suffix) TWIN_WITH(name, suffix, name)

/* Says that the CPU device lacks this, fails the run, and returns CUDA_ERROR_NOT_SUPPORTED. */
CUresult call_lacks(const char *what);

#endif
