#include "device/cpu/shadow.h"
#include "device/cpu/limits.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define MAPPED_TAGS_BYTES (256 << 10)
#define WIDEST_ELEMENT 16
#define THREADS_FOR_HUGE_PAGES 2048 /* a smaller launch is likely to touch few tags */

void races_reserve(struct machine *machine, uint64_t bytes) {
    machine->races->bytes += bytes;
    if (machine->races->bytes + machine->races->clocks.bytes <= LIMIT_RACE_BYTES)
        return;
    report_unavailable(machine->job, place_of_file(machine->program.module->source), "limit",
                       "--races needs more than its %" PRIu64 " GiB to remember the accesses",
                       LIMIT_RACE_BYTES >> 30);
    report_note(machine->job, NOWHERE, "use a smaller --grid, and smaller buffers");
    longjmp(machine->stop, 1);
}

static uint64_t page_count(const struct region *region) {
    return region->padded_size / PAGE_BYTES + 1;
}

static void unmap_tags(void *mapping) {
    munmap(mapping, *(size_t *)mapping);
}

/* NULL if there is no room. Of a large buffer, only the part that is accessed takes memory. */
static void *elements_new(struct machine *machine, uint64_t bytes) {
    /* The idle lanes of a warp may lie off either end. The first margin also holds the size. */
    const size_t margin = WARP_SIZE * sizeof(uint64_t), size = margin + bytes + margin;
    if (atomic_fetch_add(&machine->grid->tag_bytes, size) + size > LIMIT_RACE_BYTES / 2)
        return NULL;
    if (size < MAPPED_TAGS_BYTES)
        return (uint8_t *)arena_alloc(machine->arena, 1, size) + margin;
    uint64_t *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    if (volume(machine->launch->grid) * volume(machine->launch->block) >= THREADS_FOR_HUGE_PAGES)
        madvise(mapping, size, MADV_HUGEPAGE);
    *mapping = size;
    arena_defer(machine->arena, unmap_tags, mapping);
    return mapping + margin / sizeof *mapping;
}

/* Guesses the cheapest level that will do, from the first access. After a store or an atomic, the
 * buffer is probably an output, where each element is written once or only by atomics. After a
 * load, it is probably updated in place, with one thread for each element. A wrong guess mostly
 * shows in the first block, and the grid then starts again. That risk does not pay for a small
 * buffer, or where one block is much of the grid. */
static enum shadow_level first_level(const struct memory_access *access,
                                     const struct region *region) {
    enum { FEWEST_ELEMENTS = 1 << 16, FEWEST_BLOCKS = 4 };
    if (region->space != SPACE_GLOBAL || region->size / access->size < FEWEST_ELEMENTS ||
        volume(access->warp->machine->launch->grid) < FEWEST_BLOCKS ||
        (stamp_flags(access) & (STAMP_FOR_BLOCK | STAMP_ASYNC)))
        return SHADOW_TAGS;
    return stamp_flags(access) & (STAMP_WRITES | STAMP_STRONG) ? SHADOW_FLAGS : SHADOW_OWNERS;
}

void shadow_new(const struct memory_access *access, struct region *region) {
    static const size_t BYTES_OF_LEVEL[] = {sizeof(uint8_t), sizeof(uint32_t), sizeof(uint64_t)};
    struct machine *machine = access->warp->machine;
    const struct grid *grid = machine->grid;
    struct precaution all = {precaution_key(region),
                             .uses_stamps = grid->precaution_count == MOST_PRECAUTIONS,
                             .element_size = (uint32_t)access->size | WIDEST_ELEMENT};
    for (uint32_t i = 0; i < grid->precaution_count; i++) {
        if (grid->precautions[i].key != all.key)
            continue;
        all.uses_stamps |= grid->precautions[i].uses_stamps;
        all.records_reads |= grid->precautions[i].records_reads;
        all.element_size |= grid->precautions[i].element_size;
    }
    const enum shadow_level level = all.uses_stamps     ? SHADOW_STAMPS
                                    : all.records_reads ? SHADOW_TAGS
                                                        : first_level(access, region);
    const size_t size = level == SHADOW_STAMPS ? page_count(region) * sizeof(void *) : 0;
    races_reserve(machine, size);
    struct shadow *shadow = arena_alloc(machine->arena, 1, sizeof *shadow + size), *none = NULL;
    shadow->level = level;
    shadow->skips_loads = !all.records_reads && !all.uses_stamps;
    shadow->element_bits = (uint32_t)__builtin_ctz(all.element_size);
    if (level != SHADOW_STAMPS) {
        const uint64_t count = (region->padded_size >> shadow->element_bits) + 1;
        shadow->elements = elements_new(machine, count * BYTES_OF_LEVEL[level]);
        /* Stamps mostly take less room, as one can stand for a whole warp's elements. */
        if (!shadow->elements)
            machine_retry(machine, (struct precaution){all.key, .uses_stamps = true});
    }
    atomic_compare_exchange_strong(&region->shadow, &none, shadow);
}

/* ---- Pages of stamps ---- */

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

void races_forget(struct machine *machine, struct region *region, bool keeps_copies) {
    struct shadow *shadow = region->shadow;
    if (!shadow || !shadow->has_stamps || (keeps_copies && shadow->has_async_stamps))
        return;
    for (uint64_t i = 0; i < page_count(region); i++) {
        page_drop(machine, shadow->pages[i]);
        shadow->pages[i] = NULL;
    }
    shadow->has_stamps = shadow->has_async_stamps = false;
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
