/* Records each access to global memory in the journal, and in its chunk's footprint. */
#include "device/cpu/speculation.h"

/* A flag for each written byte tells whether a .nc load is stale. Few buffers get both a store and
 * such a load, so a launch starts with no flags, and is retried if it needs them. In pinned
 * memory the flags let an undo spare what the host has written meanwhile. */
static bool needs_flags(const struct machine *machine, const struct region *region) {
    return region->is_pinned || (machine->program.has_noncoherent_loads &&
                                 (region->is_read_and_written || machine->grid->records_all_reads));
}

/* For an atomic whose result is used, or a strong load. The first word that a grid updates in this
 * way is taken for a counter that hands out work: see GATE_TICKET. */
static void note_poll(struct warp *warp, enum access_kind kind, bool is_one_word,
                      uint64_t address) {
    struct machine *machine = warp->machine;
    struct grid *grid = machine->grid;
    machine->has_polled = true;
    if (!machine->chunk && !grid->ticket && kind == ACCESS_UPDATE && is_one_word) {
        grid->ticket = address;
        grid->ticket_size = warp->current->size;
    }
    /* This is how a block's first thread arrives or waits at a grid barrier, so its turn ends. */
    if (grid->residents && warp->index == 0 && is_one_word)
        warp->time_slice = 0;
}

void global_note(struct warp *warp, struct region *region, enum access_kind kind,
                 const uint32_t *offsets, uint32_t count, uint64_t base, uint64_t size) {
    struct machine *machine = warp->machine;
    const bool writes = kind & ACCESS_STORE;
    const uint32_t modifiers = warp->current->modifiers;
    const struct touch *touch = region->touch;
    if ((!touch || (writes && !touch->journal)) &&
        !journal_touch(machine->grid->memory, region, writes, needs_flags(machine, region)))
        arena_fail(machine->arena);
    if (size == 0)
        return;
    if ((modifiers & MOD_NONCOHERENT) && region->touch->journal && !region->written)
        global_retry(machine, region);
    const bool has_result = warp->current->result_count > 0 && !(modifiers & MOD_RESULT_UNUSED);
    if (has_result && (modifiers & MOD_STRONG))
        note_poll(warp, kind, count == 1 && size == warp->current->size,
                  region->address + base + offsets[0]);
    if (kind == ACCESS_LOAD)
        machine->last_load = region->address + base + offsets[0];
    const bool may_be_unsaved =
        machine->chunk ? speculation_note(warp, region, kind, offsets, count, base, size)
                       : machine->grid->may_be_undone;
    if (writes && may_be_unsaved)
        journal_save(machine->grid->memory, &machine->journal_room, region, offsets, count, base,
                     size);
}

struct area *global_heap(struct machine *machine, uint64_t address) {
    if (machine->chunk && machine->program.changes_heap)
        return speculation_heap_near(machine, address);
    return &machine->grid->memory->heap;
}
