#include "support/table.h"

#include <string.h>

/* The parser looks up nearly every word, and most are short. An entry therefore holds the first
 * bytes of its key, which settle such a comparison without touching the text. */
struct table_entry {
    uint64_t head;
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

/* Together with its size, this identifies a key of up to 8 bytes. */
static inline uint64_t head_of(struct text key) {
    const uint8_t *bytes = (const uint8_t *)key.data;
    if (key.size >= 8)
        return load64(key.data);
    if (key.size >= 4)
        return load32(key.data) | load32(key.data + key.size - 4) << 32;
    return key.size
               ? bytes[0] | (uint64_t)bytes[key.size / 2] << 8 | (uint64_t)bytes[key.size - 1] << 16
               : 0;
}

static inline uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static inline struct table_entry *find(const struct table *table, struct text key) {
    const uint64_t head = head_of(key);
    uint64_t hash = mix(key.size << 56, head);
    if (key.size > 8) {
        for (size_t at = 8; at + 8 < key.size; at += 8)
            hash = mix(hash, load64(key.data + at));
        hash = mix(hash, load64(key.data + key.size - 8));
    }
    for (hash = mix(hash, 0);; hash++) {
        struct table_entry *entry = &table->entries[hash & (table->capacity - 1)];
        if (!entry->key || (entry->head == head && entry->size == key.size &&
                            (key.size <= 8 || memcmp(entry->key, key.data, key.size) == 0)))
            return entry;
    }
}

uint32_t table_get(const struct table *table, struct text key) {
    const struct table_entry *entry = table->count ? find(table, key) : NULL;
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
            *find(&grown, (struct text){entry->key, entry->size}) = *entry;
    }
    *table = grown;
}

uint32_t *table_slot(struct arena *arena, struct table *table, struct text key) {
    if (table->count >= table->capacity / 2)
        grow(arena, table);
    struct table_entry *entry = find(table, key);
    if (!entry->key) {
        *entry = (struct table_entry){head_of(key), key.data ? key.data : "", (uint32_t)key.size,
                                      NO_INDEX};
        table->count++;
    }
    return &entry->value;
}
