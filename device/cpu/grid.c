/* Decides which block and warp run next, the same way every time. */
#include "base/clock.h"
#include "device/cpu/limits.h"
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"
#include "device/cpu/speculation.h"

#include <inttypes.h>
#include <string.h>

/* How often a cluster's warps may take turns at their mbarriers before another cluster has one. */
#define MBARRIER_ROUNDS 1024
/* In thread-instructions: the work that is worth starting threads for, and that of a chunk. Kernels
 * with strong loads or malloc get smaller chunks, as these make the whole chunk wait for its turn.
 */
#define WORK_FOR_THREADS (1 << 20)
#define CHUNK_WORK (1 << 19)
#define ORDERED_CHUNK_WORK (1 << 16)
#define FEWEST_CHUNKS 64 /* if there are as many clusters */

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

static struct cluster *cluster_new(struct machine *machine) {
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

/* True if the cluster has ended; false if it has had a long turn, or the machine is to pause. */
static bool cluster_run(struct cluster *cluster) {
    const struct machine *machine = cluster->machine;
    for (uint32_t rounds = 0; first_live_block(cluster) && rounds < MBARRIER_ROUNDS &&
                              machine->clock < machine->pause_at;) {
        const uint32_t updates = cluster->barrier_updates;
        enum round round = ROUND_IDLE;
        cluster->failed_waiter = NULL;
        FOR_EACH_BLOCK(block, cluster) {
            round |= machine->program.handler_set->run(block);
        }
        if (round == ROUND_IDLE)
            fault_deadlock(first_live_block(cluster));
        const bool used_a_turn = round & ROUND_USED_A_TURN;
        if (used_a_turn && cluster->barrier_updates == updates) {
            check_idle_cluster(cluster);
            break;
        }
        rounds += used_a_turn;
    }
    return !first_live_block(cluster);
}

/* ---- Chunks. They are the same however many threads there are, and so are the results. ---- */

static void choose_chunk_size(const struct machine *machine) {
    struct grid *grid = machine->grid;
    const uint64_t work = machine->program.has_strong_loads || machine->program.changes_heap
                              ? ORDERED_CHUNK_WORK
                              : CHUNK_WORK;
    const uint64_t by_work = work / (machine->clock - grid->clock + 1);
    const uint64_t by_count = volume(grid->clusters) / FEWEST_CHUNKS;
    grid->chunk_size = (by_work < by_count ? by_work : by_count) + 1;
}

uint32_t grid_chunk_count(const struct grid *grid) {
    return (uint32_t)(1 + (volume(grid->clusters) - 1 + grid->chunk_size - 1) / grid->chunk_size);
}

/* What a thread reads before it writes must not depend on the chunk that ran here last. */
static void wipe(struct cluster *cluster) {
    FOR_EACH_BLOCK(block, cluster) {
        for (uint32_t i = 0; i < block->shared.regions.count; i++)
            memset(block->shared.regions.items[i].bytes, 0,
                   block->shared.regions.items[i].padded_size);
        for (uint32_t i = 0; i < block->warp_count; i++)
            warp_wipe(&block->warps[i]);
    }
}

void machine_take_chunk(struct machine *machine, uint32_t index) {
    const struct grid *grid = machine->grid;
    const uint64_t total = volume(grid->clusters), end = 1 + index * grid->chunk_size;
    machine->chunk_index = index;
    machine->next_cluster = index == 0 ? 0 : end - grid->chunk_size;
    machine->end_cluster = end < total ? end : total;
    machine->clock = grid->clock;
    if (machine->cluster)
        wipe(machine->cluster);
}

/* Called after a long turn. A spin-wait has a strong load, or rereads one address. */
static bool seems_to_wait(struct machine *machine) {
    const bool waits = machine->has_polled ||
                       (machine->last_load && machine->last_load == machine->last_turns_load);
    machine->last_turns_load = machine->last_load;
    machine->last_load = 0;
    return waits;
}

/* Once a cluster waits, one more is made resident for as long as none can finish, which lets a
 * barrier across the grid complete. */
static void interleave_clusters(struct machine *machine) {
    const uint64_t total = volume(machine->grid->clusters);
    const uint32_t most_resident = LIMIT_RESIDENT_BLOCKS / machine->cluster->block_count;
    VECTOR(struct cluster *) resident = {0};
    VECTOR_PUSH(machine->arena, &resident, machine->cluster);
    machine->pause_at = UINT64_MAX;
    machine->busy_turns++; /* the first cluster has one more turn before another starts */
    bool unfinished = true;
    while (unfinished || machine->next_cluster < total) {
        /* Usually one more cluster starts in each round. Their number doubles where all of them
         * must start: for a grid barrier, or to show that none of them releases a lock. */
        const bool doubles = machine->launch->is_cooperative || machine->program.lanes_in_lockstep;
        const uint32_t wanted = resident.count + (doubles ? resident.count : 1);
        for (uint64_t left = total - machine->next_cluster;
             unfinished && left > 0 && resident.count < wanted &&
             (machine->launch->is_cooperative ||
              (resident.count < most_resident && machine->working_bytes < LIMIT_WORKING_BYTES / 4));
             left--)
            VECTOR_PUSH(machine->arena, &resident, cluster_new(machine));
        unfinished = false;
        for (uint32_t i = 0; i < resident.count; i++) {
            if (!first_live_block(resident.items[i]) && machine->next_cluster < total)
                cluster_start(resident.items[i], machine->next_cluster++);
            unfinished |= !cluster_run(resident.items[i]);
        }
    }
}

static enum outcome run_chunk(struct machine *machine) {
    if (!machine->cluster)
        machine->cluster = cluster_new(machine);
    while (first_live_block(machine->cluster) || machine->next_cluster < machine->end_cluster) {
        if (!first_live_block(machine->cluster)) {
            machine->has_polled = false;
            machine->last_load = machine->last_turns_load = 0;
            cluster_start(machine->cluster, machine->next_cluster++);
        }
        const bool has_ended = cluster_run(machine->cluster);
        if (machine->clock >= machine->pause_at)
            return OUTCOME_PAUSED;
        const bool waits = !has_ended && seems_to_wait(machine);
        if (waits && machine->chunk)
            return OUTCOME_CONFLICT;
        if (waits)
            interleave_clusters(machine);
        else if (machine->chunk)
            speculation_poll(machine);
    }
    machine->instructions += machine->clock - machine->grid->clock;
    return OUTCOME_DONE;
}

enum outcome machine_run_chunk(struct machine *machine) {
    switch (setjmp(machine->stop)) {
    case 0:
        return run_chunk(machine);
    case OUTCOME_RETRY:
        return OUTCOME_RETRY;
    default:
        return OUTCOME_FAULT;
    }
}

/* ---- The grid ---- */

/* One thread for each chunk that is left, as far as their registers fit into the limit together. */
static uint32_t useful_threads(const struct machine *machine) {
    const uint64_t chunks = grid_chunk_count(machine->grid) - machine->chunk_index;
    const uint64_t by_memory = LIMIT_WORKING_BYTES / machine->working_bytes;
    const uint64_t most = chunks < by_memory ? chunks : by_memory;
    return most < machine->grid->threads ? (uint32_t)most : machine->grid->threads;
}

enum outcome machine_run(struct machine *machine) {
    struct grid *grid = machine->grid;
    bool has_paused = false;
    machine_take_chunk(machine, 0);
    for (;;) {
        machine->pause_at =
            has_paused ? UINT64_MAX : grid->clock + WORK_FOR_THREADS - machine->instructions;
        enum outcome outcome = machine_run_chunk(machine);
        if (machine->chunk_index == 0 && !has_paused)
            choose_chunk_size(machine);
        if (outcome == OUTCOME_PAUSED) {
            has_paused = true;
            machine->pause_at = UINT64_MAX;
            if (useful_threads(machine) <= 1)
                continue;
            outcome = speculation_run(machine, useful_threads(machine));
            /* One thread runs any chunks that are left, so no conflict can undo the grid any more.
             * Pages need saving only if unwritten shared memory, --races or a .nc load may repeat
             * it. */
            grid->may_be_undone = grid->shared.regions.count > 0 || machine->races ||
                                  machine->program.has_noncoherent_loads;
        } else if (machine->next_cluster == volume(grid->clusters)) {
            return outcome;
        }
        if (outcome != OUTCOME_DONE || machine->chunk_index + 1 == grid_chunk_count(grid))
            return outcome;
        machine_take_chunk(machine, machine->chunk_index + 1);
    }
}

struct machine *machine_new(struct arena *parent, struct grid *grid, struct job *job) {
    struct arena *arena = arena_child(parent);
    struct machine *machine = NEW(arena, struct machine);
    machine->job = job;
    machine->arena = arena;
    machine->scratch = arena_child(arena);
    machine->journal_room.arena = arena;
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
