/* Moves, loads, stores, fences and address conversions. */
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"

void execute_move(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const uint32_t from = instruction->source_count;
    const uint32_t to = instruction->result_count;
    uint8_t bytes[MAX_SLOTS * sizeof(uint64_t)];
    FOR_EACH_LANE(lane, lanes) {
        slots_to_bytes(warp, lane, instruction->sources, from, bytes, instruction->size / from);
        slots_from_bytes(warp, lane, instruction->results, to, bytes, instruction->size / to);
    }
}

/* Whether the registers are made of the same 32-bit words as the memory. */
static bool loads_words(const struct instruction *instruction) {
    const uint32_t piece = piece_size(instruction);
    for (uint32_t i = 0; i < instruction->result_count; i++)
        if (piece == sizeof(uint32_t) && instruction->results[i].is_long)
            return false;
    return piece >= sizeof(uint32_t);
}

static void gather_words(uint32_t *restrict to, uint32_t lanes, const uint8_t *restrict base,
                         const uint32_t *restrict offsets) {
    if (lanes != ALL_LANES) {
        FOR_EACH_LANE(lane, lanes) {
            memcpy(&to[lane], base + offsets[lane], sizeof *to);
        }
        return;
    }
    FOR_ALL_LANES(lane) {
        memcpy(&to[lane], base + offsets[lane], sizeof *to);
    }
}

static bool load_words(struct memory_access *access, const struct instruction *instruction,
                       uint32_t lanes) {
    const uint32_t piece = piece_size(instruction);
    uint32_t offsets[WARP_SIZE];
    const uint8_t *base = access_together(access, instruction->sources, lanes, offsets);
    for (uint32_t i = 0; base && i < instruction->result_count; i++, base += piece) {
        struct row *row = slot_row(access->warp, &instruction->results[i]);
        gather_words(row->low, lanes, base, offsets);
        if (piece > sizeof(uint32_t))
            gather_words(row->high, lanes, base + sizeof(uint32_t), offsets);
    }
    return base;
}

static void execute_load(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    struct memory_access access =
        access_of(warp, instruction->space, ACCESS_LOAD, instruction->size);
    if (instruction->modifiers & MOD_STRONG) {
        order_before_access(warp, lanes);
        warp_poll(warp);
    }
    if (loads_words(instruction) && load_words(&access, instruction, lanes))
        return;
    uint8_t *bytes[WARP_SIZE];
    access_lanes(&access, instruction->sources, lanes, bytes);
    FOR_EACH_LANE(lane, lanes) {
        slots_from_bytes(warp, lane, instruction->results, instruction->result_count, bytes[lane],
                         piece_size(instruction));
    }
}

static void scatter_words(const uint32_t *restrict from, uint32_t lanes, uint8_t *restrict base,
                          const uint32_t *restrict offsets) {
    if (lanes != ALL_LANES) {
        FOR_EACH_LANE(lane, lanes) {
            memcpy(base + offsets[lane], &from[lane], sizeof *from);
        }
        return;
    }
    FOR_ALL_LANES(lane) {
        memcpy(base + offsets[lane], &from[lane], sizeof *from);
    }
}

static bool store_words(struct memory_access *access, const struct instruction *instruction,
                        uint32_t lanes) {
    const struct operand_slots *value = &instruction->operands[1];
    uint32_t offsets[WARP_SIZE], buffer[WARP_SIZE];
    uint8_t *base = access_together(access, instruction->sources, lanes, offsets);
    for (uint32_t i = 0; base && i < value->count; i++, base += sizeof(uint32_t))
        scatter_words(slot_words(access->warp, &value->slots[i], buffer), lanes, base, offsets);
    return base;
}

static void execute_store(struct warp *warp, const struct instruction *instruction,
                          uint32_t lanes) {
    struct memory_access access =
        access_of(warp, instruction->space, ACCESS_STORE, instruction->size);
    const struct operand_slots *value = &instruction->operands[1];
    const uint32_t piece = piece_size(instruction);
    if (piece != sizeof(uint32_t) || !store_words(&access, instruction, lanes)) {
        uint8_t *bytes[WARP_SIZE];
        access_lanes(&access, instruction->sources, lanes, bytes);
        FOR_EACH_LANE(lane, lanes) {
            slots_to_bytes(warp, lane, value->slots, value->count, bytes[lane], piece);
        }
    }
    if (instruction->modifiers & MOD_STRONG)
        order_after_access(warp, lanes);
}

/* ---- st.bulk, which only writes zeros ---- */

static void execute_clear(struct warp *warp, const struct instruction *instruction,
                          uint32_t lanes) {
    enum { GRAIN = 8 };
    FOR_EACH_LANE(lane, lanes) {
        const uint64_t address = slot_address(warp, instruction->sources, lane);
        const uint64_t size = slot_read(warp, &instruction->sources[1], lane);
        if (size % GRAIN)
            fault(warp, lane, "operand", NULL, "the size of st.bulk must be a multiple of %d",
                  GRAIN);
        struct memory_access access = access_of(warp, instruction->space, ACCESS_STORE, GRAIN);
        for (uint64_t offset = 0; offset < size; offset += GRAIN)
            memset(access_bytes(&access, lane, address + offset), 0, GRAIN);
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

/* Every access takes effect at once here, so only the race detector has a use for fences. */
static void execute_fence(struct warp *warp, const struct instruction *instruction,
                          uint32_t lanes) {
    (void)lanes;
    if (opcode_has(instruction->statement->opcode, ".proxy"))
        order_proxy_fence(warp);
    else
        order_fence(warp);
}

void execute_nothing(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    (void)warp;
    (void)instruction;
    (void)lanes;
}

#define ACCESS ORDERED HINTS "[" SET_WINDOW "|param::func] [v2|v4|v8] "
#define PRIORITIES "[" SET_PRIORITY "] [" SET_PRIORITY "] "
#define RESTRICTED "[mbarrier_init|sync_restrict::shared::cta|sync_restrict::shared::cluster]"

const struct semantics ACCESS_SEMANTICS[] = {
    {"mov", "[v2|v4] " SET_STORABLE, .execute = execute_move},
    {"ld|ldu", ACCESS "[nc] " SET_STORABLE, .execute = execute_load},
    {"st", ACCESS SET_STORABLE, .execute = execute_store},
    {"st", "bulk [weak] [shared::cta]", .execute = execute_clear},
    {"cvta", SET_WINDOW " u64", .compute = to_generic},
    {"cvta", "to " SET_WINDOW " u64", .compute = from_generic},
    {"isspacep", SET_WINDOW, .compute = is_space},
    {"membar|fence", ORDERED "[gl] " RESTRICTED, .execute = execute_fence},
    {"membar|fence", "proxy async|async::generic [global|" SET_SHARED "] " ORDERED RESTRICTED,
     .execute = execute_fence},
    {"membar|fence", "proxy alias|tensormap::generic " ORDERED, .execute = execute_nothing},
    {"prefetch|prefetchu|applypriority|discard", PRIORITIES "[L1|L2] [global|local]",
     .execute = execute_nothing},
    {"createpolicy", "fractional|range|cvt [global|L2] " PRIORITIES "b64",
     .execute = execute_nothing},
    {0},
};
