/* Comparison and selection. */
#include "device/cpu/machine.h"
#include "device/cpu/semantics.h"

#include <math.h>

static enum relation relation_of(const struct instruction *instruction, uint64_t a, uint64_t b) {
    const struct scalar *type = &instruction->source_type;
    if (type->format) {
        const double x = float_source(instruction, type->format, a);
        const double y = float_source(instruction, type->format, b);
        if (isunordered(x, y))
            return UNORDERED;
        if (x == y)
            return EQUAL;
        return x < y ? LESS : GREATER;
    }
    if (a == b)
        return EQUAL;
    return (type->is_signed ? (int64_t)a < (int64_t)b : a < b) ? LESS : GREATER;
}

static bool holds(const struct instruction *instruction, uint64_t a, uint64_t b) {
    return instruction->relations & relation_of(instruction, a, b);
}

static bool combined(const struct instruction *instruction, bool outcome, uint64_t other) {
    if (!(instruction->modifiers & MOD_COMBINE))
        return outcome;
    return instruction->truth_table >> (outcome ? 2 + other : other) & 1;
}

/* A second predicate gets the opposite outcome, or that of the upper halves. */
void execute_set_predicate(struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes) {
    uint64_t in[MAX_SLOTS] = {0};
    FOR_EACH_LANE(lane, lanes) {
        read_sources(warp, instruction, lane, in);
        const bool first = holds(instruction, in[0], in[1]);
        slot_write(warp, instruction->results, lane, combined(instruction, first, in[2]));
        if (instruction->result_count < 2)
            continue;
        const bool second =
            instruction->type.is_packed ? holds(instruction, in[0] >> 16, in[1] >> 16) : !first;
        slot_write(warp, &instruction->results[1], lane, combined(instruction, second, in[2]));
    }
}

OPERATION(set) {
    if (!combined(instruction, holds(instruction, in[0], in[1]), in[2]))
        return 0;
    return instruction->type.format ? float_bits(instruction->type.format, 1) : UINT64_MAX;
}

OPERATION(select_by_sign) {
    return relation_of(instruction, in[2], 0) & (EQUAL | GREATER) ? in[0] : in[1];
}

#define COMPARED SET_BITS "|" SET_INT "|" FLOATS "|" HALVES
#define COMPARISON SET_UNSIGNED_TEST "|" SET_FLOAT_TEST " [" SET_LOGIC "] [ftz] "

const struct semantics COMPARE_SEMANTICS[] = {
    {"setp", COMPARISON COMPARED, .execute = execute_set_predicate},
    {"set", COMPARISON COMPARED " " COMPARED, .compute = set},
    {"slct", "[ftz] " COMPARED " s32|f32", .compute = select_by_sign},
    {0},
};
