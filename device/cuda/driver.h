/* The CUDA driver, opened at run time so that building needs no CUDA. */
#ifndef DEVICE_CUDA_DRIVER_H
#define DEVICE_CUDA_DRIVER_H

#include "base/text.h"
#include "device/cuda/api.h"

/* A function that is not NEEDED is NULL if the driver lacks it. */
struct driver {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declarator */
#define FUNCTION(name, suffix, since, traits, parameters) CUresult(*name##suffix) parameters;
#include "cuda_api.def"
};

/* Why there is no driver to use. */
struct driver_fault {
    const char *message; /* NULL if all is well */
    bool is_absent;      /* the machine has no driver or no GPU, rather than a broken one */
};

#define DRIVER_SYMBOL_BYTES 128

/* The symbol that cuGetProcAddress means by these arguments, such as "cuMemcpyHtoD_v2_ptds". False
 * if api.txt has no such function for that version. */
bool driver_symbol(const char *name, int version, cuuint64_t flags,
                   char symbol[DRIVER_SYMBOL_BYTES]);
/* Looks up every function, or else its twin, in a library that dlopen gave. Returns a NEEDED one
 * that is missing, or NULL. */
const char *driver_bind(struct driver *driver, void *library, bool wants_twins);
/* Opens and initializes the driver, which then stays loaded. */
struct driver_fault driver_open(struct arena *arena, struct driver *driver);
/* "out of memory (CUDA_ERROR_OUT_OF_MEMORY)". */
const char *driver_describe(struct arena *arena, const struct driver *driver, CUresult result);

#endif
