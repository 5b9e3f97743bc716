/* What our three libraries share for defining CUDA's functions. */
#ifndef INTERCEPT_CALLS_H
#define INTERCEPT_CALLS_H

#include "device/cuda/api.h"

#include <stdbool.h>

#include "cuda_parameters.h"

#define EXPORTED __attribute__((visibility("default")))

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

/* Some exported functions pass their arguments on without knowing them.
 *
 * No call of CUDA takes a floating-point argument, so on x86-64 and AArch64 all its arguments lie
 * in the first 14 integer registers and stack slots. A function that takes 14 words, and calls
 * another with them, therefore forwards any call. Words that the caller did not pass are unused. */
#define WORDS_AS(type)                                                                             \
    type w0, type w1, type w2, type w3, type w4, type w5, type w6, type w7, type w8, type w9,      \
        type w10, type w11, type w12, type w13
#define WORDS WORDS_AS()

typedef unsigned word_function(WORDS_AS(uintptr_t));

#define AS_WORD_FUNCTION(function) ((word_function *)(void (*)(void))(function))

/* Followed by a body, which can pass on WORDS. */
#define WORD_FUNCTION(name)                                                                        \
    EXPORTED word_function name;                                                                   \
    unsigned name(WORDS_AS(__attribute__((unused)) uintptr_t))

/* Set during a call of a twin with the suffix _ptds or _ptsz, in which stream 0 is the calling
 * thread's own. nvcc's `--default-stream per-thread` makes a program call those. */
extern _Thread_local bool call_has_per_thread_stream;

unsigned call_as_twin(WORDS_AS(uintptr_t), word_function *function);

#define TWIN(name, suffix)                                                                         \
    WORD_FUNCTION(name##suffix) {                                                                  \
        return call_as_twin(WORDS, AS_WORD_FUNCTION(name));                                        \
    }

/* Says that the CPU device lacks this, fails the run, and returns CUDA_ERROR_NOT_SUPPORTED. */
unsigned call_lacks(const char *what);

#endif
