/* Records each access to global memory in the journal, and in its chunk's footprint. */
#include "device/cpu/speculation.h"

/* A flag for each written byte tells whether a .nc load is stale. Few buffers get both a store and
 * such a load, so a launch that can be undone starts with no flags, and is retried if it needs
 * them. */
static bool needs_flags(const struct machine *machine, const struct region *region) {
    return machine->program.has_noncoherent_loads &&
           (region->is_read_and_written || machine->grid->records_all_reads ||
            !machine->grid->may_be_undone);
}

static void save_pages(struct machine *machine, const struct region *region,
                       const uint32_t *offsets, uint32_t count, uint64_t base, uint64_t size) {
    _Atomic(const uint8_t *) *journal = region->touch->journal;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t start = base + offsets[i];
        if (!journal[start / JOURNAL_PAGE_BYTES] ||
            start % JOURNAL_PAGE_BYTES + size > JOURNAL_PAGE_BYTES)
            journal_save(machine->grid->memory, machine->arena, region, start, size);
    }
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
    if ((modifiers & MOD_NONCOHERENT) && region->touch->journal && !region->written)
        global_retry(machine, region);
    const bool has_result = warp->current->result_count > 0 && !(modifiers & MOD_RESULT_UNUSED);
    machine->has_polled |= has_result && (modifiers & MOD_STRONG);
    if (kind == ACCESS_LOAD)
        machine->last_load = region->address + base + offsets[0];
    const enum mark mark = machine->chunk ? speculation_admit(warp, region, kind) : MARK_COUNT;
    if (writes && machine->grid->may_be_undone)
        save_pages(machine, region, offsets, count, base, size);
    if (mark != MARK_COUNT)
        speculation_mark(machine, mark, offsets, count, region->address + base, size);
}
