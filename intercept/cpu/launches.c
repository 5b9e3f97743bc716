/* Checks a launch as CUDA does, and runs it on the CPU device. */
#include "base/demangle.h"
#include "intercept/cpu/driver.h"

#include <stdio.h>
#include <string.h>

#define PORTABLE_CLUSTER_BLOCKS 8

static uint64_t product(const uint32_t sizes[3]) {
    return (uint64_t)sizes[0] * sizes[1] * sizes[2];
}

static uint32_t largest_cluster(CUfunction function) {
    const struct directive *most = function_directive(function->kernel, ".maxclusterrank");
    const uint32_t limit = ATTRIBUTE(function, NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
                               ? 2 * PORTABLE_CLUSTER_BLOCKS
                               : PORTABLE_CLUSTER_BLOCKS;
    return !GPU(CLUSTER_LAUNCH) ? 1 : most && most->values[0] < limit ? most->values[0] : limit;
}

/* Settles the size between the launch's attribute and the function's. */
static CUresult check_cluster(CUfunction function, struct launch *launch) {
    const bool is_given = product(launch->cluster) != 0;
    if (!is_given && !ATTRIBUTE(function, REQUIRED_CLUSTER_WIDTH)) {
        REQUIRE(!ATTRIBUTE(function, CLUSTER_SIZE_MUST_BE_SET), INVALID_CLUSTER_SIZE);
        return CUDA_SUCCESS;
    }
    for (uint32_t axis = 0; axis < 3; axis++) {
        const uint32_t required = (uint32_t)(&ATTRIBUTE(function, REQUIRED_CLUSTER_WIDTH))[axis];
        const uint32_t size = launch->cluster[axis] = is_given ? launch->cluster[axis] : required;
        REQUIRE(size && size <= largest_cluster(function) && (!required || size == required) &&
                    launch->grid[axis] % size == 0,
                INVALID_CLUSTER_SIZE);
    }
    REQUIRE(product(launch->cluster) <= largest_cluster(function), INVALID_CLUSTER_SIZE);
    return CUDA_SUCCESS;
}

static CUresult check_shape(CUfunction function, struct launch *launch) {
    const struct directive *required = function_directive(function->kernel, ".reqntid");
    for (uint32_t axis = 0; axis < 3; axis++) {
        VALID(launch->grid[axis] > 0 && launch->grid[axis] <= limits_grid_size[axis]);
        VALID(launch->block[axis] > 0 && launch->block[axis] <= limits_block_size[axis]);
        VALID(!required || launch->block[axis] == directive_size(required, axis));
    }
    const uint32_t threads = (uint32_t)product(launch->block);
    VALID(threads <= (uint32_t)ATTRIBUTE(function, MAX_THREADS_PER_BLOCK));
    VALID(launch->shared_bytes <= (uint32_t)ATTRIBUTE(function, MAX_DYNAMIC_SHARED_SIZE_BYTES));
    REQUIRE(!launch->is_cooperative ||
                product(launch->grid) <=
                    (uint64_t)GPU(MULTIPROCESSOR_COUNT) *
                        function_occupancy(function, threads, launch->shared_bytes),
            COOPERATIVE_LAUNCH_TOO_LARGE);
    return check_cluster(function, launch);
}

/* Parameters come one by one, or in `extra` as a list of keys and values that name a buffer. The
 * copy holds both forms: a pointer to each parameter, and after those the bytes. */
static CUresult copy_parameters(CUDA_KERNEL_NODE_PARAMS *given, struct launch *launch) {
    enum { KEY_BUFFER = 1, KEY_SIZE = 2 };
    const struct layout *layout = &launch->layout;
    const void *buffer = NULL;
    size_t size = 0;
    for (void **item = given->extra; item && *item; item += 2) {
        VALID(((uintptr_t)*item == KEY_BUFFER || (uintptr_t)*item == KEY_SIZE) && item[1]);
        if ((uintptr_t)*item == KEY_BUFFER)
            buffer = item[1];
        else
            size = *(size_t *)item[1];
    }
    VALID(!layout->count || !buffer != !given->kernelParams);
    for (uint32_t i = 0; !buffer && i < layout->count; i++)
        VALID(given->kernelParams[i]);
    REQUIRE(size <= layout->size || !layout->count, LAUNCH_OUT_OF_RESOURCES);
    void **pointers = driver_resize(NULL, layout->count * sizeof *pointers + layout->size, 1);
    uint8_t *bytes = (uint8_t *)(pointers + layout->count);
    if (buffer && layout->count)
        memcpy(bytes, buffer, size);
    for (uint32_t i = 0; i < layout->count; i++) {
        pointers[i] = bytes + layout->parameters[i].offset;
        if (!buffer)
            memcpy(pointers[i], given->kernelParams[i], layout->parameters[i].size);
    }
    launch->parameters = bytes;
    given->kernelParams = pointers;
    given->extra = NULL;
    return CUDA_SUCCESS;
}

CUresult launch_prepare(struct operation *operation) {
    CUDA_KERNEL_NODE_PARAMS *given = &operation->parameters.kernel;
    given->func = given->func ? given->func : given->kern;
    given->kern = object_is(given->func, OBJECT_KERNEL) ? given->func : NULL;
    TRY(function_resolve(&given->func));
    REQUIRE(given->func->module->object.owner == context_current(), INVALID_HANDLE);
    struct launch *launch = &operation->launch;
    memcpy(launch->grid, (uint32_t[]){given->gridDimX, given->gridDimY, given->gridDimZ},
           sizeof launch->grid);
    memcpy(launch->block, (uint32_t[]){given->blockDimX, given->blockDimY, given->blockDimZ},
           sizeof launch->block);
    launch->kernel = given->func->name;
    launch->layout = given->func->layout;
    launch->shared_bytes = given->sharedMemBytes;
    launch->finds_races = channel_setting("races") != NULL;
    launch->timeout = driver_timeout;
    TRY(check_shape(given->func, launch));
    return copy_parameters(given, launch);
}

/* What the latest kernel printed. */
static ptxfix_buffer output;

void launch_flush_output(void) {
    if (output.size) {
        fwrite(output.data, 1, output.size, stdout);
        fflush(stdout);
    }
    ptxfix_buffer_free(&output);
}

/* A test may provoke an assertion, wait for its error, and stop. Any other use fails the run. */
static bool has_untold_assertion;

CUresult launch_fault(CUcontext context) {
    has_untold_assertion &= context->fault != CUDA_ERROR_ASSERT;
    if (context->fault)
        launch_flush_output();
    return context->fault;
}

__attribute__((destructor)) static void end_launches(void) {
    launch_flush_output();
    if (has_untold_assertion)
        channel_fail("the program never learns that a kernel's assertion failed [assertion]");
}

static void run(struct job *job, void *context) {
    const struct operation *operation = context;
    struct builder printed = {.arena = job->arena};
    driver_device->launch(job, operation->parameters.kernel.func->module->loaded,
                          &operation->launch, &printed, NULL);
    if (job_failed(job)) {
        const struct text name = demangle(job->arena, text_of(operation->launch.kernel));
        report_note(job, NOWHERE, "in a launch of '%s'",
                    name.size ? name.data : operation->launch.kernel);
    }
    if (printed.size)
        job_publish(job, (struct text[]){builder_text(&printed)}, 1, &output);
}

/* As on a GPU, a launch succeeds even if its kernel faults. The calls after it fail. */
CUresult launch_run(const struct operation *operation) {
    HANDLE(operation->parameters.kernel.func, FUNCTION);
    CUcontext context = context_current();
    launch_flush_output();
    emulator_settings(driver_device)->heap_bytes = context->limits[CU_LIMIT_MALLOC_HEAP_SIZE];
    emulator_settings(driver_device)->stack_bytes = context->limits[CU_LIMIT_STACK_SIZE];
    context->fault = driver_job(run, (void *)operation, CUDA_ERROR_LAUNCH_FAILED, NULL);
    has_untold_assertion |= context->fault == CUDA_ERROR_ASSERT;
    return CUDA_SUCCESS;
}

CUresult launch_set_attribute(struct launch *launch, CUlaunchAttributeID id,
                              const CUlaunchAttributeValue *value) {
    VALID(value && id <= CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING);
    if (id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE && value->cooperative)
        return call_lacks("graph nodes that kernels update");
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        launch->is_cooperative = value->cooperative;
    if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
        memcpy(launch->cluster, &value->clusterDim, sizeof launch->cluster);
        REQUIRE(product(launch->cluster) ||
                    !(launch->cluster[0] | launch->cluster[1] | launch->cluster[2]),
                INVALID_CLUSTER_SIZE);
    }
    return CUDA_SUCCESS; /* the rest are about speed and overlap */
}

static CUresult read_attributes(const CUlaunchConfig *config, struct launch *launch) {
    VALID(config->attrs || !config->numAttrs);
    for (unsigned i = 0; i < config->numAttrs; i++)
        TRY(launch_set_attribute(launch, config->attrs[i].id, &config->attrs[i].value));
    return CUDA_SUCCESS;
}

BODY(cuLaunchKernelEx) {
    struct launch attributes = {0};
    TRY(read_attributes(config, &attributes));
    TRY(stream_submit(
        config->hStream,
        NODE_PARAMETERS(KERNEL, .kernel = {function, SHAPE_OF(config), parameters, .extra = extra}),
        &attributes));
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
            config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
            TRY(cuEventRecord(config->attrs[i].value.programmaticEvent.event, config->hStream));
    return CUDA_SUCCESS;
}

DOES(cuLaunchKernel, do_cuLaunchKernelEx(&SHAPE_CONFIG(NULL, 0), function, parameters, extra))

BODY(cuLaunchCooperativeKernel) {
    CUlaunchAttribute cooperative = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {.cooperative = 1}};
    return do_cuLaunchKernelEx(&SHAPE_CONFIG(&cooperative, 1), function, parameters, NULL);
}

BODY(cuOccupancyMaxPotentialClusterSize) {
    const int *required = &ATTRIBUTE(function, REQUIRED_CLUSTER_WIDTH);
    return ANSWER(size, required[0] ? required[0] * required[1] * required[2]
                                    : (int)largest_cluster(function));
}

BODY(cuOccupancyMaxActiveClusters) {
    struct launch launch = {0};
    TRY(read_attributes(config, &launch));
    TRY(check_cluster(function, &launch));
    REQUIRE(product(launch.cluster), INVALID_CLUSTER_SIZE);
    const uint32_t threads = config->blockDimX * config->blockDimY * config->blockDimZ;
    VALID(threads > 0);
    return ANSWER(count, (int)(function_occupancy(function, threads, config->sharedMemBytes) *
                               GPU(MULTIPROCESSOR_COUNT) / (uint32_t)product(launch.cluster)));
}
