/* Decides what runs next, the same way every time. */
#include "base/clock.h"
#include "device/cpu/limits.h"
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"

#include <inttypes.h>
#include <string.h>

/* How often a block's warps may take turns at their mbarriers before another block has one. */
#define MBARRIER_ROUNDS 1024

double machine_seconds(const struct machine *machine) {
    return clock_seconds() - machine->started;
}

void machine_reserve(struct machine *machine, uint64_t bytes) {
    machine->working_bytes += bytes;
    if (machine->working_bytes <= LIMIT_WORKING_BYTES)
        return;
    report_unavailable(machine->job, place_of_file(machine->launch->module->source), "limit",
                       "the threads' registers and stacks need more than the CPU device's %" PRIu64
                       " MiB",
                       LIMIT_WORKING_BYTES >> 20);
    report_note(machine->job, NOWHERE, "use a smaller --block, or --device gpu");
    longjmp(machine->stop, 1);
}

void check_timeout(struct warp *warp, uint32_t lane) {
    const double timeout = warp->machine->launch->timeout;
    if (timeout > 0 && machine_seconds(warp->machine) > timeout)
        fault(warp, lane, "timeout", "if the kernel only needs longer, raise --timeout",
              "the kernel timed out after %g s and was stopped here", timeout);
}

/* True if the block has ended; false if it may be waiting for another. */
static bool run_block(struct block *block) {
    for (uint32_t rounds = 0; block->live_warps > 0 && rounds < MBARRIER_ROUNDS;) {
        const uint32_t updates = block->mbarrier_updates;
        bool ran = false, used_a_turn = false;
        block->failed_waiter = NULL;
        for (uint32_t i = 0; i < block->warp_count; i++) {
            ran |= block->warps[i].ready != 0;
            used_a_turn |= warp_run(&block->warps[i]);
        }
        if (!ran)
            fault_deadlock(block);
        if (used_a_turn && block->mbarrier_updates == updates) {
            check_idle_block(block);
            break;
        }
        rounds += used_a_turn;
    }
    return block->live_warps == 0;
}

static void number_lanes(struct warp *warp) {
    FOR_EACH_LANE(lane, UINT32_MAX) {
        uint32_t tid[3];
        const uint32_t below = lane_bit(lane) - 1;
        split_index(warp->index * WARP_SIZE + lane, warp->machine->launch->block, tid);
        for (int axis = 0; axis < 3; axis++)
            warp->fixed[ROW_TID + axis].low[lane] = tid[axis];
        warp->fixed[ROW_LANEID].low[lane] = lane;
        warp->fixed[ROW_WARPID].low[lane] = warp->index;
        warp->fixed[ROW_LANEMASK_EQ].low[lane] = lane_bit(lane);
        warp->fixed[ROW_LANEMASK_LE].low[lane] = below | lane_bit(lane);
        warp->fixed[ROW_LANEMASK_LT].low[lane] = below;
        warp->fixed[ROW_LANEMASK_GE].low[lane] = ~below;
        warp->fixed[ROW_LANEMASK_GT].low[lane] = ~(below | lane_bit(lane));
    }
}

static struct block *block_new(struct machine *machine) {
    const uint64_t shared_size = machine->program.shared.storage_size;
    struct block *block = NEW(machine->arena, struct block);
    block->warp_count = (uint32_t)(volume(machine->launch->block) + WARP_SIZE - 1) / WARP_SIZE;
    machine_reserve(machine, block->warp_count * sizeof(struct warp) + 2 * shared_size);
    block->warps = NEW_ARRAY(machine->arena, struct warp, block->warp_count);
    for (uint32_t i = 0; i < machine->program.shared.regions.count; i++) {
        struct region region = machine->program.shared.regions.items[i];
        region.bytes = NEW_ARRAY(machine->arena, uint8_t, region.padded_size + 1);
        region.written = NEW_ARRAY(machine->arena, uint8_t, region.padded_size + 1);
        VECTOR_PUSH(machine->arena, &block->shared.regions, region);
    }
    for (uint32_t i = 0; i < block->warp_count; i++) {
        struct warp *warp = &block->warps[i];
        warp->machine = machine;
        warp->block = block;
        warp->index = i;
        warp->banks[false] = warp->fixed;
        number_lanes(warp);
    }
    return block;
}

static void block_start(struct machine *machine, struct block *block, uint64_t index) {
    const struct routine *kernel = machine->program.routines.items[0];
    split_index(index, machine->launch->grid, block->id);
    block->index = (uint32_t)index;
    block->cluster_arrivals = 0;
    for (uint32_t i = 0; i < block->shared.regions.count; i++) {
        struct region *region = &block->shared.regions.items[i];
        memset(region->written, region->starts_defined, region->size);
        if (region->starts_defined)
            memset(region->bytes, 0, region->size);
        region->written_prefix = 0;
        races_forget(machine, region);
    }
    order_start(machine, block);
    memset(block->barriers, 0, sizeof block->barriers);
    block->live_warps = block->warp_count;
    for (uint32_t i = 0; i < block->warp_count; i++) {
        struct warp *warp = &block->warps[i];
        const uint64_t threads = volume(machine->launch->block) - (uint64_t)i * WARP_SIZE;
        warp_start(warp, kernel, (uint32_t)low_bits(threads));
        for (int axis = 0; axis < 3; axis++)
            if (warp->fixed[ROW_CTAID + axis].low[0] != block->id[axis])
                words_fill(warp->fixed[ROW_CTAID + axis].low, block->id[axis]);
    }
    check_timeout(block->warps, 0);
}

/* Blocks run one after another. Only while none can finish is one more made resident, which lets
 * a barrier across the grid complete. */
static void run_grid(struct machine *machine) {
    const uint64_t total = volume(machine->launch->grid);
    uint64_t started = 0;
    VECTOR(struct block *) resident = {0};
    bool unfinished = true;
    while (unfinished || started < total) {
        if (unfinished && started < total && resident.count < LIMIT_RESIDENT_BLOCKS &&
            machine->working_bytes < LIMIT_WORKING_BYTES / 4)
            VECTOR_PUSH(machine->arena, &resident, block_new(machine));
        unfinished = false;
        for (uint32_t i = 0; i < resident.count; i++) {
            if (resident.items[i]->live_warps == 0 && started < total)
                block_start(machine, resident.items[i], started++);
            unfinished |= !run_block(resident.items[i]);
        }
    }
}

/* Refuses a block whose first frames alone are too large, before any memory is spent on it. */
static void check_first_frames(struct machine *machine) {
    const struct routine *kernel = machine->program.routines.items[0];
    const uint64_t threads = volume(machine->launch->block);
    const uint64_t bytes = threads * kernel->locals.storage_size +
                           aligned_up(threads, WARP_SIZE) * kernel->row_count * sizeof(uint64_t);
    machine_reserve(machine, bytes);
    machine->working_bytes -= bytes;
}

bool machine_run(struct machine *machine) {
    if (setjmp(machine->stop))
        return false;
    check_first_frames(machine);
    if (machine->launch->finds_races)
        races_start(machine);
    run_grid(machine);
    return true;
}
