/* The size of dynamic shared memory is not in the PTX, but the constants that are added to its
 * address show how much there must be at least. */
#include "analysis/capacity.h"
#include "isa/limits.h"
#include "passes/lower/lower.h"

#include <inttypes.h>

struct reach {
    const struct body *body;
    /* By register: one more than the constant part of its offset in dynamic shared memory, or 0 if
     * it is not known to point there. */
    int64_t *offsets;
    int64_t farthest;
    struct span where;
};

/* As in reach.offsets. */
static int64_t offset_of(const struct reach *reach, const struct operand *operand) {
    const struct location location = operand_location(reach->body, operand);
    const struct symbol *symbol = operand_symbol(reach->body, location.base);
    const int64_t base = location.base->kind == OPERAND_REGISTER
                             ? reach->offsets[location.base->value]
                             : symbol && symbol_is_unsized_extern(symbol, SPACE_SHARED);
    return base ? base + (int32_t)location.offset : 0;
}

static int64_t offset_written(const struct reach *reach, const struct statement *statement) {
    const struct operand *sources = statement->operands + 1;
    if (statement->operand_count == 2 &&
        (statement_is(statement, OP_MOV) || statement_is(statement, OP_CVTA)))
        return offset_of(reach, sources);
    if (statement->operand_count != 3 || !statement_is(statement, OP_ADD))
        return 0;
    const int64_t first = offset_of(reach, sources);
    if (first && sources[1].kind == OPERAND_INTEGER)
        return first + (int32_t)operand_constant(reach->body, &sources[1]);
    return first ? first : offset_of(reach, &sources[1]);
}

static struct reach find_reach(struct arena *arena, const struct body *body) {
    struct reach reach = {.body = body, .offsets = NEW_ARRAY(arena, int64_t, body->register_count)};
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (statement->kind != STATEMENT_INSTRUCTION)
            continue;
        const struct operand *address = statement_address(statement);
        const struct operand *result = statement_result(statement);
        if (address && address->kind == OPERAND_ADDRESS &&
            offset_of(&reach, address) > reach.farthest) {
            reach.farthest = offset_of(&reach, address);
            reach.where = statement->span;
        }
        if (result && result->kind == OPERAND_REGISTER)
            reach.offsets[result->value] = offset_written(&reach, statement);
    }
    return reach;
}

void validate_shared_memory(struct job *job, const struct module *module, struct target target) {
    const uint32_t limit = max_shared_bytes(target.sm);
    const struct groups groups = groups_find(job->arena, module);
    uint64_t *static_bytes = NEW_ARRAY(job->arena, uint64_t, module->function_count);
    validate_static_shared(job, &groups, target, static_bytes);
    struct arena *arena = arena_child(job->arena);
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct function *function = module->functions[i];
        arena_reset(arena);
        const struct reach reach = find_reach(arena, &function->body);
        const uint64_t bytes = (uint64_t)reach.farthest + static_bytes[i];
        if (!reach.farthest || bytes <= limit)
            continue;
        report_warning(job, place_in(module, reach.where), "launch",
                       "a launch of '%.*s' will not fit: it uses at least %" PRIu64
                       " bytes of shared memory, and %s has %" PRIu32 " for a block",
                       TEXT_ARGS(function->name), bytes, target_name(job->arena, target), limit);
        report_note(job, NOWHERE, "compile the source with smaller tiles or fewer stages");
    }
    arena_free(arena);
}
