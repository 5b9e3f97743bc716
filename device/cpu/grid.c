/* Decides which block and warp run next, the same way every time. */
#include "base/clock.h"
#include "device/cpu/limits.h"
#include "device/cpu/races.h"

#include <inttypes.h>
#include <string.h>

/* How often a cluster's warps may take turns at their mbarriers before another cluster has one. */
#define MBARRIER_ROUNDS 1024

void machine_reserve(struct machine *machine, uint64_t bytes) {
    machine->working_bytes += bytes;
    if (machine->working_bytes <= LIMIT_WORKING_BYTES)
        return;
    report_unavailable(machine->job, place_of_file(machine->program.module->source), "limit",
                       "the threads' registers and stacks need more than the CPU device's %" PRIu64
                       " MiB",
                       LIMIT_WORKING_BYTES >> 20);
    report_note(machine->job, NOWHERE, "use a smaller --block, or --device gpu");
    longjmp(machine->stop, 1);
}

void check_timeout(struct warp *warp, uint32_t lane) {
    const double timeout = warp->machine->launch->timeout;
    if (timeout <= 0 || clock_seconds() - warp->machine->grid->started <= timeout)
        return;
    const bool starves_lanes = warp->machine->program.lanes_in_lockstep && warp->path_count > 1;
    fault(warp, lane, "timeout",
          starves_lanes
              ? "before sm_70, a lane that spins keeps the others of its warp from "
                "running, so it cannot wait for them; if it only needs longer, raise --timeout"
              : "if the kernel only needs longer, raise --timeout",
          "the kernel timed out after %g s and was stopped here", timeout);
}

/* ---- Blocks ---- */

static void block_init(struct machine *machine, struct block *block) {
    const struct area *shared = &machine->grid->shared;
    block->warp_count = (uint32_t)(volume(machine->launch->block) + WARP_SIZE - 1) / WARP_SIZE;
    machine_reserve(machine, block->warp_count * sizeof(struct warp) + 2 * shared->storage_size);
    block->warps = NEW_ARRAY(machine->arena, struct warp, block->warp_count);
    for (uint32_t i = 0; i < shared->regions.count; i++) {
        struct region region = shared->regions.items[i];
        region.address += block_shared_base(block);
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
        specials_number_lanes(warp);
    }
}

static void block_start(struct machine *machine, struct block *block,
                        const uint32_t cluster_id[3]) {
    const struct routine *kernel = machine->program.routines.items[0];
    const uint32_t *grid = machine->launch->grid, *cluster = machine->grid->cluster;
    split_index(block->rank, cluster, block->id);
    for (int axis = 0; axis < 3; axis++)
        block->id[axis] += cluster_id[axis] * cluster[axis];
    block->index = (block->id[2] * grid[1] + block->id[1]) * grid[0] + block->id[0];
    for (uint32_t i = 0; i < block->shared.regions.count; i++) {
        struct region *region = &block->shared.regions.items[i];
        memset(region->written, region->starts_defined, region->size);
        if (region->starts_defined)
            memset(region->bytes, 0, region->size);
        region->written_prefix = 0;
        races_forget(machine, region);
    }
    order_start(machine, block);
    specials_start_block(block);
    memset(block->barriers, 0, sizeof block->barriers);
    block->live_warps = block->warp_count;
    for (uint32_t i = 0; i < block->warp_count; i++) {
        struct warp *warp = &block->warps[i];
        const uint64_t threads = volume(machine->launch->block) - (uint64_t)i * WARP_SIZE;
        warp->at_cluster = 0;
        warp->extra_registers = 0;
        warp_start(warp, kernel, (uint32_t)low_bits(threads));
    }
}

/* ---- Clusters. A launch without them has one for each block. ---- */

static struct cluster *cluster_new(struct machine *machine) {
    struct cluster *cluster = NEW(machine->arena, struct cluster);
    cluster->machine = machine;
    cluster->block_count = (uint32_t)volume(machine->grid->cluster);
    cluster->blocks = NEW_ARRAY(machine->arena, struct block, cluster->block_count);
    for (uint32_t rank = 0; rank < cluster->block_count; rank++) {
        cluster->blocks[rank] = (struct block){.cluster = cluster, .rank = rank};
        block_init(machine, &cluster->blocks[rank]);
    }
    return cluster;
}

static void cluster_start(struct cluster *cluster, uint64_t index) {
    uint32_t id[3];
    split_index(index, cluster->machine->grid->clusters, id);
    cluster->phase += 2; /* so that no thread seems to have arrived in the one before */
    FOR_EACH_BLOCK(block, cluster) {
        block_start(cluster->machine, block, id);
    }
    check_timeout(cluster->blocks->warps, 0);
}

/* NULL once the cluster has ended. */
static struct block *first_live_block(const struct cluster *cluster) {
    FOR_EACH_BLOCK(block, cluster) {
        if (block->live_warps > 0)
            return block;
    }
    return NULL;
}

/* True if the cluster has ended; false if it may be waiting for another. */
static bool cluster_run(struct cluster *cluster) {
    for (uint32_t rounds = 0; first_live_block(cluster) && rounds < MBARRIER_ROUNDS;) {
        const uint32_t updates = cluster->barrier_updates;
        bool ran = false, used_a_turn = false;
        cluster->failed_waiter = NULL;
        FOR_EACH_BLOCK(block, cluster) {
            for (uint32_t i = 0; i < block->warp_count; i++) {
                ran |= block->warps[i].ready != 0;
                used_a_turn |= warp_run(&block->warps[i]);
            }
        }
        if (!ran)
            fault_deadlock(first_live_block(cluster));
        if (used_a_turn && cluster->barrier_updates == updates) {
            check_idle_cluster(cluster);
            break;
        }
        rounds += used_a_turn;
    }
    return !first_live_block(cluster);
}

/* ---- The grid ---- */

/* Clusters run one after another. Only while none can finish is one more made resident, which lets
 * a barrier across the grid complete. */
static void run_grid(struct machine *machine) {
    const uint64_t total = volume(machine->grid->clusters);
    uint64_t started = 0;
    VECTOR(struct cluster *) resident = {0};
    bool unfinished = true;
    while (unfinished || started < total) {
        if (unfinished && started < total &&
            (machine->launch->is_cooperative || (resident.count < LIMIT_RESIDENT_BLOCKS &&
                                                 machine->working_bytes < LIMIT_WORKING_BYTES / 4)))
            VECTOR_PUSH(machine->arena, &resident, cluster_new(machine));
        unfinished = false;
        for (uint32_t i = 0; i < resident.count; i++) {
            if (!first_live_block(resident.items[i]) && started < total)
                cluster_start(resident.items[i], started++);
            unfinished |= !cluster_run(resident.items[i]);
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
