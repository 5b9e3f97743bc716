/* Moves, loads, stores, atomics and address conversions. */
#include "device/cpu/forms.h"
#include "device/cpu/memory.h"

#include <inttypes.h>

static void read_addresses(const struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes, uint64_t *addresses) {
    slot_read_row(warp, instruction->sources, lanes, addresses);
    FOR_EACH_LANE(lane, instruction->index_scale ? lanes : 0) {
        const struct slot *index = &instruction->sources[instruction->source_count - 1];
        addresses[lane] += instruction->index_scale * slot_read(warp, index, lane);
    }
}

static uint32_t total_size(const struct instruction *instruction) {
    const struct opcode *opcode = instruction->statement->opcode;
    return type_size(opcode->types[0]) * opcode->vector_length;
}

/* What one slot holds: an element, or half of a .b128. */
static uint32_t piece_size(const struct instruction *instruction) {
    const uint32_t size = type_size(instruction->statement->opcode->types[0]);
    return size < 8 ? size : 8;
}

static struct access access_of(struct warp *warp, const struct instruction *instruction,
                               enum access_kind kind) {
    const uint32_t size = total_size(instruction);
    return (struct access){warp, instruction->space, kind, size, size, {0}};
}

static void execute_move(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const uint32_t from = instruction->source_count;
    const uint32_t to = instruction->result_count;
    if (from == 1 && to == 1) {
        FOR_EACH_LANE(lane, lanes) {
            slot_write(warp, instruction->results, lane,
                       slot_read(warp, instruction->sources, lane));
        }
        return;
    }
    const uint32_t size = total_size(instruction);
    uint8_t bytes[MAX_SLOTS * sizeof(uint64_t)];
    FOR_EACH_LANE(lane, lanes) {
        slots_to_bytes(warp, lane, instruction->sources, from, bytes, size / from);
        slots_from_bytes(warp, lane, instruction->results, to, bytes, size / to);
    }
}

static void execute_load(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    struct access access = access_of(warp, instruction, ACCESS_LOAD);
    const uint32_t piece = piece_size(instruction);
    uint64_t addresses[WARP_SIZE];
    read_addresses(warp, instruction, lanes, addresses);
    FOR_EACH_LANE(lane, lanes) {
        const uint8_t *bytes =
            access_bytes(&access, lane, addresses[lane] & instruction->address_mask);
        slots_from_bytes(warp, lane, instruction->results, instruction->result_count, bytes, piece);
    }
    if (instruction->modifiers & MOD_ORDER)
        warp_poll(warp);
}

static void execute_store(struct warp *warp, const struct instruction *instruction,
                          uint32_t lanes) {
    struct access access = access_of(warp, instruction, ACCESS_STORE);
    const uint32_t piece = piece_size(instruction);
    uint64_t addresses[WARP_SIZE];
    read_addresses(warp, instruction, lanes, addresses);
    const uint32_t count = total_size(instruction) / piece;
    FOR_EACH_LANE(lane, lanes) {
        uint8_t *bytes = access_bytes(&access, lane, addresses[lane] & instruction->address_mask);
        slots_to_bytes(warp, lane, instruction->sources + 1, count, bytes, piece);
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
    struct access access = access_of(warp, instruction, overwrites ? ACCESS_STORE : ACCESS_UPDATE);
    const uint32_t size = total_size(instruction);
    const uint32_t piece = piece_size(instruction);
    uint64_t addresses[WARP_SIZE];
    read_addresses(warp, instruction, lanes, addresses);
    /* The adder in front of global memory flushes f32 subnormals; shared memory has none. */
    struct instruction in_global = *instruction;
    if (instruction->type.format == &FORMAT_F32)
        in_global.modifiers |= MOD_FTZ;
    bool changed_all = true;
    FOR_EACH_LANE(lane, lanes) {
        uint8_t old[MAX_SLOTS * sizeof(uint64_t)];
        uint8_t operands[MAX_SLOTS * sizeof(uint64_t)];
        uint8_t *bytes = access_bytes(&access, lane, addresses[lane] & instruction->address_mask);
        slots_to_bytes(warp, lane, instruction->sources + 1, instruction->source_count - 1,
                       operands, piece);
        memcpy(old, bytes, size);
        update(access.last.space == SPACE_GLOBAL ? &in_global : instruction, bytes, operands, size);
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
        uint8_t *bytes = access_bytes(&to, lane, in[0] & instruction->address_mask);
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

static void execute_nothing(struct warp *warp, const struct instruction *instruction,
                            uint32_t lanes) {
    (void)warp;
    (void)instruction;
    (void)lanes;
}

#define ACCESS (MOD_SPACE | MOD_VECTOR | MOD_ORDER | MOD_CTA | MOD_CACHE)
#define ATOMIC_INTEGERS (INT32S | INT64S)
#define ATOMIC_HALVES (HALVES | PACKED_HALVES)

const struct semantics ACCESS_FORMS[] = {
    {"mov", STORABLE | T(PRED), UNTYPED, MOD_VECTOR, "m=m", NULL, execute_move},
    {"ld", STORABLE, UNTYPED, ACCESS, "v=a?l", NULL, execute_load},
    {"st", STORABLE, UNTYPED, ACCESS, "=av?l", NULL, execute_store},
    {"atom.add", ATOMIC_INTEGERS, UNTYPED, ACCESS, "v=av?l", compute_add, execute_atomic},
    {"atom.min", ATOMIC_INTEGERS, UNTYPED, ACCESS, "v=av?l", compute_min, execute_atomic},
    {"atom.max", ATOMIC_INTEGERS, UNTYPED, ACCESS, "v=av?l", compute_max, execute_atomic},
    {"atom.inc", T(U32), UNTYPED, ACCESS, "v=av?l", increment, execute_atomic},
    {"atom.dec", T(U32), UNTYPED, ACCESS, "v=av?l", decrement, execute_atomic},
    {"atom.and", WORDS, UNTYPED, ACCESS, "v=av?l", compute_and, execute_atomic},
    {"atom.or", WORDS, UNTYPED, ACCESS, "v=av?l", compute_or, execute_atomic},
    {"atom.xor", WORDS, UNTYPED, ACCESS, "v=av?l", compute_xor, execute_atomic},
    {"atom.exch", WORDS | T(B128), UNTYPED, ACCESS, "v=av?l", exchange, execute_atomic},
    {"atom.cas", BITS | T(B128), UNTYPED, ACCESS, "v=avv", NULL, execute_atomic},
    {"atom.add", FLOATS, UNTYPED, ACCESS, "v=av?l", compute_float_add, execute_atomic},
    {"atom.add.noftz", ATOMIC_HALVES, UNTYPED, ACCESS, "v=av?l", compute_float_add, execute_atomic},
    {"atom.min.noftz", ATOMIC_HALVES, UNTYPED, ACCESS, "v=av?l", compute_float_min, execute_atomic},
    {"atom.max.noftz", ATOMIC_HALVES, UNTYPED, ACCESS, "v=av?l", compute_float_max, execute_atomic},
    {"cvta", T(U64), UNTYPED, MOD_SPACE, "t=t", to_generic, NULL},
    {"cvta.to", T(U64), UNTYPED, MOD_SPACE, "t=t", from_generic, NULL},
    {"isspacep", UNTYPED, UNTYPED, MOD_SPACE, "p=l", is_space, NULL},
    {"cp.async.global", UNTYPED, UNTYPED, MOD_SPACE | MOD_CACHE, "=agu?ul", NULL, execute_copy},
    /* What only orders or speeds up accesses, which here take effect one by one and at once. */
    {"cp.async.commit_group", UNTYPED, UNTYPED, 0, "=", NULL, execute_nothing},
    {"cp.async.wait_group", UNTYPED, UNTYPED, 0, "=u", NULL, execute_nothing},
    {"cp.async.wait_all", UNTYPED, UNTYPED, 0, "=", NULL, execute_nothing},
    {"membar", UNTYPED, UNTYPED, MOD_ORDER | MOD_CTA, "=", NULL, execute_nothing},
    {"fence", UNTYPED, UNTYPED, MOD_ORDER | MOD_CTA, "=", NULL, execute_nothing},
    {"fence.proxy.alias", UNTYPED, UNTYPED, 0, "=", NULL, execute_nothing},
    {"fence.proxy.async", UNTYPED, UNTYPED, MOD_SPACE, "=", NULL, execute_nothing},
    {"griddepcontrol.wait", UNTYPED, UNTYPED, 0, "=", NULL, execute_nothing},
    {"griddepcontrol.launch_dependents", UNTYPED, UNTYPED, 0, "=", NULL, execute_nothing},
    {"prefetch", UNTYPED, UNTYPED, MOD_SPACE | MOD_CACHE, "=a", NULL, execute_nothing},
    {"prefetchu", UNTYPED, UNTYPED, MOD_CACHE, "=a", NULL, execute_nothing},
    {"applypriority", UNTYPED, UNTYPED, MOD_SPACE | MOD_CACHE, "=au", NULL, execute_nothing},
    {"createpolicy.fractional", T(B64), UNTYPED, MOD_CACHE, "t=?u", NULL, execute_nothing},
    {"createpolicy.range", T(B64), UNTYPED, MOD_SPACE | MOD_CACHE, "t=auu", NULL, execute_nothing},
    {"createpolicy.cvt", T(B64), UNTYPED, MOD_CACHE, "t=t", NULL, execute_nothing},
    {0},
};
