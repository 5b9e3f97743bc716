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

struct child_launch {
    uint64_t grid[3], block[3], shared_bytes;
};

struct launcher {
    struct entry_plan *plan;
    struct child_launch geometry;
    const char *names[RUNTIME_FUNCTION_COUNT];
    bool declared;
};

/* ---- Launches that could only fail ---- */

static void read_dimensions(struct job *job, enum option_id id, const uint32_t limits[3],
                            uint64_t sizes[3]) {
    const struct option *option = options_get(job->options, id);
    for (size_t i = 0; i < 3; i++) {
        sizes[i] = option ? option->numbers[i] : 1;
        if (sizes[i] > limits[i])
            report_usage(job, NOWHERE, "--%s: %c is %" PRIu64 ", and the most is %" PRIu32,
                         option_name(id), "XYZ"[i], sizes[i], limits[i]);
    }
}

/* The directive of the kernel that forbids such a block, or NULL. */
static const struct directive *forbidding_directive(const struct function *kernel,
                                                    const uint64_t block[3]) {
    const struct directive *exact = function_directive(kernel, ".reqntid");
    for (uint32_t axis = 0; exact && axis < 3; axis++)
        if (directive_size(exact, axis) != block[axis])
            return exact;
    const struct directive *most = function_directive(kernel, ".maxntid");
    if (most && block[0] * block[1] * block[2] > directive_thread_count(most))
        return most;
    return NULL;
}

/* Reports a geometry that no GPU, or no kernel that is called, can take. */
static struct child_launch read_geometry(const struct entry_plan *plan) {
    struct job *job = plan->job;
    const struct option *shared = options_get(job->options, OPTION_CHILD_SHARED_BYTES);
    struct child_launch geometry = {.shared_bytes = shared ? shared->numbers[0] : 0};
    read_dimensions(job, OPTION_CHILD_GRID, limits_grid_size, geometry.grid);
    read_dimensions(job, OPTION_CHILD_BLOCK, limits_block_size, geometry.block);
    const uint64_t *block = geometry.block;
    if (!job_failed(job) && block[0] * block[1] * block[2] > MAX_BLOCK_THREADS)
        report_usage(job, NOWHERE, "--child-block: a block has at most %d threads",
                     MAX_BLOCK_THREADS);
    if (job_failed(job))
        return geometry;
    for (uint32_t i = 0; i < plan->module->function_count; i++) {
        const struct function *kernel = plan->module->functions[i];
        const struct directive *directive =
            plan->functions[i].first_caller ? forbidding_directive(kernel, block) : NULL;
        if (!directive)
            continue;
        report_error(job, place_in(plan->module, directive->span), "entry-launch",
                     "kernel '%.*s' does not allow blocks of %" PRIu64 ",%" PRIu64 ",%" PRIu64,
                     TEXT_ARGS(kernel->name), block[0], block[1], block[2]);
        report_note(job, NOWHERE, "choose a size that it allows with --child-block");
    }
    return geometry;
}

/* Names the space if the address is certainly shared or local. One that is only possibly shared is
 * allowed, unless --shared may have just made it so. */
static const char *private_space(const struct job *job, uint64_t facts) {
    const uint64_t shared = ADDRESS_SHARED | ADDRESS_GENERIC_SHARED;
    const uint64_t local = ADDRESS_LOCAL | ADDRESS_GENERIC_LOCAL;
    const uint64_t kinds = facts & ADDRESS_KINDS & ~(uint64_t)ADDRESS_MIXED;
    if (kinds && !(kinds & ~(shared | local)))
        return !(kinds & local) ? "shared" : kinds & shared ? "shared or local" : "local";
    const bool moved =
        options_get(job->options, OPTION_SHARED) || options_get(job->options, OPTION_SHARED_ALL);
    return moved && (kinds & ADDRESS_GENERIC_SHARED) ? "possibly shared" : NULL;
}

static void check_argument(struct entry_plan *plan, const struct entry_call *entry,
                           const struct operand *argument) {
    struct job *job = plan->job;
    const struct flow *flow = plan_flow(plan);
    const index_vector nodes = flow_argument(job->arena, flow, entry->caller, argument);
    for (uint32_t i = 0; i < nodes.count; i++) {
        const char *space = private_space(job, graph_node(&flow->graph, nodes.items[i])->facts);
        if (!space)
            continue;
        const struct trail trail = graph_trail(&flow->graph, nodes.items[i]);
        report_error(job, place_in(plan->module, entry->statement->span), "entry-launch",
                     "cannot launch kernel '%.*s' with a %s address: a child grid cannot reach it",
                     TEXT_ARGS(entry->call.callee->name), space);
        report_note(job, place_in(plan->module, operand_span(argument)), "it is passed here");
        flow_note_trail(job, plan->module, &trail);
        report_note(job, NOWHERE,
                    "pass the data in global memory, or keep the call in its thread with "
                    "'--entry-calls clone'");
        return;
    }
}

/* ---- The stub ---- */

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
                   arguments_stand_in_header(plan, kernel, ARGUMENT_PREFIX));
    /* The offsets of an over-aligned kernel depend on a GPU that the text does not name. A twin
     * that asks for less alignment has the same ones everywhere. */
    const struct layout own = kernel_layout(out.arena, kernel);
    builder_printf(&out, "\tmov.u64 %%word, %s;\n",
                   layout_over_aligned(&own) ? copy_as_portable_kernel(plan, kernel)
                                             : text_copy(out.arena, kernel->name));
    write_dimensions(&out, "%grid", launcher->geometry.grid);
    write_dimensions(&out, "%block", launcher->geometry.block);
    builder_printf(&out,
                   "\tcall (%%buffer), %s, (%%word, %%grid, %%block, %" PRIu64 ");\n"
                   "\tsetp.eq.u64 %%failed, %%buffer, 0;\n"
                   "\t@%%failed trap;",
                   launcher->names[GET_BUFFER], launcher->geometry.shared_bytes);
    for (uint32_t i = 0; i < layout.count; i++) {
        const struct parameter *each = &layout.parameters[i];
        const char *from = text_format(out.arena, "%s%u", ARGUMENT_PREFIX, i);
        arguments_copy(&out, (struct parameter_copy){"\n\t", "%word", from, "st", "%buffer",
                                                     each->offset, each->size, each->alignment});
    }
    builder_printf(&out,
                   "\n\tcall (%%status), %s, (%%buffer, 0);\n"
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
    struct launcher launcher = {.plan = plan, .geometry = read_geometry(plan)};
    choose_runtime(&launcher);
    for (uint32_t i = 0; i < plan->calls.count; i++)
        for (uint32_t j = 0; j < plan->calls.items[i].call.argument_count; j++)
            check_argument(plan, &plan->calls.items[i], &plan->calls.items[i].call.arguments[j]);
    if (job_failed(plan->job))
        return;
    for (uint32_t i = 0; i < plan->module->function_count; i++)
        if (plan->functions[i].first_caller)
            insert_stub(&launcher, plan->module->functions[i]);
    for (uint32_t i = 0; i < plan->calls.count; i++)
        warn_of_launch(&launcher, &plan->calls.items[i]);
}
