/* Branches, and the ways in which a thread ends. */
#include "device/cpu/machine.h"
#include "device/cpu/semantics.h"

#include <inttypes.h>

static void execute_indexed_branch(struct warp *warp, const struct instruction *instruction,
                                   uint32_t lanes) {
    FOR_EACH_LANE(lane, lanes) {
        const uint64_t index = slot_read(warp, instruction->sources, lane);
        if (index >= instruction->target_count)
            fault_raise(warp, lane, "out-of-bounds",
                        "compare the index with the table's length first",
                        "index %" PRIu64 " is out of bounds of a table of %u labels", index,
                        instruction->target_count);
        warp_divert(warp, lane_bit(lane), instruction->targets[index]);
    }
}

void execute_exit(struct warp *warp, const struct instruction *instruction UNUSED, uint32_t lanes) {
    warp->active &= ~lanes;
    warp->rejoin_rank = 0;
    warp->live &= ~lanes;
    warp->ready &= ~lanes;
    if (!warp->live) {
        if (warp->transfers.count > 0)
            copies_complete_all(warp);
        warp->block->live_warps--;
    }
    /* Nothing waits for a thread that has ended. */
    if (warp->at_collective)
        collectives_settle(warp);
    barriers_settle(warp);
}

static void execute_trap(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const bool lacks_workspace =
        warp->machine->program.reads_workspace && !warp->machine->launch->is_cooperative;
    fault_raise(warp, lowest_lane(lanes), "trap",
                lacks_workspace ? "a grid barrier needs a cooperative launch: give --cooperative"
                                : NULL,
                "the kernel reached '%.*s'", TEXT_ARGS(instruction->statement->opcode->name));
}

static void execute_sleep(struct warp *warp, const struct instruction *instruction,
                          uint32_t lanes) {
    const uint64_t nanoseconds = slot_read(warp, instruction->sources, lowest_lane(lanes));
    warp->machine->clock += nanoseconds;
    warp->slept += nanoseconds;
    warp_poll(warp);
}

const struct semantics CONTROL_SEMANTICS[] = {
    {"bra", "[uni]", .execute = execute_nothing}, /* run_group in warp.c takes the branch */
    {"brx", "idx [uni]", .execute = execute_indexed_branch},
    {"call", "[uni]", .execute = execute_call},
    {"ret", "[uni]", .execute = execute_return},
    {"exit", "", .execute = execute_exit},
    {"trap|brkpt", "", .execute = execute_trap},
    {"nanosleep", "u32", .execute = execute_sleep},
    {"alloca", "u32|u64", .execute = execute_alloca},
    {"stacksave", "u32|u64", .execute = execute_stack_save},
    {"stackrestore", "u32|u64", .execute = execute_stack_restore},
    {"setmaxnreg", "inc|dec sync aligned u32", .execute = execute_set_registers},
    /* For the hardware's scheduler and counters. No earlier launch is still running. */
    {"pmevent", "[mask]", .execute = execute_nothing},
    {"griddepcontrol", "wait|launch_dependents", .execute = execute_nothing},
    {0},
};
