/* Starts blocks and clusters, and gives their warps turns, the same way every time. */
#include "base/clock.h"
#include "device/cpu/limits.h"
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"

#include <inttypes.h>
#include <string.h>

/* How often a cluster's warps may take turns at their mbarriers before another cluster has one. */
#define MBARRIER_ROUNDS 1024
/* In thread-instructions. Reading the time costs as much as starting a small block. */
#define WORK_BETWEEN_TIMEOUT_CHECKS (1 << 16)

static void reserve(struct machine *machine, uint64_t *total, uint64_t bytes) {
    *total += bytes;
    if (*total <= LIMIT_WORKING_BYTES)
        return;
    report_unavailable(machine->job, place_of_file(machine->program.module->source), "limit",
                       "the threads' registers and stacks need more than the CPU device's %" PRIu64
                       " MiB",
                       LIMIT_WORKING_BYTES >> 20);
    report_note(machine->job, NOWHERE, "use a smaller --block, or --device gpu");
    longjmp(machine->stop, 1);
}

void machine_reserve(struct machine *machine, uint64_t bytes) {
    reserve(machine, &machine->working_bytes, bytes);
}

void machine_reserve_for_grid(struct machine *machine, uint64_t bytes) {
    reserve(machine, &machine->grid->record_bytes, bytes);
}

void machine_retry(struct machine *machine, struct precaution precaution) {
    pthread_mutex_lock(&machine->grid->memory->lock);
    machine->grid->request = precaution;
    pthread_mutex_unlock(&machine->grid->memory->lock);
    longjmp(machine->stop, OUTCOME_RETRY);
}

void check_timeout(struct warp *warp, uint32_t lane) {
    const double timeout = warp->machine->launch->timeout;
    if (timeout <= 0 || clock_seconds() - warp->machine->grid->started <= timeout)
        return;
    const bool starves_lanes = warp->starved;
    fault_raise(
        warp, lane, "timeout",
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
        races_forget(machine, region, false);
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

/* Refuses a block whose first frames alone are too large, before any memory is spent on it. */
static void check_first_frames(struct machine *machine) {
    const struct routine *kernel = machine->program.routines.items[0];
    const uint64_t threads = volume(machine->launch->block);
    const uint64_t bytes = threads * kernel->locals.storage_size +
                           aligned_up(threads, WARP_SIZE) * kernel->row_count * sizeof(uint64_t);
    machine_reserve(machine, bytes);
    machine->working_bytes -= bytes;
}

struct cluster *cluster_new(struct machine *machine) {
    if (!machine->cluster)
        check_first_frames(machine);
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

void cluster_start(struct cluster *cluster, uint64_t index) {
    struct machine *machine = cluster->machine;
    uint32_t id[3];
    split_index((uint32_t)index, machine->grid->clusters, id);
    cluster->phase += 2; /* so that no thread seems to have arrived in the one before */
    FOR_EACH_BLOCK(block, cluster) {
        block_start(machine, block, id);
    }
    if (machine->clock >= machine->check_timeout_at) {
        machine->check_timeout_at = machine->clock + WORK_BETWEEN_TIMEOUT_CHECKS;
        check_timeout(cluster->blocks->warps, 0);
    }
}

struct block *cluster_live_block(const struct cluster *cluster) {
    FOR_EACH_BLOCK(block, cluster) {
        if (block->live_warps > 0)
            return block;
    }
    return NULL;
}

bool cluster_run(struct cluster *cluster) {
    const struct machine *machine = cluster->machine;
    for (uint32_t rounds = 0; cluster_live_block(cluster) && rounds < MBARRIER_ROUNDS &&
                              machine->clock < machine->pause_at;) {
        const uint32_t updates = cluster->barrier_updates;
        enum round round = ROUND_IDLE;
        cluster->failed_waiter = NULL;
        FOR_EACH_BLOCK(block, cluster) {
            round |= machine->program.handler_set->run(block);
        }
        if (round == ROUND_IDLE)
            fault_deadlock(cluster_live_block(cluster));
        const bool used_a_turn = round & ROUND_USED_A_TURN;
        if (used_a_turn && cluster->barrier_updates == updates) {
            check_idle_cluster(cluster);
            break;
        }
        rounds += used_a_turn;
    }
    return !cluster_live_block(cluster);
}

/* ---- Machines ---- */

struct machine *machine_new(struct arena *parent, struct grid *grid, struct job *job) {
    struct arena *arena = arena_child(parent);
    struct machine *machine = NEW(arena, struct machine);
    machine->job = job;
    machine->arena = arena;
    machine->scratch = arena_child(arena);
    machine->journal_room = (struct journal_room){arena, .threads = grid->threads};
    machine->launch = grid->launch;
    machine->grid = grid;
    machine->program = *grid->program;
    machine->output = NEW(arena, struct builder);
    machine->output->arena = arena;
    machine->pause_at = UINT64_MAX;
    if (grid->launch->finds_races)
        races_start(machine);
    return machine;
}
