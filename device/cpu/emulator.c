/* The CPU device: its buffers, and what it checks before a launch. */
#include "device/cpu/emulator.h"
#include "device/cpu/limits.h"
#include "device/cpu/machine.h"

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
    if (contents.size > LIMIT_GLOBAL_BYTES - emulator->buffers.storage_size) {
        report_unavailable(emulator->job, NOWHERE, "limit",
                           "%s does not fit: the CPU device has %" PRIu64 " GiB for all buffers",
                           label, LIMIT_GLOBAL_BYTES >> 30);
        return false;
    }
    const struct region buffer = {.label = text_copy(arena, text_of(label)),
                                  .space = SPACE_GLOBAL,
                                  .size = contents.size,
                                  .bytes = (uint8_t *)text_copy(arena, contents)};
    *address = area_add(arena, &emulator->buffers, buffer, 1)->address;
    return true;
}

/* NULL after reporting that no buffer has them. */
static uint8_t *buffer_bytes(struct device *device, uint64_t address, size_t size) {
    const struct emulator *emulator = (const struct emulator *)device;
    const struct region *buffer = area_nearest(&emulator->buffers, address);
    if (buffer && size <= buffer->size && address - buffer->address <= buffer->size - size)
        return buffer->bytes + (address - buffer->address);
    report_error(emulator->job, NOWHERE, "out-of-bounds", "no buffer has %zu bytes at 0x%" PRIx64,
                 size, address);
    return NULL;
}

static bool read_buffer(struct device *device, uint64_t address, void *bytes, size_t size) {
    const uint8_t *from = buffer_bytes(device, address, size);
    if (from)
        memcpy(bytes, from, size);
    return from != NULL;
}

static bool write_buffer(struct device *device, uint64_t address, struct text bytes) {
    uint8_t *to = buffer_bytes(device, address, bytes.size);
    if (to)
        memcpy(to, bytes.data, bytes.size);
    return to != NULL;
}

/* The kernel, or NULL after saying why not. The caller has checked what any device requires. */
static const struct function *runnable_kernel(struct job *job, const struct launch *launch) {
    if (!launch->module) {
        report_unavailable(job, NOWHERE, "unsupported", "the CPU device runs PTX, not a cubin");
        return NULL;
    }
    const struct function *kernel = module_find(launch->module, text_of(launch->kernel))->function;
    const struct directive *cluster = function_directive(kernel, ".reqnctapercluster");
    bool is_clustered = false;
    for (uint32_t axis = 0; cluster && axis < cluster->value_count; axis++)
        is_clustered |= cluster->values[axis] > 1;

    if (is_clustered)
        report_unavailable(job, place_in(launch->module, cluster->span), "unsupported",
                           "the CPU device cannot run clusters of blocks");
    else if (launch->shared_bytes > LIMIT_SHARED_BYTES)
        report_unavailable(job, NOWHERE, "limit",
                           "--shared-bytes is %u, but the CPU device's limit is %" PRIu64,
                           launch->shared_bytes, LIMIT_SHARED_BYTES);
    else if (volume(launch->grid) > LIMIT_LAUNCH_THREADS / volume(launch->block))
        report_unavailable(job, NOWHERE, "limit",
                           "the launch has %" PRIu64 " blocks of %" PRIu64
                           " threads, but the CPU device's limit is %" PRIu64 " threads in all",
                           volume(launch->grid), volume(launch->block), LIMIT_LAUNCH_THREADS);
    else
        return kernel;
    return NULL;
}

/* One run of the whole grid. */
struct attempt {
    struct machine machine;
    const struct function *kernel;
    struct arena *keeper;      /* of the next, and only for the first attempt */
    uint8_t **initial_buffers; /* kept if there may be another attempt */
    bool succeeded;
    double seconds;
    uint64_t outcome; /* a checksum of global memory and the output, after an unwritten read */
};

static void read_variables(const struct machine *machine, bool is_after) {
    const struct observation *observation = machine->launch->observation;
    for (uint32_t i = 0; observation && i < observation->variables.count; i++) {
        struct watched_variable *variable = &observation->variables.items[i];
        if (!variable->address)
            continue;
        const struct region *region = area_nearest(&machine->program.global, variable->address);
        *(is_after ? &variable->after : &variable->before) = (struct text){
            arena_copy(machine->job->arena, region->bytes, region->size, 1), region->size};
    }
}

static void keep_buffers(struct attempt *attempt) {
    const struct area *buffers = attempt->machine.buffers;
    attempt->initial_buffers = NEW_ARRAY(attempt->keeper, uint8_t *, buffers->regions.count);
    for (uint32_t i = 0; i < buffers->regions.count; i++)
        attempt->initial_buffers[i] = arena_copy(attempt->keeper, buffers->regions.items[i].bytes,
                                                 buffers->regions.items[i].size, 1);
}

static uint64_t add_area(uint64_t checksum, const struct area *area) {
    for (uint32_t i = 0; i < area->regions.count; i++)
        if (area->regions.items[i].bytes)
            checksum =
                checksum_add(checksum, area->regions.items[i].bytes, area->regions.items[i].size);
    return checksum;
}

static void load_and_run(void *context) {
    struct attempt *attempt = context;
    struct machine *machine = &attempt->machine;
    if (!program_load(machine->job, machine->arena, machine->launch, attempt->kernel,
                      &machine->program))
        return;
    if (attempt->keeper && machine->program.shared.regions.count > 0)
        keep_buffers(attempt);
    read_variables(machine, false);
    const size_t earlier_output = machine->output->size;
    machine->started = machine_seconds(machine);
    attempt->succeeded = machine_run(machine);
    attempt->seconds = machine_seconds(machine);
    read_variables(machine, true);
    if (!machine->unwritten.message)
        return;
    const struct text output = builder_text(machine->output);
    attempt->outcome =
        checksum_add(add_area(add_area(0, machine->buffers), &machine->program.global),
                     output.data + earlier_output, output.size - earlier_output);
}

static void run_attempt(struct attempt *attempt) {
    struct arena *arena = attempt->machine.job->arena;
    attempt->machine.arena = arena_child(arena);
    attempt->machine.scratch = arena_child(attempt->machine.arena);

    /* The caller's rounding mode, traps and flags are neither used nor changed. */
    fenv_t host;
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    const bool had_memory = arena_try(arena, load_and_run, attempt);
    fesetenv(&host);

    global_memory_release(&attempt->machine);
    arena_free(attempt->machine.arena);
    if (!had_memory)
        arena_fail(arena);
}

/* Correct code, such as CUB's merge sort, may load a spare element and then discard it. So the
 * launch is repeated with other garbage in what nothing wrote, to see whether that matters. */
static bool depends_on_garbage(const struct attempt *first) {
    const struct area *buffers = first->machine.buffers;
    for (enum garbage garbage = GARBAGE_ZEROS + 1; garbage < GARBAGE_COUNT; garbage++) {
        for (uint32_t i = 0; i < buffers->regions.count; i++)
            memcpy(buffers->regions.items[i].bytes, first->initial_buffers[i],
                   buffers->regions.items[i].size);
        struct job silent = *first->machine.job;
        silent.report = NULL;
        struct builder output = {.arena = first->keeper};
        struct attempt again = {
            .machine = {.job = &silent,
                        .launch = first->machine.launch,
                        .buffers = buffers,
                        .output = &output,
                        .garbage = garbage},
            .kernel = first->kernel,
        };
        run_attempt(&again);
        if (!again.succeeded || again.outcome != first->outcome)
            return true;
    }
    return false;
}

static void report_suspect(struct job *job, const struct suspect *suspect, const char *code,
                           bool is_error) {
    (is_error ? report_error : report_warning)(job, suspect->place, code, "%s", suspect->message);
    report_note(job, NOWHERE, "%s", suspect->remedy);
}

static void validate_suspects(struct attempt *attempt) {
    const struct machine *machine = &attempt->machine;
    if (machine->underaligned.message)
        report_suspect(machine->job, &machine->underaligned, "underaligned", false);
    if (!machine->unwritten.message)
        return;
    const bool matters = attempt->succeeded && depends_on_garbage(attempt);
    report_suspect(machine->job, &machine->unwritten, "uninitialized", matters);
    if (attempt->succeeded)
        report_note(machine->job, NOWHERE,
                    "this is the first such read; with other values in that memory, the results %s",
                    matters ? "change" : "stay the same");
    attempt->succeeded &= !matters;
}

static bool launch_kernel(struct device *device, const struct launch *launch,
                          struct builder *output, double *microseconds) {
    struct emulator *emulator = (struct emulator *)device;
    struct job *job = emulator->job;
    const struct function *kernel = runnable_kernel(job, launch);
    if (!kernel)
        return false;
    struct attempt attempt = {
        .machine = {.job = job, .launch = launch, .buffers = &emulator->buffers, .output = output},
        .kernel = kernel,
        .keeper = arena_child(job->arena),
    };
    run_attempt(&attempt);
    validate_suspects(&attempt);
    arena_free(attempt.keeper);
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
    emulator->device =
        (struct device){"cpu", true, allocate_buffer, read_buffer, write_buffer, launch_kernel};
    emulator->job = job;
    emulator->buffers.next_address = BUFFER_START;
    return &emulator->device;
}
