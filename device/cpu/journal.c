/* What a launch has done to global memory, so that the launch can be undone and run again. Its cost
 * follows the pages that the launch writes, not the memory that the device has. */
#include "device/cpu/global.h"

#include "base/table.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define PIECE_BYTES (UINT64_C(2) << 20) /* a huge page */

/* Stands for every saved page that held only zeros, as those of a new buffer do. */
static const uint8_t ZEROS[JOURNAL_PAGE_BYTES];

static uint64_t page_count(const struct region *region) {
    return region->size / JOURNAL_PAGE_BYTES + 1;
}

static uint64_t page_size(const struct region *region, uint64_t start) {
    return region->size - start < JOURNAL_PAGE_BYTES ? region->size - start : JOURNAL_PAGE_BYTES;
}

static struct region *region_of(const struct global_memory *memory, const struct touch *touch) {
    return area_nearest(is_near_heap(touch->address) ? &memory->heap : &memory->mapped,
                        touch->address);
}

void journal_begin(struct global_memory *memory) {
    memory->earlier_heap = memory->heap;
    memory->earlier_heap_bytes = memory->heap_bytes;
}

bool journal_touch(struct global_memory *memory, struct region *region, bool writes,
                   bool needs_flags) {
    pthread_mutex_lock(&memory->lock);
    struct touch *touch = region->touch;
    if (!touch && (touch = malloc(sizeof *touch))) {
        *touch = (struct touch){region->address, region->bytes, .next = memory->touches};
        region->touch = memory->touches = touch;
    }
    if (touch && writes && !touch->journal) {
        if (needs_flags && !region->written)
            region->written = calloc(region->padded_size + 1, 1);
        if (region->written || !needs_flags)
            touch->journal = calloc(page_count(region), sizeof *touch->journal);
    }
    pthread_mutex_unlock(&memory->lock);
    return touch && (touch->journal || !writes);
}

/* A page that nothing has touched yet would fault twice, for this read and for the kernel's write,
 * and the second fault interrupts every other core. So a write that changes nothing comes first. */
static __attribute__((no_sanitize("thread"))) void touch_for_writing(void *bytes) {
    __atomic_fetch_or((uint8_t *)bytes, 0, __ATOMIC_RELAXED);
}

static bool take_piece(const struct global_memory *memory, struct journal_room *room) {
    const uint64_t count = room->piece_count;
    const uint64_t size = count == 0 ? JOURNAL_SMALL_PIECE_BYTES : PIECE_BYTES;
    const uint64_t first =
        count == 0 ? 0 : JOURNAL_SMALL_BYTES + (count - 1) * room->threads * size;
    const uint64_t start = first + room->thread * size;
    if (!memory->slab || start + size > JOURNAL_SLAB_BYTES)
        return false;
    room->piece_count++;
    room->next = memory->slab + start;
    room->end = room->next + size;
    return true;
}

static const uint8_t *copy_page(struct global_memory *memory, struct journal_room *room,
                                uint8_t *bytes, uint64_t size) {
    touch_for_writing(bytes);
    if (memcmp(bytes, ZEROS, size) == 0)
        return ZEROS;
    if (size > (size_t)(room->end - room->next) && !take_piece(memory, room))
        return arena_copy(room->arena, bytes, size, 1);
    room->next += size;
    return memcpy(room->next - size, bytes, size);
}

/* No thread writes to a page before a copy of it is published, so the first copy is a whole one. */
static __attribute__((noinline)) void save_pages(struct global_memory *memory,
                                                 struct journal_room *room,
                                                 const struct region *region, uint64_t first,
                                                 uint64_t last) {
    _Atomic(const uint8_t *) *journal = region->touch->journal;
    for (uint64_t page = first; page <= last; page++) {
        const uint64_t at = page * JOURNAL_PAGE_BYTES;
        if (!journal[page])
            atomic_compare_exchange_strong(
                &journal[page], &(const uint8_t *){NULL},
                copy_page(memory, room, region->bytes + at, page_size(region, at)));
    }
}

void journal_save(struct global_memory *memory, struct journal_room *room,
                  const struct region *region, const uint32_t *offsets, uint32_t count,
                  uint64_t base, uint64_t size) {
    _Atomic(const uint8_t *) *journal = region->touch->journal;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t first = (base + offsets[i]) / JOURNAL_PAGE_BYTES;
        const uint64_t last = (base + offsets[i] + size - 1) / JOURNAL_PAGE_BYTES;
        if (first != last || !journal[first])
            save_pages(memory, room, region, first, last);
    }
}

static void forget_history(struct region *region, struct touch *touch) {
    free((void *)touch->journal);
    free(region->written);
    touch->journal = NULL;
    region->written = NULL;
    region->shadow = NULL;
}

void journal_free(struct global_memory *memory, struct region *region) {
    if (region->address >= memory->earlier_heap.next_address) {
        forget_history(region, region->touch);
        free(region->bytes);
        region->touch->bytes = NULL;
    }
    region->bytes = NULL;
    memory->freed_count++;
}

static void end_touches(struct global_memory *memory) {
    while (memory->touches) {
        struct touch *touch = memory->touches;
        struct region *region = region_of(memory, touch);
        memory->touches = touch->next;
        forget_history(region, touch);
        region->touch = NULL;
        if (!region->bytes)
            free(touch->bytes);
        free(touch);
    }
}

void journal_commit(struct global_memory *memory) {
    for (const struct touch *touch = memory->touches; touch; touch = touch->next)
        if (touch->journal)
            memset((void *)touch->journal, 0,
                   page_count(region_of(memory, touch)) * sizeof *touch->journal);
}

void journal_forget_reads(struct global_memory *memory) {
    for (struct touch *touch = memory->touches; touch; touch = touch->next)
        touch->has_unrecorded_reads = false;
}

void journal_keep(struct global_memory *memory) {
    end_touches(memory);
    global_prune(memory);
}

/* Another thread of the host may be writing to the rest of a pinned page. */
static void restore_page(const struct region *region, uint64_t start, const uint8_t *saved) {
    const uint64_t size = page_size(region, start);
    if (!region->is_pinned)
        memcpy(region->bytes + start, saved, size);
    for (uint64_t i = 0; region->is_pinned && i < size; i++)
        if (region->written[start + i])
            region->bytes[start + i] = saved[i];
}

void journal_undo(struct global_memory *memory) {
    for (const struct touch *touch = memory->touches; touch; touch = touch->next) {
        struct region *region = region_of(memory, touch);
        memory->freed_count -= !region->bytes;
        region->bytes = touch->bytes;
        for (uint64_t at = 0; touch->journal && at < region->size; at += JOURNAL_PAGE_BYTES)
            if (touch->journal[at / JOURNAL_PAGE_BYTES])
                restore_page(region, at, touch->journal[at / JOURNAL_PAGE_BYTES]);
    }
    end_touches(memory);
    struct area *heap = &memory->heap;
    while (heap->regions.count > memory->earlier_heap.regions.count)
        free(heap->regions.items[--heap->regions.count].bytes);
    heap->next_address = memory->earlier_heap.next_address;
    memory->heap_bytes = memory->earlier_heap_bytes;
}

/* A sum, as threads make the touches in any order. */
uint64_t journal_checksum(const struct global_memory *memory) {
    uint64_t sum = 0;
    for (const struct touch *touch = memory->touches; touch; touch = touch->next) {
        const struct region *region = region_of(memory, touch);
        for (uint64_t at = 0; touch->journal && region->bytes && at < region->size;
             at += JOURNAL_PAGE_BYTES) {
            const uint8_t *saved = touch->journal[at / JOURNAL_PAGE_BYTES];
            if (saved && memcmp(saved, region->bytes + at, page_size(region, at)) != 0)
                sum +=
                    checksum_add(region->address + at, region->bytes + at, page_size(region, at));
        }
    }
    return sum;
}
