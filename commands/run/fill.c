#include "commands/run/fill.h"

#include "isa/element.h"

#include <math.h>
#include <string.h>

/* The output function of SplitMix64, at that position of its sequence. */
static uint64_t random_at(uint64_t position) {
    uint64_t bits = (position + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

/* Box and Muller's transform, rounded to a float so that the last bits of libm do not show. */
static float normal_of(uint64_t random) {
    const double radius = sqrt(-2 * log(ldexp((double)(random >> 32) + 0.5, -32)));
    return (float)(radius * cos(2 * M_PI * ldexp((uint32_t)random, -32)));
}

static uint64_t generated(const struct argument *buffer, uint32_t seed, size_t index) {
    const uint64_t random = random_at(seed * LIMIT_BUFFER_BYTES + index);
    switch (buffer->fill) {
    case FILL_IOTA:
        return element_from_integer(buffer->type, (int64_t)index);
    case FILL_RANDOM:
        return element_from_random(buffer->type, random);
    case FILL_NORMAL:
        return element_from_real(buffer->type, normal_of(random));
    case FILL_RANDINT:
        return element_from_integer(buffer->type, (int64_t)(buffer->low + random % buffer->span));
    default:
        return element_load(buffer->type, buffer->bytes.data, 0);
    }
}

struct text fill_buffer(struct arena *arena, const struct argument *buffer, uint32_t seed) {
    if (buffer->fill == FILL_FILE)
        return buffer->bytes;
    const size_t size = type_size(buffer->type);
    char *elements = arena_alloc(arena, buffer->count, size);
    if (buffer->bytes.size > size)
        memcpy(elements, buffer->bytes.data, buffer->bytes.size);
    else if (buffer->fill != FILL_ZERO)
        for (size_t i = 0; i < buffer->count; i++)
            element_store(buffer->type, elements, i, generated(buffer, seed, i));
    return (struct text){elements, buffer->count * size};
}
