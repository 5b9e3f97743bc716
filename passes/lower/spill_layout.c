/* Chooses which part of dynamic shared memory spills, from the bytes that each access may touch.
 * Under wgmma, for example, each warp loads all of B but only its own rows of A, so A should spill.
 */
#include "base/bytes.h"
#include "passes/lower/spill.h"

#include <math.h>
#include <sys/param.h>

enum {
    TAIL_STEP = 1024, /* a multiple of 128, so that every byte keeps its bank */
    LOOP_WEIGHT = 16,
};

static bool is_access(const struct statement *statement) {
    return (statement_is(statement, OP_LD) || statement_is(statement, OP_ST) ||
            statement_is(statement, OP_ATOM) || statement_is(statement, OP_RED) ||
            statement_is(statement, OP_LDMATRIX) || statement_is(statement, OP_CP) ||
            statement_is(statement, OP_MBARRIER)) &&
           statement_address(statement);
}

bool spill_may_access_shared(const struct statement *statement) {
    return is_access(statement) && (statement->opcode->spaces[0] == SPACE_SHARED ||
                                    statement->opcode->spaces[0] == SPACE_GENERIC);
}

/* A generic pointer into shared memory starts at a cvta, or where a generic access names it. */
static bool makes_generic_pointer(const struct body *body, const struct statement *statement) {
    if (statement_is(statement, OP_CVTA))
        return statement->opcode->spaces[0] == SPACE_SHARED;
    const struct operand *address = is_access(statement) ? statement_address(statement) : NULL;
    const struct symbol *symbol =
        address ? operand_symbol(body, operand_location(body, address).base) : NULL;
    return symbol_space(symbol) == SPACE_SHARED && statement->opcode->spaces[0] == SPACE_GENERIC;
}

static struct extent *extents_in(const struct spill *spill, const struct function *function,
                                 bool has_generic_pointers) {
    const struct body *body = &function->body;
    struct extent *extents = NEW_ARRAY(spill->job->arena, struct extent, body->statement_count);
    struct arena *arena = arena_child(spill->job->arena);
    const uint64_t last_start =
        aligned_up(SPILL_RESERVED_BYTES + spill->most_static, spill->alignment);
    const struct bounds *bounds =
        bounds_find(arena, values_build(arena, function), (uint32_t)last_start);
    for (uint32_t i = 0; i < body->statement_count; i++) {
        const struct statement *statement = &body->statements[i];
        if (!spill_may_access_shared(statement))
            continue;
        const enum space space = statement->opcode->spaces[0];
        if (space == SPACE_GENERIC && !has_generic_pointers)
            continue;
        const struct extent extent = bounds_extent(bounds, statement);
        const bool is_dynamic =
            space == SPACE_SHARED && !spill->most_static && !spill->uses_reserved;
        extents[i] = (struct extent){is_dynamic ? MAX(extent.first, 0) : extent.first,
                                     MIN(extent.end, (int64_t)spill->bytes)};
    }
    arena_free(arena);
    return extents;
}

static void find_extents(struct spill *spill) {
    const struct module *module = spill->module;
    bool has_generic_pointers = false;
    for (uint32_t i = 0; i < module->function_count; i++) {
        const struct body *body = &module->functions[i]->body;
        for (uint32_t j = 0; spill->is_affected[i] && j < body->statement_count; j++)
            has_generic_pointers |= makes_generic_pointer(body, &body->statements[j]);
    }
    spill->extents = NEW_ARRAY(spill->job->arena, struct extent *, module->function_count);
    for (uint32_t i = 0; i < module->function_count; i++)
        if (spill->is_affected[i])
            spill->extents[i] = extents_in(spill, module->functions[i], has_generic_pointers);
}

/* Every mbarrier has an mbarrier.init, so the extents of those instructions cover them all. */
bool spill_pin_mbarriers(struct spill *spill) {
    if (!lower_find_opcode(spill->module, OP_MBARRIER, ".init"))
        return true;
    find_extents(spill);
    struct extent all = {(int64_t)spill->bytes, 0};
    for (uint32_t i = 0; i < spill->module->function_count; i++) {
        const struct body *body = &spill->module->functions[i]->body;
        for (uint32_t j = 0; spill->is_affected[i] && j < body->statement_count; j++) {
            const struct extent one = spill->extents[i][j];
            if (one.first < one.end && statement_is(&body->statements[j], OP_MBARRIER) &&
                opcode_has(body->statements[j].opcode, ".init"))
                all = (struct extent){MIN(all.first, MAX(one.first, 0)), MAX(all.end, one.end)};
        }
    }
    const bool has_room = spill_bytes_on_chip(spill) >= 2 * SPILL_MBARRIER_BYTES;
    if (all.end - all.first > (has_room ? SPILL_MBARRIER_BYTES : 0))
        return false;
    spill->mbarriers = all;
    return true;
}

static int64_t overlap(struct extent extent, int64_t first, int64_t end) {
    return MAX(MIN(extent.end, end) - MAX(extent.first, first), 0);
}

/* The slot holds the bytes just before the tail. If there are too few of those to fill it, it also
 * holds the end of the tail. */
int64_t spill_bytes_spilled(const struct spill *spill, struct extent extent) {
    const int64_t tail = spill->tail;
    return overlap(extent, MAX(tail - spill->slot_bytes, 0), tail) +
           overlap(extent, tail + spill_bytes_on_chip(spill), INT64_MAX);
}

uint32_t spill_distance(const struct spill *spill, struct extent extent) {
    if (extent.first >= spill->tail || !spill->tail)
        return -spill->tail;
    return extent.first >= 0 && extent.end <= spill->tail
               ? spill_bytes_on_chip(spill) + spill->slot_bytes - spill->tail
               : NO_INDEX;
}

struct weighted_extent {
    struct extent extent;
    uint32_t weight;
};

typedef VECTOR(struct weighted_extent) weighted_extent_vector;

/* Lists the function's accesses. One in a loop weighs more: that is, one between a branch and the
 * earlier label that it goes to. */
static void add_uses(const struct spill *spill, const struct function *function,
                     weighted_extent_vector *uses) {
    const struct body *body = &function->body;
    uint32_t loop_start = NO_INDEX;
    for (uint32_t i = body->statement_count; i-- > 0;) {
        const struct statement *statement = &body->statements[i];
        const struct symbol *label = statement_is(statement, OP_BRA) && statement->operand_count
                                         ? operand_symbol(body, statement->operands)
                                         : NULL;
        if (label)
            loop_start = MIN(loop_start, label->span.start);
        const struct weighted_extent use = {spill->extents[function->index][i],
                                            loop_start <= statement->span.start ? LOOP_WEIGHT : 1};
        if (use.extent.first < use.extent.end)
            VECTOR_PUSH(spill->job->arena, uses, use);
    }
}

/* Estimates the time that a layout loses. An access that may spill pays 1 for testing its address,
 * and up to 1 more for the share of its bytes that are in global memory. */
static double cost_of_layout(const struct spill *spill, weighted_extent_vector uses) {
    double cost = spill_bytes_spilled(spill, spill->mbarriers) ? INFINITY : 0;
    for (uint32_t i = 0; i < uses.count; i++) {
        const struct extent extent = uses.items[i].extent;
        const int64_t spilled = spill_bytes_spilled(spill, extent),
                      all = overlap(extent, 0, INT64_MAX);
        if (spilled)
            cost += uses.items[i].weight * ((double)spilled / (double)all + 1);
    }
    return cost;
}

void spill_choose_layout(struct spill *spill) {
    find_extents(spill);
    weighted_extent_vector uses = {0};
    for (uint32_t i = 0; i < spill->module->function_count; i++)
        if (spill->is_affected[i])
            add_uses(spill, spill->module->functions[i], &uses);
    /* A rotation adds work for each address that is not known, so it must gain enough. */
    double least = 0.97 * cost_of_layout(spill, uses);
    struct spill trial = *spill;
    for (trial.tail = TAIL_STEP; trial.tail < spill->bytes; trial.tail += TAIL_STEP) {
        const double cost = cost_of_layout(&trial, uses);
        if (cost < least) {
            least = cost;
            spill->tail = trial.tail;
        }
    }
}
