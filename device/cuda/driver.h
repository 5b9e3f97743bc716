/* The CUDA driver, opened at run time so that building needs no CUDA. */
#ifndef DEVICE_CUDA_DRIVER_H
#define DEVICE_CUDA_DRIVER_H

#include "base/text.h"

typedef unsigned CUresult, CUdevice_attribute, CUfunction_attribute, CUjit_option;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;

enum {
#define CONSTANT(name, value) name = (value),
#define FUNCTION(member, symbol, parameters)
#include "device/cuda/driver.def"
#undef CONSTANT
#undef FUNCTION
};

struct driver {
#define CONSTANT(name, value)
/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declarator */
#define FUNCTION(member, symbol, parameters) CUresult(*member) parameters;
#include "device/cuda/driver.def"
#undef CONSTANT
#undef FUNCTION
};

/* Why there is no driver to use. */
struct driver_fault {
    const char *message; /* NULL if all is well */
    bool is_absent;      /* the machine has no driver or no GPU, rather than a broken one */
};

/* Opens and initializes the driver, which then stays loaded. */
struct driver_fault driver_open(struct arena *arena, struct driver *driver);
/* "out of memory (CUDA_ERROR_OUT_OF_MEMORY)". */
const char *driver_describe(struct arena *arena, const struct driver *driver, CUresult result);

#endif
