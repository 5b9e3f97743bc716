/* What the lanes of a warp do together. Each waits until every live lane of its mask has reached
 * the same kind of instruction, which need not be the same line. */
#include "device/cpu/numbers.h"
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"
#include "device/cpu/together.h"

#include <inttypes.h>

/* For a handler here, `lanes` are the members that take part. Its result has 32 bits, and `high`
 * goes to the predicate that may be paired with it. */

/* Runs a collective once all its members wait at it. They may wait at different lines, so each path
 * gives its own operands, and gets its own results. */
static void complete(struct warp *warp, uint32_t members) {
    struct row all[3] = {0}, out;
    FOR_EACH_PATH(path, warp) {
        if (!(path->lanes & members))
            continue;
        struct sources in;
        warp_use_frame(warp, path->first_row);
        sources_read(warp, path->next - 1, ALL_LANES, &in);
        for (size_t i = 0; i < COUNT_OF(all); i++) {
            words_merge(all[i].low, path->lanes & members, in.rows[i]->low);
            words_merge(all[i].high, path->lanes & members, in.rows[i]->high);
        }
    }
    const struct instruction *first = lane_path(warp, lowest_lane(members))->next - 1;
    first->handle(&out, &all[0], &all[1], &all[2], members, first);
    FOR_EACH_PATH(path, warp) {
        warp_use_frame(warp, path->first_row);
        if (path->lanes & members)
            results_write_words(warp, path->next - 1, path->lanes & members, &out);
    }
    if (warp->block->order)
        order_meet(warp, members);
    warp->at_collective &= ~members;
    warp->ready |= members;
}

static bool waits_alike(const struct warp *warp, uint32_t a, uint32_t b) {
    return warp->threads[a].awaited == warp->threads[b].awaited &&
           lane_path(warp, a)->next[-1].handle == lane_path(warp, b)->next[-1].handle;
}

void collectives_settle(struct warp *warp) {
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

static void wait_for_members(struct warp *warp, const struct instruction *instruction,
                             uint32_t lanes, const uint32_t *masks) {
    FOR_EACH_LANE(lane, lanes) {
        if (!(masks[lane] & lane_bit(lane)))
            fault_raise(warp, lane, "member-mask", "every lane that runs it must be in its mask",
                        "lane %u is not in the mask 0x%08" PRIx32 " of '%.*s'", lane, masks[lane],
                        TEXT_ARGS(instruction->statement->opcode->spelling));
        warp->threads[lane].awaited = masks[lane];
    }
    warp_divert(warp, lanes, instruction + 1);
    warp->ready &= ~lanes;
    warp->at_collective |= lanes;
    collectives_settle(warp);
}

static ALWAYS_INLINE uint32_t lanes_holding(const uint32_t *words, uint32_t value) {
    uint32_t same[WARP_SIZE];
    FOR_ALL_LANES(lane) {
        same[lane] = words[lane] == value;
    }
    return words_ballot(same);
}

/* Without .sync, the members are whichever lanes are here. With it, the last source names them. */
static void execute_collective(struct warp *warp, const struct instruction *instruction,
                               uint32_t lanes) {
    struct sources in;
    _Alignas(32) struct row out;
    sources_read(warp, instruction, ALL_LANES, &in);
    if (instruction->modifiers & MOD_SYNC) {
        const uint32_t *masks = in.rows[instruction->source_count - 1]->low;
        const uint32_t first = masks[lowest_lane(lanes)];
        if ((first & warp->live) != lanes || (lanes & ~lanes_holding(masks, first))) {
            wait_for_members(warp, instruction, lanes, masks);
            return;
        }
        if (warp->block->order)
            order_meet(warp, lanes);
    }
    instruction->handle(&out, in.rows[0], in.rows[1], in.rows[2], lanes, instruction);
    results_write_words(warp, instruction, lanes, &out);
}

/* ---- shfl: the value, a lane or a distance, and a clamp below a segment mask ---- */

/* `source` is the lane to read from, which counts if it `is_in_range`. A lane that takes no part
 * gives 0. */
#define SHUFFLE(name, source, is_in_range)                                                         \
    GENERAL(name) {                                                                                \
        _Alignas(32) uint32_t values[WARP_SIZE], offsets[WARP_SIZE];                               \
        FOR_EACH_OCTET(i) {                                                                        \
            ((octet *)values)[i] = ((const octet *)a->low)[i] & OCTET_MASK(lanes, i);              \
        }                                                                                          \
        INDEPENDENT FOR_ALL_LANES(lane) {                                                          \
            const int32_t own = (int32_t)lane, given = (int32_t)(WORD(b) & 31);                    \
            const int32_t fixed = (int32_t)(WORD(c) >> 8 & 31), from = (source);                   \
            const int32_t bound = (own & fixed) | ((int32_t)(WORD(c) & 31) & ~fixed);              \
            result->high[lane] = (is_in_range);                                                    \
            offsets[lane] = (uint32_t)((is_in_range) ? from : own) * 4;                            \
        }                                                                                          \
        words_gather(result->low, (const uint8_t *)values, offsets);                               \
    }

SHUFFLE(shuffle_up, own - given, from >= bound)
SHUFFLE(shuffle_down, own + given, from <= bound)
SHUFFLE(shuffle_butterfly, own ^ given, from <= bound)
SHUFFLE(shuffle_index, (own & fixed) | (given & ~fixed), from <= bound)

/* ---- vote, match, redux, elect ---- */

/* For a result that is the same in every lane. */
#define UNIFORM(name, ...)                                                                         \
    GENERAL(name) {                                                                                \
        words_fill(result->low, __VA_ARGS__);                                                      \
    }
#define BALLOT (words_ballot(a->low) & lanes)

UNIFORM(active_mask, lanes)
UNIFORM(vote_ballot, BALLOT)
UNIFORM(vote_any, BALLOT != 0)
UNIFORM(vote_all, BALLOT == lanes)
UNIFORM(vote_uniform, BALLOT == 0 || BALLOT == lanes)

static ALWAYS_INLINE uint32_t lanes_matching(const struct instruction *instruction,
                                             const struct row *row, uint32_t lane) {
    const bool is_long = instruction->type.bits == 64;
    return lanes_holding(row->low, row->low[lane]) &
           (is_long ? lanes_holding(row->high, row->high[lane]) : ALL_LANES);
}

GENERAL(match_any) {
    FOR_EACH_LANE(lane, lanes) {
        PUT_WORD(lanes_matching(instruction, a, lane) & lanes);
    }
}

GENERAL(match_all) {
    const bool all = !(lanes & ~lanes_matching(instruction, a, lowest_lane(lanes)));
    row_fill(result, all ? UINT64_C(1) << 32 | lanes : 0);
}

GENERAL(elect) {
    row_fill(result, lowest_lane(lanes));
    result->high[lowest_lane(lanes)] = 1;
}

/* A lane that takes no part counts as `neutral`. `flip` puts signed numbers in unsigned order. */
#define REDUCTION(name, neutral, is_ordered, ...)                                                  \
    GENERAL(name) {                                                                                \
        const uint32_t flip = (uint32_t)((is_ordered) && instruction->type.is_signed) << 31;       \
        uint32_t A = (neutral), values[WARP_SIZE];                                                 \
        words_fill(values, (neutral) ^ flip);                                                      \
        words_merge(values, lanes, a->low);                                                        \
        FOR_ALL_LANES(lane) {                                                                      \
            const uint32_t B = values[lane] ^ flip;                                                \
            A = (__VA_ARGS__);                                                                     \
        }                                                                                          \
        words_fill(result->low, A ^ flip);                                                         \
    }

REDUCTION(reduce_add, 0, false, A + B)
REDUCTION(reduce_min, UINT32_MAX, true, A < B ? A : B)
REDUCTION(reduce_max, 0, true, A < B ? B : A)
REDUCTION(reduce_and, UINT32_MAX, false, (A & B))
REDUCTION(reduce_or, 0, false, A | B)
REDUCTION(reduce_xor, 0, false, A ^ B)

static uint32_t float_extreme(const struct instruction *instruction, const struct row *row,
                              uint32_t members, bool least) {
    const uint32_t kept = instruction->modifiers & MOD_ABS ? INT32_MAX : UINT32_MAX;
    const bool spreads = instruction->modifiers & MOD_NAN;
    float best = f32_of(row->low[lowest_lane(members)] & kept);
    FOR_EACH_LANE(lane, members) {
        const float value = f32_of(WORD(row) & kept);
        best = FLOAT_EXTREME(best, value, least, spreads);
    }
    return f32_result(best);
}

UNIFORM(reduce_float_min, float_extreme(instruction, a, lanes, true))
UNIFORM(reduce_float_max, float_extreme(instruction, a, lanes, false))

#define BARRIER "[cta] [aligned] "
#define COLLECTIVE(name) .handlers = &(name), .execute = execute_collective

const struct semantics COLLECTIVE_SEMANTICS[] = {
    {"bar|barrier", BARRIER "sync|arrive", .execute = execute_barrier},
    {"bar|barrier", BARRIER "red popc|and|or u32|pred", .execute = execute_barrier},
    {"bar", "warp sync", COLLECTIVE(active_mask)},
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
