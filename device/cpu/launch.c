/* One launch on the CPU device: what is checked and laid out before its grid runs, and the further
 * runs that tell whether unwritten shared memory mattered. */
#include "base/clock.h"
#include "base/parallel.h"
#include "device/cpu/limits.h"
#include "device/cpu/machine.h"
#include "device/cpu/module.h"

#include <fenv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define WORKSPACE_BYTES 256
#define MOST_RETRIES 4

/* ---- Before the run ---- */

/* Also makes the launch's grid count blocks. */
static void choose_clusters(struct grid *grid, struct launch *launch,
                            const struct function *kernel) {
    const struct directive *required = function_directive(kernel, ".reqnctapercluster");
    grid->has_explicit_cluster = required || launch->cluster[0];
    for (uint32_t axis = 0; axis < 3; axis++) {
        const uint32_t stated = required ? directive_size(required, axis) : 1;
        grid->cluster[axis] = launch->cluster[0] ? launch->cluster[axis] : stated ? stated : 1;
        if (function_directive(kernel, ".blocksareclusters"))
            launch->grid[axis] *= grid->cluster[axis];
        grid->clusters[axis] = launch->grid[axis] / grid->cluster[axis];
    }
}

static bool shape_fits(struct job *job, const struct grid *grid) {
    const struct launch *launch = grid->launch;
    if (volume(launch->grid) > LIMIT_LAUNCH_THREADS ||
        volume(launch->grid) * volume(launch->block) > LIMIT_LAUNCH_THREADS)
        report_unavailable(job, NOWHERE, "limit",
                           "the launch has %" PRIu64 " blocks of %" PRIu64
                           " threads, but the CPU device's limit is %" PRIu64 " threads in all",
                           volume(launch->grid), volume(launch->block), LIMIT_LAUNCH_THREADS);
    else if (volume(grid->clusters) * volume(grid->cluster) != volume(launch->grid) ||
             volume(grid->cluster) > MAX_CLUSTER_BLOCKS)
        report_error(job, NOWHERE, "cluster",
                     "the grid of '%s' does not divide into clusters of at most %d blocks",
                     launch->kernel, MAX_CLUSTER_BLOCKS);
    else
        return true;
    return false;
}

/* The kernel's variables, then the dynamic memory, then what each shared pointer points to. */
static bool lay_out_shared(struct job *job, struct arena *arena, struct grid *grid) {
    const struct launch *launch = grid->launch;
    const struct device_code *program = grid->program;
    struct area *area = &grid->shared;
    for (uint32_t i = 0; i < program->shared.regions.count; i++)
        VECTOR_PUSH(arena, &area->regions, program->shared.regions.items[i]);
    area->next_address = program->shared.next_address;
    area->storage_size = program->shared.storage_size;
    if (program->dynamic_alignment && area->regions.count > 0) {
        struct region *dynamic = &area->regions.items[area->regions.count - 1];
        dynamic->size = launch->shared_bytes;
        dynamic->padded_size = region_padded_size(dynamic->size, program->dynamic_alignment);
        area->next_address += dynamic->padded_size;
        area->storage_size += dynamic->padded_size;
    }
    uint64_t size = program->static_shared_bytes + launch->shared_bytes;
    for (uint32_t i = 0; i < launch->shared_pointers.count; i++) {
        const struct shared_pointer *pointer = &launch->shared_pointers.items[i];
        const struct region *parameter = &program->parameters.regions.items[pointer->parameter];
        const struct region memory = {pointer->label, SPACE_SHARED, .size = pointer->size};
        little_endian_store(parameter->bytes, parameter->size,
                            area_add(arena, area, memory, SHARED_POINTER_ALIGNMENT)->address);
        size += pointer->size;
    }
    const uint32_t limit = max_shared_bytes(grid->memory->settings->sm);
    if (size > limit)
        report_unavailable(job, NOWHERE, "limit",
                           "a block of '%s' needs %" PRIu64
                           " bytes of shared memory, but the CPU device's limit is %" PRIu32,
                           launch->kernel, size, limit);
    return size <= limit;
}

static void pass_parameters(const struct grid *grid) {
    const struct launch *launch = grid->launch;
    for (uint32_t i = 0; i < grid->program->parameters.regions.count; i++) {
        const struct parameter *parameter = &launch->layout.parameters[i];
        if (parameter->size > 0)
            memcpy(grid->program->parameters.regions.items[i].bytes,
                   launch->parameters + parameter->offset, parameter->size);
    }
}

static bool give_workspace(struct job *job, struct emulator *emulator, struct grid *grid) {
    static const char ZEROS[WORKSPACE_BYTES];
    struct device *device = &emulator->device;
    if (!emulator->workspace && !device->allocate(job, device, "the workspace of the grid barrier",
                                                  WORKSPACE_BYTES, &emulator->workspace))
        return false;
    grid->workspace = emulator->workspace;
    return device->write(job, device, grid->workspace, (struct text){ZEROS, sizeof ZEROS});
}

/* ---- Attempts ---- */

/* Makes the next attempt do what the race detector has asked for. Its exact check of global memory
 * must see the blocks in order, so that attempt runs on one thread. */
static void take_precaution(struct grid *grid) {
    const struct precaution request = grid->request;
    grid->precautions[grid->precaution_count++] = request;
    const bool is_last = grid->precaution_count == MOST_PRECAUTIONS;
    grid->tracks_order |= request.uses_stamps || is_last;
    if ((request.uses_stamps && space_of_range(request.key) != SPACE_SHARED) || is_last)
        grid->threads = 1;
}

/* Runs the whole grid, again if need be. The machine has the output and the suspects, and lives
 * in `arena`. The caller ends the journal. */
static bool attempt(struct job *job, struct arena *arena, struct grid *grid,
                    struct machine **machine) {
    struct text printed = text_of("");
    grid->checkpoint = (struct checkpoint){0};
    for (uint32_t retries = 0;;) {
        if (grid->checkpoint.chunk == 0) /* otherwise `printed` lies in this arena */
            arena_reset(arena);
        *machine = machine_new(arena, grid, job);
        builder_append((*machine)->output,
                       (struct text){printed.data, grid->checkpoint.printed_bytes});
        grid->started = clock_seconds() - grid->earlier_seconds;
        grid->tag_bytes = grid->record_bytes = 0;
        grid->children = NULL;
        journal_begin(grid->memory);
        const enum outcome outcome = machine_run(*machine);
        arena_fail_through(grid->memory->arena, job->arena); /* see heap_allocate */
        if (outcome == OUTCOME_DONE || outcome == OUTCOME_FAULT)
            return outcome == OUTCOME_DONE;
        journal_undo(grid->memory);
        printed = builder_text((*machine)->output);
        const struct precaution *request = &grid->request;
        if (outcome == OUTCOME_CONFLICT)
            grid->threads = 1;
        else if (outcome == OUTCOME_WAITS)
            grid->has_rounds = true;
        else if (request->uses_stamps || request->records_reads || request->element_size)
            take_precaution(grid);
        else
            grid->records_all_reads |= ++retries > MOST_RETRIES;
    }
}

/* Of global memory, the printed text and the child grids. */
static uint64_t checksum_of(const struct machine *machine) {
    const struct grid *grid = machine->grid;
    uint64_t checksum = journal_checksum(grid->memory);
    for (const struct child_grid *child = grid->children; child; child = child->earlier)
        checksum = checksum_add(checksum + 1, child->parameters, child->parameter_bytes);
    return checksum_add(checksum, machine->output->data, machine->output->size);
}

/* Correct code, such as CUB's merge sort, may load a spare element and then discard it. So the
 * launch is repeated with other garbage in what nothing wrote, to see whether that matters. */
static bool depends_on_garbage(const struct machine *first) {
    struct grid *grid = first->grid;
    const uint64_t checksum = checksum_of(first);
    struct job silent = *first->job;
    silent.report = NULL;
    struct arena *arena = arena_child(first->arena);
    for (grid->garbage = GARBAGE_ZEROS + 1; grid->garbage < GARBAGE_COUNT; grid->garbage++) {
        journal_undo(grid->memory);
        struct machine *again;
        if (!attempt(&silent, arena, grid, &again) || checksum_of(again) != checksum)
            return true;
    }
    return false;
}

static void report_suspect(const struct machine *machine, const struct suspect *suspect,
                           const char *code, bool is_error) {
    struct job *job = machine->job;
    (is_error ? report_error : report_warning)(job, suspect->place, code, "%s", suspect->message);
    source_line_note(job, machine->program.module, suspect->place.span);
    report_note(job, NOWHERE, "%s", suspect->remedy);
}

/* Returns whether the launch still counts as a success. */
static bool validate_suspects(const struct machine *machine, bool succeeded) {
    if (machine->underaligned.message)
        report_suspect(machine, &machine->underaligned, "underaligned", false);
    if (!machine->unwritten.message)
        return succeeded;
    const bool matters = succeeded && depends_on_garbage(machine);
    report_suspect(machine, &machine->unwritten, "uninitialized", matters);
    if (succeeded)
        report_note(machine->job, NOWHERE,
                    "this is the first such read; with other values in that memory, the results %s",
                    matters ? "change" : "stay the same");
    return succeeded && !matters;
}

/* ---- The launch ---- */

struct launcher {
    struct job *job;
    struct cpu_module *module;
    const struct function *kernel;
    const struct launch *launch;
    struct builder *output;
    struct arena *arena;  /* of one grid */
    child_vector pending; /* the last runs next */
    bool succeeded;
};

/* A grid's children, and theirs, end before the next one in its stream starts. */
static void add_children(struct launcher *launcher, const struct child_grid *latest) {
    struct arena *arena = launcher->job->arena;
    for (int is_tail = true; is_tail >= false; is_tail--) {
        for (const struct child_grid *at = latest; at; at = at->earlier) {
            if (at->is_tail != is_tail)
                continue;
            struct child_grid child = *at;
            child.parameters = arena_copy(arena, child.parameters, child.parameter_bytes, 1);
            VECTOR_PUSH(arena, &launcher->pending, child);
        }
    }
}

/* Threads beyond the number of cores would only wait for each other. */
static uint32_t thread_limit(const struct job *job, const struct grid *grid) {
    const uint32_t asked = parallel_threads(job, SIZE_MAX);
    if (job->threads <= 1 || grid->keeps_threads)
        return asked;
    const uint32_t cores = parallel_threads(&(struct job){0}, SIZE_MAX);
    return asked < cores ? asked : cores;
}

static bool launch_grid(struct launcher *launcher, const struct function *kernel,
                        struct launch *launch) {
    struct job *job = launcher->job;
    struct emulator *emulator = launcher->module->emulator;
    struct grid grid = {.launch = launch,
                        .module = launcher->module,
                        .memory = &emulator->memory,
                        .id = ++emulator->grid_count};
    choose_clusters(&grid, launch, kernel);
    if (!shape_fits(job, &grid))
        return false;
    const struct kernel_variant variant = {volume(grid.cluster) > 1, launch->reached};
    struct decoded_kernel *decoded = module_kernel(job, launcher->module, kernel, variant);
    if (!decoded)
        return false;
    grid.program = &decoded->program;
    pass_parameters(&grid);
    if (!lay_out_shared(job, launcher->arena, &grid) ||
        (launch->is_cooperative && !give_workspace(job, emulator, &grid)))
        return false;
    const bool may_use_threads = volume(grid.clusters) > 1 && !decoded->has_conflicts;
    grid.keeps_threads = may_use_threads && getenv("PTXFIX_KEEP_THREADS");
    const uint32_t threads = grid.threads = may_use_threads ? thread_limit(job, &grid) : 1;
    grid.records_all_reads = grid.program->changes_heap;
    grid.keeps_turns = decoded->keeps_turns;
    grid.clock = emulator->clock;
    grid.earlier_seconds = emulator->seconds;

    /* Runs that were undone count towards --time, but not towards --timeout. */
    struct machine *machine;
    const double started = clock_seconds();
    bool succeeded = attempt(job, arena_child(launcher->arena), &grid, &machine);
    emulator->seconds += clock_seconds() - started;
    builder_append(launcher->output, builder_text(machine->output));
    succeeded = validate_suspects(machine, succeeded);
    journal_keep(grid.memory);
    decoded->has_conflicts |= grid.threads < threads;
    decoded->keeps_turns = grid.keeps_turns;
    emulator->clock += machine->instructions;
    add_children(launcher, grid.children);
    return succeeded;
}

static void launch_all(void *context) {
    struct launcher *launcher = context;
    struct launch launch = *launcher->launch;
    launcher->succeeded = launch_grid(launcher, launcher->kernel, &launch);
    while (launcher->succeeded && launcher->pending.count > 0) {
        const struct child_grid child = launcher->pending.items[--launcher->pending.count];
        arena_reset(launcher->arena);
        launch = (struct launch){.kernel = text_copy(launcher->arena, child.kernel->name),
                                 .shared_bytes = child.shared_bytes,
                                 .layout = kernel_layout(launcher->arena, child.kernel),
                                 .parameters = child.parameters,
                                 .timeout = launch.timeout,
                                 .finds_races = launch.finds_races,
                                 .reached = launch.reached};
        memcpy(launch.grid, child.grid, sizeof launch.grid);
        memcpy(launch.block, child.block, sizeof launch.block);
        launcher->succeeded = launch_grid(launcher, child.kernel, &launch);
        if (!launcher->succeeded)
            report_note(launcher->job, NOWHERE, "this is in a child grid, of '%s'", launch.kernel);
    }
}

bool launch_grids(struct job *job, struct cpu_module *module, const struct function *kernel,
                  const struct launch *launch, struct builder *output) {
    struct launcher launcher = {job,    module, kernel,
                                launch, output, .arena = arena_child(job->arena)};
    module->emulator->seconds = 0;

    /* The caller's rounding mode, traps and flags are neither used nor changed. */
    fenv_t host;
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    const bool had_memory = arena_try(job->arena, launch_all, &launcher);
    fesetenv(&host);

    journal_keep(&module->emulator->memory);
    arena_free(launcher.arena);
    if (!had_memory)
        arena_fail(job->arena);
    return launcher.succeeded;
}
