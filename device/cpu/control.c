/* Branches, and the ways in which a thread ends. */
#include "device/cpu/forms.h"
#include "device/cpu/machine.h"

#include <inttypes.h>

static void execute_branch(struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes) {
    if (lanes == warp->active)
        warp->next = instruction->targets[0];
    else
        warp_divert(warp, lanes, instruction->targets[0]);
}

static void execute_indexed_branch(struct warp *warp, const struct instruction *instruction,
                                   uint32_t lanes) {
    FOR_EACH_LANE(lane, lanes) {
        const uint64_t index = slot_read(warp, instruction->sources, lane);
        if (index >= instruction->target_count)
            fault(warp, lane, "out-of-bounds", "compare the index with the table's length first",
                  "index %" PRIu64 " is out of bounds of a table of %u labels", index,
                  instruction->target_count);
        warp_divert(warp, lane_bit(lane), instruction->targets[index]);
    }
}

void execute_exit(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    warp_divert(warp, lanes, instruction);
    warp->live &= ~lanes;
    warp->ready &= ~lanes;
    if (!warp->live)
        warp->block->live_warps--;
    /* Nothing waits for a thread that has ended. */
    settle_collectives(warp);
    settle_barriers(warp);
}

static void execute_trap(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    fault(warp, lowest_lane(lanes), "trap", NULL, "the kernel reached '%.*s'",
          TEXT_ARGS(instruction->statement->opcode->name));
}

static void execute_sleep(struct warp *warp, const struct instruction *instruction,
                          uint32_t lanes) {
    warp->machine->clock += slot_read(warp, instruction->sources, lowest_lane(lanes));
    warp_poll(warp);
}

const struct semantics CONTROL_FORMS[] = {
    {"bra", UNTYPED, UNTYPED, MOD_UNIFORM, "=j", NULL, execute_branch},
    {"brx.idx", UNTYPED, UNTYPED, MOD_UNIFORM, "=uj", NULL, execute_indexed_branch},
    {"call", UNTYPED, UNTYPED, MOD_UNIFORM, "=c", NULL, execute_call},
    {"ret", UNTYPED, UNTYPED, MOD_UNIFORM, "=", NULL, execute_return},
    {"exit", UNTYPED, UNTYPED, 0, "=", NULL, execute_exit},
    {"trap", UNTYPED, UNTYPED, 0, "=", NULL, execute_trap},
    {"brkpt", UNTYPED, UNTYPED, 0, "=", NULL, execute_trap},
    {"nanosleep", T(U32), UNTYPED, 0, "=t", NULL, execute_sleep},
    {"alloca", T(U32) | T(U64), UNTYPED, 0, "t=t?u", NULL, execute_alloca},
    {"stacksave", T(U32) | T(U64), UNTYPED, 0, "t=", NULL, execute_stack_save},
    {"stackrestore", T(U32) | T(U64), UNTYPED, 0, "=t", NULL, execute_stack_restore},
    {0},
};
