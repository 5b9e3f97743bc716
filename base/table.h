/* A hash table from text to an index. Keys are not copied. All zero is empty. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include "base/text.h"

struct table {
    struct table_entry *entries;
    uint32_t count, capacity;
};

/* NO_INDEX if absent. */
uint32_t table_get(const struct table *table, struct text key);
/* Where the key's value is kept, until the next insertion; a new key holds NO_INDEX. */
uint32_t *table_slot(struct arena *arena, struct table *table, struct text key);
/* Folds more bytes into a checksum, which starts as 0. */
uint64_t checksum_add(uint64_t checksum, const void *bytes, size_t size);

#endif
