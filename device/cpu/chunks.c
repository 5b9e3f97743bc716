/* Decides which cluster runs next, and when threads are to take over.
 *
 * A grid is cut into chunks of consecutive clusters, which run one after another. The chunks are
 * the same however many threads there are, and so are the results.
 *
 * A grid with barriers runs in rounds instead. All its clusters are resident, and a chunk is one
 * turn of one cluster. A turn ends when the cluster arrives at the barrier, and again when it has
 * polled there. So the work between two barriers falls into one round:
 *
 *     round 1    cluster 0 works and arrives, cluster 1 works and arrives, ...
 *     round 2    cluster 0 sees that all have arrived, cluster 1 sees it, ...
 *     round 3    cluster 0 works and arrives, ...
 */
#include "device/cpu/limits.h"
#include "device/cpu/speculation.h"

#include <string.h>

/* In thread-instructions. Where blocks take turns at atomics or at the heap, later chunks wait for
 * all of a chunk's blocks, so there a chunk is small. */
#define CHUNK_WORK (1 << 19)
#define ORDERED_CHUNK_WORK (1 << 14)
#define WORK_FOR_THREADS (1 << 20) /* that must be left for any to be worth starting */
#define WORK_FOR_EACH_THREAD (1 << 17)
/* A shorter turn, on average, does not pay for moving its cluster to another core's cache. */
#define WORK_FOR_A_MOVE (1 << 14)

#define FEWEST_CHUNKS 64           /* if there are as many clusters */
#define MOST_BLOCKS_IN_ROUNDS 8192 /* more than any GPU keeps resident */

/* ---- Rounds ---- */

/* Before sm_70, waits.c has to see all clusters on one machine. */
static bool may_have_rounds(const struct grid *grid) {
    return grid->launch->is_cooperative && !grid->program->lanes_in_lockstep &&
           volume(grid->clusters) > 1 && volume(grid->launch->grid) <= MOST_BLOCKS_IN_ROUNDS;
}

static void free_arena(void *arena) {
    arena_free(arena);
}

/* Each cluster gets an arena with no parent, so that running out of memory can be reported on
 * whichever thread is giving it a turn. */
static void make_residents(struct machine *machine) {
    struct grid *grid = machine->grid;
    /* A machine keeps what --races and the device runtime know of a block, so that cannot move. */
    if (machine->races || machine->program.changes_heap)
        grid->threads = 1;
    grid->round_start = 0;
    grid->end_chunk = volume(grid->clusters);
    grid->residents = NEW_ARRAY(machine->arena, struct resident, grid->end_chunk);
    for (uint32_t i = 0; i < grid->end_chunk; i++) {
        struct arena *arena = arena_child(machine->arena);
        arena_detach(arena);
        arena_defer(machine->arena, free_arena, arena);
        grid->residents[i] = (struct resident){i, .arena = arena, .clock = grid->clock};
    }
}

static struct resident *resident_of(const struct machine *machine) {
    return &machine->grid->residents[machine->chunk_index - machine->grid->round_start];
}

bool grid_has_chunk(struct grid *grid, uint64_t index) {
    if (index < grid->end_chunk || !grid->residents)
        return index < grid->end_chunk;
    const uint64_t count = grid->end_chunk - grid->round_start;
    grid->round_start = grid->end_chunk;
    for (uint64_t i = 0; i < count; i++)
        if (cluster_live_block(grid->residents[i].cluster))
            grid->residents[grid->end_chunk++ - grid->round_start] = grid->residents[i];
    return index < grid->end_chunk;
}

static void move_cluster(struct cluster *cluster, struct machine *machine) {
    cluster->machine = machine;
    FOR_EACH_BLOCK(block, cluster) {
        FOR_EACH_WARP(warp, block) {
            warp->machine = machine;
            invariants_compute(warp);
        }
    }
}

static void run_turn(struct machine *machine) {
    struct resident *resident = resident_of(machine);
    arena_fail_through(resident->arena, machine->arena);
    machine->arena = machine->grid->threads > 1 ? resident->arena : machine->arena;
    if (!resident->cluster) {
        resident->cluster = cluster_new(machine);
        cluster_start(resident->cluster, resident->index);
    }
    machine->cluster = resident->cluster;
    if (resident->cluster->machine != machine)
        move_cluster(resident->cluster, machine);
    cluster_run(resident->cluster);
    resident->clock = machine->clock;
}

/* ---- Clusters that wait for later ones, without rounds ---- */

/* Called after a long turn. A spin-wait has a strong load, or rereads one address. */
static bool seems_to_wait(struct machine *machine) {
    const bool waits = machine->has_polled ||
                       (machine->last_load && machine->last_load == machine->last_turns_load);
    machine->last_turns_load = machine->last_load;
    machine->last_load = 0;
    return waits;
}

/* Runs the rest of the grid. More clusters are made resident for as long as some cannot finish. */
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
            if (!cluster_live_block(resident.items[i]) && machine->next_cluster < total)
                cluster_start(resident.items[i], machine->next_cluster++);
            unfinished |= !cluster_run(resident.items[i]);
        }
    }
    machine->grid->end_chunk = machine->chunk_index + 1;
}

/* ---- One chunk ---- */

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

void machine_take_chunk(struct machine *machine, uint64_t index) {
    const struct grid *grid = machine->grid;
    machine->chunk_index = index;
    machine->clock = machine->chunk_start =
        grid->residents ? resident_of(machine)->clock : grid->clock;
    machine->check_timeout_at = 0;
    if (grid->residents)
        return;
    const uint64_t total = volume(grid->clusters), end = 1 + index * grid->chunk_size;
    machine->next_cluster = index == 0 ? 0 : end - grid->chunk_size;
    machine->end_cluster = end < total ? end : total;
    machine->working_bytes -= machine->runtime_errors.count * sizeof(struct runtime_error);
    machine->runtime_errors.count = 0;
    if (machine->cluster)
        wipe(machine->cluster);
}

static enum outcome run_clusters(struct machine *machine) {
    if (!machine->cluster)
        machine->cluster = cluster_new(machine);
    while (cluster_live_block(machine->cluster) || machine->next_cluster < machine->end_cluster) {
        if (!cluster_live_block(machine->cluster)) {
            machine->has_polled = false;
            machine->last_load = machine->last_turns_load = 0;
            cluster_start(machine->cluster, machine->next_cluster++);
        }
        const bool has_ended = cluster_run(machine->cluster);
        if (!has_ended && machine->clock >= machine->pause_at)
            return OUTCOME_PAUSED;
        const bool waits = !has_ended && seems_to_wait(machine);
        if (waits && may_have_rounds(machine->grid))
            return OUTCOME_WAITS;
        if (waits && machine->chunk)
            return OUTCOME_CONFLICT;
        if (waits)
            interleave_clusters(machine);
        else if (machine->chunk)
            speculation_poll(machine, has_ended);
    }
    return OUTCOME_DONE;
}

static enum outcome run_until_stopped(struct machine *machine) {
    switch (setjmp(machine->stop)) {
    case 0:
        if (!machine->grid->residents)
            return run_clusters(machine);
        run_turn(machine);
        return OUTCOME_DONE;
    case OUTCOME_RETRY:
        return OUTCOME_RETRY;
    default:
        return OUTCOME_FAULT;
    }
}

enum outcome machine_run_chunk(struct machine *machine) {
    struct arena *arena = machine->arena;
    const enum outcome outcome = run_until_stopped(machine);
    machine->arena = arena;
    machine->instructions += outcome == OUTCOME_DONE ? machine_chunk_work(machine) : 0;
    return outcome;
}

/* ---- Undoing ---- */

/* Whatever the number of threads, a grid runs again to see whether unwritten shared memory matters,
 * to check a buffer for races or for stale .nc loads, and once it turns out to need rounds. */
static bool may_be_repeated(const struct grid *grid) {
    return grid->shared.regions.count > 0 || grid->launch->finds_races ||
           grid->program->has_noncoherent_loads || (may_have_rounds(grid) && !grid->has_rounds);
}

bool grid_has_checkpoints(const struct grid *grid) {
    return !may_be_repeated(grid) && !grid->program->changes_heap && !grid->has_rounds;
}

/* Decides whether pages are saved before they are written. `may_conflict` says that a conflict
 * between threads would have to undo what runs next. */
static void choose_journal(struct grid *grid, bool may_conflict) {
    grid->may_be_undone = may_be_repeated(grid) || (may_conflict && grid->threads > 1);
}

/* ---- The grid ---- */

/* Runs the first cluster, or as much of it as shows that threads are worth starting. */
static enum outcome run_first_chunk(struct machine *machine) {
    struct grid *grid = machine->grid;
    const uint64_t total = volume(grid->clusters);
    choose_journal(grid, true); /* as threads may start before there is a checkpoint */
    machine->pause_at = grid->residents ? UINT64_MAX : machine->clock + WORK_FOR_THREADS;
    const enum outcome outcome = machine_run_chunk(machine);
    machine->pause_at = UINT64_MAX;
    grid->cluster_bytes = machine->working_bytes;
    if (grid->residents || machine->next_cluster == total)
        return outcome;
    const bool takes_turns = machine->program.polls_global || machine->program.changes_heap;
    const uint64_t by_work =
        (takes_turns ? ORDERED_CHUNK_WORK : CHUNK_WORK) / (machine_chunk_work(machine) + 1);
    const uint64_t by_count = total / FEWEST_CHUNKS;
    grid->chunk_size = (by_work < by_count ? by_work : by_count) + 1;
    grid->end_chunk = 1 + (total - 1 + grid->chunk_size - 1) / grid->chunk_size;
    return outcome;
}

/* The work that threads could share, if each cluster is like those so far. There is none if keeping
 * the blocks in order would cost more than the work itself, as in a histogram. How many rounds are
 * left is unknown, so they are taken to be as much work again. */
static uint64_t work_left(const struct machine *machine) {
    const struct grid *grid = machine->grid;
    const uint64_t done = machine->instructions + machine_chunk_work(machine);
    const uint64_t total = volume(grid->clusters);
    if (machine->ordered_cost > done && !grid->keeps_threads)
        return 0;
    if (!grid->residents)
        return done / machine->next_cluster * (total - machine->next_cluster);
    if (done / machine->chunk_index < WORK_FOR_A_MOVE && !grid->keeps_threads)
        return 0;
    return machine->chunk_index < total / 2 ? done / machine->chunk_index * total : done;
}

/* One thread for each chunk that is left, as long as their registers together stay within the
 * limit. It is 1 if too little work is left. */
static uint32_t useful_threads(const struct machine *machine) {
    struct grid *grid = machine->grid;
    if (grid->threads == 1)
        return 1;
    const uint64_t chunks =
        grid->end_chunk - (grid->residents ? grid->round_start : machine->chunk_index);
    const uint64_t by_memory = LIMIT_WORKING_BYTES / grid->cluster_bytes;
    const uint64_t most = chunks < by_memory ? chunks : by_memory;
    const uint64_t threads = most < grid->threads ? most : grid->threads;
    grid->expected_work = work_left(machine);
    return grid->expected_work >= WORK_FOR_THREADS + threads * WORK_FOR_EACH_THREAD
               ? (uint32_t)threads
               : 1;
}

static enum outcome run_on_threads(struct machine *machine, uint32_t threads) {
    struct grid *grid = machine->grid;
    if (machine->chunk_index > 0 && grid_has_checkpoints(grid)) {
        journal_commit(grid->memory);
        grid->checkpoint =
            (struct checkpoint){machine->chunk_index, machine->instructions, machine->output->size};
    }
    choose_journal(grid, true);
    return speculation_run(machine, threads);
}

enum outcome machine_run(struct machine *machine) {
    struct grid *grid = machine->grid;
    grid->has_rounds |=
        may_have_rounds(grid) && grid->program->reads_workspace && grid->program->polls_global;
    if (grid->has_rounds)
        make_residents(machine);
    else if (grid->checkpoint.chunk == 0)
        grid->end_chunk = 1;
    machine->instructions = grid->checkpoint.instructions;
    bool has_tried_threads = false;
    for (uint64_t index = grid->checkpoint.chunk; grid_has_chunk(grid, index);
         index = machine->chunk_index + 1) {
        machine_take_chunk(machine, index);
        enum outcome outcome = index == 0 ? run_first_chunk(machine) : OUTCOME_PAUSED;
        if (outcome == OUTCOME_PAUSED) {
            const uint32_t threads = has_tried_threads ? 1 : useful_threads(machine);
            has_tried_threads |= threads > 1;
            choose_journal(grid, !has_tried_threads && !grid_has_checkpoints(grid));
            outcome = threads > 1 ? run_on_threads(machine, threads) : machine_run_chunk(machine);
        }
        if (outcome != OUTCOME_DONE)
            return outcome;
    }
    return OUTCOME_DONE;
}
