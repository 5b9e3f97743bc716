/* Sizes and numbers in memory that a GPU or a file lays out. */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include <stddef.h>
#include <stdint.h>

/* `alignment` is at least 1. */
static inline uint64_t aligned_up(uint64_t value, uint64_t alignment) {
    return (value + alignment - 1) / alignment * alignment;
}

/* For both, `size` is at most 8. */
static inline uint64_t little_endian_load(const void *bytes, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)((const uint8_t *)bytes)[i] << (8 * i);
    return value;
}

static inline void little_endian_store(void *bytes, size_t size, uint64_t value) {
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)(value >> (8 * i));
}

#endif
