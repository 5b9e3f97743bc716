/* Compiles only if our rows for the driver agree with NVIDIA's headers. */
#include <cuda.h>
#include <cudaTypedefs.h>

/* Still exported by every driver, but no longer declared by the newest cuda.h. */
#if CUDA_VERSION >= 13000
extern __typeof__(*(PFN_cuCtxCreate_v3020)0) cuCtxCreate_v2;
#endif

#define SAME(a, b) _Static_assert(__builtin_types_compatible_p(a, b), #a)

#define CONSTANT(name, value) _Static_assert((name) == (value), #name);
#define FUNCTION(member, symbol, parameters) SAME(__typeof__(symbol), CUresult parameters);
#include "device/cuda/driver.def"

/* The types of device/cuda/driver.h. */
SAME(CUresult, unsigned);
SAME(CUdevice_attribute, unsigned);
SAME(CUfunction_attribute, unsigned);
SAME(CUjit_option, unsigned);
SAME(CUdevice, int);
SAME(CUdeviceptr, unsigned long long);
SAME(CUcontext, struct CUctx_st *);
SAME(CUmodule, struct CUmod_st *);
SAME(CUfunction, struct CUfunc_st *);
SAME(CUstream, struct CUstream_st *);
SAME(CUevent, struct CUevent_st *);
