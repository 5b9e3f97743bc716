#include "api/run/trial.h"

#include "api/run/element.h"
#include "api/run/geometry.h"
#include "checks/checks.h"

#include <inttypes.h>

enum { MOST_KERNELS_LISTED = 8 };

static text_vector kernel_names(struct job *job, const struct trial *trial) {
    const struct module *module = trial->launch.module;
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
        struct nearest nearest = {.wanted = text_of(wanted)};
        for (uint32_t i = 0; i < names.count; i++)
            nearest_offer(&nearest, names.items[i]);
        report_error(job, file, "unknown-name", "there is no kernel named '%s'", wanted);
        report_nearest(job, &nearest);
    } else {
        report_usage(job, file, "there are %" PRIu32 " kernels: choose one with --kernel",
                     names.count);
    }
    struct builder list = {.arena = job->arena};
    for (uint32_t i = 0; i < names.count && i < MOST_KERNELS_LISTED; i++)
        builder_printf(&list, "%s'%.*s'", i ? ", " : "", TEXT_ARGS(names.items[i]));
    report_note(job, NOWHERE, "the kernels are: %s%s", builder_text(&list).data,
                names.count > MOST_KERNELS_LISTED ? ", and more that `ptxfix info` lists" : "");
}

/* Its position among the program's kernels, or NO_INDEX. */
static uint32_t choose_kernel(struct job *job, const struct trial *peer, struct trial *trial) {
    const struct option *option = options_get(job->options, OPTION_KERNEL);
    const char *named = option ? option->text : NULL;
    const char *wanted = peer ? peer->launch.kernel : named;
    const text_vector names = kernel_names(job, trial);
    uint32_t chosen = names.count == 1 && (peer || !wanted) ? 0 : NO_INDEX;
    for (uint32_t i = 0; wanted && i < names.count; i++)
        if (text_is(names.items[i], wanted))
            chosen = i;
    if (chosen == NO_INDEX)
        report_no_kernel(job, place_of_file(program_source(&trial->program)), names, wanted);
    else
        trial->launch.kernel = text_copy(job->arena, names.items[chosen]);
    return chosen;
}

static struct place parameter_place(const struct trial *trial, const struct parameter *parameter) {
    return parameter->symbol ? place_in(trial->launch.module, parameter->symbol->span)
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
    const uint32_t address_bytes = launch->module ? launch->module->header.address_size / 8 : 8;
    trial->parameters = arena_alloc(job->arena, launch->layout.size, 1);
    launch->parameters = trial->parameters;
    for (uint32_t i = 0; i < plan->argument_count; i++) {
        const struct parameter *parameter = &launch->layout.parameters[i];
        argument_pass(job, &plan->inputs[i], parameter, parameter_place(trial, parameter),
                      address_bytes, trial->parameters + parameter->offset);
    }
    return !job_failed(job);
}

static const struct symbol *kernel_symbol(const struct launch *launch) {
    return module_find(launch->module, text_of(launch->kernel));
}

bool trial_prepare(struct job *job, const struct plan *plan, const struct trial *peer,
                   struct trial *trial) {
    struct launch *launch = &trial->launch;
    if (!program_dry_run(job, &trial->program, launch))
        return false;
    const uint32_t chosen = choose_kernel(job, peer, trial);
    if (chosen == NO_INDEX)
        return false;
    if (!launch->module) {
        launch->layout = trial->program.bindable->kernels[chosen].layout;
        return pass_arguments(job, plan, place_of_file(program_source(&trial->program)), trial);
    }
    const struct symbol *symbol = kernel_symbol(launch);
    const struct place place = place_in(launch->module, symbol->span);
    if (symbol->kind != SYMBOL_FUNCTION || !symbol->function->is_kernel) {
        report_error(job, place, "duplicate", "'%s' names both this and a kernel", launch->kernel);
        return false;
    }
    check_reachable(job, launch->module, symbol);
    launch->layout = kernel_layout(job->arena, symbol->function);
    return !job_failed(job) && pass_arguments(job, plan, place, trial) && geometry_suits(job, launch, symbol->function);
}

static bool pass_address(struct job *job, struct trial *trial, uint32_t argument) {
    const struct parameter *parameter = &trial->launch.layout.parameters[argument];
    const uint64_t address = trial->addresses[argument];
    const bool is_narrow = parameter->size < sizeof address;
    if (is_narrow && address > UINT32_MAX) {
        report_unavailable(job, parameter_place(trial, parameter), "device",
                           "this device's addresses do not fit 32 bits");
        report_note(job, NOWHERE, "compile the kernel for '.address_size 64'");
        return false;
    }
    element_store(is_narrow ? TYPE_U32 : TYPE_U64, trial->parameters + parameter->offset, 0,
                  address);
    return true;
}

bool trial_launch(struct job *job, const struct plan *plan, const struct text *contents,
                  struct device *device, struct trial *trial, struct builder *output) {
    struct launch *launch = &trial->launch;
    trial->addresses = NEW_ARRAY(job->arena, uint64_t, plan->input_count);
    for (uint32_t i = 0; i < plan->input_count; i++) {
        const bool is_argument = i < plan->argument_count;
        if (is_argument ? plan->inputs[i].kind != ARGUMENT_BUFFER
                        : !trial->program.binds[i - plan->argument_count])
            continue;
        if (!device->allocate(device, plan->inputs[i].label, contents[i], &trial->addresses[i]) ||
            (is_argument && !pass_address(job, trial, i)))
            return false;
    }
    const struct module *dry_run_module = launch->module;
    if (!program_build(job, &trial->program, trial->addresses + plan->argument_count, launch))
        return false;
    if (launch->module != dry_run_module)
        launch->layout = kernel_layout(job->arena, kernel_symbol(launch)->function);
    return device->launch(device, launch, output,
                          options_get(job->options, OPTION_TIME) ? &trial->microseconds : NULL);
}
