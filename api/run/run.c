#include "api/run/run.h"

#include "api/run/compare.h"
#include "api/run/element.h"
#include "api/run/geometry.h"
#include "api/run/trial.h"
#include "binary/ptxas/architecture.h"
#include "support/file.h"

#include <inttypes.h>
#include <locale.h>
#include <string.h>
#include <sys/stat.h>

/* In the order of the option's words. */
enum device_choice { DEVICE_AUTO, DEVICE_GPU, DEVICE_CPU };

struct run {
    struct job *job;
    struct builder *output;
    struct plan plan;
    struct trial trials[2]; /* the file itself, then that of --against */
    uint32_t trial_count;
    struct device *device;
};

/* A line of the account, which keeps out of the way of a buffer saved to standard output. */
static void say(struct run *run, const char *line) {
    for (uint32_t i = 0; i < run->plan.requests.count; i++) {
        const char *path = run->plan.requests.items[i].path;
        if (path && strcmp(path, "-") == 0) {
            report_remark(run->job, NOWHERE, "run", "%s", line);
            return;
        }
    }
    builder_printable(run->output, text_of(line));
    builder_puts(run->output, "\n");
}

/* ---- Before the launch ---- */

/* A name that neither file has goes to the first, which reports it. */
static void share_bindings(struct run *run) {
    const uint32_t count = run->plan.input_count - run->plan.argument_count;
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
    for (uint32_t i = plan->argument_count; i < plan->input_count; i++) {
        const struct argument *buffer = &plan->inputs[i];
        const size_t size = buffer->count * type_size(buffer->type);
        const struct symbol *symbol =
            program_bound_storage(program, plan->bindings[i - plan->argument_count].name);
        if (!symbol || variable_is_unsized(symbol->variable) || symbol->variable->size <= size)
            continue;
        report_warning(run->job, place_in(program->renamed, symbol->span), "short-buffer",
                       "%s is declared with %" PRIu64 " bytes, but its buffer has %zu",
                       buffer->label, symbol->variable->size, size);
        report_note(run->job, NOWHERE, "give --bind a larger count");
    }
}

static bool saves_spare(const struct run *run, const struct program *program) {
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

static bool is_compared(const struct run *run, uint32_t input) {
    if (input < run->plan.argument_count)
        return run->plan.inputs[input].kind == ARGUMENT_BUFFER;
    const uint32_t binding = input - run->plan.argument_count;
    return run->trials[0].program.binds[binding] && run->trials[1].program.binds[binding];
}

static bool prepare_against(struct run *run) {
    if (!trial_prepare(run->job, &run->plan, &run->trials[0], &run->trials[1]))
        return false;
    for (uint32_t i = 0; i < run->plan.input_count; i++)
        if (is_compared(run, i))
            return true;
    if (options_get(run->job->options, OPTION_TIME))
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
        !plan_read(job, &run->plan) ||
        (against && !program_read(job, against->text, &run->trials[1].program)))
        return false;
    run->trials[1].launch = run->trials[0].launch;
    share_bindings(run);
    for (uint32_t i = 0; i < run->trial_count; i++) {
        if (!saves_spare(run, &run->trials[i].program))
            return false;
        warn_of_short_bindings(run, &run->trials[i].program);
    }
    return trial_prepare(job, &run->plan, NULL, &run->trials[0]) &&
           (!against || prepare_against(run));
}

static struct device *open_device(const struct run *run) {
    struct job *job = run->job;
    const struct option *option = options_get(job->options, OPTION_DEVICE);
    const uint64_t choice = option ? option->numbers[0] : DEVICE_AUTO;
    const struct cubin_template *bindable = run->trials[0].program.bindable;
    if (!bindable)
        bindable = run->trials[1].program.bindable;

    struct device *gpu = choice == DEVICE_CPU ? NULL : gpu_open(job, choice == DEVICE_GPU);
    if (gpu || choice == DEVICE_GPU)
        return gpu;
    if (!bindable)
        return emulator_open(job);
    report_unavailable(job, place_of_file(bindable->source), "device",
                       "a template holds machine code, which %s",
                       choice == DEVICE_CPU ? "the CPU device cannot run"
                                            : "needs a GPU and its driver, libcuda.so.1");
    report_note(job, NOWHERE, "run the PTX that it was made from, with the same --bind");
    return NULL;
}

static bool launch_all(struct run *run) {
    struct arena *arena = run->job->arena;
    struct text *contents = NEW_ARRAY(arena, struct text, run->plan.input_count);
    for (uint32_t i = 0; i < run->plan.input_count; i++)
        if (run->plan.inputs[i].kind == ARGUMENT_BUFFER)
            contents[i] = plan_contents(arena, &run->plan, i);
    for (uint32_t i = 0; i < run->trial_count; i++)
        if (!trial_launch(run->job, &run->plan, contents, run->device, &run->trials[i],
                          run->output))
            return false;
    return true;
}

/* ---- After the launch ---- */

static bool read_buffer(struct run *run, struct arena *arena, const struct trial *trial,
                        uint32_t input, struct text *bytes) {
    const struct argument *buffer = &run->plan.inputs[input];
    const size_t size = buffer->count * type_size(buffer->type);
    char *data = arena_alloc_uninitialized(arena, size, 1);
    *bytes = (struct text){data, size};
    return run->device->read(run->device, trial->addresses[input], data, size);
}

static void print_buffer(struct run *run, const struct argument *buffer, struct text bytes) {
    struct builder line = {.arena = run->job->arena};
    builder_puts(&line, buffer->label);
    for (size_t i = 0; i < buffer->count; i++) {
        builder_puts(&line, i ? ", " : ": ");
        element_print(&line, buffer->type, element_load(buffer->type, bytes.data, i));
    }
    say(run, builder_text(&line).data);
}

static bool answer(struct run *run, struct arena *scratch, const struct request *request) {
    const struct argument *buffer = &run->plan.inputs[request->input];
    const struct trial *owner = &run->trials[run->trials[0].addresses[request->input] ? 0 : 1];
    struct text bytes;
    if (!read_buffer(run, scratch, owner, request->input, &bytes))
        return false;
    if (request->option == OPTION_PRINT)
        print_buffer(run, buffer, bytes);
    else if (request->option == OPTION_SAVE)
        file_write(run->job, request->path, &bytes, 1);
    else if (compare_buffer(run->job, buffer, bytes.data, request->expected, NULL))
        say(run, text_format(scratch, "%s: as expected (%zu of %zu values compared)", buffer->label,
                             request->expected.size / type_size(buffer->type), buffer->count));
    return true;
}

static bool compare_trials(struct run *run, struct arena *scratch, uint32_t input) {
    const struct argument *buffer = &run->plan.inputs[input];
    const char *other = program_source(&run->trials[1].program)->name;
    struct text found;
    struct text wanted;
    if (!read_buffer(run, scratch, &run->trials[0], input, &found) ||
        !read_buffer(run, scratch, &run->trials[1], input, &wanted))
        return false;
    if (compare_buffer(run->job, buffer, found.data, wanted, other))
        say(run, text_format(scratch, "%s: agrees with %s (%zu values compared)", buffer->label,
                             other, buffer->count));
    return true;
}

static void report_results(struct run *run) {
    struct arena *scratch = arena_child(run->job->arena);
    for (uint32_t i = 0; options_get(run->job->options, OPTION_TIME) && i < run->trial_count; i++)
        say(run, text_format(scratch, "time: %.2f us (median) for '%s' of %s",
                             run->trials[i].microseconds, run->trials[i].launch.kernel,
                             program_source(&run->trials[i].program)->name));
    for (uint32_t i = 0; i < run->plan.requests.count; i++, arena_reset(scratch))
        if (!answer(run, scratch, &run->plan.requests.items[i]))
            return;
    for (uint32_t i = 0; run->trial_count > 1 && i < run->plan.input_count; i++) {
        if (is_compared(run, i) && !compare_trials(run, scratch, i))
            return;
        arena_reset(scratch);
    }
}

static void restore_locale(void *previous) {
    freelocale(uselocale(previous));
}

/* A host program's locale may write one and a half as "1,5". */
static void use_plain_numbers(struct arena *arena) {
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
    use_plain_numbers(job->arena);
    if (!prepare(&run))
        return;
    run.device = open_device(&run);
    if (!run.device)
        return;
    const bool finished = launch_all(&run);
    /* After what the kernel printed, as the driver writes that to standard output by itself. */
    if (output->size > 0 && output->data[output->size - 1] != '\n')
        builder_puts(output, "\n");
    say(&run, text_format(job->arena, "device: %s", run.device->name));
    if (finished)
        report_results(&run);
}
