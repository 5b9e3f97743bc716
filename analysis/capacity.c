#include "analysis/capacity.h"

#include "analysis/shared_memory.h"
#include "base/bytes.h"
#include "base/parallel.h"
#include "isa/limits.h"
#include "parser/load.h"

#include <inttypes.h>

struct usage {
    uint64_t bytes;
    const struct symbol *largest;
};

static void add_declared(struct usage *usage, const struct body *body, enum space space,
                         bool is_private) {
    for (uint32_t i = 0; i < body->symbol_count; i++) {
        const struct symbol *symbol = &body->symbols[i];
        if (symbol_space(symbol) != space || symbol->canonical != i ||
            symbol->linkage == LINKAGE_EXTERN ||
            (symbol->linkage == LINKAGE_INTERNAL) != is_private)
            continue;
        if (space == SPACE_CONST)
            usage->bytes = aligned_up(usage->bytes, variable_alignment(symbol->variable));
        usage->bytes += symbol->variable->size;
        if (!usage->largest || symbol->variable->size > usage->largest->variable->size)
            usage->largest = symbol;
    }
}

/* ptxas lays out the exported variables first, then the private ones, then those of functions. */
void capacity_validate_const(struct job *job, const struct module *module) {
    struct usage usage = {0};
    add_declared(&usage, &module->top, SPACE_CONST, false);
    add_declared(&usage, &module->top, SPACE_CONST, true);
    for (uint32_t i = 0; i < module->function_count; i++)
        add_declared(&usage, &module->functions[i]->body, SPACE_CONST, true);
    if (usage.bytes <= MAX_CONST_BYTES || !usage.largest)
        return;
    report_error(job, place_in(module, usage.largest->span), "const-overflow",
                 "the module has %" PRIu64 " bytes of '.const' data, and the most is %" PRIu32,
                 usage.bytes, MAX_CONST_BYTES);
    report_note(job, NOWHERE, "'--global %.*s' moves the largest variable to global memory",
                TEXT_ARGS(usage.largest->name));
}

/* The size of dynamic shared memory is not in the PTX, but an access shows how much there must be
 * at least. In `smem + 4 * %tid.x + 65536` the index cannot be negative, so there must be more than
 * 65536 bytes. A loaded index can be, so such an address proves nothing. */
struct bound {
    enum { BOUND_NONE, BOUND_NUMBER, BOUND_ADDRESS } kind;
    int64_t least; /* of a number, or of an address's offset in dynamic shared memory */
};

static struct bound bound_of(const struct body *body, const struct bound *registers,
                             const struct operand *operand) {
    const struct location location = operand_location(body, operand);
    struct bound bound = {BOUND_NONE, 0};
    if (location.base->kind == OPERAND_REGISTER && !location.base->flags)
        bound = registers[location.base->value];
    else if (location.base->kind == OPERAND_INTEGER)
        bound = (struct bound){BOUND_NUMBER, (int32_t)operand_constant(body, location.base)};
    else if (location.base->kind == OPERAND_SPECIAL)
        bound.kind = BOUND_NUMBER;
    else if (symbol_is_unsized_extern(operand_symbol(body, location.base), SPACE_SHARED))
        bound.kind = BOUND_ADDRESS;
    bound.least = (int32_t)(bound.least + (int32_t)location.offset);
    return bound;
}

static bool is_natural(struct bound bound) {
    return bound.kind == BOUND_NUMBER && bound.least >= 0;
}

static struct bound bound_of_sum(struct bound a, struct bound b) {
    if (!a.kind || !b.kind || (a.kind == BOUND_ADDRESS && b.kind == BOUND_ADDRESS))
        return (struct bound){BOUND_NONE, 0};
    return (struct bound){a.kind == BOUND_ADDRESS ? a.kind : b.kind, a.least + b.least};
}

static struct bound bound_of_result(enum mnemonic mnemonic, const struct bound in[3]) {
    const struct bound natural = {BOUND_NUMBER, 0}, none = {BOUND_NONE, 0};
    const struct bound of_both = is_natural(in[0]) && is_natural(in[1]) ? natural : none;
    switch (mnemonic) {
    case OP_MOV:
    case OP_CVT:
    case OP_CVTA:
    case OP_SHFL:
        return in[0];
    case OP_ADD:
        return bound_of_sum(in[0], in[1]);
    case OP_MAD:
        return bound_of_sum(of_both, in[2]);
    case OP_AND:
        return is_natural(in[0]) || is_natural(in[1]) ? natural : none;
    case OP_SHL:
    case OP_SHR:
    case OP_BFE:
    case OP_REM:
        return is_natural(in[0]) ? natural : none;
    case OP_MUL:
    case OP_DIV:
    case OP_OR:
    case OP_XOR:
    case OP_SELP:
        return of_both;
    default:
        return none;
    }
}

static bool names_dynamic_shared(const struct function *function) {
    const struct body *body = &function->body;
    for (uint32_t i = 0; i < body->module_use_count; i++)
        if (symbol_is_unsized_extern(operand_symbol(body, &body->operands[body->module_uses[i]]),
                                     SPACE_SHARED))
            return true;
    return false;
}

struct reach capacity_reach(struct arena *arena, const struct function *function) {
    const struct body *body = &function->body;
    struct reach reach = {0};
    if (!names_dynamic_shared(function))
        return reach;
    struct bound *registers = NEW_ARRAY(arena, struct bound, body->register_count);
    for (uint32_t i = 0; i < body->operand_count; i++)
        if (body->operands[i].kind == OPERAND_SPECIAL &&
            body->operands[i].value == SPECIAL_DYNAMIC_SMEM_SIZE)
            return reach; /* the code may keep within what it is given */
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (statement->kind != STATEMENT_INSTRUCTION)
            continue;
        const struct operand *address = statement_address(statement);
        const struct operand *result = statement_result(statement);
        struct bound in[3] = {0};
        if (address && address->kind == OPERAND_ADDRESS) {
            const struct bound at = bound_of(body, registers, address);
            if (at.kind == BOUND_ADDRESS && at.least >= reach.bytes)
                reach = (struct reach){at.least + 1, statement->span};
        }
        for (uint32_t j = 1; !address && j < statement->operand_count && j <= COUNT_OF(in); j++)
            in[j - 1] = bound_of(body, registers, &statement->operands[j]);
        if (result && result->kind == OPERAND_REGISTER)
            registers[result->value] = bound_of_result(statement->opcode->mnemonic, in);
    }
    return reach;
}

struct launch_check {
    struct job *job;
    const struct module *module;
    uint32_t static_limit, limit; /* of a block's shared memory */
    const char *gpu;              /* the GPU that has this limit */
    bool may_spill;
    struct reach *reaches; /* by function */
    struct shared_finder *finder;
    int64_t budget; /* steps left for the finder, which could take quadratic time */
};

static void measure_function(struct worker *worker, uint32_t index) {
    const struct launch_check *check = worker->shared;
    const struct function *function = check->module->functions[index];
    if (!names_dynamic_shared(function))
        return;
    if (!worker->state)
        worker->state = parser_for_bodies(worker->arena, check->module);
    arena_reset(worker->scratch);
    function = function_load(worker->state, worker->scratch, function);
    check->reaches[index] = capacity_reach(worker->scratch, function);
}

#define SPILL_ADVICE                                                                               \
    "'--lower --shared-bytes N' keeps the rest in global memory, where N is the launch's dynamic " \
    "shared bytes, or 0"

static void report_static_shared(const struct launch_check *check, const struct function *kernel,
                                 struct shared_usage usage, uint64_t all_bytes) {
    const struct module *module = check->module;
    report_error(check->job, function_name_place(kernel), "shared-overflow",
                 "kernel '%.*s' uses %" PRIu64 " bytes of static shared memory, and the most is "
                 "%" PRIu32,
                 TEXT_ARGS(kernel->name), usage.static_bytes, check->static_limit);
    if (all_bytes > check->limit)
        report_note(check->job, NOWHERE,
                    "%s has only %" PRIu32 " bytes for a block, dynamic or not; " SPILL_ADVICE,
                    check->gpu, check->limit);
    else
        report_note(check->job, place_in(module, usage.largest->span),
                    "'--dynamic %.*s' moves the largest variable to dynamic shared memory, of "
                    "which a launch can ask for more",
                    TEXT_ARGS(usage.largest->name));
}

static void validate_shared(struct launch_check *check, const struct function *function) {
    struct job *job = check->job;
    const struct module *module = check->module;
    const struct reach reach = check->reaches[function->index];
    struct shared_usage usage = {0};
    if (function->is_kernel && function->is_defined && check->budget > 0)
        usage = shared_usage_of(check->finder, function);
    check->budget -= usage.steps;
    const uint64_t bytes = usage.static_bytes + (uint64_t)reach.bytes;
    if (usage.static_bytes > check->static_limit) {
        report_static_shared(check, function, usage, bytes);
    } else if (bytes > check->limit && !check->may_spill) {
        report_error(job, place_in(module, reach.where), "launch",
                     "a launch of '%.*s' will not fit: it uses at least %" PRIu64
                     " bytes of shared memory, and %s has %" PRIu32 " for a block",
                     TEXT_ARGS(function->name), bytes, check->gpu, check->limit);
        report_note(job, NOWHERE,
                    "compile the source with smaller tiles or fewer stages, or keep the other "
                    "kernels with --only; " SPILL_ADVICE);
    }
}

static void validate_sizes(struct job *job, const struct function *kernel) {
    const struct directive *block = function_directive(kernel, ".reqntid");
    const struct directive *cluster = function_directive(kernel, ".reqnctapercluster");
    if (block && (directive_thread_count(block) > MAX_BLOCK_THREADS ||
                  (block->value_count == 3 && block->values[2] > limits_block_size[2])))
        report_error(job, place_in(kernel->body.module, block->span), "launch-bounds",
                     "'%.*s' can never be launched: a block has at most %d threads, and %" PRIu32
                     " in z",
                     TEXT_ARGS(kernel->name), MAX_BLOCK_THREADS, limits_block_size[2]);
    struct usage local = {0};
    add_declared(&local, &kernel->body, SPACE_LOCAL, true);
    if (local.bytes > MAX_STACK_BYTES)
        report_error(job, place_in(kernel->body.module, local.largest->span), "launch",
                     "'%.*s' can never be launched: a thread has at most %" PRIu32
                     " bytes of local memory",
                     TEXT_ARGS(kernel->name), MAX_STACK_BYTES);
    if (cluster && directive_thread_count(cluster) > MAX_CLUSTER_BLOCKS)
        report_error(job, place_in(kernel->body.module, cluster->span), "launch-bounds",
                     "'%.*s' can never be launched: a cluster has at most %d blocks",
                     TEXT_ARGS(kernel->name), MAX_CLUSTER_BLOCKS);
}

void capacity_validate_launches(struct job *job, const struct module *module, struct target target,
                                bool is_exact, bool may_spill, struct reach *reaches) {
    is_exact |= target.suffix != 0;
    struct launch_check check = {
        .job = job,
        .module = module,
        .static_limit = limits_static_shared(target),
        .limit = is_exact ? max_shared_bytes(target.sm) : limits_largest_shared(),
        .gpu = is_exact ? target_name(job->arena, target) : "the largest GPU",
        .may_spill = may_spill,
        .finder = shared_finder_new(job->arena, module, use_graph_build(job->arena, module)),
        .reaches = reaches ? reaches : NEW_ARRAY(job->arena, struct reach, module->function_count),
        .budget = module->source->size,
    };
    struct arena *arena = arena_child(job->arena);
    if (!reaches)
        parallel_for(arena, parallel_threads(job, module->source->size), module->function_count,
                     measure_function, &check);
    arena_free(arena);
    for (uint32_t i = 0; i < module->function_count; i++) {
        if (module->functions[i]->is_kernel)
            validate_sizes(job, module->functions[i]);
        validate_shared(&check, module->functions[i]);
    }
}
