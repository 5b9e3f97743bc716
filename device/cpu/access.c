/* Moves, loads, stores, atomics and address conversions. */
#include "device/cpu/memory.h"
#include "device/cpu/semantics.h"

#include <inttypes.h>

/* What one slot holds: an element, or half of a .b128. */
static uint32_t piece_size(const struct instruction *instruction) {
    const uint32_t bits = instruction->type.bits << instruction->type.is_packed;
    return bits < 64 ? bits / 8 : 8;
}

void execute_move(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const uint32_t from = instruction->source_count;
    const uint32_t to = instruction->result_count;
    uint8_t bytes[MAX_SLOTS * sizeof(uint64_t)];
    FOR_EACH_LANE(lane, lanes) {
        slots_to_bytes(warp, lane, instruction->sources, from, bytes, instruction->size / from);
        slots_from_bytes(warp, lane, instruction->results, to, bytes, instruction->size / to);
    }
}

/* Fills one register with the value at `offset` from each lane's bytes. */
static void load_piece(struct warp *warp, const struct slot *slot, uint32_t lanes,
                       uint8_t *const *bytes, uint32_t offset, uint32_t size) {
    if (size == sizeof(uint32_t) && !slot->is_long && lanes == ALL_LANES) {
        uint32_t *words = slot_row(warp, slot)->low;
#pragma GCC unroll 8
        FOR_ALL_LANES(lane) {
            memcpy(&words[lane], bytes[lane] + offset, sizeof *words);
        }
        return;
    }
    const struct slot result = *slot;
    struct row *row = slot_row(warp, slot);
    FOR_EACH_LANE(lane, lanes) {
        row_set(row, lane, slot_apply(&result, scalar_at(bytes[lane] + offset, size)));
    }
}

static void execute_load(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    struct access access = access_of(warp, instruction->space, ACCESS_LOAD, instruction->size);
    const uint32_t piece = piece_size(instruction);
    uint8_t *bytes[WARP_SIZE];
    access_lanes(&access, instruction->sources, lanes, bytes);
    for (uint32_t i = 0; i < instruction->result_count; i++)
        load_piece(warp, &instruction->results[i], lanes, bytes, i * piece, piece);
    if (instruction->modifiers & MOD_STRONG)
        warp_poll(warp);
}

static void execute_store(struct warp *warp, const struct instruction *instruction,
                          uint32_t lanes) {
    struct access access = access_of(warp, instruction->space, ACCESS_STORE, instruction->size);
    const struct operand_slots *value = &instruction->operands[1];
    const uint32_t piece = piece_size(instruction);
    uint8_t *bytes[WARP_SIZE];
    access_lanes(&access, instruction->sources, lanes, bytes);
    for (uint32_t i = 0; i < value->count; i++) {
        uint64_t values[WARP_SIZE];
        slot_read_longs(warp, &value->slots[i], values);
        FOR_EACH_LANE(lane, lanes) {
            copy_scalar(bytes[lane] + (size_t)i * piece, &values[lane], piece);
        }
    }
}

/* ---- Atomics: in[0] is what memory holds ---- */

OPERATION(exchange) {
    return in[1];
}

OPERATION(increment) {
    return in[0] >= in[1] ? 0 : in[0] + 1;
}

OPERATION(decrement) {
    return in[0] == 0 || in[0] > in[1] ? in[1] : in[0] - 1;
}

static void update(const struct instruction *instruction, uint8_t *bytes, const uint8_t *operands,
                   uint32_t size) {
    const uint32_t piece = piece_size(instruction);
    if (!instruction->compute) { /* compare and swap */
        if (memcmp(bytes, operands, size) == 0)
            memcpy(bytes, operands + size, size);
        return;
    }
    for (uint32_t at = 0; at < size; at += piece) {
        const bool is_signed = instruction->type.is_signed;
        const uint64_t in[3] = {extended(scalar_at(bytes + at, piece), 8 * piece, is_signed),
                                extended(scalar_at(operands + at, piece), 8 * piece, is_signed)};
        const uint64_t value = instruction->compute(instruction, in);
        copy_scalar(bytes + at, &value, piece);
    }
}

static void execute_atomic(struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes) {
    /* An exchange may be what first writes a shared word. */
    const bool overwrites = instruction->compute == exchange;
    const uint32_t size = instruction->size;
    const uint32_t piece = piece_size(instruction);
    struct access access =
        access_of(warp, instruction->space, overwrites ? ACCESS_STORE : ACCESS_UPDATE, size);
    uint8_t *targets[WARP_SIZE];
    access_lanes(&access, instruction->sources, lanes, targets);
    /* The adder in front of global memory flushes f32 subnormals; shared memory has none. */
    struct instruction in_global = *instruction;
    if (instruction->type.format == &FORMAT_F32)
        in_global.modifiers |= MOD_FTZ;
    bool changed_all = true;
    FOR_EACH_LANE(lane, lanes) {
        uint8_t old[MAX_SLOTS * sizeof(uint64_t)];
        uint8_t operands[MAX_SLOTS * sizeof(uint64_t)];
        uint8_t *bytes = targets[lane];
        const bool is_global =
            bytes < warp->block->shared ||
            bytes >= warp->block->shared + warp->machine->program.shared.storage_size;
        slots_to_bytes(warp, lane, instruction->sources + 1, instruction->source_count - 1,
                       operands, piece);
        memcpy(old, bytes, size);
        update(is_global ? &in_global : instruction, bytes, operands, size);
        changed_all &= memcmp(old, bytes, size) != 0;
        slots_from_bytes(warp, lane, instruction->results, instruction->result_count, old, piece);
    }
    if (!changed_all && instruction->result_count > 0)
        warp_poll(warp);
}

/* ---- cp.async, which completes at once ---- */

static uint64_t bytes_to_read(const struct instruction *instruction, const uint64_t *in) {
    const uint32_t has_hint = opcode_has(instruction->statement->opcode, ".L2::cache_hint");
    if (instruction->source_count - has_hint < 4)
        return in[2];
    const bool is_ignore_flag = instruction->sources[3].mask == 1;
    if (is_ignore_flag)
        return in[3] ? 0 : in[2];
    return in[3];
}

static void execute_copy(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    uint64_t in[MAX_SLOTS] = {0};
    FOR_EACH_LANE(lane, lanes) {
        read_sources(warp, instruction, lane, in);
        const uint64_t size = in[2];
        const uint64_t filled = bytes_to_read(instruction, in);
        if ((size != 4 && size != 8 && size != 16) || filled > size)
            fault(warp, lane, "operand", "it copies 4, 8 or 16 bytes, and reads no more than that",
                  "cp.async reads %" PRIu64 " bytes for a copy of %" PRIu64, filled, size);
        struct access from = {warp, SPACE_GLOBAL, ACCESS_LOAD, filled, size, {0}};
        struct access to = {warp, SPACE_SHARED, ACCESS_STORE, size, size, {0}};
        uint8_t *bytes = access_bytes(&to, lane, slot_address(warp, instruction->sources, lane));
        memset(bytes, 0, size);
        if (filled > 0)
            memcpy(bytes, access_bytes(&from, lane, in[1]), filled);
    }
}

/* ---- Addresses ---- */

OPERATION(to_generic) {
    return in[0] + space_window(instruction->space);
}

OPERATION(from_generic) {
    return in[0] - space_window(instruction->space);
}

OPERATION(is_space) {
    const enum space space = space_of_generic(in[0]);
    /* The ISA puts the window of kernel parameters inside that of global memory. */
    return space == instruction->space ||
           (space == SPACE_PARAM && instruction->space == SPACE_GLOBAL);
}

void execute_nothing(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    (void)warp;
    (void)instruction;
    (void)lanes;
}

#define ORDER "[" SET_ORDERING "] [mmio] [" SET_SCOPE "] "
/* These change no result. */
#define HINTS                                                                                      \
    "[" SET_LOAD_CACHE "|" SET_STORE_CACHE "] [" SET_L1_EVICTION "] [" SET_L2_EVICTION             \
    "] [" SET_L2_PREFETCH "] [L2::cache_hint] "
#define ACCESS ORDER HINTS "[" SET_WINDOW "|param::func] [v2|v4|v8] "
#define ATOMIC(operation) operation, .execute = execute_atomic
#define PRIORITIES "[" SET_PRIORITY "] [" SET_PRIORITY "] "

const struct semantics ACCESS_SEMANTICS[] = {
    {"mov", "[v2|v4] " SET_STORABLE, .execute = execute_move},
    {"ld|ldu", ACCESS "[nc] " SET_STORABLE, .execute = execute_load},
    {"st", ACCESS SET_STORABLE, .execute = execute_store},
    {"atom|red", ACCESS "add " SET_INT, ATOMIC(compute_add)},
    {"atom|red", ACCESS "min " SET_INT, ATOMIC(compute_min)},
    {"atom|red", ACCESS "max " SET_INT, ATOMIC(compute_max)},
    {"atom|red", ACCESS "inc u32", ATOMIC(increment)},
    {"atom|red", ACCESS "dec u32", ATOMIC(decrement)},
    {"atom|red", ACCESS "and " SET_BITS, ATOMIC(compute_and)},
    {"atom|red", ACCESS "or " SET_BITS, ATOMIC(compute_or)},
    {"atom|red", ACCESS "xor " SET_BITS, ATOMIC(compute_xor)},
    {"atom", ACCESS "exch " SET_BITS "|b128", ATOMIC(exchange)},
    {"atom", ACCESS "cas " SET_BITS "|b128", ATOMIC(NULL)},
    {"atom|red", ACCESS "add " FLOATS, ATOMIC(compute_float_add)},
    {"atom|red", ACCESS "add noftz " HALVES, ATOMIC(compute_float_add)},
    {"atom|red", ACCESS "min noftz " HALVES, ATOMIC(compute_float_min)},
    {"atom|red", ACCESS "max noftz " HALVES, ATOMIC(compute_float_max)},
    {"cvta", SET_WINDOW " u64", .compute = to_generic},
    {"cvta", "to " SET_WINDOW " u64", .compute = from_generic},
    {"isspacep", SET_WINDOW, .compute = is_space},
    {"cp", "async " HINTS IN_SHARED " global", .execute = execute_copy},
    {"cp", "async commit_group|wait_group|wait_all", .execute = execute_nothing},
    {"wgmma", "fence|commit_group|wait_group sync aligned", .execute = execute_nothing},
    {"membar|fence", ORDER "[gl]", .execute = execute_nothing},
    {"membar|fence", "proxy alias|async [global|" SET_SHARED "]", .execute = execute_nothing},
    {"prefetch|prefetchu|applypriority", PRIORITIES "[L1|L2] [global|local]",
     .execute = execute_nothing},
    {"createpolicy", "fractional|range|cvt [global|L2] " PRIORITIES "b64",
     .execute = execute_nothing},
    {0},
};
