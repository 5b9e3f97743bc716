/* What the lanes of a warp do together. Each waits until every live lane of its mask has reached
 * the same kind of instruction, which need not be the same line. */
#include "device/cpu/machine.h"
#include "device/cpu/semantics.h"

#include <inttypes.h>

/* What `compute` sees here: the lane's own sources, then these. */
enum {
    IN_LANE = MAX_SLOTS,
    IN_MEMBERS,
    IN_VALUES, /* the first source of each lane; 0 for one that takes no part */
    IN_COUNT = IN_VALUES + WARP_SIZE
};

/* Results are 32 bits wide, and this bit goes to the predicate that may be paired with one. */
#define PAIRED_BIT (UINT64_C(1) << 32)

static const struct instruction *enter_waiting_lane(struct warp *warp, uint32_t lane) {
    warp_use_frame(warp, lane_path(warp, lane)->first_row);
    return lane_path(warp, lane)->next - 1;
}

static void complete(struct warp *warp, uint32_t members) {
    uint64_t in[IN_COUNT] = {[IN_MEMBERS] = members};
    FOR_EACH_LANE(lane, members) {
        const struct instruction *instruction = enter_waiting_lane(warp, lane);
        if (instruction->source_count > 0)
            in[IN_VALUES + lane] = slot_read(warp, instruction->sources, lane);
    }
    FOR_EACH_LANE(lane, members) {
        const struct instruction *instruction = enter_waiting_lane(warp, lane);
        if (instruction->result_count == 0)
            continue;
        in[IN_LANE] = lane;
        read_sources(warp, instruction, lane, in);
        const uint64_t result = instruction->compute(instruction, in);
        for (uint32_t i = 0; i < instruction->result_count; i++)
            slot_write(warp, &instruction->results[i], lane, result >> (32 * i));
    }
    warp->at_collective &= ~members;
    warp->ready |= members;
}

static bool waits_alike(const struct warp *warp, uint32_t a, uint32_t b) {
    return warp->threads[a].awaited == warp->threads[b].awaited &&
           lane_path(warp, a)->next[-1].compute == lane_path(warp, b)->next[-1].compute;
}

void settle_collectives(struct warp *warp) {
    uint32_t left = warp->at_collective;
    while (left) {
        const struct thread *leader = &warp->threads[lowest_lane(left)];
        uint32_t alike = 0;
        FOR_EACH_LANE(lane, left) {
            alike |= waits_alike(warp, lowest_lane(left), lane) ? lane_bit(lane) : 0;
        }
        if (alike == (leader->awaited & warp->live))
            complete(warp, alike);
        left &= ~alike;
    }
}

/* Without .sync, the members are whichever lanes are here. With it, the last source names them. */
static void execute_collective(struct warp *warp, const struct instruction *instruction,
                               uint32_t lanes) {
    FOR_EACH_LANE(lane, lanes) {
        uint64_t members = lanes;
        if (instruction->modifiers & MOD_SYNC)
            members = slot_read(warp, &instruction->sources[instruction->source_count - 1], lane);
        if (!(members & lane_bit(lane)))
            fault(warp, lane, "member-mask", "every lane that runs it must be in its mask",
                  "lane %u is not in the mask 0x%08" PRIx64 " of '%.*s'", lane, members,
                  TEXT_ARGS(instruction->statement->opcode->spelling));
        warp->threads[lane].awaited = members;
    }
    warp_divert(warp, lanes, instruction + 1);
    warp->ready &= ~lanes;
    warp->at_collective |= lanes;
    settle_collectives(warp);
}

/* ---- shfl: the value, a lane or a distance, and a clamp below a segment mask ---- */

struct segment_lanes {
    int64_t own, given, first, bound;
};

static struct segment_lanes segment_of(const uint64_t *in) {
    const int64_t own = (int64_t)in[IN_LANE];
    const int64_t fixed = (int64_t)(in[2] >> 8 & 31);
    return (struct segment_lanes){own, (int64_t)(in[1] & 31), own & fixed,
                                  (own & fixed) | ((int64_t)(in[2] & 31) & ~fixed)};
}

static uint64_t shuffled(const uint64_t *in, int64_t lane, bool in_range) {
    return in_range ? in[IN_VALUES + lane] | PAIRED_BIT : in[0];
}

OPERATION(shuffle_up) {
    const struct segment_lanes lanes = segment_of(in);
    return shuffled(in, lanes.own - lanes.given, lanes.own - lanes.given >= lanes.bound);
}

OPERATION(shuffle_down) {
    const struct segment_lanes lanes = segment_of(in);
    return shuffled(in, lanes.own + lanes.given, lanes.own + lanes.given <= lanes.bound);
}

OPERATION(shuffle_butterfly) {
    const struct segment_lanes lanes = segment_of(in);
    return shuffled(in, lanes.own ^ lanes.given, (lanes.own ^ lanes.given) <= lanes.bound);
}

OPERATION(shuffle_index) {
    const struct segment_lanes lanes = segment_of(in);
    const int64_t lane = lanes.first | (lanes.given & ~(int64_t)(in[2] >> 8));
    return shuffled(in, lane, lane <= lanes.bound);
}

/* ---- vote, match, redux, elect ---- */

static uint64_t lanes_holding(const uint64_t *in, uint64_t value) {
    uint64_t lanes = 0;
    FOR_EACH_LANE(lane, (uint32_t)in[IN_MEMBERS]) {
        lanes |= in[IN_VALUES + lane] == value ? lane_bit(lane) : 0;
    }
    return lanes;
}

OPERATION(active_mask) {
    return in[IN_MEMBERS];
}

OPERATION(vote_ballot) {
    return lanes_holding(in, true);
}

OPERATION(vote_any) {
    return lanes_holding(in, true) != 0;
}

OPERATION(vote_all) {
    return lanes_holding(in, false) == 0;
}

OPERATION(vote_uniform) {
    return lanes_holding(in, in[0]) == in[IN_MEMBERS];
}

OPERATION(match_any) {
    return lanes_holding(in, in[0]);
}

OPERATION(match_all) {
    return vote_uniform(instruction, in) ? in[IN_MEMBERS] | PAIRED_BIT : 0;
}

OPERATION(elect) {
    const uint32_t leader = lowest_lane((uint32_t)in[IN_MEMBERS]);
    return leader | (leader == in[IN_LANE] ? PAIRED_BIT : 0);
}

static uint64_t reduce(const struct instruction *instruction, const uint64_t *in,
                       operation *combine) {
    const uint32_t members = (uint32_t)in[IN_MEMBERS];
    uint64_t pair[2] = {in[IN_VALUES + lowest_lane(members)]};
    FOR_EACH_LANE(lane, members & (members - 1)) {
        pair[1] = in[IN_VALUES + lane];
        pair[0] = combine(instruction, pair);
    }
    return pair[0];
}

#define REDUCTION(name)                                                                            \
    OPERATION(reduce_##name) {                                                                     \
        return reduce(instruction, in, compute_##name);                                            \
    }
REDUCTION(add)
REDUCTION(min)
REDUCTION(max)
REDUCTION(and)
REDUCTION(or)
REDUCTION(xor)

/* The result meets itself, so that .abs applies to a lane that is alone. */
static uint64_t reduce_floats(const struct instruction *instruction, const uint64_t *in,
                              operation *combine) {
    const uint64_t result = reduce(instruction, in, combine);
    return combine(instruction, (const uint64_t[]){result, result});
}

OPERATION(reduce_float_min) {
    return reduce_floats(instruction, in, compute_float_min);
}

OPERATION(reduce_float_max) {
    return reduce_floats(instruction, in, compute_float_max);
}

/* ---- bar.red: the number of true predicates, and of all ---- */

OPERATION(barrier_all) {
    return in[0] == in[1];
}

OPERATION(barrier_any) {
    return in[0] != 0;
}

#define BARRIER "[cta] [aligned] "
#define COLLECTIVE(operation) operation, .execute = execute_collective

const struct semantics COLLECTIVE_SEMANTICS[] = {
    {"bar|barrier", BARRIER "sync|arrive", .execute = execute_barrier},
    {"bar|barrier", BARRIER "red popc u32", compute_first, .execute = execute_barrier},
    {"bar|barrier", BARRIER "red and pred", barrier_all, .execute = execute_barrier},
    {"bar|barrier", BARRIER "red or pred", barrier_any, .execute = execute_barrier},
    {"bar", "warp sync", COLLECTIVE(NULL)},
    {"activemask", "b32", COLLECTIVE(active_mask)},
    {"shfl", "[sync] up b32", COLLECTIVE(shuffle_up)},
    {"shfl", "[sync] down b32", COLLECTIVE(shuffle_down)},
    {"shfl", "[sync] bfly b32", COLLECTIVE(shuffle_butterfly)},
    {"shfl", "[sync] idx b32", COLLECTIVE(shuffle_index)},
    {"vote", "[sync] ballot b32", COLLECTIVE(vote_ballot)},
    {"vote", "[sync] any pred", COLLECTIVE(vote_any)},
    {"vote", "[sync] all pred", COLLECTIVE(vote_all)},
    {"vote", "[sync] uni pred", COLLECTIVE(vote_uniform)},
    {"match", "any sync " SET_BITS, COLLECTIVE(match_any)},
    {"match", "all sync " SET_BITS, COLLECTIVE(match_all)},
    {"elect", "sync", COLLECTIVE(elect)},
    {"redux", "sync add " SET_INT32, COLLECTIVE(reduce_add)},
    {"redux", "sync min " SET_INT32, COLLECTIVE(reduce_min)},
    {"redux", "sync max " SET_INT32, COLLECTIVE(reduce_max)},
    {"redux", "sync min [abs] [NaN] f32", COLLECTIVE(reduce_float_min)},
    {"redux", "sync max [abs] [NaN] f32", COLLECTIVE(reduce_float_max)},
    {"redux", "sync and b32", COLLECTIVE(reduce_and)},
    {"redux", "sync or b32", COLLECTIVE(reduce_or)},
    {"redux", "sync xor b32", COLLECTIVE(reduce_xor)},
    {0},
};
