/* A thread's stack: calls, returns and alloca. */
#include "device/cpu/limits.h"
#include "device/cpu/memory.h"
#include "device/cpu/semantics.h"

#include <inttypes.h>

static uint32_t grown_size(uint32_t old, uint64_t needed) {
    return (uint32_t)(needed > old + old / 2 ? needed : old + old / 2);
}

/* New registers and new stack are zeros, so that runs repeat. */
static void grow_rows(struct warp *warp, uint64_t needed) {
    const size_t old = warp->rows.capacity * sizeof(struct row);
    const size_t size = grown_size(warp->rows.capacity, needed) * sizeof(struct row);
    const size_t old_skip = (uintptr_t)warp->rows.items - (uintptr_t)warp->row_memory;
    machine_reserve(warp->machine, size - old);
    uint8_t *memory = arena_resize(warp->machine->arena, warp->row_memory,
                                   old ? old + ROW_ALIGNMENT : 0, size + ROW_ALIGNMENT);
    uint8_t *aligned = memory + -(uintptr_t)memory % ROW_ALIGNMENT;
    memmove(aligned, memory + old_skip, old);
    memset(aligned + old, 0, size - old);
    warp->row_memory = memory;
    warp->rows.items = (struct row *)aligned;
    warp->rows.capacity = (uint32_t)(size / sizeof(struct row));
}

static size_t stack_count(const struct warp *warp) {
    return WARP_SIZE - (size_t)__builtin_clz(warp->frames.items[0].lanes);
}

static void grow_stacks(struct warp *warp, uint64_t needed) {
    const size_t old = warp->stack_size,
                 size = aligned_up(grown_size(warp->stack_size, needed), 16);
    const size_t lanes = stack_count(warp);
    machine_reserve(warp->machine, (size - old) * lanes);
    warp->stacks = arena_resize(warp->machine->arena, warp->stacks, old * lanes, size * lanes);
    for (size_t lane = lanes; lane-- > 0;) {
        memmove(warp->stacks + lane * size, warp->stacks + lane * old, old);
        memset(warp->stacks + lane * size + old, 0, size - old);
    }
    warp->stack_size = (uint32_t)size;
}

/* Gives lanes that share the frame `below` a new one, with that much address range and storage. */
static struct stack_frame *push_frame(struct warp *warp, uint32_t lanes,
                                      const struct stack_frame *below, const struct area *extent,
                                      uint64_t alignment) {
    struct stack_frame frame = *below;
    frame.lanes = lanes;
    frame.depth++;
    frame.address = aligned_up(below->end_address, alignment);
    frame.end_address = frame.address + extent->next_address;
    frame.offset = below->end_offset;
    frame.end_offset = frame.offset + extent->storage_size;
    if (frame.depth == LIMIT_CALL_DEPTH)
        fault_raise(warp, lowest_lane(lanes), "stack-overflow",
                    "look for a recursion that does not end",
                    "the stack is more than %d calls deep", LIMIT_CALL_DEPTH);
    if (extent->storage_size > LIMIT_STACK_BYTES - frame.offset || frame.end_address > CONST_START)
        fault_raise(warp, lowest_lane(lanes), "stack-overflow",
                    "keep large arrays in global memory",
                    "the stack needs more than %" PRIu64 " KiB", LIMIT_STACK_BYTES >> 10);
    VECTOR_PUSH(warp->machine->arena, &warp->frames, frame);
    if (frame.end_offset >= warp->stack_size)
        grow_stacks(warp, frame.end_offset + 1);
    return &warp->frames.items[warp->frames.count - 1];
}

static void pop_frame(struct warp *warp, uint32_t lanes, struct stack_frame *frame) {
    frame->lanes &= ~lanes;
    if (frame->lanes)
        return;
    for (warp->frames.count--; frame < warp->frames.items + warp->frames.count; frame++)
        frame[0] = frame[1];
}

void stack_check(struct warp *warp, uint32_t lane, uint64_t needed, const char *what) {
    const uint64_t limit = warp->machine->grid->memory->settings->stack_bytes;
    if (needed > limit)
        fault_raise(warp, lane, "stack-overflow",
                    "`run --stack-bytes` raises the limit, as cudaLimitStackSize does in a program",
                    "%s needs a stack of at least %" PRIu64 " bytes, but a thread has %" PRIu64,
                    what, needed, limit);
}

/* Faults if a GPU's stack would overflow at this call. In a recursion, only the saved registers of
 * the new frame must fit: a GPU faults at an access, and the local variables may get none. */
static void add_gpu_frame(struct warp *warp, uint32_t lane, struct stack_frame *frame) {
    for (struct stack_frame *below = frame; !frame->is_dynamic && below->depth > 0;) {
        below = frame_below(below, lane);
        frame->is_dynamic = below->routine == frame->routine;
    }
    if (frame->is_dynamic)
        stack_check(warp, lane, frame->gpu_bytes + frame->routine->gpu_saved_bytes,
                    "this recursion");
    else if (frame->routine->is_unreserved)
        stack_check(warp, lane, frame->routine->gpu_frame_bytes, "this call beside a recursion");
    frame->gpu_bytes += frame->routine->gpu_frame_bytes;
}

/* Lanes that share the frame `below` start a routine. Returns its frame. */
static struct stack_frame *enter(struct warp *warp, uint32_t lanes, const struct stack_frame *below,
                                 const struct routine *routine, const struct instruction *caller) {
    const uint32_t row = caller ? below->first_row + below->routine->row_count : 0;
    struct stack_frame *frame =
        push_frame(warp, lanes, below, &routine->locals, routine->alignment);
    frame->routine = routine;
    frame->caller = caller;
    frame->first_row = row;
    frame->is_alloca = false;
    if (warp->machine->program.has_dynamic_stack)
        add_gpu_frame(warp, lowest_lane(lanes), frame);
    if ((uint64_t)row + routine->row_count > warp->rows.capacity)
        grow_rows(warp, (uint64_t)row + routine->row_count);
    struct row *address = &warp->rows.items[row + ROW_FRAME_ADDRESS];
    uint32_t words[WARP_SIZE];
    words_fill(words, (uint32_t)frame->address);
    words_merge(address->low, lanes, words);
    words_fill(address->high, 0);
    address->shape.key = 0;
    warp_divert_to(warp, lanes, routine->code, row);
    return frame;
}

void warp_wipe(struct warp *warp) {
    /* warp_start keeps the address of the kernel's frame, which is in the first row. */
    memset(warp->rows.items + 1, 0, (warp->rows.capacity - 1) * sizeof(struct row));
    memset(warp->stacks, 0, warp->stack_size * stack_count(warp));
    if (warp->index == 0)
        memset(warp->banks[BANK_BLOCK] + ROW_FIRST_TEMPORARY, 0,
               (warp->machine->program.block_rows - ROW_FIRST_TEMPORARY) * sizeof(struct row));
}

void warp_start(struct warp *warp, const struct routine *kernel, uint32_t live) {
    /* Lies below the kernel's frame, whose depth then wraps around to 0. */
    static const struct stack_frame BOTTOM = {.depth = UINT32_MAX, .end_address = LOCAL_START};
    warp->live = warp->ready = live;
    warp->time_slice = TURN_INSTRUCTIONS;
    warp->current = kernel->code;
    warp->path_count = 0;
    warp->threads[0].committed[QUEUE_PRODUCTS] = 0;
    /* The last block's warp leaves the kernel's frame as this one needs it. */
    const struct stack_frame *last = warp->frames.items;
    if (warp->frames.count > 0 && last->routine == kernel && last->lanes == live) {
        warp->frames.count = 1;
        warp_divert_to(warp, live, kernel->code, 0);
    } else {
        warp->frames.count = 0;
        enter(warp, live, &BOTTOM, kernel, NULL);
        invariants_compute(warp);
    }
}

/* ---- Passing values ---- */

/* The caller's or the callee's end of the arguments, or of the results. */
struct call_side {
    const struct passed *passed;
    uint32_t first_row;
    uint64_t offset; /* of its frame in each lane's stack */
};

static struct call_side side_of(struct stack_frame *frame, uint32_t lane,
                                const struct passed *passed) {
    while (frame->is_alloca)
        frame = frame_below(frame, lane);
    return (struct call_side){passed, frame->first_row, frame->offset};
}

static uint8_t *variable_bytes(struct warp *warp, uint32_t lane, const struct passed *passed,
                               enum access_kind kind) {
    struct memory_access access = access_of(warp, SPACE_PARAM, kind, passed->size);
    access.alignment = 1;
    return access_bytes(&access, lane, slot_read(warp, passed->slots, lane));
}

/* `scratch` holds the value if registers do. */
static const uint8_t *passed_bytes(struct warp *warp, uint32_t lane, const struct passed *passed,
                                   uint8_t *scratch) {
    if (passed->slot_count == 0)
        return variable_bytes(warp, lane, passed, ACCESS_LOAD);
    slots_to_bytes(warp, lane, passed->slots, passed->slot_count, scratch,
                   (uint32_t)passed->size / passed->slot_count);
    return scratch;
}

static void passed_set(struct warp *warp, uint32_t lane, const struct passed *passed,
                       const uint8_t *bytes, uint64_t size) {
    size = size < passed->size ? size : passed->size;
    if (passed->slot_count == 0) {
        memmove(variable_bytes(warp, lane, passed, ACCESS_STORE), bytes, size);
        return;
    }
    uint8_t padded[MAX_SLOTS * sizeof(uint64_t)] = {0};
    memcpy(padded, bytes, size);
    slots_from_bytes(warp, lane, passed->slots, passed->slot_count, padded,
                     (uint32_t)passed->size / passed->slot_count);
}

/* The usual case in compiled code: a .param variable is copied to a .param variable. Each has the
 * same offset in every lane's stack. */
static void pass_variable(struct warp *warp, uint32_t lanes, struct call_side from,
                          struct call_side to) {
    const uint64_t size = from.passed->size < to.passed->size ? from.passed->size : to.passed->size;
    const uint8_t *source = warp->stacks + from.offset + from.passed->offset;
    uint8_t *target = warp->stacks + to.offset + to.passed->offset;
    const size_t stride = warp->stack_size;
    FOR_EACH_LANE(lane, lanes) {
        copy_scalar(target + lane * stride, source + lane * stride, size);
    }
}

static bool is_on_stack(const struct passed *passed) {
    return passed->slot_count == 0 && passed->slots->bank == BANK_FRAME;
}

static void pass_values(struct warp *warp, uint32_t lanes, struct call_side from,
                        struct call_side to, uint32_t count) {
    uint8_t scratch[MAX_SLOTS * sizeof(uint64_t)];
    for (; count > 0; count--, from.passed++, to.passed++) {
        if (from.passed->size == 0 || to.passed->size == 0)
            continue;
        if (is_on_stack(from.passed) && is_on_stack(to.passed)) {
            pass_variable(warp, lanes, from, to);
            continue;
        }
        FOR_EACH_LANE(lane, lanes) {
            warp_use_frame(warp, from.first_row);
            const uint8_t *bytes = passed_bytes(warp, lane, from.passed, scratch);
            warp_use_frame(warp, to.first_row);
            passed_set(warp, lane, to.passed, bytes, from.passed->size);
        }
    }
}

/* ---- Calls ---- */

static const struct routine *callee_of(struct warp *warp, const struct instruction *instruction,
                                       uint32_t lane) {
    const uint64_t address = slot_read(warp, instruction->sources, lane);
    const struct routine *callee = program_routine_at(&warp->machine->program, address);
    if (!callee)
        fault_raise(warp, lane, "bad-call", "check where the pointer comes from",
                    "the call goes to 0x%" PRIx64 ", which is not a function", address);
    const struct function *function = callee->function;
    if (function->is_kernel)
        fault_raise(warp, lane, "bad-call", "--entry-calls repairs direct calls to a kernel",
                    "the call goes to the kernel '%.*s'", TEXT_ARGS(function->name));
    if (!callee->code && !callee->builtin)
        fault_unavailable(warp, lane, "unsupported", "the CPU device cannot run a call to '%.*s'",
                          TEXT_ARGS(function->name));
    if (instruction->call.result_count != function->result_count ||
        instruction->call.count != function->result_count + function->parameter_count)
        fault_raise(warp, lane, "bad-call", "make the call match the function's declaration",
                    "the call's arguments or results are not those of '%.*s'",
                    TEXT_ARGS(function->name));
    return callee;
}

static void call_builtin(struct warp *warp, uint32_t lane, const struct call_layout *call,
                         builtin *function) {
    uint64_t arguments[MAX_SLOTS] = {0};
    uint8_t scratch[MAX_SLOTS * sizeof(uint64_t)];
    uint64_t *next = arguments;
    for (uint32_t i = call->result_count; i < call->count; i++) {
        const struct passed *passed = &call->items[i];
        const uint64_t words = passed->size > sizeof *next ? 2 : 1, most = words * sizeof *next;
        memcpy(next, passed_bytes(warp, lane, passed, scratch),
               passed->size < most ? passed->size : most);
        next += words;
    }
    const uint64_t result = function(warp, lane, arguments);
    if (call->result_count > 0)
        passed_set(warp, lane, call->items, (const uint8_t *)&result, sizeof result);
}

/* The lanes that call the same function as the first of them. */
static uint32_t same_callee(const struct warp *warp, const struct row_slot *target,
                            uint32_t lanes) {
    const uint64_t first = slot_read(warp, target, lowest_lane(lanes));
    FOR_EACH_LANE(lane, target->mask ? lanes : 0) {
        lanes &= slot_read(warp, target, lane) == first ? ALL_LANES : ~lane_bit(lane);
    }
    return lanes;
}

void execute_call(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const struct call_layout *call = &instruction->call;
    for (uint32_t group; lanes; lanes &= ~group) {
        const struct routine *callee = callee_of(warp, instruction, lowest_lane(lanes));
        struct stack_frame *frame = lane_frame(warp, lowest_lane(lanes));
        if (callee->builtin) {
            group = lanes & -lanes;
            call_builtin(warp, lowest_lane(lanes), call, callee->builtin);
            continue;
        }
        group = same_callee(warp, instruction->sources, lanes & frame->lanes);
        const struct call_side arguments =
            side_of(frame, lowest_lane(lanes), call->items + call->result_count);
        const struct call_side parameters =
            side_of(enter(warp, group, frame, callee, instruction), lowest_lane(lanes),
                    callee->signature.items + call->result_count);
        pass_values(warp, group, arguments, parameters, call->count - call->result_count);
        warp_use_frame(warp, warp->first_row);
    }
}

void execute_return(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    if (warp->first_row == 0) {
        execute_exit(warp, instruction, lanes);
        return;
    }
    /* Each round takes the lanes that share their innermost frame. Mostly that is all of them. */
    for (uint32_t group; lanes; lanes &= ~group) {
        const uint32_t lane = lowest_lane(lanes);
        group = lanes & lane_frame(warp, lane)->lanes;
        while (lane_frame(warp, lane)->is_alloca)
            pop_frame(warp, group, lane_frame(warp, lane));
        struct stack_frame *frame = lane_frame(warp, lane);
        const struct call_side results =
            side_of(frame_below(frame, lane), lane, frame->caller->call.items);
        pass_values(warp, group, side_of(frame, lane, frame->routine->signature.items), results,
                    frame->caller->call.result_count);
        warp_divert_to(warp, group, frame->caller + 1, results.first_row);
        pop_frame(warp, group, frame);
    }
}

/* ---- alloca ---- */

void execute_alloca(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    uint64_t in[MAX_SLOTS] = {0};
    FOR_EACH_LANE(lane, lanes) {
        read_sources(warp, instruction, lane, in);
        const struct area extent = {.next_address = in[0] + REGION_ALIGNMENT,
                                    .storage_size = in[0]};
        struct stack_frame *frame =
            push_frame(warp, lane_bit(lane), lane_frame(warp, lane), &extent,
                       in[1] > REGION_ALIGNMENT ? in[1] : REGION_ALIGNMENT);
        frame->is_alloca = frame->is_dynamic = true;
        frame->gpu_bytes = aligned_up(frame->gpu_bytes + in[0], in[1] > 8 ? in[1] : 8);
        stack_check(warp, lane, frame->gpu_bytes, "this alloca");
        slot_write(warp, instruction->results, lane, frame->address);
    }
}

void execute_stack_save(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    FOR_EACH_LANE(lane, lanes) {
        slot_write(warp, instruction->results, lane, lane_frame(warp, lane)->end_address);
    }
}

void execute_stack_restore(struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes) {
    FOR_EACH_LANE(lane, lanes) {
        const uint64_t saved = slot_read(warp, instruction->sources, lane);
        while (lane_frame(warp, lane)->is_alloca && lane_frame(warp, lane)->address >= saved)
            pop_frame(warp, lane_bit(lane), lane_frame(warp, lane));
    }
}
