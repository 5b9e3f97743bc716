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

static void gather_group(struct warp *warp, uint32_t candidates) {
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
    leader->lanes &= ~warp->active;
    if (!leader->lanes)
        *leader = warp->paths[--warp->path_count];
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++)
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

/* Lanes that gave way while they polled are still to come to an .aligned instruction. */
static bool waits_for_deferred(struct warp *warp, const struct instruction *instruction) {
    if (!(instruction->modifiers & MOD_ALIGNED) || !(warp->ready & warp->deferred & ~warp->active))
        return false;
    warp->deferred |= warp->active;
    return true;
}

/* Most of the time goes here. The registers of lanes that have ended may be overwritten. */
static const struct instruction *run_direct(const struct warp *warp, const struct instruction *at) {
    for (; at->is_direct; at++)
        at->handle(operand_row(warp, at, 0), operand_row(warp, at, 1), operand_row(warp, at, 2),
                   operand_row(warp, at, 3), operand_row(warp, at, 4), at);
    return at;
}

static void run_group(struct warp *warp) {
    struct machine *machine = warp->machine;
    const uint64_t width = (uint64_t)__builtin_popcount(warp->active);
    do {
        const struct instruction *instruction = warp->next;
        if (instruction->is_direct && warp->active == warp->live) {
            instruction = run_direct(warp, instruction);
            machine->clock += width * (uint64_t)(instruction - warp->next);
            warp->time_slice -= instruction - warp->next;
        }
        warp->current = warp->next = instruction;
        if (waits_for_deferred(warp, instruction))
            break;
        const uint32_t lanes =
            instruction->guarded ? guarded_lanes(warp, &instruction->guard) : warp->active;
        warp->next++;
        machine->clock += width;
        if (instruction->modifiers & MOD_READS_CLOCK)
            set_clock(warp);
        if (instruction->reached && lanes && !*instruction->reached)
            *instruction->reached = true;
        if (lanes)
            instruction->execute(warp, instruction, lanes);
        if (machine->races)
            races_compare_stores(machine);
    } while (--warp->time_slice > 0 && warp->active && warp->next->rank < warp->rejoin_rank);
    warp_divert(warp, warp->active, warp->next);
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
