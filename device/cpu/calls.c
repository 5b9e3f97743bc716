/* A thread's stack: calls, returns and alloca. */
#include "device/cpu/limits.h"
#include "device/cpu/memory.h"
#include "device/cpu/semantics.h"

#include <inttypes.h>

static struct stack_frame *top_frame(const struct thread *thread) {
    return &thread->frames.items[thread->frames.count - 1];
}

/* Grows rows or storage to at least `needed` items, with zeros so that runs repeat. */
static void *grow(struct machine *machine, void *items, uint32_t *capacity, uint64_t needed,
                  size_t size) {
    const size_t old = *capacity;
    if (needed <= old)
        return items;
    const size_t grown = needed > old + old / 2 ? needed : old + old / 2;
    machine_reserve(machine, (grown - old) * size);
    uint8_t *bytes = arena_resize(machine->arena, items, old * size, grown * size);
    memset(bytes + old * size, 0, (grown - old) * size);
    *capacity = (uint32_t)grown;
    return bytes;
}

/* Places `frame` on top of the others, with that much address range and storage. */
static void push_frame(struct warp *warp, uint32_t lane, struct stack_frame frame,
                       const struct area *extent, uint64_t alignment) {
    struct thread *thread = &warp->threads[lane];
    const struct stack_frame *below = thread->frames.count ? top_frame(thread) : NULL;
    frame.address = aligned_up(below ? below->end_address : LOCAL_START, alignment);
    frame.end_address = frame.address + extent->next_address;
    frame.offset = below ? below->end_offset : 0;
    frame.end_offset = frame.offset + extent->storage_size;
    if (thread->frames.count == LIMIT_CALL_DEPTH)
        fault(warp, lane, "stack-overflow", "look for a recursion that does not end",
              "the stack is more than %d calls deep", LIMIT_CALL_DEPTH);
    if (extent->storage_size > LIMIT_STACK_BYTES - frame.offset || frame.end_address > CONST_START)
        fault(warp, lane, "stack-overflow", "keep large arrays in global memory",
              "the stack needs more than %" PRIu64 " KiB", LIMIT_STACK_BYTES >> 10);
    thread->storage.items = grow(warp->machine, thread->storage.items, &thread->storage.capacity,
                                 frame.end_offset + 1, 1);
    thread->frames.items = grow(warp->machine, thread->frames.items, &thread->frames.capacity,
                                thread->frames.count + 1, sizeof frame);
    thread->frames.items[thread->frames.count++] = frame;
}

void thread_enter(struct warp *warp, uint32_t lane, const struct routine *routine,
                  const struct instruction *caller) {
    struct thread *thread = &warp->threads[lane];
    const uint32_t row = caller ? thread->first_row + thread_routine(thread)->row_count : 0;
    push_frame(warp, lane,
               (struct stack_frame){.routine = routine, .caller = caller, .first_row = row},
               &routine->locals, routine->alignment);
    warp->rows.items = grow(warp->machine, warp->rows.items, &warp->rows.capacity,
                            (uint64_t)row + routine->row_count, sizeof(struct row));
    row_set(&warp->rows.items[row + ROW_FRAME_ADDRESS], lane, top_frame(thread)->address);
    thread->first_row = row;
    thread->next = routine->code;
}

/* ---- Passing values ---- */

struct call_side {
    const struct passed *passed;
    uint32_t first_row;
};

static uint8_t *variable_bytes(struct warp *warp, uint32_t lane, const struct passed *passed,
                               enum access_kind kind) {
    struct memory_access access = {warp, SPACE_PARAM, kind, passed->size, .alignment = 1};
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

static void pass_values(struct warp *warp, uint32_t lane, struct call_side from,
                        struct call_side to, uint32_t count) {
    uint8_t scratch[MAX_SLOTS * sizeof(uint64_t)];
    for (uint32_t i = 0; i < count; i++) {
        if (from.passed[i].size == 0 || to.passed[i].size == 0)
            continue;
        warp_use_frame(warp, from.first_row);
        const uint8_t *bytes = passed_bytes(warp, lane, &from.passed[i], scratch);
        warp_use_frame(warp, to.first_row);
        passed_set(warp, lane, &to.passed[i], bytes, from.passed[i].size);
    }
}

/* ---- Calls ---- */

static const struct routine *callee_of(struct warp *warp, const struct instruction *instruction,
                                       uint32_t lane) {
    const struct device_code *program = &warp->machine->program;
    const uint64_t address = slot_read(warp, instruction->sources, lane);
    const uint64_t index = (address - CODE_START) / CODE_STRIDE;
    if (address % CODE_STRIDE != 0 || index >= program->routines.count)
        fault(warp, lane, "bad-call", "check where the pointer comes from",
              "the call goes to 0x%" PRIx64 ", which is not a function", address);
    const struct routine *callee = program->routines.items[index];
    const struct function *function = callee->function;
    if (function->is_kernel)
        fault(warp, lane, "bad-call", "--entry-calls repairs direct calls to a kernel",
              "the call goes to the kernel '%.*s'", TEXT_ARGS(function->name));
    if (!callee->code && !callee->builtin)
        fault_unavailable(warp, lane, "unsupported", "the CPU device cannot run a call to '%.*s'",
                          TEXT_ARGS(function->name));
    if (instruction->call.result_count != function->result_count ||
        instruction->call.count != function->result_count + function->parameter_count)
        fault(warp, lane, "bad-call", "make the call match the function's declaration",
              "the call's arguments or results are not those of '%.*s'", TEXT_ARGS(function->name));
    return callee;
}

static void call_builtin(struct warp *warp, uint32_t lane, const struct call_layout *call,
                         builtin *function) {
    uint64_t arguments[MAX_SLOTS] = {0};
    uint8_t scratch[MAX_SLOTS * sizeof(uint64_t)];
    for (uint32_t i = call->result_count; i < call->count; i++) {
        const struct passed *passed = &call->items[i];
        arguments[i - call->result_count] = scalar_at(passed_bytes(warp, lane, passed, scratch),
                                                      passed->size < 8 ? passed->size : 8);
    }
    const uint64_t result = function(warp, lane, arguments);
    if (call->result_count > 0)
        passed_set(warp, lane, call->items, (const uint8_t *)&result, sizeof result);
}

void execute_call(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    const struct call_layout *call = &instruction->call;
    const uint32_t caller_row = warp->threads[lowest_lane(lanes)].first_row;
    FOR_EACH_LANE(lane, lanes) {
        const struct routine *callee = callee_of(warp, instruction, lane);
        if (callee->builtin) {
            call_builtin(warp, lane, call, callee->builtin);
            continue;
        }
        warp_divert(warp, lane_bit(lane), callee->code);
        thread_enter(warp, lane, callee, instruction);
        const struct call_side arguments = {call->items + call->result_count, caller_row};
        const struct call_side parameters = {callee->signature.items + call->result_count,
                                             warp->threads[lane].first_row};
        pass_values(warp, lane, arguments, parameters, call->count - call->result_count);
        warp_use_frame(warp, caller_row);
    }
}

void execute_return(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    if (!top_frame(&warp->threads[lowest_lane(lanes)])->caller) {
        execute_exit(warp, instruction, lanes);
        return;
    }
    FOR_EACH_LANE(lane, lanes) {
        struct thread *thread = &warp->threads[lane];
        while (top_frame(thread)->is_alloca)
            thread->frames.count--;
        const struct stack_frame *frame = top_frame(thread);
        const struct call_layout *call = &frame->caller->call;
        thread->first_row = frame[-1].first_row;
        pass_values(warp, lane,
                    (struct call_side){frame->routine->signature.items, frame->first_row},
                    (struct call_side){call->items, thread->first_row}, call->result_count);
        warp_divert(warp, lane_bit(lane), frame->caller + 1);
        thread->frames.count--;
    }
}

/* ---- alloca ---- */

void execute_alloca(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    uint64_t in[MAX_SLOTS] = {0};
    FOR_EACH_LANE(lane, lanes) {
        read_sources(warp, instruction, lane, in);
        struct stack_frame frame = *top_frame(&warp->threads[lane]);
        frame.is_alloca = true;
        const struct area extent = {.next_address = in[0] + REGION_ALIGNMENT,
                                    .storage_size = in[0]};
        push_frame(warp, lane, frame, &extent, in[1] > REGION_ALIGNMENT ? in[1] : REGION_ALIGNMENT);
        slot_write(warp, instruction->results, lane, top_frame(&warp->threads[lane])->address);
    }
}

void execute_stack_save(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    FOR_EACH_LANE(lane, lanes) {
        slot_write(warp, instruction->results, lane, top_frame(&warp->threads[lane])->end_address);
    }
}

void execute_stack_restore(struct warp *warp, const struct instruction *instruction,
                           uint32_t lanes) {
    FOR_EACH_LANE(lane, lanes) {
        struct thread *thread = &warp->threads[lane];
        const uint64_t saved = slot_read(warp, instruction->sources, lane);
        while (top_frame(thread)->is_alloca && top_frame(thread)->address >= saved)
            thread->frames.count--;
    }
}
