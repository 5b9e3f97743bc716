/* Launching a kernel on the GPU, waiting for it, and timing it. */
#include "device/cuda/deadline.h"
#include "device/cuda/gpu.h"
#include "support/clock.h"

#include <stdlib.h>
#include <time.h>

enum {
    FEWEST_SAMPLES = 3,
    MOST_SAMPLES = 31,
    SAMPLING_SECONDS = 1,
    GRACE_SECONDS = 2, /* for the driver's own work around a launch */
    POLL_NANOSECONDS = 100000,
};

/* One launch. It runs on its own thread, because under CUDA_LAUNCH_BLOCKING or a profiler the
 * driver blocks until the kernel ends. That thread may outlive the job, so the fields are copies.
 */
struct flight {
    struct gpu gpu;
    struct launch launch;
    CUfunction function;
    void **parameters; /* read only before the kernel starts */
    bool has_started;
    CUresult result; /* CUDA_ERROR_NOT_READY if the time ran out */
    float milliseconds;
};

/* A driver that waits for the kernel returns its fault from the launch itself. */
static bool is_kernel_fault(const struct flight *flight) {
    return flight->has_started || (flight->result >= CUDA_ERROR_ILLEGAL_ADDRESS &&
                                   flight->result <= CUDA_ERROR_LAUNCH_FAILED &&
                                   flight->result != CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
}

static CUresult await_kernel(const struct flight *flight) {
    const double end = clock_seconds() + flight->launch.timeout;
    CUresult result = flight->gpu.driver.event_query(flight->gpu.stop);
    while (result == CUDA_ERROR_NOT_READY && clock_seconds() < end) {
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
        result = flight->gpu.driver.event_query(flight->gpu.stop);
    }
    /* Synchronizing makes the driver write out what the kernel printed. */
    return result == CUDA_ERROR_NOT_READY ? result : flight->gpu.driver.context_synchronize();
}

static CUresult launch_and_wait(struct flight *flight) {
    const struct gpu *gpu = &flight->gpu;
    const uint32_t *grid = flight->launch.grid;
    const uint32_t *block = flight->launch.block;
    CUresult result = gpu->driver.event_record(gpu->start, NULL);
    if (result == CUDA_SUCCESS)
        result = gpu->driver.launch(flight->function, grid[0], grid[1], grid[2], block[0], block[1],
                                    block[2], flight->launch.shared_bytes, NULL, flight->parameters,
                                    NULL);
    flight->has_started = result == CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        result = gpu->driver.event_record(gpu->stop, NULL);
    if (result == CUDA_SUCCESS)
        result = await_kernel(flight);
    if (result == CUDA_SUCCESS)
        result = gpu->driver.event_elapsed(&flight->milliseconds, gpu->start, gpu->stop);
    return result;
}

static void fly(void *state) {
    struct flight *flight = state;
    flight->result = flight->gpu.driver.context_push(flight->gpu.context);
    if (flight->result != CUDA_SUCCESS)
        return;
    flight->result = launch_and_wait(flight);
    CUcontext popped = NULL;
    flight->gpu.driver.context_pop(&popped);
}

static struct place kernel_place(const struct launch *launch) {
    const struct symbol *kernel =
        launch->module ? module_find(launch->module, text_of(launch->kernel)) : NULL;
    return kernel ? place_in(launch->module, kernel->span) : NOWHERE;
}

static const struct symbol *dynamic_shared_array(const struct module *module) {
    for (uint32_t i = 0; i < module->top.symbol_count; i++) {
        const struct symbol *symbol = &module->top.symbols[i];
        if (symbol->kind == SYMBOL_VARIABLE && symbol->variable->space == SPACE_SHARED &&
            variable_is_unsized(symbol->variable))
            return symbol;
    }
    return NULL;
}

static void report_fault(struct gpu *gpu, const struct launch *launch, CUresult result) {
    struct job *job = gpu->job;
    report_error(job, kernel_place(launch), "fault", "kernel '%s' faulted on the GPU: %s",
                 launch->kernel, driver_describe(job->arena, &gpu->driver, result));
    if (!launch->module)
        return;
    const struct symbol *array = dynamic_shared_array(launch->module);
    if (array && launch->shared_bytes == 0)
        report_note(job, place_in(launch->module, array->span),
                    "if it uses '%.*s', give that array's size with --shared-bytes",
                    TEXT_ARGS(array->name));
    report_note(job, NOWHERE, "--device cpu names the instruction and the thread");
}

static void report_failure(struct gpu *gpu, const struct flight *flight) {
    struct job *job = gpu->job;
    const struct launch *launch = &flight->launch;
    if (flight->result == CUDA_ERROR_NOT_READY) {
        report_error(job, kernel_place(launch), "timeout",
                     "kernel '%s' timed out: it did not finish in %g s", launch->kernel,
                     launch->timeout);
        report_note(job, NOWHERE, "if it only needs longer, raise --timeout");
    } else if (is_kernel_fault(flight)) {
        report_fault(gpu, launch, flight->result);
    } else {
        gpu_check(gpu, flight->result, text_format(job->arena, "launch '%s'", launch->kernel));
    }
}

static void **parameter_pointers(struct arena *arena, const struct launch *launch) {
    uint8_t *bytes = arena_copy(arena, launch->parameters, launch->layout.size, 1);
    void **pointers = NEW_ARRAY(arena, void *, launch->layout.count);
    for (uint32_t i = 0; i < launch->layout.count; i++)
        pointers[i] = bytes + launch->layout.parameters[i].offset;
    return pointers;
}

static bool run_once(struct gpu *gpu, const struct launch *launch, CUfunction function,
                     double *microseconds) {
    struct flight flight = {.gpu = *gpu,
                            .launch = *launch,
                            .function = function,
                            .parameters = parameter_pointers(gpu->job->arena, launch),
                            .result = CUDA_ERROR_NOT_READY};
    const enum deadline_outcome outcome =
        deadline_call(fly, &flight, sizeof flight, launch->timeout + (double)GRACE_SECONDS);
    if (outcome == DEADLINE_NO_THREAD)
        arena_fail(gpu->job->arena);
    gpu->is_stuck = flight.result == CUDA_ERROR_NOT_READY;
    *microseconds = 1000.0 * flight.milliseconds;
    if (flight.result != CUDA_SUCCESS)
        report_failure(gpu, &flight);
    return flight.result == CUDA_SUCCESS;
}

static bool restore_buffers(struct gpu *gpu) {
    CUresult result = CUDA_SUCCESS;
    for (uint32_t i = 0; i < gpu->fresh.count && result == CUDA_SUCCESS; i++) {
        const struct gpu_buffer *buffer = &gpu->fresh.items[i];
        result = gpu->driver.upload(buffer->address, buffer->contents.data, buffer->contents.size);
    }
    return gpu_check(gpu, result, "restore a buffer between launches");
}

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Every sample starts from the same buffers, and so does the launch after them. */
static bool measure(struct gpu *gpu, const struct launch *launch, CUfunction function,
                    double *microseconds) {
    const double end = clock_seconds() + (double)SAMPLING_SECONDS;
    double samples[MOST_SAMPLES];
    size_t count = 0;
    while (count < FEWEST_SAMPLES || (count < MOST_SAMPLES && clock_seconds() < end))
        if (!run_once(gpu, launch, function, &samples[count++]) || !restore_buffers(gpu))
            return false;
    qsort(samples, count, sizeof *samples, compare_doubles);
    *microseconds = samples[count / 2];
    return true;
}

bool gpu_launch(struct device *device, const struct launch *launch, struct builder *output,
                double *microseconds) {
    (void)output; /* The driver writes a kernel's printf to standard output itself. */
    struct gpu *gpu = (struct gpu *)device;
    struct gpu_kernel kernel = {0};
    if (!gpu_load(gpu, launch, &kernel))
        return false;
    /* Loading again resets the module's variables. */
    if (microseconds &&
        !(measure(gpu, launch, kernel.function, microseconds) && gpu_load(gpu, launch, &kernel)))
        return false;
    gpu->fresh.count = 0;
    double unused = 0;
    return run_once(gpu, launch, kernel.function, &unused);
}
