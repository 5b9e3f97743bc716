/* A GPU or the interpreter. A device holds memory and modules, a module holds its variables and
 * kernels, and all of these outlive a launch.
 *
 * Each call takes the job that gets its diagnostics, which need not be the job that opened the
 * device. A call that returns false or NULL has reported why, unless its comment says otherwise.
 * A device takes one call at a time. */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include "base/job.h"
#include "ir/layout.h"

/* What is loaded. It must stay valid until the module is unloaded. */
struct device_image {
    const struct module *module; /* PTX; NULL if there is only a cubin */
    struct text cubin;           /* a bound template; otherwise empty */
};

/* Each kind of device keeps its own state after these members. */
struct device_module {
    struct device *device;
    /* A GPU adds the code that it has compiled, in the arena of the job that loaded it. To load
     * this image again then compiles nothing. */
    struct device_image image;
};

/* A parameter that points to dynamic shared memory of its own, as OpenCL's __local does. */
struct shared_pointer {
    const char *label;
    uint32_t parameter, size;
};

#define SHARED_POINTER_ALIGNMENT 128 /* that of OpenCL's largest type */

/* The caller has checked the shape against the kernel's directives and the limits of any GPU. */
struct launch {
    const char *kernel;
    uint32_t grid[3], block[3]; /* under .blocksareclusters, the grid counts clusters */
    uint32_t cluster[3];        /* zeros leave it to the kernel's .reqnctapercluster */
    uint32_t shared_bytes;
    bool is_cooperative; /* all blocks run at once, so they can meet at a grid barrier */
    struct layout layout;
    const uint8_t *parameters;                     /* layout.size bytes */
    VECTOR(struct shared_pointer) shared_pointers; /* the device writes these parameters */
    double timeout;                                /* in seconds; on the CPU device, 0 is none */
    /* A GPU's driver prints to standard output by itself, unless this is set. */
    bool captures_output;
    /* The rest is only for the CPU device. */
    bool finds_races;
    /* If not NULL, [function->index][statement] is set for each instruction that a thread runs.
     * It must last as long as the module. */
    bool **reached;
};

struct device {
    const char *name; /* "cpu", or such as "gpu (NVIDIA H100, sm_90)" */
    bool is_emulated; /* it needs no ptxas, computes .approx exactly, and knows what was reached */

    /* As cudaLimitStackSize. */
    bool (*set_stack_bytes)(struct job *job, struct device *device, uint64_t bytes);

    /* `label` names the buffer in messages: "argument 1". It is copied. */
    bool (*allocate)(struct job *job, struct device *device, const char *label, uint64_t size,
                     uint64_t *address);
    /* False, with nothing reported, unless `allocate` gave this address. */
    bool (*free)(struct device *device, uint64_t address);
    bool (*read)(struct job *job, struct device *device, uint64_t address, void *bytes,
                 size_t size);
    bool (*write)(struct job *job, struct device *device, uint64_t address, struct text bytes);

    struct device_module *(*load)(struct job *job, struct device *device,
                                  struct device_image image);
    void (*unload)(struct device_module *module);
    /* The global address of a .global or .const variable. False, with nothing reported, if the
     * module has no such variable. */
    bool (*find_variable)(struct job *job, struct device_module *module, const char *name,
                          uint64_t *address, uint64_t *size);
    /* Runs a kernel of the module, with the grids that it launches, and waits for them. What they
     * print is added to `output`. */
    bool (*launch)(struct job *job, struct device_module *module, const struct launch *launch,
                   struct builder *output, double *microseconds);
};

/* Closed with the job's arena. NULL if there is no GPU, which is reported only if `required`. */
struct device *gpu_open(struct job *job, bool required);
/* Turns a map in the layout of isa/tensor_map.h into the GPU's own, unless the driver refuses it.
 */
void gpu_encode_tensor_map(struct device *device, void *map);

#endif
