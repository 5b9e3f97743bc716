/* What `run` needs of a GPU or of the interpreter. A call that returns false has reported why.
 * A device is released with the job's arena. */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include "base/job.h"
#include "ir/layout.h"

/* A parameter that points to dynamic shared memory of its own, as OpenCL's __local does. */
struct shared_pointer {
    const char *label;
    uint32_t parameter, size;
};

#define SHARED_POINTER_ALIGNMENT 128 /* that of OpenCL's largest type */

/* A .global variable of the module. The device fills in the rest in the job's arena, unless it
 * has left the variable out as unused. */
struct watched_variable {
    const struct symbol *symbol;
    uint64_t address;
    struct text before, after;
};

/* What a comparison wants to know of a launch, besides its buffers. */
struct observation {
    VECTOR(struct watched_variable) variables;
    bool needs_output; /* even from a device that would print it by itself */
    /* If not NULL, [function->index][statement] is set for each instruction that a thread runs. */
    bool **reached;
};

struct launch {
    const struct module *module; /* rewritten PTX; NULL if there is only a cubin */
    struct text cubin;           /* a bound template; otherwise empty */
    const char *kernel;
    uint32_t grid[3], block[3];
    uint32_t shared_bytes;
    struct layout layout;
    const uint8_t *parameters;                     /* layout.size bytes */
    VECTOR(struct shared_pointer) shared_pointers; /* the device writes these parameters */
    struct observation *observation;               /* or NULL */
    bool finds_races;                              /* only on the CPU device */
    double timeout;                                /* in seconds */
};

struct device {
    const char *name; /* "cpu", or such as "gpu (NVIDIA H100, sm_90)" */
    bool is_emulated; /* it needs no ptxas, computes .approx exactly, and knows what was reached */
    /* Makes a buffer that holds `contents`. `label` names it in messages: "argument 1". */
    bool (*allocate)(struct device *device, const char *label, struct text contents,
                     uint64_t *address);
    bool (*read)(struct device *device, uint64_t address, void *bytes, size_t size);
    bool (*write)(struct device *device, uint64_t address, struct text bytes);
    /* Loads the code afresh, runs the kernel once and waits for it. What the kernel prints goes to
     * `output`. With `microseconds`, also gives its median time, leaving the buffers as the first
     * run left them. */
    bool (*launch)(struct device *device, const struct launch *launch, struct builder *output,
                   double *microseconds);
};

/* NULL if there is none; that is reported only if `required`. */
struct device *gpu_open(struct job *job, bool required);
struct device *emulator_open(struct job *job);

#endif
