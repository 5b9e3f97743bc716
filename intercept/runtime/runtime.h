/* A CUDA runtime that only translates its calls into the driver's, which checks and does the work.
 * It is compiled once for CUDA 12 and once for 13. Its exported functions are generated from
 * calls.txt and device/cuda/api.txt, as those of the CPU driver are. */
#ifndef INTERCEPT_RUNTIME_RUNTIME_H
#define INTERCEPT_RUNTIME_RUNTIME_H

#include "intercept/calls.h"
#include "intercept/runtime/types.h"

#define RUNTIME_VERSION (CUDART_MAJOR == 12 ? 12090 : CUDA_VERSION)

/* Makes the primary context current, unless the program has made another so through the driver. */
CUresult runtime_enter(void);
/* Keeps an error for cudaGetLastError, and returns it. */
CUresult runtime_result(CUresult result);

/* Starts an exported function that has no row, as it needs no device and sets no error. */
#define PLAIN_CALL(type, name, ...)                                                                \
    EXPORTED type name(__VA_ARGS__);                                                               \
    type name(__VA_ARGS__)

/* As REQUIRE, with an error that only the runtime has. */
#define EXPECT(condition, error) TRY((condition) ? CUDA_SUCCESS : cudaError##error)

/* What the driver calls the stream that a public function was given. */
CUstream runtime_stream(CUstream stream);
CUcontext runtime_context(void);

/* Each replaces the host's stand-in for a kernel, or a cudaKernel_t, with the driver's handle. */
CUresult registry_kernel(CUkernel *kernel);
CUresult registry_function(CUfunction *function);
/* From a cudaKernel_t to its stand-in. */
const void *registry_host_function(CUkernel kernel);
CUresult registry_variable(const void *symbol, CUdeviceptr *address, size_t *size);
/* Points the host's __managed__ variables into a new context. */
CUresult registry_renew(void);

/* The ways in which a program describes a copy. */
CUresult copy_of_volume(CUDA_MEMCPY3D *copy, const struct cudaMemcpy3DParms *volume);
CUresult copy_of_bytes(CUDA_MEMCPY3D *copy, void *to, const void *from, size_t size,
                       enum cudaMemcpyKind kind);
/* `other` is the source, or the target if the symbol `is_source`. */
CUresult copy_of_symbol(CUDA_MEMCPY3D *copy, const void *symbol, bool is_source, const void *other,
                        size_t size, size_t offset, enum cudaMemcpyKind kind);

#endif
