/* atom and red, and the asynchronous reductions that do the same to memory. */
#include "device/cpu/numbers.h"
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"
#include "device/cpu/speculation.h"

/* An operation is an expression of A, which memory holds, and B. The lanes take turns. */
#define A in[0]
#define B in[1]
#define UPDATE(name, ...)                                                                          \
    OPERATION(name) {                                                                              \
        return __VA_ARGS__;                                                                        \
    }
#define A_IS_LESS (instruction->type.is_signed ? (int64_t)A < (int64_t)B : A < B)

UPDATE(add, A + B)
UPDATE(minimum, A_IS_LESS ? A : B)
UPDATE(maximum, A_IS_LESS ? B : A)
UPDATE(both, (A & B))
UPDATE(either, A | B)
UPDATE(differ, A ^ B)
UPDATE(exchange, B)
UPDATE(increment, A >= B ? 0 : A + 1)
UPDATE(decrement, A == 0 || A > B ? B : A - 1)
UPDATE(add_f32, f32_result(f32_of((uint32_t)A) + f32_of((uint32_t)B)))
UPDATE(add_f32_flushing,
       f32_result(f32_flushed(f32_flushed(f32_of((uint32_t)A)) + f32_flushed(f32_of((uint32_t)B)))))
/* A NaN goes through unchanged, even a signalling one. */
UPDATE(add_f64, isnan(f64_of(B)) ? B : isnan(f64_of(A)) ? A : f64_bits(f64_of(A) + f64_of(B)))

/* Here X and Y are the numbers in each half, for f16 and bf16. */
#define HALVES_UPDATE(name, ...)                                                                   \
    OPERATION(name) {                                                                              \
        const struct float_format *format = instruction->type.format;                              \
        uint64_t result = 0;                                                                       \
        for (uint32_t shift = 0; shift <= 16U * instruction->type.is_packed; shift += 16) {        \
            const double X = narrow_value(format, (uint16_t)(A >> shift));                         \
            const double Y = narrow_value(format, (uint16_t)(B >> shift));                         \
            result |= narrow_bits(format, __VA_ARGS__) << shift;                                   \
        }                                                                                          \
        return result;                                                                             \
    }

HALVES_UPDATE(add_halves, X + Y)
HALVES_UPDATE(minimum_halves, FLOAT_EXTREME(X, Y, true, false))
HALVES_UPDATE(maximum_halves, FLOAT_EXTREME(X, Y, false, false))

/* Addition is the only operation on f32. Its address would not tell it, since this file is compiled
 * twice (handlers.mk), and one copy may get an instruction that the other has decoded. */
static operation *operation_of(const struct instruction *instruction, bool flushes) {
    return flushes && instruction->type.format == &FORMAT_F32 ? add_f32_flushing
                                                              : instruction->compute;
}

/* Returns what memory held. */
static ALWAYS_INLINE uint64_t update(const struct instruction *instruction, operation *compute,
                                     uint8_t *bytes, uint64_t operand, uint32_t size) {
    const bool is_signed = compute != add && instruction->type.is_signed;
    const uint64_t in[] = {extended(scalar_at(bytes, size), 8 * size, is_signed),
                           extended(operand, 8 * size, is_signed)};
    const uint64_t value = compute(instruction, in);
    copy_scalar(bytes, &value, size);
    return in[0];
}

void atomic_update(const struct instruction *instruction, bool flushes, uint8_t *bytes,
                   const uint8_t *operands, uint64_t size) {
    const uint32_t piece = piece_size(instruction);
    for (uint64_t at = 0; at < size; at += piece)
        update(instruction, operation_of(instruction, flushes), bytes + at,
               scalar_at(operands + at, piece), piece);
}

/* For a single value. With no operation it compares and swaps. Returns the lanes that changed
 * memory. */
static ALWAYS_INLINE uint32_t update_lanes(struct warp *warp, const struct instruction *instruction,
                                           uint32_t lanes, uint8_t *const *targets,
                                           operation *compute, uint32_t size) {
    struct row operands;
    row_apply_to(&operands, slot_row(warp, &instruction->sources[1]), &instruction->sources[1],
                 lanes);
    if (compute && lanes == ALL_LANES && (instruction->modifiers & MOD_RESULT_UNUSED)) {
        FOR_ALL_LANES(lane) {
            update(instruction, compute, targets[lane],
                   size == 8 ? LONG(&operands) : WORD(&operands), size);
        }
        return lanes;
    }
    struct row old;
    uint32_t changed = 0;
    FOR_EACH_LANE(lane, lanes) {
        const uint64_t before = scalar_at(targets[lane], size);
        const uint64_t operand = size == 8 ? LONG(&operands) : WORD(&operands);
        if (compute)
            update(instruction, compute, targets[lane], operand, size);
        else if (before == (operand & low_bits(8 * size)))
            update(instruction, exchange, targets[lane],
                   slot_read(warp, &instruction->sources[2], lane), size);
        changed |= (uint32_t)(scalar_at(targets[lane], size) != before) << lane;
        row_set(&old, lane, before);
    }
    if (instruction->result_count > 0)
        slot_write_row(warp, instruction->results, lanes, &old);
    return changed;
}

/* The commonest operations get loops of their own, with no call for each lane. */
static uint32_t update_scalars(struct warp *warp, const struct instruction *instruction,
                               uint32_t lanes, uint8_t *const *targets, operation *compute) {
#define UPDATE_LANES(operation, size)                                                              \
    update_lanes(warp, instruction, lanes, targets, operation, size)
    if (instruction->size == 8)
        return compute == add ? UPDATE_LANES(add, 8) : UPDATE_LANES(compute, 8);
    if (instruction->size == 2)
        return UPDATE_LANES(compute, 2);
    return compute == add                ? UPDATE_LANES(add, 4)
           : compute == add_f32_flushing ? UPDATE_LANES(add_f32_flushing, 4)
           : compute == maximum          ? UPDATE_LANES(maximum, 4)
           : compute == minimum          ? UPDATE_LANES(minimum, 4)
                                         : UPDATE_LANES(compute, 4);
}

/* For a vector, or a .b128. */
static uint32_t update_pieces(struct warp *warp, const struct instruction *instruction,
                              uint32_t lanes, uint8_t *const *targets, enum space space) {
    const uint32_t size = instruction->size, piece = piece_size(instruction);
    if (space != SPACE_GLOBAL && instruction->statement->opcode->vector_length > 1)
        fault_raise(warp, lowest_lane(lanes), "address-space", "use one atomic for each element",
                    "a vector atomic needs .global memory, but its address is in %s memory",
                    space_name(space));
    uint32_t changed = 0;
    FOR_EACH_LANE(lane, lanes) {
        uint8_t old[MAX_SLOTS * sizeof(uint64_t)], operands[MAX_SLOTS * sizeof(uint64_t)];
        uint8_t *bytes = targets[lane];
        slots_to_bytes(warp, lane, instruction->sources + 1, instruction->source_count - 1,
                       operands, piece);
        memcpy(old, bytes, size);
        if (instruction->compute)
            atomic_update(instruction, true, bytes, operands, size);
        else if (memcmp(bytes, operands, size) == 0) /* compare and swap */
            memcpy(bytes, operands + size, size);
        changed |= (uint32_t)(memcmp(old, bytes, size) != 0) << lane;
        slots_from_bytes(warp, lane, instruction->results, instruction->result_count, old, piece);
    }
    return changed;
}

static void execute_atomic(struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes) {
    if (warp->machine->chunk && speculation_queue(warp, instruction, lanes))
        return;
    const uint32_t size = instruction->size;
    /* An exchange may be what first writes a shared word. */
    const enum access_kind kind = instruction->compute == exchange ? ACCESS_STORE : ACCESS_UPDATE;
    struct memory_access access = access_of(warp, instruction->space, kind, size);
    struct row addresses;
    uint8_t *targets[WARP_SIZE];
    slot_read_addresses(warp, instruction->sources, &addresses);
    order_before_access(warp, lanes);
    access_row(&access, &addresses, lanes, targets);
    order_after_access(warp, lanes);
    /* On a GPU an f32 atomic flushes subnormals in global memory, but not in shared memory. Generic
     * addresses may be global in some lanes, and shared in the rest. */
    uint32_t global = instruction->space == SPACE_GLOBAL ? lanes : 0;
    FOR_EACH_LANE(lane, instruction->space == SPACE_GENERIC ? lanes : 0) {
        global |= space_of_generic(row_get(&addresses, lane)) == SPACE_GLOBAL ? lane_bit(lane) : 0;
    }
    uint32_t changed = 0;
    for (uint32_t left = lanes, part; left; left &= ~part) {
        const bool is_global = left & global;
        part = is_global ? global : left;
        changed |= size == piece_size(instruction)
                       ? update_scalars(warp, instruction, part, targets,
                                        operation_of(instruction, is_global))
                       : update_pieces(warp, instruction, part, targets,
                                       is_global ? SPACE_GLOBAL : SPACE_SHARED);
    }
    warp->machine->global_writes += (changed & global) != 0;
    if (changed != lanes && !(instruction->modifiers & MOD_RESULT_UNUSED))
        warp_poll(warp);
    if (global && warp->machine->chunk)
        speculation_after_access(warp->machine);
    else if (global)
        warp->machine->ordered_cost +=
            instruction->modifiers & MOD_RESULT_UNUSED
                ? SPECULATION_QUEUE_COST * (uint32_t)__builtin_popcount(global)
                : SPECULATION_TURN_COST;
}

#define ATOMIC ORDERED "[global|" SET_SHARED "] [L2::cache_hint] [v2|v4|v8] "
#define COPIED "global|" SET_SHARED " " SET_SHARED " bulk_group|" SET_COMPLETE_TX " "
/* One operation, in each of the three instructions that have it. */
#define REDUCTION(words, operation)                                                                \
    {"atom|red", ATOMIC words, operation, .execute = execute_atomic},                              \
        {"red", "async " SET_COMPLETE_TX " " ATOMIC words, operation,                              \
         .execute = execute_async_store},                                                          \
    {                                                                                              \
        "cp", "reduce async bulk " COPIED ORDERED HINTS words, operation,                          \
            .execute = execute_bulk_copy                                                           \
    }

const struct semantics ATOMIC_SEMANTICS[] = {
    REDUCTION("add " SET_INT, add),
    REDUCTION("min " SET_INT, minimum),
    REDUCTION("max " SET_INT, maximum),
    REDUCTION("inc u32", increment),
    REDUCTION("dec u32", decrement),
    REDUCTION("and " SET_BITS, both),
    REDUCTION("or " SET_BITS, either),
    REDUCTION("xor " SET_BITS, differ),
    REDUCTION("add f32", add_f32),
    REDUCTION("add f64", add_f64),
    REDUCTION("add noftz " HALVES, add_halves),
    REDUCTION("min [noftz] " HALVES, minimum_halves),
    REDUCTION("max [noftz] " HALVES, maximum_halves),
    {"atom", ATOMIC "exch " SET_BITS "|b128", exchange, .execute = execute_atomic},
    {"atom", ATOMIC "cas " SET_BITS "|b128", .execute = execute_atomic},
    {0},
};
