#include "commands/run/trial.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "binary/cubin.h"
#include "checks/checks.h"
#include "commands/run/geometry.h"
#include "passes/lower/lower.h"
#include "passes/name_patterns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_KERNELS_LISTED = 8 };
enum { FEWEST_SAMPLES = 3, MOST_SAMPLES = 31, SAMPLING_SECONDS = 1 }; /* for --time */

static text_vector kernel_names(struct job *job, const struct trial *trial) {
    const struct module *module = trial->image.module;
    text_vector names = {0};
    if (module) {
        for (uint32_t i = 0; i < module->function_count; i++)
            if (module->functions[i]->is_kernel && module->functions[i]->is_defined)
                VECTOR_PUSH(job->arena, &names, module->functions[i]->name);
    } else {
        for (uint32_t i = 0; i < trial->program.bindable->kernel_count; i++)
            VECTOR_PUSH(job->arena, &names, text_of(trial->program.bindable->kernels[i].name));
    }
    return names;
}

static void report_no_kernel(struct job *job, struct place file, text_vector names,
                             const char *wanted) {
    if (names.count == 0) {
        report_error(job, file, "no-kernel", "there is no kernel to run");
        return;
    }
    if (wanted) {
        report_error(job, file, "unknown-name", "there is no kernel named '%s'", wanted);
        report_nearest_names(job, wanted, names);
    } else {
        report_usage(job, file, "there are %" PRIu32 " kernels: choose one with --kernel",
                     names.count);
    }
    struct builder list = {.arena = job->arena};
    for (uint32_t i = 0; i < names.count && i < MOST_KERNELS_LISTED; i++)
        builder_printf(&list, "%s%s", i ? ", " : "", name_for_message(job->arena, names.items[i]));
    report_note(job, NOWHERE, "the kernels are: %s%s", builder_text(&list).data,
                names.count > MOST_KERNELS_LISTED ? ", and more that `ptxfix info` lists" : "");
}

/* Demangled names count only if no name matches as it stands. */
static index_vector kernels_named(struct arena *arena, text_vector names, const char *wanted) {
    index_vector found = {0};
    for (int round = 0; round < 2 && found.count == 0; round++)
        for (uint32_t i = 0; i < names.count; i++)
            if ((round ? name_matches_demangled : name_matches)(arena, wanted, names.items[i]))
                VECTOR_PUSH(arena, &found, i);
    return found;
}

/* Its position among the program's kernels, or NO_INDEX. */
static uint32_t choose_kernel(struct job *job, const struct trial *peer, struct trial *trial) {
    const struct option *option = options_get(job->options, OPTION_KERNEL);
    const char *named = option ? option->text : NULL;
    const char *wanted = peer ? peer->launch.kernel : named;
    const text_vector names = kernel_names(job, trial);
    uint32_t chosen = names.count == 1 && (peer || !wanted) ? 0 : NO_INDEX;
    const index_vector found =
        wanted ? kernels_named(job->arena, names, wanted) : (index_vector){0};
    if (found.count > 1) {
        report_usage(job, NOWHERE, "--kernel needs one name, but '%s' matches %s and %s", wanted,
                     name_for_message(job->arena, names.items[found.items[0]]),
                     name_for_message(job->arena, names.items[found.items[1]]));
        return NO_INDEX;
    }
    chosen = found.count ? found.items[0] : chosen;
    if (chosen == NO_INDEX)
        report_no_kernel(job, place_of_file(program_source(&trial->program)), names, wanted);
    else
        trial->launch.kernel = text_copy(job->arena, names.items[chosen]);
    return chosen;
}

static struct place parameter_place(const struct trial *trial, const struct parameter *parameter) {
    return trial->image.module ? place_in(trial->image.module, parameter->symbol->span)
                               : place_of_file(program_source(&trial->program));
}

static void report_argument_count(struct job *job, const struct launch *launch, struct place kernel,
                                  uint32_t given) {
    const uint32_t count = launch->layout.count;
    report_usage(job, kernel, "'%s' takes %" PRIu32 " argument%s, but %" PRIu32 " %s given",
                 launch->kernel, count, count == 1 ? "" : "s", given, given == 1 ? "was" : "were");
    struct builder list = {.arena = job->arena};
    for (uint32_t i = 0; i < count; i++) {
        const struct parameter *parameter = &launch->layout.parameters[i];
        builder_printf(&list, "%s%s", i ? ", " : "",
                       parameter->is_aggregate
                           ? text_format(job->arena, "%" PRIu64 " bytes", parameter->size)
                           : type_name(parameter->type));
    }
    if (count > 0)
        report_note(job, NOWHERE, "give one --arg for each parameter, in order: %s",
                    builder_text(&list).data);
}

static bool pass_arguments(struct job *job, const struct plan *plan, struct place kernel,
                           struct trial *trial) {
    struct launch *launch = &trial->launch;
    if (launch->layout.size > MAX_PARAMETER_BYTES) {
        report_error(job, kernel, "limit",
                     "the parameters of '%s' take %" PRIu64 " bytes, but the limit is %d",
                     launch->kernel, launch->layout.size, MAX_PARAMETER_BYTES);
        return false;
    }
    if (launch->layout.count != plan->argument_count) {
        report_argument_count(job, launch, kernel, plan->argument_count);
        return false;
    }
    trial->parameters = arena_alloc(job->arena, launch->layout.size, 1);
    launch->parameters = trial->parameters;
    for (uint32_t i = 0; i < plan->argument_count; i++) {
        const struct parameter *parameter = &launch->layout.parameters[i];
        const struct argument *given = &plan->inputs.items[i].given;
        argument_pass(job, given, parameter, parameter_place(trial, parameter),
                      program_address_bytes(&trial->program),
                      trial->parameters + parameter->offset);
        if (given->kind == ARGUMENT_SHARED)
            VECTOR_PUSH(job->arena, &launch->shared_pointers,
                        (struct shared_pointer){given->label, i, (uint32_t)given->count});
    }
    return !job_failed(job);
}

static const struct symbol *kernel_symbol(const struct trial *trial) {
    return module_find(trial->image.module, text_of(trial->launch.kernel));
}

bool trial_prepare(struct job *job, const struct plan *plan, const struct trial *peer,
                   struct trial *trial) {
    struct launch *launch = &trial->launch;
    if (peer)
        memcpy(launch->block, peer->launch.block, sizeof launch->block);
    if (!program_dry_run(job, &trial->program, &trial->image))
        return false;
    const uint32_t chosen = choose_kernel(job, peer, trial);
    if (chosen == NO_INDEX)
        return false;
    if (!trial->image.module) {
        launch->layout = trial->program.bindable->kernels[chosen].layout;
        if (!options_get(job->options, OPTION_BLOCK))
            cubin_required_block(job->arena, trial->image.cubin, launch->kernel, launch->block);
        return pass_arguments(job, plan, place_of_file(program_source(&trial->program)), trial);
    }
    const struct symbol *symbol = kernel_symbol(trial);
    const struct place place = place_in(trial->image.module, symbol->span);
    if (!symbol_is_kernel(symbol)) {
        report_error(job, place, "duplicate", "'%s' names both this and a kernel", launch->kernel);
        return false;
    }
    check_reachable(job, trial->image.module, symbol);
    launch->layout = kernel_layout(job->arena, symbol->function);
    if (options_get(trial->program.passes, OPTION_LOWER))
        launch->shared_bytes = spill_launch_bytes(symbol->function, launch->shared_bytes);
    return !job_failed(job) && pass_arguments(job, plan, place, trial) &&
           geometry_default_block(job, launch, symbol->function) &&
           geometry_suits(job, launch, symbol->function);
}

bool trial_build(struct job *job, const struct plan *plan, struct trial *trial) {
    struct launch *launch = &trial->launch;
    for (uint32_t i = 0; i < plan->argument_count; i++) {
        const struct input *input = &plan->inputs.items[i];
        const struct parameter *parameter = &launch->layout.parameters[i];
        uint8_t *slot = trial->parameters + parameter->offset;
        if (input->given.kind == ARGUMENT_BUFFER)
            little_endian_store(slot, parameter->size, input->address);
        else if (input->given.kind == ARGUMENT_ALIAS)
            little_endian_store(slot, parameter->size,
                                plan->inputs.items[input->aliased].address + input->given.count);
        else
            plan_store_pointers(plan, input, slot);
    }
    uint64_t *bound = NEW_ARRAY(job->arena, uint64_t, plan->binding_count);
    for (uint32_t i = 0; i < plan->binding_count; i++)
        bound[i] = plan->inputs.items[plan->argument_count + i].address;
    const struct module *dry_run_module = trial->image.module;
    if (!program_build(job, &trial->program, bound, &trial->image))
        return false;
    if (trial->image.module != dry_run_module)
        launch->layout = kernel_layout(job->arena, kernel_symbol(trial)->function);
    return true;
}

static bool is_defined_global(const struct module *module, const struct symbol *symbol) {
    return symbol_space(symbol) == SPACE_GLOBAL && symbol->linkage != LINKAGE_EXTERN &&
           symbol->variable->size > 0 && type_class(symbol->variable->type) != CLASS_OPAQUE &&
           module_find(module, symbol->name) == symbol;
}

bool trial_has_side_effects(const struct trial *trial) {
    const struct module *module = trial->image.module;
    for (uint32_t i = 0; module && i < module->top.symbol_count; i++)
        if (is_defined_global(module, &module->top.symbols[i]))
            return true;
    return module && module_find(module, text_of("vprintf"));
}

void trial_observe(struct arena *arena, struct trial *trial, bool side_effects, bool coverage) {
    const struct module *module = trial->image.module;
    trial->launch.captures_output = side_effects;
    if (!module)
        return;
    for (uint32_t i = 0; side_effects && i < module->top.symbol_count; i++)
        if (is_defined_global(module, &module->top.symbols[i]))
            VECTOR_PUSH(arena, &trial->variables,
                        (struct watched_variable){.symbol = &module->top.symbols[i]});
    if (coverage)
        trial->launch.reached = NEW_ARRAY(arena, bool *, module->function_count);
    for (uint32_t i = 0; coverage && i < module->function_count; i++)
        trial->launch.reached[i] =
            NEW_ARRAY(arena, bool, module->functions[i]->body.statement_count);
}

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Every sample starts from the same buffers, and so does the launch after them. */
static bool time_on_gpu(struct job *job, const struct plan *plan, struct device_module *module,
                        struct trial *trial) {
    struct device *device = module->device;
    struct launch launch = trial->launch;
    launch.captures_output = false;
    const double end = clock_seconds() + (double)SAMPLING_SECONDS;
    double samples[MOST_SAMPLES];
    size_t count = 0;
    while (count < FEWEST_SAMPLES || (count < MOST_SAMPLES && clock_seconds() < end))
        if (!device->launch(job, module, &launch, &trial->output, &samples[count++]) ||
            !plan_restore(job, plan, device))
            return false;
    qsort(samples, count, sizeof *samples, compare_doubles);
    trial->microseconds = samples[count / 2];
    return true;
}

/* NULL after an error. */
static struct device_module *load_fresh(struct job *job, const struct plan *plan,
                                        struct device *device, struct trial *trial) {
    struct device_module *module = device->load(job, device, trial->image);
    if (!module || device->is_emulated || !options_get(job->options, OPTION_TIME))
        return module;
    if (!time_on_gpu(job, plan, module, trial))
        return NULL;
    /* Loading again resets the module's variables. */
    const struct device_image compiled = module->image;
    device->unload(module);
    return device->load(job, device, compiled);
}

static bool read_variables(struct job *job, struct device_module *module, struct trial *trial,
                           bool is_after) {
    struct device *device = module->device;
    const uint32_t earlier_errors = job->errors;
    for (uint32_t i = 0; i < trial->variables.count; i++) {
        struct watched_variable *variable = &trial->variables.items[i];
        const char *name = text_copy(job->arena, variable->symbol->name);
        uint64_t size = 0;
        if (!device->find_variable(job, module, name, &variable->address, &size))
            continue;
        char *bytes = arena_alloc_uninitialized(job->arena, size, 1);
        if (!device->read(job, device, variable->address, bytes, size))
            return false;
        *(is_after ? &variable->after : &variable->before) = (struct text){bytes, size};
    }
    return job->errors == earlier_errors;
}

bool trial_launch(struct job *job, const struct plan *plan, struct device *device,
                  struct trial *trial) {
    trial->output.arena = job->arena;
    struct device_module *module = load_fresh(job, plan, device, trial);
    if (!module || !read_variables(job, module, trial, false) ||
        !device->launch(job, module, &trial->launch, &trial->output,
                        device->is_emulated ? &trial->microseconds : NULL) ||
        !read_variables(job, module, trial, true))
        return false;
    trial->results = NEW_ARRAY(job->arena, char *, plan->inputs.count);
    for (uint32_t i = 0; i < plan->inputs.count; i++) {
        const struct input *input = &plan->inputs.items[i];
        if (!input->is_read_back)
            continue;
        trial->results[i] = arena_alloc_uninitialized(job->arena, input->contents.size, 1);
        if (!device->read(job, device, input->address, trial->results[i], input->contents.size))
            return false;
    }
    return true;
}

const char *trial_name(const struct trial *trial) {
    return program_source(&trial->program)->name;
}
