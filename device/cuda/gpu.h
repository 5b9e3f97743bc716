/* The GPU device: what its files share. */
#ifndef DEVICE_CUDA_GPU_H
#define DEVICE_CUDA_GPU_H

#include "device/cuda/driver.h"
#include "device/device.h"

struct gpu {
    struct device device; /* first, so that a `struct device *` casts to this */
    struct job *job;      /* of the call in progress */
    struct arena *arena;  /* of the job that opened it */
    struct driver driver;
    CUcontext context;   /* our own, and current in the caller's thread until the job ends */
    CUevent start, stop; /* around each launch */
    uint32_t sm;
    int most_shared_bytes, reserved_shared_bytes; /* of a block */
    bool is_stuck;                                /* a kernel that we gave up on is still running */
};

struct gpu_module {
    struct device_module base; /* first, likewise */
    CUmodule handle;
};

/* A kernel that is ready for one launch. */
struct gpu_kernel {
    CUfunction function;
    uint32_t shared_bytes; /* dynamic, with the room for the launch's shared pointers */
    uint8_t *parameters;   /* with those pointers */
};

static inline struct gpu *gpu_enter(struct job *job, struct device *device) {
    struct gpu *gpu = (struct gpu *)device;
    gpu->job = job;
    return gpu;
}

/* Reports a failure as "cannot ACTION: why". */
bool gpu_check(struct gpu *gpu, CUresult result, const char *action);

struct device_module *gpu_load(struct job *job, struct device *device, struct device_image image);
/* Finds the launch's kernel, checks that the GPU has room for it, and opts in to what it needs. */
bool gpu_prepare(struct gpu *gpu, const struct gpu_module *module, const struct launch *launch,
                 struct gpu_kernel *kernel);
bool gpu_launch(struct job *job, struct device_module *module, const struct launch *launch,
                struct builder *output, double *microseconds);

/* The driver writes what a kernel prints to the process's standard output. Between these two
 * calls, that goes to a file instead, whose text the second adds to `output`. */
struct capture {
    int file;
    int original;
};
bool capture_begin(struct job *job, struct capture *capture);
void capture_end(struct capture *capture, struct builder *output);

#endif
