/* The stub that launches a kernel through the device runtime, as nvcc's <<<>>> does. */
#include "ir/layout.h"
#include "passes/calls/entry_calls/plan.h"

#include <inttypes.h>

#define ARGUMENT_PREFIX "%argument"

enum runtime_function { GET_BUFFER, LAUNCH, RUNTIME_FUNCTION_COUNT };

static const struct {
    const char *name, *old_name; /* from CUDA 12 on, and before */
    const char *result, *parameters;
    uint32_t parameter_count;
} runtime[RUNTIME_FUNCTION_COUNT] = {
    [GET_BUFFER] = {"__cudaCDP2GetParameterBufferV2", "cudaGetParameterBufferV2",
                    ".param .b64 buffer",
                    "\t.param .b64 kernel,\n\t.param .align 4 .b8 grid[12],\n"
                    "\t.param .align 4 .b8 block[12],\n\t.param .b32 shared_bytes",
                    4},
    [LAUNCH] = {"__cudaCDP2LaunchDeviceV2", "cudaLaunchDeviceV2", ".param .b32 status",
                "\t.param .b64 buffer,\n\t.param .b64 stream", 2},
};

struct launcher {
    struct entry_plan *plan;
    struct child_launch geometry;
    const char *names[RUNTIME_FUNCTION_COUNT];
    bool declared;
};

/* The two generations of the runtime do not mix, so a module that uses the old one keeps it. */
static void choose_runtime(struct launcher *launcher) {
    const struct module *module = launcher->plan->module;
    bool old = false;
    for (size_t i = 0; i < RUNTIME_FUNCTION_COUNT; i++)
        old |= module_find(module, text_of(runtime[i].old_name)) != NULL;
    for (size_t i = 0; i < RUNTIME_FUNCTION_COUNT; i++) {
        launcher->names[i] = old ? runtime[i].old_name : runtime[i].name;
        const struct symbol *symbol = module_find(module, text_of(launcher->names[i]));
        if (!symbol || (symbol->kind == SYMBOL_FUNCTION && symbol->function->result_count == 1 &&
                        symbol->function->parameter_count == runtime[i].parameter_count))
            continue;
        report_error(launcher->plan->job, place_in(module, symbol->span), "entry-launch",
                     "a launch needs the device runtime's '%s', and this is something else",
                     launcher->names[i]);
        report_note(launcher->plan->job, NOWHERE, "give it another name with '--rename %s=NEW'",
                    launcher->names[i]);
    }
}

/* Stubs are inserted in the order of the file, so the first one's declarations serve them all. */
static void declare_runtime(struct launcher *launcher, struct builder *out, uint32_t offset) {
    for (size_t i = 0; i < RUNTIME_FUNCTION_COUNT && !launcher->declared; i++) {
        const char *name = launcher->names[i];
        const struct symbol *symbol = module_find(launcher->plan->module, text_of(name));
        if (symbol && symbol->first_declared < offset)
            continue;
        const char *linkage = linkage_name(symbol ? symbol->linkage : LINKAGE_EXTERN);
        builder_printf(out, "\n\n%s%s.func (%s) %s(\n%s\n);", linkage, *linkage ? " " : "",
                       runtime[i].result, name, runtime[i].parameters);
    }
    launcher->declared = true;
}

static void write_dimensions(struct builder *out, const char *name, const uint64_t sizes[3]) {
    builder_printf(out, "\t.param .align 4 .b8 %s[12];\n", name);
    for (uint32_t i = 0; i < 3; i++)
        builder_printf(out, "\tst.param.b32 [%s+%" PRIu32 "], %" PRIu64 ";\n", name, 4 * i,
                       sizes[i]);
}

static void write_get_buffer(const struct launcher *launcher, struct builder *out,
                             const char *child) {
    builder_printf(out, "\tmov.u64 %%word, %s;\n", child);
    write_dimensions(out, "%grid", launcher->geometry.grid);
    write_dimensions(out, "%block", launcher->geometry.block);
    builder_printf(out,
                   "\tcall (%%buffer), %s, (%%word, %%grid, %%block, %" PRIu64 ");\n"
                   "\tsetp.eq.u64 %%failed, %%buffer, 0;\n"
                   "\t@%%failed trap;\n",
                   launcher->names[GET_BUFFER], launcher->geometry.shared_bytes);
}

static void write_arguments(struct builder *out, const struct layout *layout) {
    for (uint32_t i = 0; i < layout->count; i++) {
        const struct parameter *parameter = &layout->parameters[i];
        for (uint64_t at = 0; at < parameter->size;) {
            const uint32_t width = arguments_copy_width(parameter->size - at, parameter->alignment);
            builder_printf(out, "\tld.param.b%" PRIu32 " %%word, [%s%" PRIu32 "+%" PRIu64 "];\n",
                           8 * width, ARGUMENT_PREFIX, i, at);
            builder_printf(out, "\tst.b%" PRIu32 " [%%buffer+%" PRIu64 "], %%word;\n", 8 * width,
                           parameter->offset + at);
            at += width;
        }
    }
}

/* The offsets of an over-aligned kernel depend on a GPU that the text does not name. A twin that
 * asks for less alignment has the same ones everywhere. */
static const char *choose_child(struct entry_plan *plan, const struct function *kernel) {
    const struct layout layout = kernel_layout(plan->job->arena, kernel);
    return layout_over_aligned(&layout) ? copy_as_portable_kernel(plan, kernel)
                                        : text_copy(plan->job->arena, kernel->name);
}

static void insert_stub(struct launcher *launcher, const struct function *kernel) {
    struct entry_plan *plan = launcher->plan;
    const uint32_t at = plan_declaration(kernel)->span.end;
    const struct layout layout = kernel_layout_portable(plan->job->arena, kernel);
    struct builder out = {.arena = plan->job->arena};
    declare_runtime(launcher, &out, at);
    builder_printf(&out,
                   "\n\n%s\n{\n"
                   "\t.reg .pred %%failed;\n"
                   "\t.reg .b32 %%status;\n"
                   "\t.reg .b64 %%buffer, %%word;\n",
                   stand_in_header(plan, kernel, ARGUMENT_PREFIX));
    write_get_buffer(launcher, &out, choose_child(plan, kernel));
    write_arguments(&out, &layout);
    builder_printf(&out,
                   "\tcall (%%status), %s, (%%buffer, 0);\n"
                   "\tsetp.ne.u32 %%failed, %%status, 0;\n"
                   "\t@%%failed trap;\n"
                   "\tret;\n}",
                   launcher->names[LAUNCH]);
    edit_replace(plan->editor, (struct span){at, at}, "%s", builder_text(&out).data);
}

static void warn_of_launch(const struct launcher *launcher, const struct entry_call *entry) {
    const struct entry_plan *plan = launcher->plan;
    const uint64_t *grid = launcher->geometry.grid;
    const uint64_t *block = launcher->geometry.block;
    report_warning(plan->job, place_in(plan->module, entry->statement->span), "async-launch",
                   "'%.*s' now runs asynchronously, as a child grid, once for each calling thread",
                   TEXT_ARGS(entry->call.callee->name));
    report_note(
        plan->job, NOWHERE,
        "each child has a grid of %" PRIu64 ",%" PRIu64 ",%" PRIu64 " and blocks of %" PRIu64
        ",%" PRIu64 ",%" PRIu64 "; '%.*s' does not wait for it, and may not see what it writes",
        grid[0], grid[1], grid[2], block[0], block[1], block[2], TEXT_ARGS(entry->caller->name));
}

void launch_insert_stubs(struct entry_plan *plan) {
    struct launcher launcher = {.plan = plan, .geometry = launch_read_geometry(plan)};
    choose_runtime(&launcher);
    launch_check_arguments(plan);
    if (job_failed(plan->job))
        return;
    for (uint32_t i = 0; i < plan->module->function_count; i++)
        if (plan->functions[i].first_caller)
            insert_stub(&launcher, plan->module->functions[i]);
    for (uint32_t i = 0; i < plan->calls.count; i++)
        warn_of_launch(&launcher, &plan->calls.items[i]);
}
