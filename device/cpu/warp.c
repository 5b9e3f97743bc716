/* Decides which lanes of a warp run next, and steps through their instructions. */
#include "device/cpu/numbers.h"
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"

void execute_handler(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    struct sources in;
    _Alignas(32) struct row out;
    sources_read(warp, instruction, lanes, &in);
    const bool is_in_place = may_write_all(warp, instruction, lanes) && !(instruction->staged & 1);
    rounding_set(instruction->rounding, FE_TONEAREST);
    instruction->handle(is_in_place ? operand_row(warp, instruction, 0) : &out, in.rows[0],
                        in.rows[1], in.rows[2], lanes, instruction);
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

static ALWAYS_INLINE void gather_group(struct warp *warp, uint32_t candidates,
                                       uint32_t path_count) {
    struct path *leader = warp->paths;
    for (struct path *path = leader + 1; path < warp->paths + path_count; path++)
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
    else if (leader != &warp->paths[--path_count])
        *leader = warp->paths[path_count];
    warp->path_count = path_count;
    for (const struct path *path = warp->paths; path < warp->paths + path_count; path++)
        if ((path->lanes & warp->ready) && path->first_row == warp->first_row &&
            path->next->rank > warp->next->rank && path->next->rank < warp->rejoin_rank)
            warp->rejoin_rank = path->next->rank;
}

/* Those of `lanes` that pass the instruction's guard. */
static ALWAYS_INLINE uint32_t guarded_lanes(const struct warp *warp, const struct instruction *at,
                                            uint32_t lanes) {
    if (!at->guarded)
        return lanes;
    const struct row *row = slot_row(warp, &at->guard);
    const uint32_t inverted = (uint32_t)(at->guard.flip ^ at->guard.addend) & 1;
    const uint32_t ballot = at->guard.bank == BANK_LAUNCH ? row->ballot
                            : is_one_lane(lanes)          ? -(row->low[lowest_lane(lanes)] & 1)
                                                          : words_ballot(row->low);
    return (ballot ^ -inverted) & lanes;
}

/* Where the lanes part, those at the lower rank go on at once. */
void execute_branch(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const struct instruction *target = instruction->targets[0], *later = target;
    const uint32_t rejoin_rank = warp->rejoin_rank;
    if (lanes == warp->active || target == warp->next) {
        warp->next = target;
        return;
    }
    if (target->rank < warp->next->rank) {
        later = warp->next;
        lanes ^= warp->active;
        warp->next = target;
    }
    warp_divert(warp, lanes, later);
    warp->rejoin_rank = later->rank < rejoin_rank ? later->rank : rejoin_rank;
}

/* ---- Steps: what the interpreter calls for an instruction, with all the active lanes ---- */

static ALWAYS_INLINE void call_handler(const struct warp *warp, const struct instruction *at,
                                       uint32_t lanes, struct row *result) {
    at->handle(result, operand_row(warp, at, 1), operand_row(warp, at, 2), operand_row(warp, at, 3),
               lanes, at);
}

static void step_masked(struct warp *warp, const struct instruction *at, uint32_t lanes) {
    _Alignas(32) struct row out;
    call_handler(warp, at, lanes, &out);
    struct row *result = operand_row(warp, at, 0);
    words_merge(result->low, lanes, out.low);
    if (slot_is_long(at->results))
        words_merge(result->high, lanes, out.high);
}

static void step_generally(struct warp *warp, const struct instruction *at, uint32_t lanes) {
    /* An .aligned instruction must wait for the lanes that gave up their turn while polling. */
    if ((at->modifiers & MOD_ALIGNED) && (warp->ready & warp->deferred & ~lanes)) {
        warp->deferred |= lanes;
        warp_divert(warp, lanes, at);
        return;
    }
    if (at->modifiers & MOD_READS_CLOCK)
        specials_start_block(warp->block);
    lanes = guarded_lanes(warp, at, lanes);
    if (!lanes)
        return;
    if (at->reached && !*at->reached)
        *at->reached = true;
    at->execute(warp, at, lanes);
}

void warp_choose_steps(struct instruction *at) {
    const bool is_special = at->reached || (at->modifiers & (MOD_ALIGNED | MOD_READS_CLOCK));
    at->has_temporary_results = at->result_count > 0;
    for (uint32_t i = 0; i < at->result_count; i++)
        at->has_temporary_results &= at->results[i].bank == BANK_BLOCK && !at->guarded;
    if (at->execute == execute_branch && !is_special)
        at->is_plain_branch = true;
    else if (is_special || at->guarded)
        at->steps[0] = at->steps[1] = step_generally;
    else if (at->execute != execute_handler || at->staged || at->rounding != FE_TONEAREST)
        at->steps[0] = at->steps[1] = at->execute;
    else if (!at->has_temporary_results)
        at->steps[1] = step_masked;
}

/* Calls what a run has to do, apart from a branch at its end. */
static ALWAYS_INLINE void run_steps(struct warp *warp, const struct instruction *at,
                                    const struct instruction *end, uint32_t lanes) {
    const bool is_apart = lanes != warp->live;
    for (at = at->first_step; at < end; at = at[1].first_step) {
        executor *step = at->steps[is_apart];
        if (!step) {
            call_handler(warp, at, lanes, operand_row(warp, at, 0));
            continue;
        }
        warp->current = at;
        step(warp, at, lanes);
        if (warp->machine->races)
            races_after_instruction(warp);
    }
}

/* Most of the time goes here. Only the last instruction of a run changes which lanes are active.
 * Returns the lanes of the last run. */
static ALWAYS_INLINE uint32_t run_group(struct warp *warp) {
    const struct instruction *next = warp->next;
    uint32_t lanes;
    do {
        const struct instruction *at = next, *last = at + at->run_length - 1;
        lanes = warp->active;
        warp->machine->clock += (uint64_t)__builtin_popcount(lanes) * at->run_length;
        warp->time_slice -= at->run_length;
        warp->next = last + 1;
        run_steps(warp, at, last + 1, lanes);
        if (last->is_plain_branch) {
            warp->current = last;
            const uint32_t taken = guarded_lanes(warp, last, lanes);
            if (taken == lanes)
                warp->next = last->targets[0];
            else if (taken)
                execute_branch(warp, last, taken);
        }
        next = warp->next;
    } while (next->rank < warp->rejoin_rank && warp->time_slice > 0);
    if (warp->active)
        warp_divert(warp, warp->active, next);
    return lanes;
}

static void end_turn(struct warp *warp, uint32_t lanes) {
    if (warp->machine->program.lanes_in_lockstep) {
        warp->starved = warp->ready & ~lanes;
        warp->failed_wait = warp->current;
        warp->failed_lane = lowest_lane(lanes);
    }
    check_timeout(warp, lowest_lane(lanes));
    warp->deferred |= lanes | warp->starved;
    warp->time_slice = TURN_INSTRUCTIONS;
}

enum round warps_run(struct block *block) {
    enum round round = ROUND_IDLE;
    FOR_EACH_WARP(warp, block) {
        round |= warp->ready ? ROUND_RAN : 0;
        warp->deferred = warp->starved = 0;
        for (uint32_t candidates = warp->ready; candidates;
             candidates = warp->ready & ~warp->deferred) {
            /* The first call compiles to a copy without loops. */
            if (warp->path_count == 1)
                gather_group(warp, ALL_LANES, 1);
            else
                gather_group(warp, candidates, warp->path_count);
            const uint32_t group = run_group(warp);
            if (warp->time_slice <= 0)
                end_turn(warp, group);
        }
        round |= warp->deferred ? ROUND_USED_A_TURN : 0;
    }
    return round;
}
