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

/* Makes an active group of the ready lanes in the first path that has some of the candidates.
 * Returns where they go on. */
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

/* Those of `lanes` that pass the instruction's guard. */
static ALWAYS_INLINE uint32_t guarded_lanes(const struct warp *warp, const struct instruction *at,
                                            uint32_t lanes) {
    const struct row *row =
        (const void *)((const char *)warp->banks[at->guard.bank] + at->guard_offset);
    if (at->guard.bank == BANK_LAUNCH)
        return (row->ballot ^ at->guard_flip) & lanes;
    if (!at->guarded)
        return lanes;
    const uint32_t ballot =
        is_one_lane(lanes) ? -(row->low[lowest_lane(lanes)] & 1) : words_ballot(row->low);
    return (ballot ^ at->guard_flip) & lanes;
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

/* ---- Steps: what the interpreter calls for an instruction, with all the active lanes ---- */

static ALWAYS_INLINE void call_handler(const struct warp *warp, const struct instruction *at,
                                       uint32_t lanes, struct row *result) {
    at->handle(result, operand_row(warp, at, 1), operand_row(warp, at, 2), operand_row(warp, at, 3),
               lanes, at);
}

/* For `setp.lt.u16` and the like: the sources are only to be extended to 32 bits. */
static void step_narrow(struct warp *warp, const struct instruction *at, uint32_t lanes) {
    _Alignas(32) struct row buffers[2];
    const struct row *rows[] = {operand_row(warp, at, 1), operand_row(warp, at, 2)};
    UNROLLED for (uint32_t i = 0; i < COUNT_OF(rows); i++) {
        if (!(at->staged & 2U << i))
            continue;
        const struct row_slot slot = at->sources[i];
        if (is_one_lane(lanes)) {
            buffers[i].low[lowest_lane(lanes)] =
                slot_apply_word(&slot, rows[i]->low[lowest_lane(lanes)]);
        } else {
            FOR_ALL_LANES(lane) {
                buffers[i].low[lane] = slot_apply_word(&slot, rows[i]->low[lane]);
            }
        }
        rows[i] = &buffers[i];
    }
    at->handle(operand_row(warp, at, 0), rows[0], rows[1], operand_row(warp, at, 3), lanes, at);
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

/* Such as `bar.sync 0`: it has no count of threads, and its number is a valid constant. */
static bool is_plain_barrier(const struct instruction *at) {
    return at->execute == execute_barrier && at->source_count == 1 && !at->sources->mask &&
           at->sources->addend < BARRIER_COUNT;
}

static void choose_unguarded_steps(struct instruction *at) {
    enum { FIRST_TWO_SOURCES = 6 };
    at->steps[0] = at->steps[1] = at->execute;
    if (at->execute != execute_handler || at->rounding != FE_TONEAREST)
        return;
    if (!at->staged) {
        at->steps[0] = NULL;
        at->steps[1] = step_masked;
    } else if (!(at->staged & ~FIRST_TWO_SOURCES) && at->source_type.bits <= 16) {
        at->steps[0] = step_narrow;
    }
    if (at->has_temporary_results)
        at->steps[1] = at->steps[0];
}

void warp_choose_steps(struct instruction *at) {
    const bool is_special = at->reached || (at->modifiers & (MOD_ALIGNED | MOD_READS_CLOCK));
    at->has_temporary_results = at->result_count > 0;
    for (uint32_t i = 0; i < at->result_count; i++)
        at->has_temporary_results &= at->results[i].bank == BANK_BLOCK && !at->guarded;
    at->guard_offset = at->guard.row * sizeof(struct row);
    at->guard_flip = -((uint32_t)(at->guard.flip ^ at->guard.addend) & 1);
    if (statement_is(at->statement, OP_BRA) && !at->problem)
        at->ending = ENDS_IN_BRANCH;
    else if (is_plain_barrier(at) && !is_special && !at->guarded)
        at->ending = ENDS_IN_BARRIER;
    if (at->ending != ENDS_IN_STEP)
        at->steps[0] = at->steps[1] = at->reached ? step_generally : NULL;
    else if (is_special || at->guarded)
        at->steps[0] = at->steps[1] = step_generally;
    else
        choose_unguarded_steps(at);
}

/* ---- The interpreter's loop. `is_whole` says that all live lanes are active. It is a constant,
 * so each of these functions compiles to two copies. ---- */

/* Calls what a run has to do before its ending. */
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

/* A whole warp has nothing to check at a __syncthreads, unless others wait there at a bar.red. */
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
