/* Opening and closing the GPU, and its memory. */
#include "device/cuda/gpu.h"

#include "isa/tensor_map.h"

#include <inttypes.h>
#include <string.h>

bool gpu_check(struct gpu *gpu, CUresult result, const char *action) {
    if (result != CUDA_SUCCESS)
        report_unavailable(gpu->job, NOWHERE, "driver", "cannot %s: %s", action,
                           driver_describe(gpu->job->arena, &gpu->driver, result));
    return result == CUDA_SUCCESS;
}

static bool gpu_set_stack_bytes(struct job *job, struct device *device, uint64_t bytes) {
    struct gpu *gpu = gpu_enter(job, device);
    return gpu_check(gpu, gpu->driver.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes),
                     "give each thread that much stack");
}

static bool gpu_allocate(struct job *job, struct device *device, const char *label, uint64_t size,
                         uint64_t *address) {
    struct gpu *gpu = gpu_enter(job, device);
    CUdeviceptr pointer = 0;
    const CUresult result = gpu->driver.cuMemAlloc_v2(&pointer, size);
    *address = pointer;
    return gpu_check(gpu, result,
                     text_format(job->arena, "put %s (%" PRIu64 " bytes) on the GPU", label, size));
}

static bool gpu_free(struct device *device, uint64_t address) {
    return ((struct gpu *)device)->driver.cuMemFree_v2(address) == CUDA_SUCCESS;
}

static bool gpu_read(struct job *job, struct device *device, uint64_t address, void *bytes,
                     size_t size) {
    struct gpu *gpu = gpu_enter(job, device);
    return gpu_check(gpu, gpu->driver.cuMemcpyDtoH_v2(bytes, address, size),
                     "read a buffer from the GPU");
}

static bool gpu_write(struct job *job, struct device *device, uint64_t address, struct text bytes) {
    struct gpu *gpu = gpu_enter(job, device);
    return gpu_check(gpu, gpu->driver.cuMemcpyHtoD_v2(address, bytes.data, bytes.size),
                     "write a buffer to the GPU");
}

/* Unloading would wait for a kernel that is stuck. */
static void gpu_unload(struct device_module *module) {
    const struct gpu *gpu = (struct gpu *)module->device;
    if (!gpu->is_stuck)
        gpu->driver.cuModuleUnload(((struct gpu_module *)module)->handle);
}

static bool gpu_find_variable(struct job *job, struct device_module *module, const char *name,
                              uint64_t *address, uint64_t *size) {
    struct gpu *gpu = gpu_enter(job, module->device);
    CUdeviceptr pointer = 0;
    size_t bytes = 0;
    const CUresult result = gpu->driver.cuModuleGetGlobal_v2(
        &pointer, &bytes, ((struct gpu_module *)module)->handle, name);
    *address = pointer;
    *size = bytes;
    return result != CUDA_ERROR_NOT_FOUND && gpu_check(gpu, result, "find a variable on the GPU");
}

void gpu_encode_tensor_map(struct device *device, void *map) {
    const struct driver *driver = &((struct gpu *)device)->driver;
    struct tensor_map ours;
    memcpy(&ours, map, sizeof ours);
    cuuint64_t sizes[TENSOR_MOST_DIMENSIONS];
    cuuint32_t box[TENSOR_MOST_DIMENSIONS], steps[TENSOR_MOST_DIMENSIONS];
    for (int i = 0; i < TENSOR_MOST_DIMENSIONS; i++) {
        sizes[i] = ours.global_dim[i] + UINT64_C(1);
        box[i] = ours.box_dim[i] + 1U;
        steps[i] = ours.element_stride[i] + 1U;
    }
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes this address as a pointer */
    void *address = (void *)(uintptr_t)ours.global_address;
    _Alignas(TENSOR_MAP_BYTES) CUtensorMap theirs;
    if (driver->cuTensorMapEncodeTiled && tensor_map_is_supported(&ours) &&
        ours.rank < TENSOR_MOST_DIMENSIONS &&
        driver->cuTensorMapEncodeTiled(&theirs, tensor_map_data_type(&ours), ours.rank + 1U,
                                       address, sizes, ours.global_stride, box, steps,
                                       ours.interleave_layout, ours.swizzle_mode, 0,
                                       ours.fill_mode) == CUDA_SUCCESS)
        memcpy(map, &theirs, sizeof theirs);
}

/* The context takes its memory and modules with it. Destroying it would wait for a running kernel,
 * which only the end of the process stops. */
static void close_gpu(void *resource) {
    struct gpu *gpu = resource;
    CUcontext popped = NULL;
    gpu->driver.cuCtxPopCurrent_v2(&popped);
    if (!gpu->is_stuck)
        gpu->driver.cuCtxDestroy_v2(gpu->context);
}

static CUresult read_properties(struct gpu *gpu, CUdevice device) {
    const struct driver *driver = &gpu->driver;
    char name[256] = "";
    int major = 0;
    int minor = 0;
    const struct {
        int *value;
        CUdevice_attribute attribute;
    } queries[] = {
        {&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&gpu->most_shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
        {&gpu->reserved_shared_bytes, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK},
    };
    CUresult result = driver->cuDeviceGetName(name, sizeof name - 1, device);
    for (size_t i = 0; i < COUNT_OF(queries) && result == CUDA_SUCCESS; i++)
        result = driver->cuDeviceGetAttribute(queries[i].value, queries[i].attribute, device);
    gpu->sm = (uint32_t)(10 * major + minor);
    gpu->device.name = text_format(gpu->job->arena, "gpu (%s, sm_%" PRIu32 ")", name, gpu->sm);
    return result;
}

/* A context of our own, not the primary one, which a host program may be using. */
static CUresult open_context(struct gpu *gpu) {
    CUdevice device = 0;
    CUresult result = gpu->driver.cuDeviceGet(&device, 0);
    if (result == CUDA_SUCCESS)
        result = read_properties(gpu, device);
    if (result == CUDA_SUCCESS)
        result = gpu->driver.cuCtxCreate_v2(&gpu->context, 0, device);
    if (result != CUDA_SUCCESS)
        return result;
    arena_defer(gpu->job->arena, close_gpu, gpu);
    result = gpu->driver.cuEventCreate(&gpu->start, 0);
    return result == CUDA_SUCCESS ? gpu->driver.cuEventCreate(&gpu->stop, 0) : result;
}

struct device *gpu_open(struct job *job, bool required) {
    struct gpu *gpu = NEW(job->arena, struct gpu);
    gpu->job = job;
    gpu->arena = job->arena;
    gpu->device = (struct device){.set_stack_bytes = gpu_set_stack_bytes,
                                  .allocate = gpu_allocate,
                                  .free = gpu_free,
                                  .read = gpu_read,
                                  .write = gpu_write,
                                  .load = gpu_load,
                                  .unload = gpu_unload,
                                  .find_variable = gpu_find_variable,
                                  .launch = gpu_launch};
    struct driver_fault fault = driver_open(job->arena, &gpu->driver);
    if (!fault.message) {
        const CUresult result = open_context(gpu);
        if (result == CUDA_SUCCESS)
            return &gpu->device;
        fault.message = text_format(job->arena, "cannot use the GPU: %s",
                                    driver_describe(job->arena, &gpu->driver, result));
    }
    if (required) {
        report_unavailable(job, NOWHERE, "driver", "%s", fault.message);
        report_note(job, NOWHERE, "--device cpu runs PTX without a GPU or its driver");
    } else if (!fault.is_absent) {
        report_remark(job, NOWHERE, "driver", "%s", fault.message);
    }
    return NULL;
}
