/* Decides which lanes of a warp run next, and steps through their instructions. */
#include "device/cpu/numbers.h"
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"

void execute_handler(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    struct sources in;
    _Alignas(32) struct row out;
    sources_read(warp, instruction, &in);
    const bool is_in_place = lanes == warp->live && !(instruction->staged & 1);
    rounding_set(instruction->rounding, FE_TONEAREST);
    instruction->handle(is_in_place ? operand_row(warp, instruction, 0) : &out, in.rows[0],
                        in.rows[1], in.rows[2], in.rows[3], instruction);
    rounding_set(FE_TONEAREST, instruction->rounding);
    if (!is_in_place)
        slot_write_row(warp, instruction->results, lanes, &out);
}

void execute_operation(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    uint64_t in[MAX_SLOTS] = {0};
    FOR_EACH_LANE(lane, lanes) {
        read_sources(warp, instruction, lane, in);
        slot_write(warp, instruction->results, lane, instruction->compute(instruction, in));
    }
}

/* Lanes in a callee go first, then those that are furthest behind. */
static bool runs_before(const struct path *a, const struct path *b) {
    if (a->first_row != b->first_row)
        return a->first_row > b->first_row;
    return a->next->rank < b->next->rank;
}

static ALWAYS_INLINE void gather_group(struct warp *warp, uint32_t candidates) {
    struct path *end = warp->paths + warp->path_count, *leader = warp->paths;
    for (struct path *path = leader + 1; path < end; path++)
        if ((path->lanes & candidates) &&
            (!(leader->lanes & candidates) || runs_before(path, leader)))
            leader = path;
    warp->active = leader->lanes & warp->ready;
    warp->next = leader->next;
    warp->first_row = leader->first_row;
    warp->rejoin_rank = UINT32_MAX;
    warp_use_frame(warp, leader->first_row);
    if (leader->lanes != warp->active)
        leader->lanes &= ~warp->active;
    else if (leader != &warp->paths[--warp->path_count])
        *leader = warp->paths[warp->path_count];
    FOR_EACH_PATH(path, warp)
    if ((path->lanes & warp->ready) && path->first_row == warp->first_row &&
        path->next->rank > warp->next->rank && path->next->rank < warp->rejoin_rank)
        warp->rejoin_rank = path->next->rank;
}

static uint32_t guarded_lanes(const struct warp *warp, const struct row_slot *guard) {
    const uint32_t inverted = (uint32_t)(guard->flip ^ guard->addend) & 1;
    return (words_ballot(slot_row(warp, guard)->low) ^ -inverted) & warp->active;
}

static void set_clock(struct warp *warp) {
    FOR_EACH_LANE(lane, warp->active) {
        row_set(&warp->fixed[ROW_CLOCK], lane, warp->machine->clock);
        row_set(&warp->fixed[ROW_CLOCK_HI], lane, warp->machine->clock >> 32);
    }
}

/* An .aligned instruction must wait for the lanes that gave up their turn while polling. */
static bool waits_for_deferred(struct warp *warp, const struct instruction *instruction) {
    if (!(instruction->modifiers & MOD_ALIGNED) || !(warp->ready & warp->deferred & ~warp->active))
        return false;
    warp->deferred |= warp->active;
    return true;
}

static ALWAYS_INLINE void call_handler(const struct warp *warp, const struct instruction *at,
                                       struct row *result) {
    const struct row *third = operand_row(warp, at, 3);
    at->handle(result, operand_row(warp, at, 1), operand_row(warp, at, 2), third, third, at);
}

/* Most of the time goes here. The registers of lanes that have ended may be overwritten. */
static ALWAYS_INLINE const struct instruction *run_direct(const struct warp *warp,
                                                          const struct instruction *at) {
    do
        call_handler(warp, at, operand_row(warp, at, 0));
    while ((++at)->is_direct);
    return at;
}

/* The same for some of the lanes, up to where they may meet others. */
static const struct instruction *run_direct_apart(const struct warp *warp,
                                                  const struct instruction *at) {
    octet masks[WARP_SIZE / 8];
    _Alignas(32) struct row out;
    FOR_EACH_OCTET(i) {
        masks[i] = OCTET_MASK(warp->active, i);
    }
    do {
        call_handler(warp, at, &out);
        struct row *result = operand_row(warp, at, 0);
        words_blend(result->low, masks, out.low);
        if (at->has_long_result)
            words_blend(result->high, masks, out.high);
    } while ((++at)->is_direct && at->rank < warp->rejoin_rank);
    return at;
}

/* The extra steps of an instruction that `needs_preparing`. False if it must wait. */
static bool prepare_step(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    if (waits_for_deferred(warp, instruction))
        return false;
    if (instruction->modifiers & MOD_READS_CLOCK)
        set_clock(warp);
    if (instruction->reached && lanes && !*instruction->reached)
        *instruction->reached = true;
    return true;
}

static ALWAYS_INLINE void run_group(struct warp *warp) {
    struct machine *machine = warp->machine;
    const uint64_t width = (uint64_t)__builtin_popcount(warp->active);
    const struct instruction *at = warp->next;
    do {
        if (at->is_direct) {
            const struct instruction *first = at;
            at = warp->active == warp->live ? run_direct(warp, at) : run_direct_apart(warp, at);
            machine->clock += width * (uint64_t)(at - first);
            warp->time_slice -= at - first;
            if (at->rank >= warp->rejoin_rank)
                break;
        }
        const uint32_t lanes = at->guarded ? guarded_lanes(warp, &at->guard) : warp->active;
        warp->current = at;
        if (at->needs_preparing && !prepare_step(warp, at, lanes))
            break;
        warp->next = at + 1;
        machine->clock += width;
        if (lanes)
            at->execute(warp, at, lanes);
        if (machine->races)
            races_after_instruction(warp);
        at = warp->next;
    } while (--warp->time_slice > 0 && at->rank < warp->rejoin_rank);
    if (warp->active)
        warp_divert(warp, warp->active, at);
}

bool warp_run(struct warp *warp) {
    warp->deferred = 0;
    while (warp->ready & ~warp->deferred) {
        gather_group(warp, warp->ready & ~warp->deferred);
        const uint32_t group = warp->active;
        run_group(warp);
        if (warp->time_slice <= 0) {
            check_timeout(warp, lowest_lane(group));
            warp->deferred |= warp->machine->program.lanes_in_lockstep ? warp->ready : group;
            warp->time_slice = TURN_INSTRUCTIONS;
        }
    }
    return warp->deferred != 0;
}
