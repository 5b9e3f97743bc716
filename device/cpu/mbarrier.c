/* mbarrier: a barrier in shared memory that counts arrivals and bytes in transfer. A phase ends
 * when neither is outstanding. Its 64 bits are opaque, so their layout here is our own. */
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"

#include <inttypes.h>

#define MOST_COUNT ((1 << 20) - 1)
#define FIELD_BITS 21

struct mbarrier {
    int64_t expected, pending, bytes;
    bool phase;
};

static struct mbarrier state_of(uint64_t bits) {
    return (struct mbarrier){(int64_t)extended(bits, FIELD_BITS, true),
                             (int64_t)extended(bits >> FIELD_BITS, FIELD_BITS, true),
                             (int64_t)extended(bits >> 2 * FIELD_BITS, FIELD_BITS, true),
                             bits >> 63};
}

static struct mbarrier state_at(const uint8_t *mbarrier) {
    return state_of(scalar_at(mbarrier, sizeof(uint64_t)));
}

static void set_state(struct warp *warp, uint32_t lane, uint8_t *mbarrier, struct mbarrier state) {
    if (state.expected < 0 || state.pending < 0)
        fault_raise(warp, lane, "barrier", "check the count that mbarrier.init was given",
                    "the mbarrier gets more arrivals than it expects");
    if (state.pending > MOST_COUNT || state.bytes > MOST_COUNT || state.bytes < -MOST_COUNT)
        fault_raise(warp, lane, "barrier", NULL, "a count of the mbarrier passes %d", MOST_COUNT);
    const uint64_t bits = (uint64_t)state.expected | (uint64_t)state.pending << FIELD_BITS |
                          ((uint64_t)state.bytes & low_bits(FIELD_BITS)) << 2 * FIELD_BITS |
                          (uint64_t)state.phase << 63;
    memcpy(mbarrier, &bits, sizeof bits);
    warp->block->cluster->barrier_updates++;
}

static uint8_t *checked_bytes(struct warp *warp, uint32_t lane, uint64_t address,
                              enum access_kind kind) {
    struct memory_access access = access_of(warp, warp->current->space, kind, sizeof(uint64_t));
    access.is_mbarrier = kind != ACCESS_STORE;
    uint8_t *bytes = access_bytes(&access, lane, address);
    if (access.last.space != SPACE_SHARED)
        fault_at(&access, lane, address, "address-space", "is an mbarrier outside shared memory",
                 NULL);
    return bytes;
}

uint8_t *mbarrier_at(struct warp *warp, uint32_t lane, uint64_t address) {
    return checked_bytes(warp, lane, address, ACCESS_UPDATE);
}

uint8_t *mbarrier_named(struct warp *warp, uint32_t lane) {
    return mbarrier_at(warp, lane, slot_address(warp, warp->current->sources, lane));
}

const void *mbarrier_phase_key(const uint8_t *mbarrier) {
    return mbarrier + state_at(mbarrier).phase;
}

void mbarrier_count(struct warp *warp, uint32_t lane, uint8_t *mbarrier, int64_t arrivals,
                    int64_t bytes) {
    struct mbarrier state = state_at(mbarrier);
    state.pending -= arrivals;
    state.bytes -= bytes;
    if (state.pending == 0 && state.bytes == 0) {
        state.pending = state.expected;
        state.phase = !state.phase;
    }
    set_state(warp, lane, mbarrier, state);
}

static int64_t read_count(struct warp *warp, const struct instruction *instruction, uint32_t lane,
                          uint64_t least) {
    const uint64_t count = slot_read(warp, &instruction->sources[1], lane);
    if (count < least || count > MOST_COUNT)
        fault_raise(warp, lane, "barrier", NULL,
                    "the mbarrier is given a count of %" PRIu64 ", outside %" PRIu64 " to %d",
                    count, least, MOST_COUNT);
    return (int64_t)count;
}

static void execute_init(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    FOR_EACH_LANE(lane, lanes) {
        const int64_t count = read_count(warp, instruction, lane, 1);
        uint8_t *mbarrier =
            checked_bytes(warp, lane, slot_address(warp, instruction->sources, lane), ACCESS_STORE);
        set_state(warp, lane, mbarrier, (struct mbarrier){count, count, 0, false});
    }
}

/* The result is the state before the arrival. */
static void execute_arrive(struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes) {
    const struct opcode *opcode = instruction->statement->opcode;
    const bool expects_bytes = opcode_has(opcode, ".expect_tx");
    const bool must_not_complete = opcode_has(opcode, ".noComplete");
    const bool drops = !(instruction->modifiers & MOD_ARRIVE);
    const void *released = NULL;
    FOR_EACH_LANE(lane, lanes) {
        uint8_t *mbarrier = mbarrier_named(warp, lane);
        const int64_t given =
            instruction->source_count > 1 ? read_count(warp, instruction, lane, !expects_bytes) : 1;
        const int64_t arrivals = expects_bytes ? 1 : given;
        struct mbarrier state = state_at(mbarrier);
        slot_write(warp, instruction->results, lane, scalar_at(mbarrier, sizeof(uint64_t)));
        if (released != mbarrier_phase_key(mbarrier))
            order_release(warp, released = mbarrier_phase_key(mbarrier));
        state.expected -= drops ? arrivals : 0;
        set_state(warp, lane, mbarrier, state);
        mbarrier_count(warp, lane, mbarrier, arrivals, expects_bytes ? -given : 0);
        if (must_not_complete && state_at(mbarrier).phase != state.phase)
            fault_raise(warp, lane, "barrier", NULL, "a .noComplete arrival completes the phase");
    }
}

/* expect_tx and complete_tx. */
static void execute_transact(struct warp *warp, const struct instruction *instruction,
                             uint32_t lanes) {
    const int64_t sign = opcode_has(instruction->statement->opcode, ".expect_tx") ? -1 : 1;
    FOR_EACH_LANE(lane, lanes) {
        mbarrier_count(warp, lane, mbarrier_named(warp, lane), 0,
                       sign * read_count(warp, instruction, lane, 0));
    }
}

/* Neither test_wait nor try_wait blocks here. Lanes that fail give way to the other threads. */
static void execute_wait(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const bool has_parity = opcode_has(instruction->statement->opcode, ".parity");
    uint64_t address = 0, given = 0;
    bool is_over = false;
    FOR_EACH_LANE(lane, lanes) {
        const uint64_t own_address = slot_address(warp, instruction->sources, lane);
        const uint64_t own_given = slot_read(warp, &instruction->sources[1], lane);
        if (lane == lowest_lane(lanes) || own_address != address || own_given != given) {
            address = own_address;
            given = own_given;
            const uint8_t *mbarrier = mbarrier_at(warp, lane, address);
            const bool phase = has_parity ? given & 1 : state_of(given).phase;
            if (state_at(mbarrier).phase == phase)
                copies_complete_for(warp->block, mbarrier);
            is_over = state_at(mbarrier).phase != phase;
            if (is_over)
                order_acquire(warp, mbarrier + phase);
            else
                warp_give_way(warp, lane);
        }
        slot_write(warp, instruction->results, lane, is_over);
    }
}

OPERATION(pending_count) {
    return (uint64_t)state_of(in[0]).pending;
}

static PREPARER(refuse_reports) {
    if (instruction->result_count > 1)
        instruction->problem = " with a report among its results";
}

const struct semantics MBARRIER_SEMANTICS[] = {
    {"mbarrier", "init [layout::v0] " MBARRIER, .execute = execute_init},
    {"mbarrier", "inval " MBARRIER, .execute = execute_nothing},
    {"mbarrier", "arrive|arrive_drop [expect_tx|noComplete] " MBARRIER, .execute = execute_arrive},
    {"mbarrier", "expect_tx|complete_tx " MBARRIER, .execute = execute_transact},
    {"mbarrier", "test_wait|try_wait [parity] [phase_type::primary] " MBARRIER,
     .execute = execute_wait, .prepare = refuse_reports},
    {"mbarrier", "pending_count [layout::v0] b64", .compute = pending_count},
    {0},
};
