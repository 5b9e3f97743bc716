/* The interpreter's loop. It decides which lanes of a warp run next, and takes them through the
 * runs of straight code that rows.c has cut.
 *
 * The lanes that run now are the active group. When they part at a branch, some are put aside in a
 * path. The group stops where it reaches or passes the next path, so lanes meet again:
 *
 *         @p bra ELSE;    // the lanes with p get a path at ELSE, and the others go on
 *         ...
 *         bra JOIN;       // JOIN ranks after ELSE, so these get a path, and those at ELSE run
 *     ELSE:
 *         ...
 *     JOIN:               // the group joins the path that waits here, and the warp is whole */
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"

/* Takes the path that is first in line among those with any of the candidates, and makes its ready
 * lanes the active group. Returns where they go on. */
static ALWAYS_INLINE const struct instruction *gather_group(struct warp *warp,
                                                            uint32_t candidates) {
    struct path *end = warp->paths + warp->path_count, *leader = end - 1;
    while (!(leader->lanes & candidates))
        leader--;
    const struct instruction *next = leader->next;
    warp->active = leader->lanes & warp->ready;
    warp->first_row = leader->first_row;
    warp_use_frame(warp, leader->first_row);
    warp->rejoin_rank = UINT32_MAX;
    for (const struct path *path = leader;
         path > warp->paths && path[-1].first_row == warp->first_row; path--) {
        if (path[-1].lanes & warp->ready) {
            warp->rejoin_rank = path[-1].next->rank;
            break;
        }
    }
    leader->lanes &= ~warp->active;
    if (!leader->lanes) {
        warp->path_count--;
        if (leader + 1 < end)
            memmove(leader, leader + 1, (size_t)(end - leader - 1) * sizeof *leader);
    }
    return next;
}

/* Only the lanes in `taken` branch. The side with the lower rank stays active, and the other gets a
 * path. Returns where the active lanes go on. */
static ALWAYS_INLINE const struct instruction *
part_at_branch(struct warp *warp, const struct instruction *branch, uint32_t taken) {
    const struct instruction *sooner = branch + 1, *later = branch->targets[0];
    const uint32_t rejoin_rank = warp->rejoin_rank;
    if (later == sooner)
        return sooner;
    if (later->rank < sooner->rank) {
        sooner = later;
        later = branch + 1;
        taken ^= warp->active;
    }
    warp_divert(warp, taken, later);
    warp->rejoin_rank = later->rank < rejoin_rank ? later->rank : rejoin_rank;
    return sooner;
}

/* ---- The interpreter's loop. `is_whole` says that all live lanes are active. It is a constant,
 * so each function that takes it compiles to two copies. ---- */

/* Runs the instructions before `end`, except for invariants and a final bra or __syncthreads. */
static ALWAYS_INLINE void run_steps(struct warp *warp, const struct instruction *at,
                                    const struct instruction *end, uint32_t lanes, bool is_whole) {
    for (at = at->first_step; at < end; at = at[1].first_step) {
        executor *step = at->steps[!is_whole];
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

/* A __syncthreads needs the checks of execute_barrier only if the warp has parted, or if other
 * warps wait at a bar.red with the same number. */
static ALWAYS_INLINE void wait_at_barrier(struct warp *warp, const struct instruction *at,
                                          uint32_t lanes, bool is_whole) {
    const uint32_t number = (uint32_t)at->sources->addend;
    struct block *block = warp->block;
    struct barrier *barrier = &block->barriers[number];
    if (!is_whole || barrier->voters) {
        execute_barrier(warp, at, lanes);
        return;
    }
    warp->paths[0] = (struct path){at + 1, warp->first_row, lanes};
    warp->path_count = 1;
    warp->ready = 0;
    barrier->first = at;
    barrier->expected = 0;
    barrier->arrived += WARP_SIZE;
    barrier->waiting |= lane_bit(warp->index);
    if (block->order)
        order_arrive_at_barrier(warp, number);
    if (barrier->arrived >= block->live_warps * WARP_SIZE)
        barrier_complete_if_full(block, number);
}

/* The lanes stand back until the next round. Before sm_70, the rest of their warp must too. */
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

/* Most of the time goes here. The active lanes go from run to run, until others can join them, all
 * of them wait or end, or their turn is over. Then they are left in paths, and this returns NULL.
 * If only some leave the group, it returns where the rest go on. */
static ALWAYS_INLINE const struct instruction *
run_group(struct warp *warp, const struct instruction *at, bool is_whole) {
    const uint32_t lanes = warp->active;
    do {
        const struct instruction *end = at->run_end, *last = end - 1;
        warp->machine->clock += (uint64_t)__builtin_popcount(lanes) * at->run_length;
        warp->time_slice -= at->run_length;
        run_steps(warp, at, end, lanes, is_whole);
        at = end;
        if (last->ending == ENDS_IN_BRANCH) {
            warp->current = last;
            const uint32_t taken = guarded_lanes(warp, last, lanes);
            if (taken == lanes) {
                at = last->targets[0];
            } else if (taken) {
                at = part_at_branch(warp, last, taken);
                break;
            }
        } else if (last->ending == ENDS_IN_BARRIER) {
            warp->current = last;
            wait_at_barrier(warp, last, lanes, is_whole);
            warp->active = 0;
            break;
        } else if (warp->active != lanes) {
            break;
        }
    } while (warp->time_slice > 0 && (is_whole || at->rank < warp->rejoin_rank));
    if (warp->active) {
        if (warp->time_slice > 0 && at->rank < warp->rejoin_rank)
            return at;
        warp_divert(warp, warp->active, at);
    }
    if (warp->time_slice <= 0)
        end_turn(warp, lanes);
    return NULL;
}

/* Whether all live lanes are ready to go on at one instruction. */
static ALWAYS_INLINE bool is_together(const struct warp *warp) {
    return warp->ready == warp->live && warp->path_count == 1;
}

/* Runs the groups of a warp whose lanes have parted, until they are together again or none can go
 * on. The active lanes are at `at`, unless that is NULL. */
static __attribute__((noinline)) void run_apart(struct warp *warp, const struct instruction *at) {
    for (;;) {
        while (at)
            at = run_group(warp, at, false);
        const uint32_t candidates = warp->ready & ~warp->deferred;
        if (!candidates || is_together(warp))
            return;
        at = gather_group(warp, candidates);
    }
}

static ALWAYS_INLINE void run_together(struct warp *warp) {
    warp->path_count = 0;
    warp->active = warp->live;
    warp->first_row = warp->paths[0].first_row;
    warp->rejoin_rank = UINT32_MAX;
    warp_use_frame(warp, warp->first_row);
    const struct instruction *rest = run_group(warp, warp->paths[0].next, true);
    if (rest)
        run_apart(warp, rest);
}

enum round warps_run(struct block *block) {
    uint32_t ready = 0, deferred = 0;
    for (struct warp *warp = block->warps, *end = warp + block->warp_count; warp < end; warp++) {
        ready |= warp->ready;
        warp->deferred = warp->starved = 0;
        while (warp->ready & ~warp->deferred) {
            if (is_together(warp))
                run_together(warp);
            else
                run_apart(warp, NULL);
        }
        deferred |= warp->deferred;
    }
    return (ready ? ROUND_RAN : ROUND_IDLE) | (deferred ? ROUND_USED_A_TURN : ROUND_IDLE);
}
