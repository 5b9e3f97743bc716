/* Asynchronous copies. Each is checked when it starts, and moves its bytes as late as a GPU may:
 * when it is waited for, or when its warp ends. So a missing wait shows. */
#include "device/cpu/races.h"
#include "device/cpu/tensor.h"

#include <inttypes.h>

#define BULK_ALIGNMENT 16

/* What one instruction of a warp has in flight. */
struct async_copy {
    const struct instruction *instruction;
    uint32_t lanes; /* that are still in flight */
    enum queue queue;
    uint64_t size, alignment; /* a size of 0 is a cp.async.mbarrier.arrive */
    struct row to, from;
    uint32_t filled[WARP_SIZE]; /* the bytes that come from the source; zeros follow */
    uint32_t group[WARP_SIZE];
    uint8_t *mbarrier; /* that tracks it in place of a group, or NULL */
    bool is_tensor;    /* then one lane has `tensor`, and its tile's address in `to` */
    struct tensor_copy tensor;
    struct async_copy *next_spare;
};

static struct async_copy *transfer_new(struct warp *warp, uint32_t lanes, enum queue queue) {
    struct machine *machine = warp->machine;
    struct async_copy *transfer = machine->spare_transfers;
    if (transfer) {
        machine->spare_transfers = transfer->next_spare;
    } else {
        machine_reserve(machine, sizeof *transfer);
        transfer = NEW(machine->arena, struct async_copy);
    }
    *transfer = (struct async_copy){warp->current, lanes, .queue = queue};
    FOR_EACH_LANE(lane, lanes) {
        transfer->group[lane] = warp->threads[lane].committed[queue];
    }
    VECTOR_PUSH(machine->arena, &warp->transfers, transfer);
    return transfer;
}

/* Makes both accesses of a copy, for one of its two stages. */
static void access_ends(struct memory_access access, struct async_copy *transfer, uint32_t lanes,
                        uint8_t **to, uint8_t **from) {
    const struct instruction *instruction = transfer->instruction;
    if (transfer->is_tensor) {
        tensor_copy_access(access, instruction, lowest_lane(lanes), &transfer->tensor,
                           row_get(&transfer->to, lowest_lane(lanes)));
        return;
    }
    access.size = transfer->size;
    access.alignment = transfer->alignment;
    struct memory_access source = access;
    source.space = instruction->statement->opcode->spaces[1];
    source.kind = ACCESS_LOAD;
    uint32_t partial = 0;
    FOR_EACH_LANE(lane, lanes) {
        partial |= transfer->filled[lane] < transfer->size ? lane_bit(lane) : 0;
    }
    access_row(&source, &transfer->from, lanes & ~partial, from);
    FOR_EACH_LANE(lane, partial) {
        source.size = transfer->filled[lane];
        from[lane] =
            source.size ? access_bytes(&source, lane, row_get(&transfer->from, lane)) : NULL;
    }
    access.space = instruction->space;
    access.kind = instruction->compute ? ACCESS_UPDATE : ACCESS_STORE;
    access_row(&access, &transfer->to, lanes, to);
}

static void start_copy(struct warp *warp, struct async_copy *transfer) {
    uint8_t *to[WARP_SIZE], *from[WARP_SIZE];
    access_ends((struct memory_access){warp, .stage = STAGE_STARTED}, transfer, transfer->lanes, to,
                from);
}

/* `completion` is the epoch at which the race detector records the copy's accesses. */
static void complete_copy(struct warp *warp, struct async_copy *transfer, uint32_t lanes,
                          struct epoch completion) {
    const struct instruction *instruction = transfer->instruction, *running = warp->current;
    uint8_t *to[WARP_SIZE], *from[WARP_SIZE];
    warp->current = instruction;
    const struct memory_access access = {warp, .stage = STAGE_COMPLETED, .completion = completion};
    access_ends(access, transfer, lanes, to, from);
    FOR_EACH_LANE(lane, transfer->is_tensor ? 0 : lanes) {
        const uint32_t filled = transfer->filled[lane];
        /* Like an atomic on shared memory, a bulk reduction keeps f32 subnormals. */
        if (instruction->compute)
            atomic_update(instruction, false, to[lane], from[lane], filled);
        else if (filled > 0)
            memmove(to[lane], from[lane], filled);
        memset(to[lane] + filled, 0, transfer->size - filled);
    }
    warp->current = running;
    transfer->lanes &= ~lanes;
}

static void drop_completed(struct warp *warp) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < warp->transfers.count; i++) {
        struct async_copy *transfer = warp->transfers.items[i];
        if (transfer->lanes) {
            warp->transfers.items[kept++] = transfer;
        } else {
            transfer->next_spare = warp->machine->spare_transfers;
            warp->machine->spare_transfers = transfer;
        }
    }
    warp->transfers.count = kept;
}

/* ---- Completion by an mbarrier ---- */

static void complete_tracked(struct warp *warp, uint32_t position) {
    struct async_copy *transfer = warp->transfers.items[position];
    const uint32_t lanes = transfer->lanes;
    const struct epoch completion = order_completion(warp, transfer->mbarrier);
    if (transfer->size > 0)
        complete_copy(warp, transfer, lanes, completion);
    /* cp.async.mbarrier.arrive stands for all the cp.async of its threads before it. */
    for (uint32_t i = 0; i < position && transfer->size == 0; i++) {
        struct async_copy *earlier = warp->transfers.items[i];
        if (earlier->queue == QUEUE_COPIES && earlier->size > 0 && (earlier->lanes & lanes))
            complete_copy(warp, earlier, earlier->lanes & lanes, completion);
    }
    const struct instruction *running = warp->current;
    warp->current = transfer->instruction;
    FOR_EACH_LANE(lane, lanes) {
        mbarrier_count(warp, lane, transfer->mbarrier, transfer->size == 0,
                       (int64_t)transfer->size);
    }
    warp->current = running;
    transfer->lanes = 0;
}

/* It stops at the end of the phase: later copies belong to the next one. */
void copies_complete_for(struct block *block, const uint8_t *mbarrier) {
    const void *phase = mbarrier_phase_key(mbarrier);
    FOR_EACH_BLOCK(sender, block->cluster) {
        FOR_EACH_WARP(warp, sender) {
            for (uint32_t i = 0; i < warp->transfers.count; i++)
                if (warp->transfers.items[i]->mbarrier == mbarrier &&
                    mbarrier_phase_key(mbarrier) == phase)
                    complete_tracked(warp, i);
            drop_completed(warp);
        }
    }
}

void copies_complete_all(struct warp *warp) {
    for (uint32_t i = 0; i < warp->transfers.count; i++)
        if (warp->transfers.items[i]->mbarrier)
            complete_tracked(warp, i);
    for (uint32_t i = 0; i < warp->transfers.count; i++) {
        struct async_copy *transfer = warp->transfers.items[i];
        if (transfer->lanes)
            complete_copy(warp, transfer, transfer->lanes, NEVER);
    }
    drop_completed(warp);
}

bool copies_are_pending(const struct block *block) {
    for (uint32_t i = 0; i < block->warp_count; i++)
        if (block->warps[i].transfers.count > 0)
            return true;
    return false;
}

/* ---- Completion by groups ---- */

static enum queue queue_of(const struct instruction *instruction) {
    const struct opcode *opcode = instruction->statement->opcode;
    if (opcode->mnemonic == OP_WGMMA)
        return QUEUE_PRODUCTS;
    return opcode_has(opcode, ".bulk") ? QUEUE_BULK_COPIES : QUEUE_COPIES;
}

static void execute_commit(struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes) {
    const enum queue queue = queue_of(instruction);
    FOR_EACH_LANE(lane, lanes) {
        warp->threads[lane].committed[queue]++;
    }
}

/* `wait_group N` leaves the N latest groups in flight, and what is in no group yet. */
static void execute_wait(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const enum queue queue = queue_of(instruction);
    const bool waits_for_all = instruction->source_count == 0;
    const uint64_t left = waits_for_all ? 0 : slot_read(warp, instruction->sources, 0);
    if (waits_for_all)
        execute_commit(warp, instruction, lanes);
    if (queue == QUEUE_PRODUCTS && warp->threads[0].committed[queue] > left)
        order_products_done(warp, warp->threads[0].committed[queue] - (uint32_t)left);
    for (uint32_t i = 0; i < warp->transfers.count; i++) {
        struct async_copy *transfer = warp->transfers.items[i];
        uint32_t due = 0;
        FOR_EACH_LANE(lane, transfer->queue == queue ? transfer->lanes & lanes : 0) {
            const uint32_t age = warp->threads[lane].committed[queue] - transfer->group[lane];
            due |= age > left ? lane_bit(lane) : 0;
        }
        if (due && !transfer->mbarrier)
            complete_copy(warp, transfer, due, order_now(warp));
    }
    drop_completed(warp);
}

/* ---- The instructions ---- */

/* After the size may come the number of bytes to read, or a predicate that says to read none. */
static uint64_t bytes_to_read(const struct warp *warp, const struct instruction *instruction,
                              uint32_t lane, uint64_t size) {
    const uint64_t given = slot_read(warp, &instruction->sources[3], lane);
    return instruction->sources[3].mask != 1 ? given : given ? 0 : size;
}

static void execute_copy(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const uint32_t has_hint = opcode_has(instruction->statement->opcode, ".L2::cache_hint");
    const bool is_whole = instruction->source_count - has_hint < 4;
    const uint64_t size = slot_read(warp, &instruction->sources[2], 0);
    struct async_copy *transfer = transfer_new(warp, lanes, QUEUE_COPIES);
    transfer->size = transfer->alignment = size;
    FOR_EACH_LANE(lane, lanes) {
        const uint64_t filled = is_whole ? size : bytes_to_read(warp, instruction, lane, size);
        if (filled > size)
            fault_raise(warp, lane, "operand",
                        "it copies 4, 8 or 16 bytes, and reads no more than that",
                        "cp.async reads %" PRIu64 " bytes for a copy of %" PRIu64, filled, size);
        transfer->filled[lane] = (uint32_t)filled;
    }
    slot_read_addresses(warp, &instruction->sources[0], &transfer->to);
    slot_read_addresses(warp, &instruction->sources[1], &transfer->from);
    start_copy(warp, transfer);
}

static void execute_copy_arrive(struct warp *warp, const struct instruction *instruction,
                                uint32_t lanes) {
    const bool counts_itself = !opcode_has(instruction->statement->opcode, ".noinc");
    struct async_copy *transfer = NULL;
    FOR_EACH_LANE(lane, lanes) {
        uint8_t *mbarrier = mbarrier_named(warp, lane);
        mbarrier_count(warp, lane, mbarrier, -(int64_t)counts_itself, 0);
        if (!transfer || transfer->mbarrier != mbarrier)
            transfer = transfer_new(warp, 0, QUEUE_COPIES);
        transfer->mbarrier = mbarrier;
        transfer->lanes |= lane_bit(lane);
    }
}

/* Starts one lane's bulk or tensor copy. `rank` is the block that a multicast goes to, at the same
 * offsets as in the block that is named, or NO_INDEX. */
static void start_bulk_copy(struct warp *warp, const struct instruction *instruction, uint32_t lane,
                            uint32_t rank) {
    const struct operand_slots *operands = instruction->operands;
    const bool is_load = instruction->space == SPACE_SHARED;
    const bool is_tensor = operands[is_load].count > 1;
    const uint64_t size = is_tensor ? 0 : slot_read(warp, operands[2].slots, lane);
    if (size % BULK_ALIGNMENT != 0)
        fault_raise(warp, lane, "operand", "its size and both addresses are multiples of 16",
                    "a bulk copy is given a size of %" PRIu64, size);
    if (size == 0 && !is_tensor)
        return;
    struct async_copy *transfer = transfer_new(warp, lane_bit(lane), QUEUE_BULK_COPIES);
    transfer->is_tensor = is_tensor;
    transfer->size =
        is_tensor ? tensor_copy_read(warp, instruction, lane, &transfer->tensor) : size;
    transfer->alignment = BULK_ALIGNMENT;
    transfer->filled[lane] = (uint32_t)size;
    const uint64_t to = slot_address(warp, operands[is_tensor && !is_load].slots, lane);
    row_set(&transfer->to, lane, rank == NO_INDEX ? to : shared_in_block(to, rank));
    row_set(&transfer->from, lane, slot_address(warp, operands[1].slots, lane));
    if (is_load) {
        const uint64_t mbarrier = slot_address(warp, operands[is_tensor ? 2 : 3].slots, lane);
        transfer->mbarrier =
            mbarrier_at(warp, lane, rank == NO_INDEX ? mbarrier : shared_in_block(mbarrier, rank));
    }
    start_copy(warp, transfer);
}

void execute_bulk_copy(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const struct opcode *opcode = instruction->statement->opcode;
    const bool is_multicast = opcode_has(opcode, ".multicast::cluster");
    /* The mask of blocks comes last, but for a cache policy. */
    const struct row_slot *mask =
        &instruction
             ->sources[instruction->source_count - 1 - opcode_has(opcode, ".L2::cache_hint")];
    FOR_EACH_LANE(lane, lanes) {
        if (!is_multicast)
            start_bulk_copy(warp, instruction, lane, NO_INDEX);
        FOR_EACH_LANE(rank, is_multicast ? (uint32_t)slot_read(warp, mask, lane) : 0) {
            start_bulk_copy(warp, instruction, lane, rank);
        }
    }
}

/* st.async and red.async, whose value is in registers, take effect at once. */
void execute_async_store(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const struct operand_slots *value = &instruction->operands[1];
    const enum access_kind kind = instruction->compute ? ACCESS_UPDATE : ACCESS_STORE;
    struct memory_access access = access_of(warp, instruction->space, kind, instruction->size);
    uint8_t *targets[WARP_SIZE], bytes[MAX_SLOTS * sizeof(uint64_t)];
    access_lanes(&access, instruction->sources, lanes, targets);
    FOR_EACH_LANE(lane, lanes) {
        slots_to_bytes(warp, lane, value->slots, value->count, bytes, piece_size(instruction));
        if (instruction->compute)
            atomic_update(instruction, false, targets[lane], bytes, instruction->size);
        else
            memcpy(targets[lane], bytes, instruction->size);
        uint8_t *mbarrier =
            mbarrier_at(warp, lane, slot_address(warp, instruction->operands[2].slots, lane));
        order_release(warp, mbarrier_phase_key(mbarrier));
        mbarrier_count(warp, lane, mbarrier, 0, instruction->size);
    }
}

#define TENSOR "tensor 1d|2d|3d|4d|5d [tile|im2col|im2col_no_offs] "
#define MAP_FIELDS                                                                                 \
    "global_address|rank|box_dim|global_dim|global_stride|element_stride|elemtype|"                \
    "interleave_layout|swizzle_mode|swizzle_atomicity|fill_mode"

const struct semantics ASYNC_SEMANTICS[] = {
    {"cp", "async " HINTS IN_SHARED " global", .execute = execute_copy},
    {"cp", "async mbarrier arrive [noinc] " MBARRIER, .execute = execute_copy_arrive},
    {"cp",
     "async bulk " SET_SHARED " global|" SET_SHARED " " SET_COMPLETE_TX
     " [weak] [multicast::cluster] " HINTS,
     .execute = execute_bulk_copy},
    {"cp", "async bulk global " SET_SHARED " bulk_group [weak] " HINTS,
     .execute = execute_bulk_copy},
    {"cp",
     "async bulk " TENSOR SET_SHARED " global " SET_COMPLETE_TX
     " [multicast::cluster] [cta_group::1] " HINTS,
     .execute = execute_bulk_copy},
    {"cp", "async bulk " TENSOR "global shared::cta bulk_group " HINTS,
     .execute = execute_bulk_copy},
    {"cp",
     "reduce async bulk " TENSOR "global shared::cta bulk_group add|min|max|inc|dec|" SET_LOGIC
     " " HINTS,
     .execute = execute_bulk_copy, .prepare = tensor_prepare_reduction},
    {"cp", "async bulk prefetch L2 global " HINTS, .execute = execute_nothing},
    {"cp", "async bulk prefetch " TENSOR "L2 global " HINTS, .execute = execute_nothing},
    {"prefetch", "[const|param] tensormap", .execute = execute_nothing},
    {"tensormap", "replace tile " MAP_FIELDS " [global|shared::cta] b1024 b32|b64",
     .execute = execute_tensor_map_replace, .prepare = tensor_prepare_map_replace},
    {"tensormap", "cp_fenceproxy global shared::cta tensormap::generic " ORDERED "sync aligned",
     .execute = execute_tensor_map_publish},
    {"cp|wgmma", "[async] [bulk] commit_group [sync] [aligned]", .execute = execute_commit},
    {"cp|wgmma", "[async] [bulk] wait_group|wait_all [read] [sync] [aligned]",
     .execute = execute_wait},
    {"wgmma", "fence sync aligned", .execute = execute_nothing},
    {"st", "async [weak|cluster] " IN_SHARED " " SET_COMPLETE_TX " [v2|v4] " SET_STORABLE,
     .execute = execute_async_store},
    {0},
};
