/* What the blocks of a cluster do together: barrier.cluster, and each other's shared memory. */
#include "device/cpu/races.h"
#include "device/cpu/semantics.h"

/* ---- barrier.cluster, which counts threads, and has two halves ---- */

static void execute_arrive(struct warp *warp, const struct instruction *instruction UNUSED,
                           uint32_t lanes) {
    struct cluster *cluster = warp->block->cluster;
    if (warp->at_cluster & lanes)
        fault_raise(warp, lowest_lane(warp->at_cluster & lanes), "barrier",
                    "run barrier.cluster.wait after each arrival",
                    "the thread arrives at the cluster's barrier a second time");
    FOR_EACH_LANE(lane, lanes) {
        warp->threads[lane].cluster_phase = cluster->phase;
    }
    order_release(warp, &cluster->phase_keys[cluster->phase % 2]);
    warp->at_cluster |= lanes;
    cluster->barrier_updates++;
}

/* A thread that has ended counts as having arrived. */
static bool all_have_arrived(const struct cluster *cluster) {
    FOR_EACH_BLOCK(block, cluster) {
        for (uint32_t i = 0; i < block->warp_count; i++)
            if (block->warps[i].live & ~block->warps[i].at_cluster)
                return false;
    }
    return true;
}

static void execute_wait(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    struct cluster *cluster = warp->block->cluster;
    if (all_have_arrived(cluster)) {
        FOR_EACH_BLOCK(block, cluster) {
            for (uint32_t i = 0; i < block->warp_count; i++)
                block->warps[i].at_cluster = 0;
        }
        cluster->phase++;
    }
    const uint32_t phase = warp->threads[lowest_lane(lanes)].cluster_phase;
    if (phase + 1 == cluster->phase) {
        order_acquire(warp, &cluster->phase_keys[phase % 2]);
        return;
    }
    warp_divert(warp, lanes, instruction);
    warp_give_way(warp, lowest_lane(lanes));
}

/* ---- Distributed shared memory ---- */

struct block *shared_owner(const struct warp *warp, uint64_t address) {
    const struct cluster *cluster = warp->block->cluster;
    const uint64_t rank = address >> SHARED_RANK_SHIFT;
    return rank < cluster->block_count ? &cluster->blocks[rank] : warp->block;
}

uint64_t shared_in_block(uint64_t address, uint64_t rank) {
    if (rank >= MAX_CLUSTER_BLOCKS)
        return address | SHARED_BAD_RANK;
    return (address & ~SHARED_RANK_MASK) | rank << SHARED_RANK_SHIFT;
}

void check_peer_access(const struct memory_access *access, uint32_t lane, uint64_t address) {
    const struct warp *warp = access->warp;
    const struct block *owner = shared_owner(warp, access->last.region->address);
    if (owner == warp->block)
        return;
    if (access->space != SPACE_GENERIC &&
        !opcode_has(warp->current->statement->opcode, ".shared::cluster"))
        fault_at(access, lane, address, "address-space", "is to another block of the cluster",
                 "use .shared::cluster, or a generic address");
    if (owner->live_warps == 0)
        fault_at(access, lane, address, "use-after-exit", "is to a block that has ended",
                 "make every block wait at a barrier.cluster before it ends");
}

OPERATION(map_address) {
    return shared_in_block(in[0], in[1]);
}

OPERATION(rank_of) {
    return (in[0] & SHARED_RANK_MASK) >> SHARED_RANK_SHIFT;
}

/* isspacep.shared means the block's own memory. */
static void execute_is_own(struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes) {
    FOR_EACH_LANE(lane, lanes) {
        const uint64_t address = slot_read(warp, instruction->sources, lane);
        slot_write(warp, instruction->results, lane,
                   space_of_generic(address) == SPACE_SHARED &&
                       shared_owner(warp, address - space_window(SPACE_SHARED)) == warp->block);
    }
}

const struct semantics CLUSTER_SEMANTICS[] = {
    {"barrier", "cluster arrive [release|relaxed] [aligned]", .execute = execute_arrive},
    {"barrier", "cluster wait [acquire] [aligned]", .execute = execute_wait},
    {"isspacep", "shared|shared::cta", .execute = execute_is_own},
    {"mapa", IN_SHARED " u32|u64", .compute = map_address},
    {"getctarank", IN_SHARED " u32|u64", .compute = rank_of},
    {0},
};
