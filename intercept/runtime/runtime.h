/* A CUDA runtime that only translates its calls into the driver's, which checks and does the work.
 * It is compiled once for CUDA 12 and once for 13. */
#ifndef INTERCEPT_RUNTIME_RUNTIME_H
#define INTERCEPT_RUNTIME_RUNTIME_H

#include "intercept/calls.h"
#include "intercept/runtime/types.h"

/* Makes the primary context current if none is, calls the function, and keeps an error for
 * cudaGetLastError. */
CUresult runtime_call(WORDS_AS(uintptr_t), word_function *function);
/* Keeps an error for cudaGetLastError, and returns it. */
CUresult runtime_result(CUresult result);

/* Exports `name` as a call of `function`, which takes the same arguments. */
#define FORWARD(name, function)                                                                    \
    WORD_FUNCTION(name) {                                                                          \
        return runtime_call(WORDS, AS_WORD_FUNCTION(function));                                    \
    }

/* Followed by the body of a public function. */
#define CALL(name, ...)                                                                            \
    static CUresult do_##name(__VA_ARGS__);                                                        \
    FORWARD(name, do_##name)                                                                       \
    static CUresult do_##name(__VA_ARGS__)

/* The same for one that needs no device and sets no error, whatever it returns. */
#define PLAIN_CALL(type, name, ...)                                                                \
    EXPORTED type name(__VA_ARGS__);                                                               \
    type name(__VA_ARGS__)

/* As REQUIRE, with an error that only the runtime has. */
#define EXPECT(condition, error) TRY((condition) ? CUDA_SUCCESS : cudaError##error)

/* What the driver calls the stream that a public function was given. */
CUstream runtime_stream(CUstream stream);
CUcontext runtime_context(void);

/* From the host's stand-in for a kernel, or from a cudaKernel_t. */
CUresult registry_kernel(const void *function, CUkernel *kernel);
/* The same, as far as the function in the current context. */
CUresult registry_function(CUfunction *function, const void *host);
/* From a cudaKernel_t to its stand-in. */
const void *registry_host_function(CUkernel kernel);
CUresult registry_variable(const void *symbol, CUdeviceptr *address, size_t *size);
/* Points the host's __managed__ variables into a new context. */
CUresult registry_renew(void);

/* The three ways in which a program describes a copy. */
CUresult copy_of_volume(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *volume);
CUresult copy_of_bytes(CUDA_MEMCPY3D *copy, void *to, const void *from, size_t size,
                       enum cudaMemcpyKind kind);
/* `other` is the source, or the target if the symbol `is_source`. */
CUresult copy_of_symbol(CUDA_MEMCPY3D *copy, const void *symbol, bool is_source, const void *other,
                        size_t size, size_t offset, enum cudaMemcpyKind kind);

#endif
