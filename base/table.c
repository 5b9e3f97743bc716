#include "base/table.h"

#include <string.h>

/* The parser looks up every opcode. An entry therefore holds both ends of its key, which settle
 * the comparison of a short one without touching the text. */
struct table_entry {
    uint64_t head, tail;
    const char *key; /* NULL if the entry is free */
    uint32_t size, value;
};

static uint64_t load64(const char *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static uint64_t load32(const char *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline struct table_entry entry_for(struct text key) {
    const uint8_t *bytes = (const uint8_t *)key.data;
    struct table_entry entry = {0, 0, key.size ? key.data : "", (uint32_t)key.size, NO_INDEX};
    if (key.size >= 8) {
        entry.head = load64(key.data);
        entry.tail = load64(key.data + key.size - 8);
    } else if (key.size >= 4) {
        entry.head = load32(key.data) | load32(key.data + key.size - 4) << 32;
    } else if (key.size) {
        entry.head =
            bytes[0] | (uint64_t)bytes[key.size / 2] << 8 | (uint64_t)bytes[key.size - 1] << 16;
    }
    return entry;
}

static inline uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static ALWAYS_INLINE struct table_entry *find(const struct table *table,
                                              struct table_entry wanted) {
    uint64_t hash = mix((uint64_t)wanted.size << 56, wanted.head);
    for (size_t at = 8; at + 8 < wanted.size; at += 8)
        hash = mix(hash, load64(wanted.key + at));
    /* Only the top bits of a product depend on all of its factors' bits. */
    for (hash = __builtin_bswap64(mix(hash, wanted.tail));; hash++) {
        struct table_entry *entry = &table->entries[hash & (table->capacity - 1)];
        if (!entry->key ||
            (entry->head == wanted.head && entry->tail == wanted.tail &&
             entry->size == wanted.size &&
             (wanted.size <= 16 || memcmp(entry->key, wanted.key, wanted.size) == 0)))
            return entry;
    }
}

uint32_t table_get(const struct table *table, struct text key) {
    const struct table_entry *entry = table->count ? find(table, entry_for(key)) : NULL;
    return entry && entry->key ? entry->value : NO_INDEX;
}

static void grow(struct arena *arena, struct table *table) {
    struct table grown = {.count = table->count,
                          .capacity = table->capacity ? 2 * table->capacity : 32};
    if (grown.capacity < table->capacity)
        arena_fail(arena);
    grown.entries = NEW_ARRAY(arena, struct table_entry, grown.capacity);
    for (uint32_t i = 0; i < table->capacity; i++) {
        const struct table_entry *entry = &table->entries[i];
        if (entry->key)
            *find(&grown, *entry) = *entry;
    }
    *table = grown;
}

uint32_t *table_slot(struct arena *arena, struct table *table, struct text key) {
    if (table->count >= table->capacity / 2)
        grow(arena, table);
    const struct table_entry wanted = entry_for(key);
    struct table_entry *entry = find(table, wanted);
    if (!entry->key) {
        *entry = wanted;
        table->count++;
    }
    return &entry->value;
}

uint64_t checksum_add(uint64_t checksum, const void *bytes, size_t size) {
    const char *at = bytes;
    for (; size >= sizeof(uint64_t); size -= sizeof(uint64_t), at += sizeof(uint64_t))
        checksum = mix(checksum + 1, load64(at));
    for (; size > 0; size--, at++)
        checksum = mix(checksum + 1, (uint8_t)*at);
    return checksum;
}
