/* What a chunk does about its accesses to global memory while other chunks run beside it. */
#include "device/cpu/races.h"
#include "device/cpu/runner.h"

#define MOST_QUEUED_REDUCTIONS 4096

void speculation_give_up(struct machine *machine) {
    speculation_decide(machine->chunk->runner->speculation, OUTCOME_CONFLICT);
    longjmp(machine->stop, 1);
}

/* ---- The head ---- */

void chunk_apply_queue(struct chunk *chunk) {
    for (const struct reduction *at = chunk->queue; at < chunk->queue + chunk->queue_length; at++)
        atomic_update(at->instruction, true, at->target, (const uint8_t *)&at->operand,
                      at->instruction->size);
    chunk->queue_length = 0;
}

bool chunk_become_head(struct chunk *chunk) {
    struct speculation *speculation = chunk->runner->speculation;
    if (chunk->is_head)
        return true;
    for (double since = 0; speculation->head != chunk->index;)
        if (!runner_wait(chunk->runner, &since))
            return false;
    if (speculation->merges_in_order && footprint_merge(&chunk->runner->footprint)) {
        speculation_decide(speculation, OUTCOME_CONFLICT);
        return false;
    }
    chunk_apply_queue(chunk);
    return chunk->is_head = true;
}

/* A race can give a chunk a value that it would never see on one thread, such as a huge loop count.
 * It may then never reach the merge that would show the race, so it is checked after each long
 * turn.
 *
 * Where chunks merge in order, the head publishes its marks, and the others look for a conflict.
 * Elsewhere a chunk cannot merge before it ends, as it would conflict with its own marks. So while
 * other threads hold marks back, a head that takes far longer than any chunk before it is assumed
 * to have raced. */
static bool may_be_misled(const struct machine *machine) {
    enum { FAR_LONGER = 256, LONG_WORK = 1 << 28 };
    const struct chunk *chunk = machine->chunk;
    const struct speculation *speculation = chunk->runner->speculation;
    if (speculation->merges_in_order && chunk->is_head) {
        footprint_merge(&chunk->runner->footprint);
        return false;
    }
    return footprint_conflicts(&chunk->runner->footprint) ||
           (speculation->has_deferred_merge && chunk->is_head &&
            machine_chunk_work(machine) > FAR_LONGER * speculation->longest_work + LONG_WORK);
}

void speculation_poll(struct machine *machine, bool has_ended) {
    struct chunk *chunk = machine->chunk;
    const struct speculation *speculation = chunk->runner->speculation;
    speculation_after_access(machine);
    if (speculation_is_decided(speculation) ||
        (speculation->head == chunk->index && !chunk_become_head(chunk)) ||
        (!has_ended && may_be_misled(machine)))
        speculation_give_up(machine);
}

/* ---- Gates ---- */

void speculation_after_access(struct machine *machine) {
    struct chunk *chunk = machine->chunk;
    struct speculation *speculation = chunk->runner->speculation;
    for (enum gate_name name = 0; name < GATE_COUNT; name++) {
        struct passage *passage = &chunk->passages[name];
        if (passage->count == 0 || passage->is_over || passage->has_queued ||
            passage->count != speculation->gates[name].usual ||
            chunk->index + 1 == speculation->wave_end)
            continue;
        passage->is_over = true;
        if (!speculation->has_opened_gate)
            speculation->has_opened_gate = true;
        speculation->gates[name].open_to = chunk->index + 1;
    }
}

/* A gate must not open until the access that went through it is complete. An access is recorded
 * before it is made, and maybe lane by lane, so that is only certain at a later instruction. */
static void after_earlier_accesses(struct machine *machine) {
    if (machine->chunk->last_passage && machine->chunk->last_passage != machine->clock) {
        machine->chunk->last_passage = 0;
        speculation_after_access(machine);
    }
}

/* Counts an access, and waits until it may be made. A queued one need not wait. */
static void pass_gate(struct machine *machine, enum gate_name name) {
    struct chunk *chunk = machine->chunk;
    const struct speculation *speculation = chunk->runner->speculation;
    struct passage *passage = &chunk->passages[name];
    if (passage->is_over) /* later chunks may already have gone through */
        speculation_give_up(machine);
    passage->count++;
    passage->has_queued |= machine->is_queueing;
    if (machine->is_queueing)
        return;
    chunk->last_passage = machine->clock;
    for (double since = 0; !chunk->is_head;) {
        if (speculation->gates[name].open_to == chunk->index && !passage->has_queued)
            return;
        if (speculation->head == chunk->index ? !chunk_become_head(chunk)
                                              : !runner_wait(chunk->runner, &since))
            speculation_give_up(machine);
    }
}

static void pass_gates(struct machine *machine, const uint32_t *offsets, uint32_t count,
                       uint64_t base, uint64_t size) {
    const uint64_t ticket = machine->grid->ticket, ticket_end = ticket + machine->grid->ticket_size;
    bool has_ticket = false, has_other = !ticket;
    for (uint32_t i = 0; ticket && i < count; i++) {
        const uint64_t start = base + offsets[i], end = start + size;
        has_ticket |= start < ticket_end && end > ticket;
        has_other |= start < ticket || end > ticket_end;
    }
    if (has_ticket)
        pass_gate(machine, GATE_TICKET);
    if (has_other)
        pass_gate(machine, GATE_OTHER);
}

/* ---- The heap ---- */

void speculation_await_heap(struct machine *machine) {
    after_earlier_accesses(machine);
    pass_gate(machine, GATE_HEAP);
}

static void await_head(struct machine *machine) {
    if (!chunk_become_head(machine->chunk))
        speculation_give_up(machine);
}

/* A chunk may use its own allocations at any time. For any other, it waits to be the head. */
struct area *speculation_heap_near(struct machine *machine, uint64_t address) {
    struct area *own = &machine->chunk->own_heap;
    after_earlier_accesses(machine);
    if (own->regions.count > 0 && address >= own->regions.items->address &&
        address < own->next_address)
        return own;
    pass_gate(machine, GATE_HEAP);
    await_head(machine);
    return &machine->grid->memory->heap;
}

/* Only the head may find the heap full, since an earlier chunk may yet free enough memory. And only
 * the head may grow the array of regions, since earlier chunks point into it. Later chunks do not:
 * they are still waiting at the heap's gate. */
void speculation_before_malloc(struct machine *machine, bool fits) {
    const struct area *heap = &machine->grid->memory->heap;
    if (!fits || heap->regions.count == heap->regions.capacity)
        await_head(machine);
}

void speculation_after_malloc(struct machine *machine, struct region *region) {
    struct area *own = &machine->chunk->own_heap;
    own->regions.items = region - own->regions.count++;
    own->next_address = region->address + region->size;
    speculation_after_access(machine);
}

/* ---- Footprints ---- */

/* Whether the chunk touches only a little of each page, in a region so large that saving its pages
 * would take longer than the threads can make up for. */
static bool is_too_sparse(const struct machine *machine, const struct region *region) {
    const struct runner *runner = machine->chunk->runner;
    const uint64_t work = runner->unmerged_work + machine_chunk_work(machine);
    return (uint64_t)SAVE_COST * runner->footprint.unmerged.count > work + SLIGHT_COST &&
           SAVE_COST * (region->size / JOURNAL_PAGE_BYTES) / (runner->speculation->threads - 1) >
               machine->grid->expected_work;
}

bool speculation_note(struct warp *warp, struct region *region, enum access_kind kind,
                      const uint32_t *offsets, uint32_t count, uint64_t base, uint64_t size) {
    struct machine *machine = warp->machine;
    if (machine->program.changes_heap && is_near_heap(region->address))
        return true; /* global_heap has put the access in order */
    after_earlier_accesses(machine);
    const bool is_strong = warp->current->modifiers & MOD_STRONG;
    if (is_strong)
        pass_gates(machine, offsets, count, region->address + base, size);
    if (!global_must_record(machine, region, kind))
        return false;
    /* For --races, a .cta atomic races with any access by another block, as a plain store does. */
    const bool is_for_block = machine->races && (warp->current->modifiers & MOD_CTA);
    const enum mark mark = is_strong && !is_for_block          ? MARK_STRONG
                           : kind == ACCESS_LOAD && !is_strong ? MARK_READ
                                                               : MARK_WRITTEN;
    const bool has_new_page = footprint_mark(&machine->chunk->runner->footprint, region, mark,
                                             offsets, count, base, size, warp->current->size);
    if (has_new_page && is_too_sparse(machine, region))
        speculation_give_up(machine);
    /* A page that already had MARK_WRITTEN was saved then, unless a .cta load made that mark. */
    return has_new_page || is_strong || machine->races;
}

bool speculation_note_quickly(const struct machine *machine, const struct region *region,
                              enum access_kind kind, uint64_t address, const struct row *row) {
    const struct shape *shape = &row->shape;
    const uint64_t offset = address - region->address;
    if (machine->chunk->last_passage || offset > region->size ||
        offset + shape->extent > region->size)
        return false;
    struct footprint *footprint = &machine->chunk->runner->footprint;
    const enum mark mark = kind == ACCESS_LOAD ? MARK_READ : MARK_WRITTEN;
    const uint32_t size = (uint32_t)(shape->key >> 32), lanes = (uint32_t)shape->key;
    if (shape->pattern == PATTERN_SAME ||
        (shape->pattern == PATTERN_RUN && (lanes & (lanes + (lanes & -lanes))) == 0)) /* no gaps */
        return footprint_mark_range(footprint, region, mark, offset, shape->extent);
    uint32_t offsets[WARP_SIZE];
    landing_offsets((struct landing){0}, row, lanes, offsets);
    FOR_ALL_LANES(lane) {
        offsets[lane] += (uint32_t)offset;
    }
    return footprint_mark_lanes(footprint, region, mark, offsets, size);
}

/* ---- Reductions ---- */

static bool can_be_queued(const struct instruction *instruction) {
    return (instruction->modifiers & (MOD_RESULT_UNUSED | MOD_CTA)) == MOD_RESULT_UNUSED &&
           instruction->space == SPACE_GLOBAL && instruction->source_count == 2 &&
           !opcode_has(instruction->statement->opcode, ".exch");
}

bool speculation_queue(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    struct machine *machine = warp->machine;
    struct chunk *chunk = machine->chunk;
    struct footprint *footprint = &chunk->runner->footprint;
    if (chunk->is_head || chunk->queue_length + WARP_SIZE > MOST_QUEUED_REDUCTIONS ||
        machine->program.changes_heap || !can_be_queued(instruction))
        return false;
    if (!chunk->queue)
        chunk->queue = arena_alloc_uninitialized(footprint->arena, MOST_QUEUED_REDUCTIONS,
                                                 sizeof *chunk->queue);
    struct memory_access access = access_of(warp, SPACE_GLOBAL, ACCESS_UPDATE, instruction->size);
    uint8_t *targets[WARP_SIZE];
    footprint->has_queued = machine->is_queueing = true;
    access_lanes(&access, instruction->sources, lanes, targets);
    machine->is_queueing = false;
    order_after_access(warp, lanes);
    FOR_EACH_LANE(lane, lanes) {
        chunk->queue[chunk->queue_length++] = (struct reduction){
            instruction, targets[lane], slot_read(warp, &instruction->sources[1], lane)};
    }
    return true;
}
