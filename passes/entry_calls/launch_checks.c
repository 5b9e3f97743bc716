/* Launches that could only fail: a geometry that is not allowed, or an address that a child grid
 * cannot use. */
#include "analysis/flow.h"
#include "isa/limits.h"
#include "passes/entry_calls/plan.h"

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

static uint64_t directive_size(const struct directive *directive, uint32_t axis) {
    return axis < directive->value_count ? directive->values[axis] : 1;
}

/* The directive of the kernel that forbids such a block, or NULL. */
static const struct directive *forbidding_directive(const struct function *kernel,
                                                    const uint64_t block[3]) {
    const struct directive *exact = function_directive(kernel, ".reqntid");
    for (uint32_t axis = 0; exact && axis < 3; axis++)
        if (directive_size(exact, axis) != block[axis])
            return exact;
    const struct directive *most = function_directive(kernel, ".maxntid");
    if (most && block[0] * block[1] * block[2] >
                    directive_size(most, 0) * directive_size(most, 1) * directive_size(most, 2))
        return most;
    return NULL;
}

struct geometry child_geometry(const struct plan *plan) {
    struct job *job = plan->job;
    const struct option *shared = options_get(job->options, OPTION_CHILD_SHARED_BYTES);
    struct geometry geometry = {.shared_bytes = shared ? shared->numbers[0] : 0};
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

static const char *private_space(uint32_t kinds) {
    const uint32_t shared = ADDRESS_SHARED | ADDRESS_GENERIC_SHARED;
    const uint32_t local = ADDRESS_LOCAL | ADDRESS_GENERIC_LOCAL;
    if (kinds == 0 || (kinds & ~(shared | local)))
        return NULL;
    if (!(kinds & local))
        return "shared";
    return kinds & shared ? "shared or local" : "local";
}

static void refuse_if_private(const struct plan *plan, const struct flow *flow,
                              const struct entry_call *entry, const struct operand *value) {
    if (value->kind != OPERAND_REGISTER)
        return;
    const char *space = private_space(flow_kinds(flow, entry->caller, value));
    if (!space)
        return;
    report_error(plan->job, place_in(plan->module, entry->statement->span), "entry-launch",
                 "cannot launch kernel '%.*s' with a %s address: a child grid cannot reach it",
                 TEXT_ARGS(entry->call.callee->name), space);
    report_note(plan->job, place_in(plan->module, operand_span(value)), "it is passed here");
    flow_note_origin(plan->job, flow, entry->caller, value);
    report_note(plan->job, NOWHERE,
                "pass the data in global memory, or keep the call in its thread with "
                "'--entry-calls clone'");
}

static bool stages_argument(const struct entry_call *entry, const struct statement *statement) {
    if (!statement_is(statement, OP_ST) || statement->opcode->spaces[0] != SPACE_PARAM ||
        statement->operand_count < 2)
        return false;
    const struct operand *base = operand_location(&entry->caller->body, statement->operands).base;
    for (uint32_t i = 0; base->kind == OPERAND_LOCAL_SYMBOL && i < entry->call.argument_count; i++)
        if (entry->call.arguments[i].kind == base->kind &&
            entry->call.arguments[i].value == base->value)
            return true;
    return false;
}

static void check_call(const struct plan *plan, const struct flow *flow,
                       const struct entry_call *entry) {
    for (uint32_t i = 0; i < entry->call.argument_count; i++)
        refuse_if_private(plan, flow, entry, &entry->call.arguments[i]);
    /* PTX wants the stores of a call's arguments just before it. */
    for (const struct statement *at = entry->statement; at != entry->caller->body.statements;) {
        at--;
        if (statement_is(at, OP_CALL))
            break;
        if (!stages_argument(entry, at))
            continue;
        const struct operand *value = &at->operands[1];
        for (uint32_t i = 0; value->kind == OPERAND_VECTOR && i < operand_count(value); i++)
            refuse_if_private(plan, flow, entry, &operand_items(value)[i]);
        refuse_if_private(plan, flow, entry, value);
    }
}

void refuse_private_addresses(const struct plan *plan) {
    const struct flow *flow = flow_of_module(plan->job, plan->module);
    for (uint32_t i = 0; i < plan->calls.count; i++)
        check_call(plan, flow, &plan->calls.items[i]);
}
