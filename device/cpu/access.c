/* Fences, address conversions, cache hints and st.bulk. */
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"

/* ---- st.bulk, which only writes zeros ---- */

static void execute_clear(struct warp *warp, const struct instruction *instruction,
                          uint32_t lanes) {
    enum { GRAIN = 8 };
    FOR_EACH_LANE(lane, lanes) {
        const uint64_t address = slot_address(warp, instruction->sources, lane);
        const uint64_t size = slot_read(warp, &instruction->sources[1], lane);
        if (size % GRAIN)
            fault_raise(warp, lane, "operand", NULL, "the size of st.bulk must be a multiple of %d",
                        GRAIN);
        struct memory_access access = access_of(warp, instruction->space, ACCESS_STORE, GRAIN);
        for (uint64_t offset = 0; offset < size; offset += GRAIN)
            memset(access_bytes(&access, lane, address + offset), 0, GRAIN);
    }
}

/* ---- Addresses ---- */

/* cvta adds a constant, which becomes part of its source. */
static PREPARER(prepare_window) {
    const uint64_t window = space_window(instruction->space);
    struct row_slot *source = arena_copy(arena, instruction->sources, 1, sizeof *source);
    source->addend += opcode_has(instruction->statement->opcode, ".to") ? -window : window;
    source->is_plain &= window == 0;
    instruction->sources = source;
}

OPERATION(is_space) {
    const enum space space = space_of_generic(in[0]);
    /* The ISA puts the window of kernel parameters inside that of global memory. */
    return space == instruction->space ||
           (space == SPACE_PARAM && instruction->space == SPACE_GLOBAL);
}

/* Every access takes effect at once here, so only the race detector has a use for fences. */
static void execute_fence(struct warp *warp, const struct instruction *instruction,
                          uint32_t lanes UNUSED) {
    if (opcode_has(instruction->statement->opcode, ".proxy"))
        order_proxy_fence(warp);
    else
        order_fence(warp);
}

void execute_nothing(struct warp *warp UNUSED, const struct instruction *instruction UNUSED,
                     uint32_t lanes UNUSED) {
}

#define PRIORITIES "[" SET_PRIORITY "] [" SET_PRIORITY "] "
#define RESTRICTED "[mbarrier_init|sync_restrict::shared::cta|sync_restrict::shared::cluster]"

const struct semantics ACCESS_SEMANTICS[] = {
    {"st", "bulk [weak] [shared::cta]", .execute = execute_clear},
    {"cvta", "[to] " SET_WINDOW " u64", .handlers = &COPY, .prepare = prepare_window},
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
