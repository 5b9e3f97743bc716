/* atom and red, and the asynchronous reductions that do the same to memory. */
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"
#include "device/cpu/speculation.h"

/* In each operation, in[0] is what memory holds. */

OPERATION(exchange) {
    return in[1];
}

OPERATION(increment) {
    return in[0] >= in[1] ? 0 : in[0] + 1;
}

OPERATION(decrement) {
    return in[0] == 0 || in[0] > in[1] ? in[1] : in[0] - 1;
}

void atomic_update(const struct instruction *instruction, enum space space, uint8_t *bytes,
                   const uint8_t *operands, uint64_t size) {
    const uint32_t piece = piece_size(instruction);
    const bool is_signed = instruction->type.is_signed;
    /* The adder in front of global memory flushes f32 subnormals; shared memory has none. */
    struct instruction flushing;
    if (space == SPACE_GLOBAL && instruction->type.format == &FORMAT_F32) {
        flushing = *instruction;
        flushing.modifiers |= MOD_FTZ;
        instruction = &flushing;
    }
    for (uint64_t at = 0; at < size; at += piece) {
        const uint64_t in[3] = {extended(scalar_at(bytes + at, piece), 8 * piece, is_signed),
                                extended(scalar_at(operands + at, piece), 8 * piece, is_signed)};
        const uint64_t value = instruction->compute(instruction, in);
        copy_scalar(bytes + at, &value, piece);
    }
}

static void execute_atomic(struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes) {
    if (warp->machine->chunk && speculation_queue(warp, instruction, lanes))
        return;
    const uint32_t size = instruction->size;
    const uint32_t piece = piece_size(instruction);
    /* An exchange may be what first writes a shared word. */
    const enum access_kind kind = instruction->compute == exchange ? ACCESS_STORE : ACCESS_UPDATE;
    struct memory_access access = access_of(warp, instruction->space, kind, size);
    struct row addresses;
    uint8_t *targets[WARP_SIZE];
    slot_read_addresses(warp, instruction->sources, &addresses);
    order_before_access(warp, lanes);
    access_row(&access, &addresses, lanes, targets);
    order_after_access(warp, lanes);
    bool changed_all = true;
    FOR_EACH_LANE(lane, lanes) {
        uint8_t old[MAX_SLOTS * sizeof(uint64_t)];
        uint8_t operands[MAX_SLOTS * sizeof(uint64_t)];
        uint8_t *bytes = targets[lane];
        const enum space space =
            instruction->space ? instruction->space : space_of_generic(row_get(&addresses, lane));
        if (space != SPACE_GLOBAL && instruction->statement->opcode->vector_length > 1)
            fault(warp, lane, "address-space", "use one atomic for each element",
                  "a vector atomic needs .global memory, but its address is in %s memory",
                  space_name(space));
        slots_to_bytes(warp, lane, instruction->sources + 1, instruction->source_count - 1,
                       operands, piece);
        memcpy(old, bytes, size);
        if (instruction->compute)
            atomic_update(instruction, space, bytes, operands, size);
        else if (memcmp(bytes, operands, size) == 0) /* compare and swap */
            memcpy(bytes, operands + size, size);
        changed_all &= memcmp(old, bytes, size) != 0;
        slots_from_bytes(warp, lane, instruction->results, instruction->result_count, old, piece);
    }
    if (!changed_all && !(instruction->modifiers & MOD_RESULT_UNUSED))
        warp_poll(warp);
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
    REDUCTION("add " SET_INT, compute_add),
    REDUCTION("min " SET_INT, compute_min),
    REDUCTION("max " SET_INT, compute_max),
    REDUCTION("inc u32", increment),
    REDUCTION("dec u32", decrement),
    REDUCTION("and " SET_BITS, compute_and),
    REDUCTION("or " SET_BITS, compute_or),
    REDUCTION("xor " SET_BITS, compute_xor),
    REDUCTION("add " FLOATS, compute_float_add),
    REDUCTION("add noftz " HALVES, compute_float_add),
    REDUCTION("min [noftz] " HALVES, compute_float_min),
    REDUCTION("max [noftz] " HALVES, compute_float_max),
    {"atom", ATOMIC "exch " SET_BITS "|b128", exchange, .execute = execute_atomic},
    {"atom", ATOMIC "cas " SET_BITS "|b128", .execute = execute_atomic},
    {0},
};
