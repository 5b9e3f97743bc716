/* Our libcuda.so.1, which `ptxfix exec` preloads into each process of a program. It stands in front
 * of NVIDIA's driver or the CPU device's, and depends on that library, so any function that we do
 * not define is simply theirs. To wrap one more, give it a row in api.txt and define it:
 * direct callers, dlsym and cuGetProcAddress then all find it.
 *
 *     modules.c      every module that is loaded passes `begin_load`
 *     launches.c     every launch and kernel node of a graph passes `prepare`
 *     attributes.c, shared_memory.c, tensor_maps.c    fit the host's half to the patched kernel
 *     compilers.c    notes the PTX of the cubins that ptxas and NVRTC make
 *     linkers.c      the same for cuLink and nvJitLink */
#ifndef INTERCEPT_FORWARD_H
#define INTERCEPT_FORWARD_H

#include "device/cuda/driver.h"
#include "intercept/calls.h"
#include "intercept/channel.h"

struct forwarding {
    bool is_cpu;
    bool patches_all;   /* some pass other than --lower was asked for */
    bool lowers;        /* --lower */
    bool records;       /* --record */
    uint32_t target_sm; /* of --target, or 0 */
};

const struct forwarding *forwarding(void);

/* The driver behind us. During a call of a TWIN, its functions are their twins too. */
const struct driver *forward_driver(void);

/* Calls a function of that driver, which may be too old to have it. */
#define FORWARD(name, ...)                                                                         \
    (forward_driver()->name ? forward_driver()->name(__VA_ARGS__) : CUDA_ERROR_NOT_SUPPORTED)
/* Starts our wrapper of a function. Its row in api.txt names the parameters. */
#define WRAP(name) CUresult name(PARAMETERS_##name)
/* In a wrapper, calls the driver's function with the parameters as they are now. */
#define PASS_ON(name) FORWARD(name, ARGUMENTS_##name)

/* Whether --lower aims at a GPU before that one. */
bool forward_lowers_below(uint32_t sm);
/* Of the current context. Unlike its handle, it is never used again. 0 before CUDA 12. */
unsigned long long forward_context_id(void);

/* ---- lookup.c ---- */

/* The C library's dlsym, which finds what we wrap and not our wrapper. */
void *lookup_real(void *library, const char *symbol);
/* The function that the code at `caller` was linked with, since a process may have several NVRTCs.
 * Failing that, the one in the first loaded library whose file name has `name` in it, or NULL. */
void *lookup_for(const void *caller, const char *name, const char *symbol);

/* What stands in for `found`, which dlsym gave for `symbol`; or else `found` itself. */
void *forward_wrapper(void *library, const char *symbol, void *found);
void *linkers_wrapper(const char *symbol, void *found);
EXPORTED int nvrtcGetCUBIN(void *program, char *bytes);

/* ISO C has no cast between the pointers of dlsym and of functions. */
#define AS_FUNCTION(type, pointer) (__extension__(type)(pointer))
#define AS_POINTER(function) (__extension__(void *)(function))

#endif
