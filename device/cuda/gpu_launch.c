/* Launching a kernel on the GPU, waiting for it, and timing it. */
#include "base/clock.h"
#include "device/cuda/deadline.h"
#include "device/cuda/gpu.h"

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
    CUresult result = flight->gpu.driver.cuEventQuery(flight->gpu.stop);
    while (result == CUDA_ERROR_NOT_READY && clock_seconds() < end) {
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
        result = flight->gpu.driver.cuEventQuery(flight->gpu.stop);
    }
    /* Synchronizing makes the driver write out what the kernel printed. */
    return result == CUDA_ERROR_NOT_READY ? result : flight->gpu.driver.cuCtxSynchronize();
}

static CUresult launch_and_wait(struct flight *flight) {
    const struct gpu *gpu = &flight->gpu;
    const uint32_t *grid = flight->launch.grid;
    const uint32_t *block = flight->launch.block;
    CUresult result = gpu->driver.cuEventRecord(gpu->start, NULL);
    if (result == CUDA_SUCCESS)
        result = gpu->driver.cuLaunchKernel(flight->function, grid[0], grid[1], grid[2], block[0],
                                            block[1], block[2], flight->launch.shared_bytes, NULL,
                                            flight->parameters, NULL);
    flight->has_started = result == CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        result = gpu->driver.cuEventRecord(gpu->stop, NULL);
    if (result == CUDA_SUCCESS)
        result = await_kernel(flight);
    if (result == CUDA_SUCCESS)
        result = gpu->driver.cuEventElapsedTime(&flight->milliseconds, gpu->start, gpu->stop);
    return result;
}

static void fly(void *state) {
    struct flight *flight = state;
    flight->result = flight->gpu.driver.cuCtxPushCurrent_v2(flight->gpu.context);
    if (flight->result != CUDA_SUCCESS)
        return;
    flight->result = launch_and_wait(flight);
    CUcontext popped = NULL;
    flight->gpu.driver.cuCtxPopCurrent_v2(&popped);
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
    report_note(job, NOWHERE, "if it runs there, -Xptxas -O0 shows whether ptxas is to blame");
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

static void **parameter_pointers(struct arena *arena, const struct launch *launch, uint8_t *bytes) {
    void **pointers = NEW_ARRAY(arena, void *, launch->layout.count);
    for (uint32_t i = 0; i < launch->layout.count; i++)
        pointers[i] = bytes + launch->layout.parameters[i].offset;
    return pointers;
}

static bool run_once(struct gpu *gpu, const struct launch *launch, const struct gpu_kernel *kernel,
                     double *microseconds) {
    struct flight flight = {.gpu = *gpu,
                            .launch = *launch,
                            .function = kernel->function,
                            .parameters =
                                parameter_pointers(gpu->job->arena, launch, kernel->parameters),
                            .result = CUDA_ERROR_NOT_READY};
    flight.launch.shared_bytes = kernel->shared_bytes;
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
    for (uint32_t i = 0; i < gpu->buffers.count; i++)
        if (!gpu->device.write(&gpu->device, gpu->buffers.items[i].address,
                               gpu->buffers.items[i].contents))
            return false;
    return true;
}

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Every sample starts from the same buffers, and so does the launch after them. */
static bool measure(struct gpu *gpu, const struct launch *launch, const struct gpu_kernel *kernel,
                    double *microseconds) {
    const double end = clock_seconds() + (double)SAMPLING_SECONDS;
    double samples[MOST_SAMPLES];
    size_t count = 0;
    while (count < FEWEST_SAMPLES || (count < MOST_SAMPLES && clock_seconds() < end))
        if (!run_once(gpu, launch, kernel, &samples[count++]) || !restore_buffers(gpu))
            return false;
    qsort(samples, count, sizeof *samples, compare_doubles);
    *microseconds = samples[count / 2];
    return true;
}

static bool read_variables(struct gpu *gpu, struct observation *observation, CUmodule module,
                           bool is_after) {
    struct arena *arena = gpu->job->arena;
    for (uint32_t i = 0; i < observation->variables.count; i++) {
        struct watched_variable *variable = &observation->variables.items[i];
        CUdeviceptr address = 0;
        size_t size = 0;
        const CUresult result = gpu->driver.cuModuleGetGlobal_v2(
            &address, &size, module, text_copy(arena, variable->symbol->name));
        if (result == CUDA_ERROR_NOT_FOUND)
            continue;
        char *bytes = arena_alloc_uninitialized(arena, size, 1);
        if (!gpu_check(gpu, result, "find a variable on the GPU") ||
            !gpu->device.read(&gpu->device, address, bytes, size))
            return false;
        variable->address = address;
        *(is_after ? &variable->after : &variable->before) = (struct text){bytes, size};
    }
    return true;
}

static bool run_observed(struct gpu *gpu, const struct launch *launch,
                         const struct gpu_kernel *kernel, struct builder *output) {
    struct observation *observation = launch->observation;
    const bool captures = observation->needs_output &&
                          (!launch->module || module_find(launch->module, text_of("vprintf")));
    struct capture *capture = NEW(gpu->job->arena, struct capture);
    if (!read_variables(gpu, observation, kernel->module, false) ||
        (captures && !capture_begin(gpu->job, capture)))
        return false;
    double unused = 0;
    const bool finished = run_once(gpu, launch, kernel, &unused);
    if (captures)
        capture_end(capture, output);
    return finished && read_variables(gpu, observation, kernel->module, true);
}

bool gpu_launch(struct device *device, const struct launch *launch, struct builder *output,
                double *microseconds) {
    struct gpu *gpu = (struct gpu *)device;
    struct gpu_kernel kernel = {0};
    if (!gpu_load(gpu, launch, &kernel))
        return false;
    /* Loading again resets the module's variables. */
    if (microseconds &&
        !(measure(gpu, launch, &kernel, microseconds) && gpu_load(gpu, launch, &kernel)))
        return false;
    double unused = 0;
    return launch->observation ? run_observed(gpu, launch, &kernel, output)
                               : run_once(gpu, launch, &kernel, &unused);
}
