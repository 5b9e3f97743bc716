#include "binary/ptxas/ptxas.h"

#include "base/file.h"
#include "base/options/options.h"
#include "base/process.h"
#include "base/toolkit/toolkit.h"
#include "binary/ptxas/architecture.h"
#include "binary/ptxas/messages.h"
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
    assembler->nvlink = toolkit_nvlink(job, assembler->ptxas);
    if (assembler->nvlink)
        assembler->device_runtime =
            toolkit_device_runtime(job, assembler->ptxas, assembler->nvlink);
    if (!assembler->device_runtime) {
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

/* ptxas and nvlink take the same form of command. */
static bool run_tool(struct assembler *assembler, const char *program, command_line options,
                     const char *input, const char *output, struct outcome *outcome) {
    struct arena *arena = assembler->job->arena;
    command_line command = {0};
    VECTOR_PUSH(arena, &command, program);
    VECTOR_PUSH(arena, &command, text_format(arena, "-arch=%s", assembler->assembly->architecture));
    VECTOR_PUSH(arena, &command, "-o");
    VECTOR_PUSH(arena, &command, output);
    VECTOR_PUSH(arena, &command, input);
    for (uint32_t i = 0; i < options.count; i++)
        VECTOR_PUSH(arena, &command, options.items[i]);
    return workdir_run(assembler->workdir, command, outcome);
}

static bool accept_outcome(struct assembler *assembler, const char *tool, const char *program,
                           const char *output, struct outcome outcome) {
    struct job *job = assembler->job;
    messages_relay(job, assembler->module, tool, outcome.log.data);
    if (job_failed(job))
        return false;
    if (outcome.status != 0)
        report_unavailable(job, NOWHERE, "toolkit", "'%s' failed with exit status %d", program,
                           outcome.status);
    else if (access(output, R_OK) != 0)
        report_unavailable(job, NOWHERE, "toolkit", "'%s' wrote no cubin", program);
    return !job_failed(job);
}

static bool choose_stand_in(struct assembler *assembler) {
    const char *words[] = {assembler->ptxas, "--help"};
    struct assembly *assembly = assembler->assembly;
    struct outcome help;
    if (!workdir_run(assembler->workdir, (command_line){words, COUNT_OF(words), 0}, &help))
        return false;
    assembly->architecture =
        architecture_stand_in(assembler->job, assembler->module, assembly, help.log.data);
    return assembly->architecture != NULL;
}

/* A warning about an option of ours is of no use to the user. */
static struct text without_line(struct arena *arena, struct text log, const char *phrase) {
    struct builder kept = {.arena = arena};
    while (log.size) {
        const struct text line = text_split(&log, '\n');
        if (!memmem(line.data, line.size, phrase, strlen(phrase)))
            builder_printf(&kept, "%.*s\n", TEXT_ARGS(line));
    }
    return builder_text(&kept);
}

/* Tries, and tries again if ptxas objects: asking first what it knows would cost every run a second
 * process. */
static bool run_ptxas(struct assembler *assembler, const char *input, const char *output) {
    struct arena *arena = assembler->job->arena;
    bool turns_pic_off = assembler->assembly->needs_absolute_addresses, has_stand_in = false;
    if (turns_pic_off)
        VECTOR_PUSH(arena, &assembler->options, "-pic=false");
    struct outcome outcome;
    while (run_tool(assembler, assembler->ptxas, assembler->options, input, output, &outcome)) {
        if (turns_pic_off && strstr(outcome.log.data, "Unknown option 'pic'")) {
            /* A ptxas that lacks the option, such as 11.8, makes no such code anyway. */
            turns_pic_off = false;
            assembler->options.count--;
        } else if (!has_stand_in && strstr(outcome.log.data, "not defined for option 'gpu-name'")) {
            has_stand_in = true;
            if (!choose_stand_in(assembler))
                return false;
        } else {
            if (turns_pic_off)
                outcome.log = without_line(arena, outcome.log, "'--position-independent-code'");
            assembler->assembly->is_ptxas_too_old =
                strstr(outcome.log.data, "Unsupported .version") != NULL;
            return accept_outcome(assembler, "ptxas", assembler->ptxas, output, outcome);
        }
    }
    return false;
}

static bool run_nvlink(struct assembler *assembler, const char *input, const char *output) {
    const command_line libraries = {&assembler->device_runtime, 1, 0};
    struct outcome outcome;
    return run_tool(assembler, assembler->nvlink, libraries, input, output, &outcome) &&
           accept_outcome(assembler, "nvlink", assembler->nvlink, output, outcome);
}

static bool make_cubin(struct assembler *assembler, struct arena *scratch) {
    struct job *job = assembler->job;
    struct workdir *workdir = workdir_open(job, scratch);
    if (!workdir)
        return false;
    assembler->workdir = workdir;
    const bool links = assembler->assembly->linked;
    const char *input = workdir_path(workdir, "module.ptx");
    const char *assembled = workdir_path(workdir, "module.cubin");
    const char *result = links ? workdir_path(workdir, "linked.cubin") : assembled;
    return workdir_write(workdir, input, messages_input(scratch, assembler->module)) &&
           run_ptxas(assembler, input, assembled) &&
           (!links || run_nvlink(assembler, assembled, result)) &&
           file_read(job, job->arena, result, &assembler->assembly->cubin);
}

bool ptxas_assemble(struct job *job, const struct module *module, struct assembly *assembly) {
    struct assembler assembler = {.job = job, .module = module, .assembly = assembly};
    assembly->linked = false;
    assembly->architecture = architecture_wanted(job, module, assembly->device_sm);
    if (!assembly->architecture || !read_options(&assembler) || !find_tools(&assembler))
        return false;
    if (!assembly->is_only_checked &&
        !(assembler.module = workarounds_for_compiler(job, module, false)))
        return false;
    struct arena *scratch = arena_child(job->arena);
    const bool made = make_cubin(&assembler, scratch);
    arena_free(scratch);
    return made;
}
