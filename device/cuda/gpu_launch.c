/* Launching a kernel on the GPU, waiting for it, and timing it. */
#include "base/clock.h"
#include "device/cuda/gpu.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    GRACE_SECONDS = 2, /* for the driver's own work around a launch */
    POLL_NANOSECONDS = 100000,
    LONGEST_WAIT_SECONDS = 1000000000, /* as good as endless, and within time_t */
};

/* One launch. It runs on its own thread, because under CUDA_LAUNCH_BLOCKING or a profiler the
 * driver blocks until the kernel ends. That thread may outlive the job, so the fields are copies.
 */
struct flight {
    struct gpu gpu;
    struct launch launch;
    const struct module *module; /* only for messages; NULL for a cubin */
    CUfunction function;
    void **parameters; /* read only before the kernel starts */
    bool has_started;
    CUresult result; /* CUDA_ERROR_NOT_READY if the time ran out */
    float milliseconds;
    atomic_bool
        is_over; /* the thread has ended, or the job has given up; the second to come frees it */
};

/* A driver that waits for the kernel returns its fault from the launch itself. */
static bool is_kernel_fault(const struct flight *flight) {
    return flight->has_started || (flight->result >= CUDA_ERROR_ILLEGAL_ADDRESS &&
                                   flight->result <= CUDA_ERROR_LAUNCH_FAILED &&
                                   flight->result != CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
}

static CUresult await_kernel(const struct flight *flight) {
    const double end = clock_seconds() + flight->launch.timeout;
    CUresult result = flight->gpu.driver.cuEventQuery(flight->gpu.stop);
    while (result == CUDA_ERROR_NOT_READY && clock_seconds() < end) {
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
        result = flight->gpu.driver.cuEventQuery(flight->gpu.stop);
    }
    /* Synchronizing makes the driver write out what the kernel printed. */
    return result == CUDA_ERROR_NOT_READY ? result : flight->gpu.driver.cuCtxSynchronize();
}

static CUresult start_kernel(const struct flight *flight) {
    const struct driver *driver = &flight->gpu.driver;
    const struct launch *launch = &flight->launch;
    const uint32_t *grid = launch->grid, *block = launch->block, *cluster = launch->cluster;
    CUlaunchAttribute attributes[2];
    unsigned count = 0;
    if (launch->is_cooperative)
        attributes[count++] =
            (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = true};
    if (cluster[0])
        attributes[count++] =
            (CUlaunchAttribute){CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                .value.clusterDim = {cluster[0], cluster[1], cluster[2]}};
    if (count == 0)
        return driver->cuLaunchKernel(flight->function, grid[0], grid[1], grid[2], block[0],
                                      block[1], block[2], launch->shared_bytes, NULL,
                                      flight->parameters, NULL);
    const CUlaunchConfig config = {
        grid[0], grid[1],    grid[2], block[0], block[1], block[2], launch->shared_bytes,
        NULL,    attributes, count};
    return driver->cuLaunchKernelEx
               ? driver->cuLaunchKernelEx(&config, flight->function, flight->parameters, NULL)
               : CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult launch_and_wait(struct flight *flight) {
    const struct gpu *gpu = &flight->gpu;
    CUresult result = gpu->driver.cuEventRecord(gpu->start, NULL);
    if (result == CUDA_SUCCESS)
        result = start_kernel(flight);
    flight->has_started = result == CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        result = gpu->driver.cuEventRecord(gpu->stop, NULL);
    if (result == CUDA_SUCCESS)
        result = await_kernel(flight);
    if (result == CUDA_SUCCESS)
        result = gpu->driver.cuEventElapsedTime(&flight->milliseconds, gpu->start, gpu->stop);
    return result;
}

static void *fly(void *state) {
    struct flight *flight = state;
    flight->result = flight->gpu.driver.cuCtxPushCurrent_v2(flight->gpu.context);
    if (flight->result == CUDA_SUCCESS) {
        flight->result = launch_and_wait(flight);
        flight->gpu.driver.cuCtxPopCurrent_v2(&(CUcontext){NULL});
    }
    if (atomic_exchange(&flight->is_over, true))
        free(flight);
    return NULL;
}

/* Leaves `flight` as it is if the driver blocks for longer than the launch may take. */
static void fly_on_thread(struct arena *arena, struct flight *flight) {
    struct flight *copy = malloc(sizeof *copy);
    pthread_t thread;
    if (!copy || pthread_create(&thread, NULL, fly, memcpy(copy, flight, sizeof *copy)) != 0) {
        free(copy);
        arena_fail(arena);
    }
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec +=
        (time_t)ceil(fmin(flight->launch.timeout, LONGEST_WAIT_SECONDS)) + GRACE_SECONDS;
    if (pthread_timedjoin_np(thread, NULL, &until) != 0) {
        if (!atomic_exchange(&copy->is_over, true)) {
            pthread_detach(thread);
            return;
        }
        pthread_join(thread, NULL);
    }
    *flight = *copy;
    free(copy);
}

static struct place kernel_place(const struct flight *flight) {
    const struct module *module = flight->module;
    return module ? place_in(module, module_find(module, text_of(flight->launch.kernel))->span)
                  : NOWHERE;
}

static const struct symbol *dynamic_shared_array(const struct module *module) {
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol_space(symbol) == SPACE_SHARED && variable_is_unsized(symbol->variable))
            return symbol;
    }
    return NULL;
}

static void report_fault(struct gpu *gpu, const struct flight *flight) {
    const struct launch *launch = &flight->launch;
    struct job *job = gpu->job;
    report_error(job, kernel_place(flight), "fault", "kernel '%s' faulted on the GPU: %s",
                 launch->kernel, driver_describe(job->arena, &gpu->driver, flight->result));
    if (!flight->module)
        return;
    const struct symbol *array = dynamic_shared_array(flight->module);
    if (array && launch->shared_bytes == 0)
        report_note(job, place_in(flight->module, array->span),
                    "if it uses '%.*s', give that array's size with --shared-bytes",
                    TEXT_ARGS(array->name));
    report_note(job, NOWHERE, "--device cpu names the instruction and the thread");
    report_note(job, NOWHERE, "if it runs there, -Xptxas -O0 shows whether ptxas is to blame");
}

static void report_failure(struct gpu *gpu, const struct flight *flight) {
    struct job *job = gpu->job;
    const struct launch *launch = &flight->launch;
    if (flight->result == CUDA_ERROR_NOT_READY) {
        report_error(job, kernel_place(flight), "timeout",
                     "kernel '%s' timed out: it did not finish in %g s", launch->kernel,
                     launch->timeout);
        report_note(job, NOWHERE, "if it only needs longer, raise --timeout");
    } else if (is_kernel_fault(flight)) {
        report_fault(gpu, flight);
    } else if (flight->result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE) {
        report_usage(job, NOWHERE,
                     "this GPU cannot run all blocks of '%s' at once, as a "
                     "cooperative launch must",
                     launch->kernel);
        report_note(job, NOWHERE, "use a smaller --grid");
    } else {
        gpu_check(gpu, flight->result, text_format(job->arena, "launch '%s'", launch->kernel));
    }
}

static void **parameter_pointers(struct arena *arena, const struct launch *launch, uint8_t *bytes) {
    void **pointers = NEW_ARRAY(arena, void *, launch->layout.count);
    for (uint32_t i = 0; i < launch->layout.count; i++)
        pointers[i] = bytes + launch->layout.parameters[i].offset;
    return pointers;
}

bool gpu_launch(struct job *job, struct device_module *module, const struct launch *launch,
                struct builder *output, double *microseconds) {
    struct gpu *gpu = gpu_enter(job, module->device);
    const struct module *ptx = module->image.module;
    const bool captures = launch->captures_output && (!ptx || module_find(ptx, text_of("vprintf")));
    struct capture *capture = NEW(job->arena, struct capture);
    struct gpu_kernel kernel = {0};
    if (!gpu_prepare(gpu, (struct gpu_module *)module, launch, &kernel) ||
        (captures && !capture_begin(job, capture)))
        return false;
    struct flight flight = {.gpu = *gpu,
                            .launch = *launch,
                            .module = ptx,
                            .function = kernel.function,
                            .parameters = parameter_pointers(job->arena, launch, kernel.parameters),
                            .result = CUDA_ERROR_NOT_READY};
    flight.launch.shared_bytes = kernel.shared_bytes;
    fly_on_thread(job->arena, &flight);
    if (captures)
        capture_end(capture, output);
    gpu->is_stuck = flight.result == CUDA_ERROR_NOT_READY;
    if (microseconds)
        *microseconds = 1000.0 * flight.milliseconds;
    if (flight.result != CUDA_SUCCESS)
        report_failure(gpu, &flight);
    return flight.result == CUDA_SUCCESS;
}
