/* The barriers of a block. As on a GPU, they count whole warps: a warp arrives once all of its live
 * lanes have. */
#include "device/cpu/races.h"

#include <inttypes.h>

static const struct instruction *awaited_instruction(const struct warp *warp, uint32_t lane) {
    return lane_path(warp, lane)->next - 1;
}

/* bar.red has a predicate after the barrier and the optional count. */
static bool has_thread_count(const struct instruction *instruction) {
    return instruction->source_count - instruction->result_count == 2;
}

static bool reduces(const struct instruction *instruction) {
    return instruction->result_count > 0;
}

/* Gives each lane that has waited at a bar.red its result. */
static void hand_out_votes(struct warp *warp, const struct barrier *barrier) {
    FOR_EACH_LANE(lane, warp->live) {
        const struct instruction *instruction = awaited_instruction(warp, lane);
        /* .or and .and differ in what they make of one true and one false predicate. */
        const uint32_t needed = instruction->truth_table & 2 ? 1 : barrier->voters;
        warp_use_frame(warp, lane_path(warp, lane)->first_row);
        slot_write(warp, instruction->results, lane,
                   instruction->modifiers & MOD_COMBINE ? barrier->votes >= needed
                                                        : barrier->votes);
    }
}

void barrier_complete_if_full(struct block *block, uint32_t number) {
    struct barrier *barrier = &block->barriers[number];
    const uint32_t expected = barrier->expected ? barrier->expected : block->live_warps * WARP_SIZE;
    if (barrier->arrived == 0 || barrier->arrived < expected)
        return;
    const uint32_t waiting = (uint32_t)barrier->waiting;
    FOR_EACH_LANE(index, reduces(barrier->first) ? waiting : 0) {
        hand_out_votes(&block->warps[index], barrier);
    }
    FOR_EACH_LANE(index, waiting) {
        block->warps[index].ready = block->warps[index].live;
    }
    if (block->order)
        order_complete_barrier(block, number, waiting);
    *barrier = (struct barrier){0};
}

static void count_votes(struct warp *warp, struct barrier *barrier) {
    FOR_EACH_LANE(lane, warp->live) {
        const struct instruction *instruction = awaited_instruction(warp, lane);
        warp_use_frame(warp, lane_path(warp, lane)->first_row);
        barrier->votes +=
            slot_read(warp, &instruction->sources[instruction->source_count - 1], lane) != 0;
        barrier->voters++;
    }
}

static void check_same_kind(struct warp *warp, uint32_t lane, const struct instruction *first) {
    const struct instruction *instruction = awaited_instruction(warp, lane);
    if (reduces(instruction) == reduces(first))
        return;
    warp->current = instruction;
    fault_raise(warp, lane, "barrier", "give the reduction a barrier of its own",
                "'%.*s' meets the '%.*s' of line %u at barrier %" PRIu64,
                TEXT_ARGS(instruction->statement->opcode->spelling),
                TEXT_ARGS(first->statement->opcode->spelling),
                instruction_line(warp->machine, first), warp->threads[lane].awaited);
}

/* All but a `barrier` without .aligned need the lanes of a warp at one and the same instruction. */
static void check_aligned(struct warp *warp, uint32_t lane, const struct instruction *first) {
    const struct instruction *instruction = awaited_instruction(warp, lane);
    if (instruction == first ||
        !(statement_is(instruction->statement, OP_BAR) || (instruction->modifiers & MOD_ALIGNED)))
        return;
    warp->current = instruction;
    fault_raise(
        warp, lane, "barrier",
        "a GPU may hang here: move the barrier out of the branches, or use barrier.sync, which "
        "need not be aligned",
        "'%.*s' is in a divergent branch: other lanes of its warp wait at line %u",
        TEXT_ARGS(instruction->statement->opcode->spelling),
        instruction_line(warp->machine, first));
}

/* Counts the warp at a barrier if all its live lanes wait there. `alike` is 0, or all of those
 * lanes if they are known to be at one instruction. Then only the lowest has `awaited` set, and is
 * checked. */
static void arrive_if_whole(struct warp *warp, uint32_t alike) {
    if (warp->at_barrier != warp->live)
        return;
    const uint32_t first = lowest_lane(warp->live);
    const uint32_t distinct = (warp->live & ~alike) | lane_bit(first);
    const uint32_t number = (uint32_t)warp->threads[first].awaited;
    FOR_EACH_LANE(lane, distinct) {
        if (warp->threads[lane].awaited != number)
            return;
    }
    struct barrier *barrier = &warp->block->barriers[number];
    const struct instruction *instruction = awaited_instruction(warp, first);
    barrier->first = barrier->first ? barrier->first : instruction;
    FOR_EACH_LANE(lane, distinct) {
        check_same_kind(warp, lane, barrier->first);
        check_aligned(warp, lane, instruction);
        check_aligned(warp, first, awaited_instruction(warp, lane));
    }
    warp_use_frame(warp, lane_path(warp, first)->first_row);
    barrier->expected = has_thread_count(instruction)
                            ? (uint32_t)slot_read(warp, &instruction->sources[1], first)
                            : 0;
    if (reduces(instruction))
        count_votes(warp, barrier);
    order_arrive_at_barrier(warp, number);
    barrier->arrived += WARP_SIZE;
    warp->at_barrier = 0;
    if (instruction->modifiers & MOD_ARRIVE)
        warp->ready = warp->live;
    else
        barrier->waiting |= lane_bit(warp->index);
    barrier_complete_if_full(warp->block, number);
}

void barriers_settle(struct warp *warp) {
    if (warp->live) {
        arrive_if_whole(warp, 0);
        return;
    }
    UNROLLED for (uint32_t number = 0; number < BARRIER_COUNT; number++) {
        if (warp->block->barriers[number].arrived)
            barrier_complete_if_full(warp->block, number);
    }
}

void execute_barrier(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    /* Mostly the whole warp is here, and the number and the count are constants. */
    const bool is_uniform = lanes == warp->live && !instruction->sources[0].mask &&
                            !(has_thread_count(instruction) && instruction->sources[1].mask);
    uint64_t in[MAX_OPERATION_SOURCES] = {0};
    FOR_EACH_LANE(lane, is_uniform ? lanes & -lanes : lanes) {
        read_sources(warp, instruction, lane, in);
        if (in[0] >= BARRIER_COUNT)
            fault_raise(warp, lane, "barrier", "barriers are numbered from 0 to 15",
                        "there is no barrier %" PRIu64, in[0]);
        if (has_thread_count(instruction) && in[1] % WARP_SIZE != 0)
            fault_raise(warp, lane, "barrier", "a barrier counts whole warps of 32 threads",
                        "barrier %" PRIu64 " is given a count of %" PRIu64, in[0], in[1]);
        if ((instruction->modifiers & MOD_ARRIVE) && in[1] == 0)
            fault_raise(warp, lane, "barrier", "give the number of all threads that arrive or wait",
                        "bar.arrive is given a count of 0");
        warp->threads[lane].awaited = in[0];
    }
    warp_divert(warp, lanes, instruction + 1);
    warp->ready &= ~lanes;
    warp->at_barrier |= lanes;
    arrive_if_whole(warp, is_uniform ? lanes : 0);
}

/* ---- Whole warps and warpgroups ---- */

void barriers_require_whole_warp(struct warp *warp, uint32_t lanes) {
    order_tick(warp);
    if (lanes != ALL_LANES)
        fault_raise(warp, lowest_lane(lanes), "member-mask", NULL,
                    "'%.*s' needs a whole warp, but only the lanes 0x%08x are here",
                    TEXT_ARGS(warp->current->statement->opcode->name), lanes);
}

struct warp *warpgroup_gather(struct warp *warp, const struct instruction *instruction,
                              uint32_t lanes) {
    const uint32_t first = warp->index - warp->index % WARPGROUP_WARPS;
    struct warp *group = &warp->block->warps[first];
    barriers_require_whole_warp(warp, lanes);
    if (first + WARPGROUP_WARPS > warp->block->warp_count)
        fault_raise(warp, 0, "member-mask", "make the block a multiple of 128 threads",
                    "'%.*s' needs a whole warpgroup",
                    TEXT_ARGS(instruction->statement->opcode->name));
    warp_divert(warp, lanes, instruction + 1);
    warp->ready = 0;
    warp->at_warpgroup = lanes;
    for (uint32_t i = 0; i < WARPGROUP_WARPS; i++)
        if (!group[i].at_warpgroup || awaited_instruction(&group[i], 0) != instruction)
            return NULL;
    for (uint32_t i = 0; i < WARPGROUP_WARPS; i++) {
        group[i].at_warpgroup = 0;
        group[i].ready = ALL_LANES;
    }
    return group;
}

/* The registers that each thread starts with; 0 if the kernel's directives do not fix that number,
 * as ptxas then ignores setmaxnreg. */
static uint64_t registers_at_entry(const struct function *kernel) {
    enum { MULTIPROCESSOR_REGISTERS = 65536, GRAIN = 8 };
    const struct directive *most = function_directive(kernel, ".maxnreg");
    const struct directive *blocks = function_directive(kernel, ".minnctapersm");
    const struct directive *threads = function_directive(kernel, ".maxntid");
    threads = threads ? threads : function_directive(kernel, ".reqntid");
    if (most)
        return aligned_up(most->values[0], GRAIN);
    const uint64_t resident =
        threads && blocks
            ? aligned_up(directive_thread_count(threads), WARP_SIZE) * blocks->values[0]
            : 0;
    const uint64_t share = resident ? MULTIPROCESSOR_REGISTERS / resident / GRAIN * GRAIN : 0;
    return share <= MAX_THREAD_REGISTERS ? share : aligned_up(MAX_THREAD_REGISTERS, GRAIN);
}

/* A warp can only take the registers that others of its block have given up. */
void execute_set_registers(struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes) {
    const struct block *block = warp->block;
    const uint64_t entry = registers_at_entry(warp->machine->program.routines.items[0]->function);
    const int32_t extra = (int32_t)(slot_read(warp, instruction->sources, 0) - entry);
    int32_t taken = extra;
    for (const struct warp *other = block->warps; other < block->warps + block->warp_count; other++)
        taken += other == warp ? 0 : other->extra_registers;
    if (entry == 0 || taken <= 0 || extra <= warp->extra_registers) {
        warp->extra_registers = extra;
        block->cluster->barrier_updates++;
        return;
    }
    warp_divert(warp, lanes, instruction);
    warp_give_way(warp, lowest_lane(lanes));
}

/* Names some thread that waits at another line, which is usually the cause. */
static const char *other_waiter(const struct block *block, const struct instruction *here) {
    FOR_EACH_WARP(warp, block) {
        struct machine *machine = warp->machine;
        FOR_EACH_LANE(lane, warp->live) {
            const struct instruction *there = awaited_instruction(warp, lane);

            if (there != here)
                return text_format(machine->arena, "thread %u of the block waits at line %u",
                                   warp->index * WARP_SIZE + lane,
                                   instruction_line(machine, there));
        }
    }
    return "every live thread waits here: check the barrier's number, count or mask";
}

void fault_deadlock(struct block *block) {
    struct warp *warp = block->warps;
    while (!warp->live)
        warp++;
    const uint32_t lane = lowest_lane(warp->live);
    uint64_t awaited = warp->threads[lane].awaited;
    for (uint32_t number = 0; number < BARRIER_COUNT; number++)
        if (block->barriers[number].waiting & lane_bit(warp->index))
            awaited = number;
    warp->current = awaited_instruction(warp, lane);
    const char *remedy = other_waiter(block, warp->current);
    if (warp->at_warpgroup)
        fault_raise(warp, lane, "deadlock", remedy,
                    "'%.*s' can never complete: not all four warps of the warpgroup reach it",
                    TEXT_ARGS(warp->current->statement->opcode->name));
    if (warp->at_collective & lane_bit(lane))
        fault_raise(warp, lane, "deadlock", remedy,
                    "'%.*s' can never complete: not all lanes of mask 0x%08" PRIx64 " reach it",
                    TEXT_ARGS(warp->current->statement->opcode->spelling), awaited);
    const struct barrier *barrier = &block->barriers[awaited];
    fault_raise(warp, lane, "deadlock", remedy,
                "barrier %" PRIu64 " can never complete: %u of its %u warps have arrived", awaited,
                barrier->arrived / WARP_SIZE,
                barrier->expected ? barrier->expected / WARP_SIZE : block->live_warps);
}
