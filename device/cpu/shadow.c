#include "device/cpu/shadow.h"

#include <inttypes.h>

/* ---- Pages ---- */

static uint32_t size_class(uint32_t cell_bits, uint32_t depth) {
    return PAGE_BITS - cell_bits + (uint32_t)__builtin_ctz(depth);
}

static struct shadow_page *page_new(struct machine *machine, uint32_t cell_bits, uint32_t depth) {
    const size_t size = sizeof(struct stamp) << size_class(cell_bits, depth);
    struct shadow_page **spare = &machine->races->spare_pages[size_class(cell_bits, depth)];
    struct shadow_page *page = *spare;
    if (page) {
        *spare = page->next_spare;
        memset(page->stamps, 0, size);
    } else {
        races_reserve(machine, size);
        page = arena_alloc(machine->arena, 1, sizeof *page + size);
    }
    page->cell_bits = cell_bits;
    page->depth = depth;
    return page;
}

static void page_drop(struct machine *machine, struct shadow_page *page) {
    if (!page)
        return;
    struct shadow_page **spare =
        &machine->races->spare_pages[size_class(page->cell_bits, page->depth)];
    page->next_spare = *spare;
    *spare = page;
}

void shadow_reshape(struct machine *machine, struct shadow_page **page, uint32_t cell_bits,
                    uint32_t depth) {
    struct shadow_page *old = *page;
    *page = page_new(machine, cell_bits, depth);
    for (size_t cell = 0; old && cell < PAGE_BYTES >> cell_bits; cell++)
        for (size_t i = 0; i < old->depth; i++)
            (*page)->stamps[cell * depth + i] =
                stamp_part(old->stamps[(cell >> (old->cell_bits - cell_bits)) * old->depth + i],
                           (cell << cell_bits) & low_bits(old->cell_bits), cell_bits);
    page_drop(machine, old);
}

void races_forget(struct machine *machine, struct region *region) {
    for (uint64_t i = 0; region->shadow && region->has_stamps && i < page_count(region); i++) {
        page_drop(machine, region->shadow[i]);
        region->shadow[i] = NULL;
    }
    if (region->space == SPACE_GLOBAL)
        region->shadow = NULL;
    region->has_stamps = region->has_async_stamps = false;
    region->deferred_flags = 0;
}

/* ---- Reports ---- */

/* Of the instruction that made the stamp. */
static struct place place_of(const struct machine *machine, const struct stamp *stamp) {
    for (uint32_t i = 0; i < machine->program.routines.count; i++) {
        const struct routine *routine = machine->program.routines.items[i];
        for (uint32_t j = 0; j < routine->code_length; j++)
            if (routine->code[j].rank == stamp->rank)
                return instruction_place(machine, &routine->code[j]);
    }
    return NOWHERE;
}

static const char *kind_of(const struct stamp *stamp) {
    if (stamp->flags & STAMP_ASYNC)
        return stamp->flags & STAMP_WRITES ? "asynchronous store" : "asynchronous load";
    return stamp->flags & STAMP_WRITES ? "store" : "load";
}

static const char *remedy_for(const struct stamp *earlier, const struct stamp *later) {
    if (earlier->flags & STAMP_ASYNC)
        return "wait for it first, with wait_group or its mbarrier; after a wait_group, other "
               "warps also need a barrier";
    if (later->flags & STAMP_ASYNC)
        return "if the other access is meant to come after this one, make it wait, with wait_group "
               "or the mbarrier; if before, put a barrier between them";
    if (earlier->block == later->block && earlier->agent == later->agent)
        return "from sm_70 on, the lanes of a warp need not run in step: put a __syncwarp "
               "(bar.warp.sync) between them, or make both atomic";
    return earlier->block == later->block
               ? "put a barrier between them, or make both atomic"
               : "blocks are ordered only by atomics, or by release and acquire at .gpu scope";
}

void shadow_report(struct warp *warp, const struct region *region, uint64_t offset,
                   const struct stamp *earlier, const struct stamp *later, const char *remedy) {
    struct machine *machine = warp->machine;
    const struct place there = place_of(machine, earlier);
    report_error(machine->job, place_of(machine, later), "race",
                 "data race: this %s at offset %" PRIu64
                 " of %s (%s memory), in %s, is not ordered after the %s of line %u",
                 kind_of(later), offset, region->label, space_name(region->space),
                 thread_name(machine, later->block, later->thread), kind_of(earlier),
                 job_line_number(machine->job, there));
    source_line_note(machine->job, machine->program.module, place_of(machine, later).span);
    report_note(machine->job, there, "the %s, in %s", kind_of(earlier),
                thread_name(machine, earlier->block, earlier->thread));
    source_line_note(machine->job, machine->program.module, there.span);
    fault_stop(warp, later->thread % WARP_SIZE, remedy ? remedy : remedy_for(earlier, later));
}
