/* Launches that could only fail: a geometry that is not allowed, or an address that a child grid
 * cannot use. */
#include "isa/limits.h"
#include "passes/calls/entry_calls/plan.h"

#include <inttypes.h>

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

struct child_launch launch_read_geometry(const struct entry_plan *plan) {
    struct job *job = plan->job;
    const struct option *shared = options_get(job->options, OPTION_CHILD_SHARED_BYTES);
    struct child_launch geometry = {.shared_bytes = shared ? shared->numbers[0] : 0};
    read_dimensions(job, OPTION_CHILD_GRID, max_grid_size, geometry.grid);
    read_dimensions(job, OPTION_CHILD_BLOCK, max_block_size, geometry.block);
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

void launch_check_arguments(struct entry_plan *plan) {
    for (uint32_t i = 0; i < plan->calls.count; i++)
        for (uint32_t j = 0; j < plan->calls.items[i].call.argument_count; j++)
            check_argument(plan, &plan->calls.items[i], &plan->calls.items[i].call.arguments[j]);
}
