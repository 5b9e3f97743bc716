/* The GPU device: what its files share. */
#ifndef DEVICE_CUDA_GPU_H
#define DEVICE_CUDA_GPU_H

#include "device/cuda/driver.h"
#include "device/device.h"

struct gpu_buffer {
    CUdeviceptr address;
    struct text contents; /* before the launch */
};

struct gpu {
    struct device device; /* first, so that a `struct device *` casts to this */
    struct job *job;
    struct driver driver;
    CUcontext context;   /* our own, and current in the caller's thread until the job ends */
    CUevent start, stop; /* around each launch */
    uint32_t sm;
    int most_shared_bytes, reserved_shared_bytes; /* of a block */
    VECTOR(struct gpu_buffer) buffers;
    bool is_stuck; /* a kernel that we gave up on is still running */
};

struct gpu_kernel {
    struct text image; /* a cubin, or PTX for the driver's compiler */
    CUmodule module;
    CUfunction function;
    uint32_t shared_bytes; /* dynamic, with the room for the launch's shared pointers */
    uint8_t *parameters;   /* with those pointers */
};

/* Reports a failure as "cannot ACTION: why". */
bool gpu_check(struct gpu *gpu, CUresult result, const char *action);

/* Loads the launch's kernel and checks that the GPU has room for it. `kernel` starts zeroed; a
 * later call loads the same code afresh. */
bool gpu_load(struct gpu *gpu, const struct launch *launch, struct gpu_kernel *kernel);
bool gpu_launch(struct device *device, const struct launch *launch, struct builder *output,
                double *microseconds);

/* The driver writes what a kernel prints to the process's standard output. Between these two
 * calls, that goes to a file instead, whose text the second adds to `output`. */
struct capture {
    int file;
    int original;
};
bool capture_begin(struct job *job, struct capture *capture);
void capture_end(struct capture *capture, struct builder *output);

#endif
