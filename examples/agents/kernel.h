/* The step kernel, and each way to tell it where its buffers are. Any failure ends the program. */
#ifndef AGENTS_KERNEL_H
#define AGENTS_KERNEL_H

#include <cuda.h>
#include <ptxfix.h>

enum buffer { X, Y, Z, VX, VY, VZ, MX, MY, MZ, MW, OX, OY, BUFFER_COUNT };

/* The values of MODE in agents.cu. */
enum declaration { DEVICE_POINTERS, CONSTANT_POINTERS, EXTERN_ARRAYS };

enum method {
    SET_VARIABLES, /* copy the addresses into the module's pointer variables */
    INLINE_TEXT,   /* ptxfix_rewrite, then the driver compiles the text */
    BIND_TEMPLATE, /* ptxfix_assemble once, then ptxfix_bind */
};

struct kernel {
    enum method method;
    const char *option;    /* "address" or "pointer" */
    ptxfix_module *source; /* the PTX, or the template */
    ptxfix_options *options;
    CUmodule module;
    CUfunction step;
};

/* Of one rebind, in microseconds. */
struct cost {
    double options, ptxfix, load, unload;
};

struct kernel kernel_compile(const char *cuda_source, enum declaration declaration,
                             enum method method);
struct cost kernel_rebind(struct kernel *kernel, const CUdeviceptr buffers[BUFFER_COUNT]);
void kernel_free(struct kernel *kernel);

_Noreturn void fail(const char *what, const char *why);
/* Its argument, unless that is NULL. */
void *allocated(void *memory);
void check_driver(CUresult result, const char *call);
#define DRIVER(call) check_driver(call, #call)

#endif
