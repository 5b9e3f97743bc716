#include "binary/ptxas/ptxas.h"

#include "base/file.h"
#include "base/options/options.h"
#include "base/process.h"
#include "base/toolkit/toolkit.h"
#include "isa/externs.h"
#include "passes/workarounds/faults.h"

#include <string.h>
#include <unistd.h>

struct assembler {
    struct job *job;
    const struct module *module;
    struct assembly *assembly;
    command_line options; /* of ptxas, beyond its files and the architecture */
    const char *ptxas, *nvlink, *device_runtime;
    struct workdir *workdir;
    struct outcome outcome; /* of the latest run */
};

static bool is_runtime_function(const struct symbol *symbol) {
    return symbol->kind == SYMBOL_FUNCTION && !symbol->function->is_defined &&
           extern_is_in_device_runtime(symbol->name);
}

static const struct symbol *runtime_use_in(const struct body *body) {
    for (uint32_t i = 0; i < body->operand_count; i++) {
        const struct symbol *symbol = operand_symbol(body, &body->operands[i]);
        if (symbol && is_runtime_function(symbol))
            return symbol;
    }
    for (uint32_t i = 0; i < body->reference_count; i++) {
        const struct reference *reference = &body->references[i];
        const struct body *owner = reference->local ? body : &body->module->top;
        if (reference->symbol != NO_INDEX &&
            is_runtime_function(&owner->symbols[reference->symbol]))
            return &owner->symbols[reference->symbol];
    }
    return NULL;
}

const struct symbol *ptxas_device_runtime_use(const struct module *module) {
    const struct symbol *use = runtime_use_in(&module->top);
    for (uint32_t i = 0; i < module->function_count && !use; i++)
        use = runtime_use_in(&module->functions[i]->body);
    return use;
}

/* ---- The command line ---- */

static bool has_option(command_line options, const char *short_name, const char *long_name) {
    for (uint32_t i = 0; i < options.count; i++) {
        const struct text name = {options.items[i], strcspn(options.items[i], "=")};
        if (text_is(name, short_name) || text_is(name, long_name))
            return true;
    }
    return false;
}

/* As with nvcc, one -Xptxas may hold several options: "-O1,-v". */
static void add_user_options(struct arena *arena, command_line *options, const char *list) {
    for (const char *comma = strstr(list, ",-"); comma; comma = strstr(list, ",-")) {
        VECTOR_PUSH(arena, options, text_copy(arena, (struct text){list, (size_t)(comma - list)}));
        list = comma + 1;
    }
    VECTOR_PUSH(arena, options, list);
}

static bool read_options(struct assembler *assembler) {
    struct job *job = assembler->job;
    const struct option_list given = options_all(job->options, OPTION_XPTXAS);
    for (uint32_t i = 0; i < given.count; i++)
        add_user_options(job->arena, &assembler->options, given.items[i].text);
    if (assembler->assembly->is_only_checked && given.count == 0)
        VECTOR_PUSH(job->arena, &assembler->options, "-O0");
    if (assembler->assembly->is_verbose)
        VECTOR_PUSH(job->arena, &assembler->options, "-v");
    if (has_option(assembler->options, "-arch", "--gpu-name") ||
        has_option(assembler->options, "-o", "--output-file")) {
        report_usage(job, NOWHERE, "-Xptxas cannot set the architecture or the output file");
        report_note(job, NOWHERE, "use ptxfix's own --arch and -o");
        return false;
    }
    return true;
}

static bool find_tools(struct assembler *assembler) {
    struct job *job = assembler->job;
    assembler->ptxas = toolkit_ptxas(job);
    if (!assembler->ptxas)
        return false;
    const struct symbol *use = ptxas_device_runtime_use(assembler->module);
    /* With -Xptxas -c, linking is left to the user. */
    if (!use || has_option(assembler->options, "-c", "--compile-only"))
        return true;
    if (!toolkit_linker(job, assembler->ptxas, &assembler->nvlink, &assembler->device_runtime)) {
        report_note(job, place_in(assembler->module, use->span),
                    "'%.*s' must be linked from the device runtime: set CUDA_HOME to a toolkit "
                    "that has nvlink and libcudadevrt.a",
                    TEXT_ARGS(use->name));
        return false;
    }
    assembler->assembly->linked = true;
    VECTOR_PUSH(job->arena, &assembler->options, "-c");
    return true;
}

/* ---- Running the tools ---- */

/* Seconds of processor time, since ptxas loops for ever on some legal code. The limit is many times
 * what a slow kernel needs: 330 kB of f64 divisions take 30 s, or 10 s under -O0. */
static uint32_t time_limit(const struct module *module) {
    return 10 + module->source->size / 1000;
}

/* ptxas and nvlink take the same form of command. */
static bool run_tool(struct assembler *assembler, const char *program, command_line options,
                     const char *input, const char *output) {
    struct arena *arena = assembler->job->arena;
    const struct assembly *assembly = assembler->assembly;
    const char *const start[] = {program, text_format(arena, "-arch=%s", assembly->architecture),
                                 "-o", output, input};
    command_line command = {0};
    for (size_t i = 0; i < COUNT_OF(start) + options.count; i++)
        VECTOR_PUSH(arena, &command,
                    i < COUNT_OF(start) ? start[i] : options.items[i - COUNT_OF(start)]);
    const bool has_limit = assembly->is_only_checked || assembly->is_trial;
    return workdir_run(assembler->workdir, command, has_limit ? time_limit(assembler->module) : 0,
                       &assembler->outcome);
}

static bool accept_outcome(struct assembler *assembler, const char *tool, const char *program,
                           const char *output) {
    struct job *job = assembler->job;
    messages_relay(job, assembler->module, tool, assembler->outcome.log.data);
    if (job_failed(job))
        return false;
    if (assembler->outcome.status != 0)
        report_unavailable(job, NOWHERE, "toolkit", "'%s' failed with exit status %d", program,
                           assembler->outcome.status);
    else if (access(output, R_OK) != 0)
        report_unavailable(job, NOWHERE, "toolkit", "'%s' wrote no cubin", program);
    return !job_failed(job);
}

/* A template wants addresses in the instructions. From sm_100 on they have to be in data instead:
 * see template/extract.c. */
static const char *pic_option(const struct assembly *assembly) {
    return target_named(text_of(assembly->architecture)).sm < 100 ? "-pic=false" : "-pic=true";
}

/* Tries, and tries again if ptxas objects: asking first what it knows would cost every run a second
 * process. */
static bool run_ptxas(struct assembler *assembler, const char *input, const char *output) {
    struct job *job = assembler->job;
    struct assembly *assembly = assembler->assembly;
    bool sets_pic = assembly->is_template, has_stand_in = false;
    while (assembly->architecture) {
        if (sets_pic)
            VECTOR_PUSH(job->arena, &assembler->options, pic_option(assembly));
        if (!run_tool(assembler, assembler->ptxas, assembler->options, input, output))
            return false;
        assembler->options.count -= sets_pic;
        const char *log = assembler->outcome.log.data;
        if (sets_pic && strstr(log, "Unknown option 'pic'")) {
            sets_pic = false; /* such a ptxas, as 11.8, makes no position-independent code */
        } else if (!has_stand_in && strstr(log, "not defined for option 'gpu-name'")) {
            has_stand_in = true;
            assembly->architecture = architecture_stand_in(
                job, assembler->module, assembly, process_ask(job, assembler->ptxas, "--help"));
        } else {
            assembly->log = assembler->outcome.log;
            return accept_outcome(assembler, "ptxas", assembler->ptxas, output);
        }
    }
    return false;
}

static bool make_cubin(struct assembler *assembler) {
    struct job *job = assembler->job;
    struct workdir *workdir = assembler->workdir;
    const char *input = workdir_path(workdir, "module.ptx");
    const char *cubin = workdir_path(workdir, "module.cubin");
    const struct text text = messages_input(job->arena, assembler->module);
    if (!file_write(job, input, &text, 1) || !run_ptxas(assembler, input, cubin))
        return false;
    if (assembler->assembly->linked) {
        const command_line libraries = {&assembler->device_runtime, 1, 0};
        input = cubin;
        cubin = workdir_path(workdir, "linked.cubin");
        if (!run_tool(assembler, assembler->nvlink, libraries, input, cubin) ||
            !accept_outcome(assembler, "nvlink", assembler->nvlink, cubin))
            return false;
    }
    return file_read(job, job->arena, cubin, &assembler->assembly->cubin);
}

static bool assemble(struct assembler *assembler) {
    struct job *job = assembler->job;
    struct assembly *assembly = assembler->assembly;
    assembly->linked = false;
    assembly->architecture = architecture_wanted(job, assembler->module, assembly->device_sm);
    if (!assembly->architecture || !read_options(assembler) || !find_tools(assembler))
        return false;
    if (!assembly->is_only_checked && !assembly->is_verbatim &&
        !(assembler->module = workarounds_for_compiler(job, assembler->module, false)))
        return false;
    struct arena *scratch = arena_child(job->arena);
    assembler->workdir = workdir_open(job, scratch);
    const bool made = assembler->workdir && make_cubin(assembler);
    arena_free(scratch);
    return made;
}

bool ptxas_assemble(struct job *job, const struct module *module, struct assembly *assembly) {
    return assemble(&(struct assembler){.job = job, .module = module, .assembly = assembly});
}

struct ptxas_verdict ptxas_confirm(struct job *job, const struct module *module) {
    struct job quiet = {.arena = job->arena, .options = job->options, .signals = job->signals};
    struct assembly assembly = {.is_only_checked = true};
    struct assembler assembler = {.job = &quiet, .module = module, .assembly = &assembly};
    if (assemble(&assembler))
        return (struct ptxas_verdict){0};
    const char *log = assembler.outcome.log.data, *doubt = NULL;
    if (assembler.outcome.is_out_of_time)
        doubt = text_format(job->arena,
                            "ptxas did not finish within %u seconds of processor time, and may "
                            "loop for ever on this code",
                            (unsigned)time_limit(module));
    else if (!assembly.architecture)
        doubt = "this ptxas does not know the GPU";
    else if (quiet.status != PTXFIX_REFUSED)
        doubt = "ptxas or nvlink could not be run to its end";
    else if (log && strstr(log, "Unsupported .version"))
        doubt = "this ptxas is too old for its .version";
    return (struct ptxas_verdict){doubt == NULL, doubt};
}
