/* Ends a launch with the line, the thread and the calls that led there. */
#include "device/cpu/machine.h"
#include "device/cpu/semantics.h"

#define CALLERS_SHOWN 8

struct place instruction_place(const struct machine *machine,
                               const struct instruction *instruction) {
    return place_in(machine->program.module, instruction->statement->span);
}

uint32_t instruction_line(const struct machine *machine, const struct instruction *instruction) {
    return job_line_number(machine->job, instruction_place(machine, instruction));
}

const char *thread_name(const struct machine *machine, uint32_t block, uint32_t thread) {
    uint32_t ctaid[3], tid[3];
    split_index(block, machine->launch->grid, ctaid);
    split_index(thread, machine->launch->block, tid);
    return text_format(machine->arena, "block (%u,%u,%u), thread (%u,%u,%u)", ctaid[0], ctaid[1],
                       ctaid[2], tid[0], tid[1], tid[2]);
}

static const char *lane_name(const struct warp *warp, uint32_t lane) {
    return thread_name(warp->machine, warp->block->index, warp->index * WARP_SIZE + lane);
}

void fault_stop(struct warp *warp, uint32_t lane, const char *remedy) {
    struct job *job = warp->machine->job;
    uint32_t shown = 0;
    for (uint32_t i = warp->frames.count; i-- > 0 && shown < CALLERS_SHOWN;) {
        const struct stack_frame *frame = &warp->frames.items[i];
        if ((frame->lanes & lane_bit(lane)) && frame->caller && !frame->is_alloca) {
            report_note(job, instruction_place(warp->machine, frame->caller),
                        "'%.*s' was called from here", TEXT_ARGS(frame->routine->function->name));
            source_line_note(job, warp->machine->program.module, frame->caller->statement->span);
            shown++;
        }
    }
    if (remedy)
        report_note(job, NOWHERE, "%s", remedy);
    longjmp(warp->machine->stop, 1);
}

void fault_raise(struct warp *warp, uint32_t lane, const char *code, const char *remedy,
                 const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = text_vformat(warp->machine->arena, format, arguments);
    va_end(arguments);
    report_error(warp->machine->job, instruction_place(warp->machine, warp->current), code,
                 "%s, in %s", message, lane_name(warp, lane));
    source_line_note(warp->machine->job, warp->machine->program.module,
                     warp->current->statement->span);
    fault_stop(warp, lane, remedy);
}

void fault_unavailable(struct warp *warp, uint32_t lane, const char *code, const char *format,
                       ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = text_vformat(warp->machine->arena, format, arguments);
    va_end(arguments);
    report_unavailable(warp->machine->job, instruction_place(warp->machine, warp->current), code,
                       "%s; reached in %s", message, lane_name(warp, lane));
    source_line_note(warp->machine->job, warp->machine->program.module,
                     warp->current->statement->span);
    fault_stop(warp, lane, "run this kernel with --device gpu");
}

void execute_problem(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    fault_unavailable(warp, lowest_lane(lanes), "unsupported", "the CPU device cannot run '%.*s'%s",
                      TEXT_ARGS(instruction->statement->opcode->spelling), instruction->problem);
}
