/* A kernel's .maxntid, .reqntid, .maxnreg and the like. */
#include "analysis/names.h"
#include "checks/checks.h"
#include "isa/limits.h"

struct checked_kernel {
    struct job *job;
    const struct module *module;
    const struct function *function;
    uint32_t sm; /* of the GPU that ptxas would compile for */
};

static bool report_conflict(const struct checked_kernel *kernel, const char *name,
                            const char *other) {
    const struct directive *directive = function_directive(kernel->function, name);
    if (!directive || !function_directive(kernel->function, other))
        return false;
    report_error(kernel->job, place_in(kernel->module, directive->span), "launch-bounds",
                 "'%.*s' has both %s and %s, which ptxas refuses",
                 TEXT_ARGS(kernel->function->name), name, other);
    return true;
}

/* ptxas ignores bounds that ask for more blocks or warps than a multiprocessor holds. */
static void check_residency(const struct checked_kernel *kernel, const struct directive *size,
                            const struct directive *blocks, const struct renaming **fixes) {
    struct job *job = kernel->job;
    const struct gpu_limits *gpu = gpu_limits(kernel->sm);
    uint64_t threads = directive_thread_count(size);
    const bool is_too_large = threads > gpu->resident_threads;
    if (threads == 0 || (threads > MAX_BLOCK_THREADS && text_is(size->name, ".reqntid")))
        return; /* each is an error of its own */
    uint32_t most = gpu->resident_threads / 32 / (uint32_t)((threads + 31) / 32);
    most = most < gpu->resident_blocks ? most : gpu->resident_blocks;
    if (!is_too_large && (!blocks || blocks->values[0] <= most))
        return;
    const struct directive *ignored = is_too_large ? size : blocks;
    report_warning(job, place_in(kernel->module, ignored->span), "launch-bounds",
                   "ptxas ignores this %.*s: a multiprocessor of sm_%u holds at most %u threads, "
                   "in %u blocks",
                   TEXT_ARGS(ignored->name), kernel->sm, gpu->resident_threads,
                   gpu->resident_blocks);
    const char *value = text_format(
        job->arena, "%s=%u,%u",
        name_after_fixing(job->arena, kernel->module, fixes, kernel->function->name),
        threads < MAX_BLOCK_THREADS ? (unsigned)threads : MAX_BLOCK_THREADS, most ? most : 1);
    repairs_offer(job, OPTION_LAUNCH_BOUNDS, value, "--launch-bounds %s fits", value);
}

static void check_block_size(const struct checked_kernel *kernel, const struct renaming **fixes) {
    struct job *job = kernel->job;
    const struct function *function = kernel->function;
    const struct directive *most = function_directive(function, ".maxntid");
    const struct directive *required = function_directive(function, ".reqntid");
    const struct directive *blocks = function_directive(function, ".minnctapersm");
    if (report_conflict(kernel, ".maxntid", ".reqntid")) {
        uint64_t threads = directive_thread_count(required);
        if (threads == 0 || threads > directive_thread_count(most) || threads > MAX_BLOCK_THREADS) {
            report_note(job, NOWHERE, "they disagree; remove the one that is wrong");
            return;
        }
        const char *name = name_after_fixing(job->arena, kernel->module, fixes, function->name);
        const char *value = text_format(job->arena, "%s=%u", name, (unsigned)threads);
        repairs_offer(job, OPTION_LAUNCH_BOUNDS, value,
                      "--launch-bounds with %u threads keeps only the stricter .reqntid",
                      (unsigned)threads);
    } else if (most || required) {
        check_residency(kernel, most ? most : required, blocks, fixes);
    } else if (blocks) {
        report_warning(job, place_in(kernel->module, blocks->span), "launch-bounds",
                       "ptxas ignores .minnctapersm when the size of a block is not given");
        report_note(job, NOWHERE, "give it with --launch-bounds %.*s=THREADS",
                    TEXT_ARGS(function->name));
    }
}

static void check_directive(const struct checked_kernel *kernel,
                            const struct directive *directive) {
    struct job *job = kernel->job;
    struct place place = place_in(kernel->module, directive->span);
    bool is_size = text_is(directive->name, ".maxntid") || text_is(directive->name, ".reqntid");
    bool is_registers = text_is(directive->name, ".maxnreg");
    if (!is_size && !is_registers && !text_is(directive->name, ".minnctapersm"))
        return;
    if (!kernel->function->is_kernel) {
        report_error(job, place, "launch-bounds", "only a kernel can have %.*s",
                     TEXT_ARGS(directive->name));
        report_note(job, NOWHERE, "move it to the kernels that call '%.*s'",
                    TEXT_ARGS(kernel->function->name));
    } else if (is_size && directive_thread_count(directive) == 0) {
        report_error(job, place, "launch-bounds", "a block cannot have 0 threads");
        report_note(job, NOWHERE, "a dimension that is not used is 1");
    } else if (!is_size && directive->values[0] == 0) {
        report_error(job, place, "launch-bounds", "%.*s cannot be 0", TEXT_ARGS(directive->name));
    } else if (is_registers && directive->values[0] < gpu_limits(kernel->sm)->least_registers) {
        report_warning(job, place, "launch-bounds", "for sm_%u, ptxas raises this .maxnreg to %u",
                       kernel->sm, gpu_limits(kernel->sm)->least_registers);
    } else if (is_registers && directive->values[0] > MAX_THREAD_REGISTERS) {
        report_warning(job, place, "launch-bounds", "ptxas ignores a .maxnreg above %d",
                       MAX_THREAD_REGISTERS);
        report_note(job, NOWHERE, "set another with --max-registers %.*s=N",
                    TEXT_ARGS(kernel->function->name));
    }
}

void check_launch_bounds(struct job *job, const struct module *module) {
    const struct renaming *fixes = NULL;
    const struct option *gpu = options_get(job->options, OPTION_ARCH);
    gpu = gpu ? gpu : options_get(job->options, OPTION_TARGET);
    const uint32_t sm = gpu ? target_named(text_of(gpu->text)).sm : module->header.sm;
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct checked_kernel kernel = {job, module, module->functions[i], sm};
        for (uint32_t j = 0; j < kernel.function->directive_count; j++)
            check_directive(&kernel, &kernel.function->directives[j]);
        if (!kernel.function->is_kernel)
            continue;
        check_block_size(&kernel, &fixes);
        if (report_conflict(&kernel, ".maxclusterrank", ".reqnctapercluster"))
            report_note(job, NOWHERE, "remove one of them");
    }
}
