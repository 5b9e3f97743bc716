#include "commands/run/run.h"

#include "binary/ptxas/ptxas.h"
#include "commands/run/doubts.h"
#include "commands/run/geometry.h"
#include "commands/run/results.h"
#include "device/cpu/emulator.h"

#include <inttypes.h>
#include <locale.h>
#include <sys/stat.h>

/* In the order of the option's words. */
enum device_choice { DEVICE_AUTO, DEVICE_GPU, DEVICE_CPU };

/* ---- Before the launch ---- */

/* Gives each --bind to the files that have its name. If neither does, the first reports it. */
static void share_bindings(struct run *run) {
    const uint32_t count = run->plan.binding_count;
    struct program *first = &run->trials[0].program;
    struct program *other = &run->trials[1].program;
    if (count > 0) {
        program_learn_names(run->job, first);
        program_learn_names(run->job, other);
    }
    first->binds = NEW_ARRAY(run->job->arena, bool, count);
    other->binds = NEW_ARRAY(run->job->arena, bool, count);
    for (uint32_t i = 0; i < count; i++) {
        const char *name = run->plan.bindings[i].name;
        other->binds[i] = run->trial_count > 1 && program_has_symbol(other, name);
        first->binds[i] = !other->binds[i] || program_has_symbol(first, name);
    }
}

/* A GPU would let the kernel run past such a buffer unnoticed. */
static void warn_of_short_bindings(const struct run *run, const struct program *program) {
    const struct plan *plan = &run->plan;
    for (uint32_t i = 0; i < plan->binding_count; i++) {
        const struct argument *buffer = &plan->inputs.items[plan->argument_count + i].given;
        const size_t size = buffer->count * type_size(buffer->type);
        const struct symbol *symbol = program_bound_storage(program, plan->bindings[i].name);
        if (!symbol || variable_is_unsized(symbol->variable) || symbol->variable->size <= size)
            continue;
        report_warning(run->job, place_in(program->renamed, symbol->span), "short-buffer",
                       "%s is declared with %" PRIu64 " bytes, but its buffer has %zu",
                       buffer->label, symbol->variable->size, size);
        report_note(run->job, NOWHERE, "give --bind a larger count");
    }
}

static bool saves_leave_input(const struct run *run, const struct program *program) {
    struct stat input;
    struct stat output;
    if (stat(program_source(program)->name, &input) != 0 || !S_ISREG(input.st_mode))
        return true;
    for (uint32_t i = 0; i < run->plan.requests.count; i++) {
        const char *path = run->plan.requests.items[i].path;
        if (path && stat(path, &output) == 0 && output.st_dev == input.st_dev &&
            output.st_ino == input.st_ino) {
            report_usage(run->job, NOWHERE,
                         "--save would overwrite the kernel's file '%s'; name another", path);
            return false;
        }
    }
    return true;
}

static bool prepare_against(struct run *run) {
    if (!trial_prepare(run->job, &run->plan, &run->trials[0], &run->trials[1]))
        return false;
    bool has_buffer = false;
    for (uint32_t i = 0; i < run->plan.inputs.count; i++) {
        struct input *input = &run->plan.inputs.items[i];
        input->is_compared = input->given.kind == ARGUMENT_BUFFER && run_trial_has(run, 0, input) &&
                             run_trial_has(run, 1, input);
        input->is_read_back |= input->is_compared;
        has_buffer |= input->is_compared;
    }
    if (has_buffer || trial_has_side_effects(&run->trials[0]) ||
        trial_has_side_effects(&run->trials[1]) || options_get(run->job->options, OPTION_TIME))
        return true;
    report_usage(run->job, NOWHERE, "--against has no buffer to compare");
    report_note(run->job, NOWHERE, "make one with --arg TYPE:COUNT or --bind NAME=TYPE:COUNT");
    return false;
}

static bool prepare(struct run *run) {
    struct job *job = run->job;
    const struct option *against = options_get(job->options, OPTION_AGAINST);
    run->trial_count = against ? 2 : 1;
    if (!architecture_check_option(job) || !geometry_read(job, &run->trials[0].launch) ||
        !plan_read(job, program_address_bytes(&run->trials[0].program), &run->plan) ||
        (against && !program_read(job, against->text, &run->trials[1].program)))
        return false;
    run->trials[1].launch = run->trials[0].launch;
    share_bindings(run);
    for (uint32_t i = 0; i < run->trial_count; i++) {
        if (!saves_leave_input(run, &run->trials[i].program))
            return false;
        warn_of_short_bindings(run, &run->trials[i].program);
    }
    return trial_prepare(job, &run->plan, NULL, &run->trials[0]) &&
           (!against || prepare_against(run));
}

struct device *run_choose_device(struct job *job, struct arena *owner,
                                 const struct cubin_template *bindable) {
    const struct option *option = options_get(job->options, OPTION_DEVICE);
    uint64_t choice = option ? option->numbers[0] : DEVICE_AUTO;
    if (options_get(job->options, OPTION_RACES)) {
        if (choice == DEVICE_GPU) {
            report_usage(job, NOWHERE, "--races needs the CPU device, not --device gpu");
            return NULL;
        }
        choice = DEVICE_CPU;
    }
    struct device *gpu = choice == DEVICE_CPU ? NULL : gpu_open(job, choice == DEVICE_GPU);
    if (gpu || choice == DEVICE_GPU)
        return gpu;
    if (!bindable)
        return emulator_open(owner);
    report_unavailable(job, place_of_file(bindable->source), "device",
                       "a template holds machine code, which %s",
                       choice == DEVICE_CPU ? "the CPU device cannot run"
                                            : "needs a GPU and its driver, libcuda.so.1");
    report_note(job, NOWHERE, "run the PTX that it was made from, with the same --bind");
    return NULL;
}

static bool open_device(struct run *run, struct arena *owner) {
    const struct option *stack = options_get(run->job->options, OPTION_STACK_BYTES);
    const struct cubin_template *bindable = run->trials[0].program.bindable;
    if (!bindable)
        bindable = run->trials[1].program.bindable;
    run->device = run->device ? emulator_open(owner) : run_choose_device(run->job, owner, bindable);
    return run->device &&
           (!stack || run->device->set_stack_bytes(run->job, run->device, stack->numbers[0]));
}

/* ---- The launches ---- */

/* Both files run at the same addresses, so that the pointers that they store compare equal. The CPU
 * device is opened afresh for the second, so that this holds for variables and the heap too. */
static bool ready_buffers(struct run *run, struct arena *owner, bool is_first) {
    if (!is_first && !run->device->is_emulated)
        return plan_restore(run->job, &run->plan, run->device);
    if (!is_first)
        arena_reset(owner);
    return (is_first || open_device(run, owner)) &&
           plan_allocate(run->job, &run->plan, run->device);
}

static bool launch_trial(struct run *run, struct trial *trial) {
    struct job *job = run->job;
    if (!trial_build(job, &run->plan, trial))
        return false;
    const bool against = run->trial_count > 1;
    if (against || options_get(job->options, OPTION_EXPECT))
        trial_observe(job->arena, trial, against, run->device->is_emulated);
    const bool finished = trial_launch(job, &run->plan, run->device, trial);
    builder_append(run->output, builder_text(&trial->output));
    return finished;
}

static bool launch_all(struct run *run, struct arena *owner) {
    for (uint32_t i = 0; i < run->trial_count; i++)
        if (!ready_buffers(run, owner, i == 0) || !launch_trial(run, &run->trials[i]))
            return false;
    return true;
}

static void restore_locale(void *previous) {
    freelocale(uselocale(previous));
}

void run_use_plain_numbers(struct arena *arena) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        arena_fail(arena);
    arena_defer(arena, restore_locale, uselocale(plain));
}

void run_kernel(struct job *job, const struct module *module, const struct cubin_template *bindable,
                struct builder *output) {
    struct run run = {.job = job, .output = output};
    run.trials[0].program =
        (struct program){.module = module, .bindable = bindable, .passes = job->options};
    run_use_plain_numbers(job->arena);
    struct arena *owner = arena_child(job->arena);
    if (!prepare(&run) || !open_device(&run, owner))
        return;
    const bool finished = launch_all(&run, owner);
    /* After what the kernel printed, as the driver writes that to standard output by itself. */
    if (output->size > 0 && output->data[output->size - 1] != '\n')
        builder_puts(output, "\n");
    run_say(&run, "device: %s", run.device->name);
    if (!finished)
        return;
    results_report(&run);
    if (!run.device->is_emulated)
        return;
    doubt_edits(job, &run.trials[0]);
    if (run.trial_count > 1)
        doubt_approximations(job, &run.trials[0], &run.trials[1]);
    for (uint32_t i = 0; i < run.trial_count; i++)
        doubt_assembly(job, &run.trials[i]);
}
