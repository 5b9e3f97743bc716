/* The CPU device: its buffers, and what it checks before a launch. */
#include "tools/emulator/emulator.h"
#include "tools/emulator/limits.h"
#include "tools/emulator/machine.h"

#include <fenv.h>
#include <inttypes.h>
#include <string.h>

struct emulator {
    struct device device; /* first, so that its address is the emulator's */
    struct job *job;
    struct area buffers;
    uint64_t instruction_count;
};

static bool allocate_buffer(struct device *device, const char *label, struct text contents,
                            uint64_t *address) {
    struct emulator *emulator = (struct emulator *)device;
    struct arena *arena = emulator->job->arena;
    if (contents.size > LIMIT_BUFFER_BYTES - emulator->buffers.storage_size) {
        report_unavailable(emulator->job, NOWHERE, "limit",
                           "%s does not fit: the CPU device has %" PRIu64 " GiB for all buffers",
                           label, LIMIT_BUFFER_BYTES >> 30);
        return false;
    }
    const struct region buffer = {.label = text_copy(arena, text_of(label)),
                                  .space = SPACE_GLOBAL,
                                  .size = contents.size,
                                  .bytes = (uint8_t *)text_copy(arena, contents)};
    *address = area_add(arena, &emulator->buffers, buffer, 1)->address;
    return true;
}

static bool read_buffer(struct device *device, uint64_t address, void *bytes, size_t size) {
    const struct emulator *emulator = (const struct emulator *)device;
    const struct region *buffer = area_nearest(&emulator->buffers, address);
    if (!buffer || size > buffer->size || address - buffer->address > buffer->size - size) {
        report_error(emulator->job, NOWHERE, "out-of-bounds",
                     "no buffer has %zu bytes at 0x%" PRIx64, size, address);
        return false;
    }
    memcpy(bytes, buffer->bytes + (address - buffer->address), size);
    return true;
}

static bool fits_hardware(struct job *job, const struct launch *launch) {
    const uint32_t *block = launch->block;
    const uint32_t *grid = launch->grid;
    const double threads = (double)block[0] * block[1] * block[2];
    const double blocks = (double)grid[0] * grid[1] * grid[2];
    if (threads == 0 || threads > LIMIT_BLOCK_THREADS || block[2] > LIMIT_BLOCK_Z)
        report_error(job, NOWHERE, "launch",
                     "a block has 1 to %d threads, at most %d along z, and not %u,%u,%u",
                     LIMIT_BLOCK_THREADS, LIMIT_BLOCK_Z, block[0], block[1], block[2]);
    else if (blocks == 0 || grid[0] > LIMIT_GRID_X || grid[1] > LIMIT_GRID_YZ ||
             grid[2] > LIMIT_GRID_YZ)
        report_error(job, NOWHERE, "launch", "a grid has 1 to %d,%d,%d blocks, and not %u,%u,%u",
                     LIMIT_GRID_X, LIMIT_GRID_YZ, LIMIT_GRID_YZ, grid[0], grid[1], grid[2]);
    else if (launch->shared_bytes > LIMIT_SHARED_BYTES)
        report_error(job, NOWHERE, "launch",
                     "a block has at most %" PRIu64 " bytes of shared memory, and not %u",
                     LIMIT_SHARED_BYTES, launch->shared_bytes);
    else if (launch->layout.size > LIMIT_PARAMETER_BYTES)
        report_error(job, NOWHERE, "launch",
                     "a kernel has at most %" PRIu64 " bytes of parameters, and not %" PRIu64,
                     LIMIT_PARAMETER_BYTES, launch->layout.size);
    else if (threads * blocks > (double)LIMIT_LAUNCH_THREADS)
        report_unavailable(job, NOWHERE, "limit",
                           "the CPU device runs at most %" PRIu64 " threads a launch, and not %.0f",
                           LIMIT_LAUNCH_THREADS, threads * blocks);
    else
        return true;
    return false;
}

static uint32_t extent_along(const struct directive *directive, uint32_t axis) {
    return axis < directive->value_count ? directive->values[axis] : 1;
}

static double directive_volume(const struct directive *directive) {
    return (double)extent_along(directive, 0) * extent_along(directive, 1) *
           extent_along(directive, 2);
}

static bool fits_directives(struct job *job, const struct launch *launch,
                            const struct function *kernel) {
    const uint32_t *block = launch->block;
    const struct directive *most = function_directive(kernel, ".maxntid");
    const struct directive *exact = function_directive(kernel, ".reqntid");
    const struct directive *cluster = function_directive(kernel, ".reqnctapercluster");
    const struct directive *broken = NULL;
    if (most && block[0] * block[1] * block[2] > directive_volume(most))
        broken = most;
    for (uint32_t axis = 0; exact && axis < 3; axis++)
        if (block[axis] != extent_along(exact, axis))
            broken = exact;
    if (broken) {
        report_error(job, place_in(launch->module, broken->span), "launch",
                     "the %.*s of '%s' does not allow a block of %u,%u,%u threads",
                     TEXT_ARGS(broken->name), launch->kernel, block[0], block[1], block[2]);
        report_note(job, NOWHERE, "choose a --block that it allows");
        return false;
    }
    if (cluster && directive_volume(cluster) > 1) {
        report_unavailable(job, place_in(launch->module, cluster->span), "unsupported",
                           "the CPU device cannot run clusters of blocks (.reqnctapercluster)");
        return false;
    }
    return true;
}

static const struct function *find_kernel(struct job *job, const struct launch *launch) {
    if (!launch->module) {
        report_unavailable(job, NOWHERE, "unsupported", "the CPU device runs PTX, not a cubin");
        return NULL;
    }
    const struct symbol *symbol = module_find(launch->module, text_of(launch->kernel));
    if (symbol && symbol->kind == SYMBOL_FUNCTION && symbol->function->is_kernel &&
        symbol->function->is_defined)
        return symbol->function;
    report_error(job, place_of_file(launch->module->source), "launch",
                 "the module defines no kernel '%s'", launch->kernel);
    return NULL;
}

struct attempt {
    struct machine machine;
    const struct function *kernel;
    bool succeeded;
    double seconds;
};

static void load_and_run(void *context) {
    struct attempt *attempt = context;
    struct machine *machine = &attempt->machine;
    if (!program_load(machine->job, machine->arena, machine->launch, attempt->kernel,
                      &machine->program))
        return;
    machine->started = machine_seconds(machine);
    attempt->succeeded = machine_run(machine);
    attempt->seconds = machine_seconds(machine);
}

static bool launch_kernel(struct device *device, const struct launch *launch,
                          struct builder *output, double *microseconds) {
    struct emulator *emulator = (struct emulator *)device;
    struct job *job = emulator->job;
    const struct function *kernel = find_kernel(job, launch);
    if (!kernel || !fits_hardware(job, launch) || !fits_directives(job, launch, kernel))
        return false;
    struct attempt attempt = {
        .machine = {.job = job, .launch = launch, .buffers = &emulator->buffers, .output = output},
        .kernel = kernel,
    };
    attempt.machine.arena = arena_child(job->arena);
    attempt.machine.scratch = arena_child(attempt.machine.arena);

    /* The caller's rounding mode, traps and flags are neither used nor changed. */
    fenv_t host;
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    const bool had_memory = arena_try(job->arena, load_and_run, &attempt);
    fesetenv(&host);

    heap_release(&attempt.machine);
    arena_free(attempt.machine.arena);
    if (!had_memory)
        arena_fail(job->arena);
    emulator->instruction_count = attempt.machine.clock;
    if (microseconds)
        *microseconds = attempt.seconds * 1e6;
    return attempt.succeeded;
}

uint64_t emulator_instruction_count(const struct device *device) {
    return ((const struct emulator *)device)->instruction_count;
}

struct device *emulator_open(struct job *job) {
    struct emulator *emulator = NEW(job->arena, struct emulator);
    emulator->device = (struct device){"cpu", allocate_buffer, read_buffer, launch_kernel};
    emulator->job = job;
    emulator->buffers.next_address = BUFFER_START;
    return &emulator->device;
}
