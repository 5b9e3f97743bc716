#include "analysis/frames.h"

static uint32_t first_slot(const struct frames *frames, uint64_t object, uint64_t offset) {
    const uint64_t key[] = {object, offset / LARGEST_SLOT};
    return table_get(&frames->first_slots, (struct text){(const char *)key, sizeof key});
}

uint32_t frames_find(const struct frames *frames, struct slot wanted) {
    const struct slot *slots = frames->slots.items;
    uint32_t i = first_slot(frames, wanted.object, wanted.offset);
    while (i != NO_INDEX && (slots[i].offset != wanted.offset || slots[i].size != wanted.size))
        i = slots[i].next;
    return i;
}

uint32_t frames_slot(struct frames *frames, uint64_t object, uint64_t offset, uint32_t size) {
    struct slot slot = {object, offset, size, NO_INDEX};
    const uint32_t known = frames_find(frames, slot);
    if (known != NO_INDEX)
        return known;
    const uint64_t key[] = {object, offset / LARGEST_SLOT};
    uint32_t *first =
        table_slot(frames->arena, &frames->first_slots,
                   (struct text){arena_copy(frames->arena, key, 1, sizeof key), sizeof key});
    slot.next = *first;
    *first = frames->slots.count;
    VECTOR_PUSH(frames->arena, &frames->slots, slot);
    return *first;
}

uint32_t frames_overlaps(const struct frames *frames, uint32_t slot,
                         uint32_t found[MOST_OVERLAPS]) {
    const struct slot own = frames->slots.items[slot];
    uint32_t count = 0;
    for (uint64_t step = 0; step < 3; step++) {
        const uint64_t near = own.offset + step * LARGEST_SLOT - LARGEST_SLOT;
        for (uint32_t i = first_slot(frames, own.object, near); i != NO_INDEX;
             i = frames->slots.items[i].next) {
            const struct slot *other = &frames->slots.items[i];
            if (i != slot &&
                (other->offset - own.offset < own.size || own.offset - other->offset < other->size))
                found[count++] = i;
        }
    }
    return count;
}
