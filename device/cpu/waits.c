/* Finds loops that can never end. A wait on an mbarrier, or for a lock, is only a loop in PTX. It
 * is endless if its cluster comes back to an earlier state, and nothing else can change that. */
#include "device/cpu/machine.h"

void warp_give_way(struct warp *warp, uint32_t lane) {
    warp->time_slice = 0;
    warp->failed_wait = warp->current;
    warp->failed_lane = lane;
    if (!warp->block->cluster->failed_waiter)
        warp->block->cluster->failed_waiter = warp;
}

/* A checksum of all that decides what the cluster does next, apart from global memory. */
static uint64_t state_of(const struct cluster *cluster, bool has_accessed_memory) {
    uint64_t state = 0;
    FOR_EACH_BLOCK(block, cluster) {
        state = checksum_add(state, block->barriers, sizeof block->barriers);
        state =
            checksum_add(state, &block->warps->banks[BANK_BLOCK][BLOCK_ROW_COUNT], /* clocks */
                         cluster->machine->program.specials[BANK_BLOCK].count * sizeof(struct row));
        for (uint32_t i = 0; has_accessed_memory && i < block->shared.regions.count; i++)
            state = checksum_add(state, block->shared.regions.items[i].bytes,
                                 block->shared.regions.items[i].size);
        FOR_EACH_WARP(warp, block) {
            state = checksum_add(state, &warp->ready, sizeof warp->ready);
            state = checksum_add(state, &warp->banks[BANK_WARP][ROW_CARRY], sizeof(struct row));
            state = checksum_add(state, warp->rows.items, warp->rows.capacity * sizeof(struct row));
            FOR_EACH_LANE(lane, warp->live) {
                const struct stack_frame *frame = lane_frame(warp, lane);
                const uint64_t position[] = {lane_path(warp, lane)->next->rank, frame->depth};
                state = checksum_add(state, position, sizeof position);
                state = checksum_add(state, warp->stacks + (size_t)lane * warp->stack_size,
                                     has_accessed_memory ? frame->end_offset : 0);
            }
        }
    }
    return state;
}

/* Whether the cluster repeats a state, with no change to `progress` since then. A turn may end
 * anywhere in a loop, so the state is compared with that of turn 1, 2, 4, 8 and so on. */
static bool repeats(struct cluster *cluster, uint64_t progress, bool has_accessed_memory) {
    struct repetition *seen = &cluster->repetition;
    if (seen->progress != progress) {
        *seen = (struct repetition){.progress = progress};
    } else if (!seen->is_found) {
        const uint64_t state = state_of(cluster, has_accessed_memory);
        seen->is_found = seen->turns++ > 0 && state == seen->state;
        if ((seen->turns & (seen->turns - 1)) == 0)
            seen->state = state;
    }
    return seen->is_found;
}

/* A loop that counts its tries never repeats a state, so it is stopped once its nanosleeps add up
 * to the timeout. */
static void check_failed_wait(struct cluster *cluster, struct warp *warp) {
    static const char REMEDY[] =
        "check the phase, the count that mbarrier.init was given, and the bytes of expect_tx";
    uint64_t progress = cluster->barrier_updates;
    FOR_EACH_BLOCK(block, cluster) {
        progress += block->accesses;
    }
    FOR_EACH_BLOCK(block, cluster) {
        for (uint32_t i = 0; cluster->repetition.progress != progress && i < block->warp_count; i++)
            block->warps[i].slept = 0;
    }
    const bool is_endless = repeats(cluster, progress, false);
    const double timeout = warp->machine->launch->timeout;
    warp->current = warp->failed_wait;
    if (is_endless && statement_is(warp->current->statement, OP_BARRIER))
        fault_raise(warp, warp->failed_lane, "deadlock",
                    "every thread of the cluster must run barrier.cluster.arrive, or end",
                    "this wait can never succeed: not all threads of the cluster arrive");
    if (is_endless && statement_is(warp->current->statement, OP_SETMAXNREG))
        fault_raise(
            warp, warp->failed_lane, "deadlock",
            "the block has only the registers that it started with: ask for fewer, or give up "
            "more in another warpgroup",
            "'setmaxnreg' waits for registers that no warp gives up");
    if (is_endless)
        fault_raise(
            warp, warp->failed_lane, "deadlock", REMEDY,
            "this wait can never succeed: no thread is left to complete the mbarrier's phase");
    if (timeout > 0 && (double)warp->slept * 1e-9 > timeout)
        fault_raise(warp, warp->failed_lane, "deadlock", REMEDY,
                    "this wait has slept for the %g s of --timeout, and no thread of its block has "
                    "arrived or accessed memory",
                    timeout);
}

/* Before sm_70, lanes that spin keep the others of their warp from running. Another block may still
 * end the spin, so it is a fault only after a whole round in which no block started, and each did
 * nothing but repeat itself. */
static void check_starved_lanes(struct cluster *cluster) {
    struct machine *machine = cluster->machine;
    const bool is_idle = repeats(cluster, machine->global_writes + machine->next_cluster, true);
    /* Weak loads of global memory may be a poll too, so later blocks must first get to start. */
    const bool starts_polling = is_idle && machine->last_load && !machine->has_polled;
    machine->has_polled |= starts_polling;
    machine->busy_turns += !is_idle || starts_polling;
    const bool is_stuck = cluster->repetition.busy_turns == machine->busy_turns;
    cluster->repetition.busy_turns = machine->busy_turns;
    if (!is_stuck || machine->grid->memory->settings->is_shared_with_host)
        return;
    FOR_EACH_WARP(warp, cluster->blocks) {
        if (!warp->starved)
            continue;
        const uint32_t other = lowest_lane(warp->starved);
        warp->current = warp->failed_wait;
        fault_raise(
            warp, warp->failed_lane, "deadlock",
            "before sm_70, a lane that spins keeps the others of its warp from running: release a "
            "lock inside the loop that takes it, or compile for sm_70",
            "this loop can never end: it keeps thread %u of the same warp waiting at line %u",
            warp->index * WARP_SIZE + other,
            instruction_line(machine, lane_path(warp, other)->next));
    }
}

void check_idle_cluster(struct cluster *cluster) {
    if (cluster->failed_waiter)
        check_failed_wait(cluster, cluster->failed_waiter);
    else if (cluster->machine->program.lanes_in_lockstep)
        check_starved_lanes(cluster);
}
