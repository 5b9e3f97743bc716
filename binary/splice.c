#include "binary/splice.h"

#include <stdlib.h>

void rope_add(struct arena *arena, struct rope *rope, struct text piece) {
    VECTOR_PUSH(arena, &rope->pieces, piece);
    rope->size += piece.size;
}

void rope_append(struct arena *arena, struct rope *rope, const struct rope *other) {
    for (uint32_t i = 0; i < other->pieces.count; i++)
        rope_add(arena, rope, other->pieces.items[i]);
}

void rope_pad(struct arena *arena, struct rope *rope, uint64_t size) {
    static const char zeros[4096];
    while (rope->size < size) {
        const uint64_t missing = size - rope->size;
        rope_add(arena, rope,
                 (struct text){zeros, missing < sizeof zeros ? missing : sizeof zeros});
    }
}

void splice_rope(struct splices *splices, struct text old, struct rope replacement) {
    struct splice splice = {.old = old};
    rope_append(splices->arena, &splice.replacement, &replacement);
    rope_pad(splices->arena, &splice.replacement, old.size);
    VECTOR_PUSH(splices->arena, &splices->list, splice);
}

void splice_bytes(struct splices *splices, const char *at, const void *bytes, size_t size) {
    struct text copy = {arena_copy(splices->arena, bytes, size, 1), size};
    splice_rope(splices, (struct text){at, size}, (struct rope){{&copy, 1, 1}, size});
}

static int compare_splices(const void *a, const void *b) {
    const struct text left = ((const struct splice *)a)->old;
    const struct text right = ((const struct splice *)b)->old;
    if (left.data != right.data)
        return left.data < right.data ? -1 : 1;
    return (left.size > right.size) - (left.size < right.size);
}

static void sort(struct splices *splices) {
    if (splices->list.count)
        qsort(splices->list.items, splices->list.count, sizeof(struct splice), compare_splices);
}

bool splices_apply(struct splices *splices, struct text whole, struct rope *result) {
    sort(splices);
    const char *at = whole.data;
    for (uint32_t i = 0; i < splices->list.count; i++) {
        const struct splice *splice = &splices->list.items[i];
        if (splice->old.data < at)
            return false;
        rope_add(splices->arena, result, (struct text){at, (size_t)(splice->old.data - at)});
        rope_append(splices->arena, result, &splice->replacement);
        at = splice->old.data + splice->old.size;
    }
    rope_add(splices->arena, result, (struct text){at, (size_t)(whole.data + whole.size - at)});
    return true;
}

struct shifts splices_shifts(struct splices *splices) {
    sort(splices);
    struct shifts shifts = {0};
    uint64_t total = 0;
    for (uint32_t i = 0; i < splices->list.count; i++) {
        const struct splice *splice = &splices->list.items[i];
        if (splice->replacement.size == splice->old.size)
            continue;
        total += splice->replacement.size - splice->old.size;
        VECTOR_PUSH(splices->arena, &shifts.steps,
                    (struct shift){splice->old.data + splice->old.size, total});
    }
    return shifts;
}

uint64_t splices_shift_at(const struct shifts *shifts, const char *at) {
    uint32_t low = 0, high = shifts->steps.count;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (shifts->steps.items[middle].from <= at)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? shifts->steps.items[low - 1].by : 0;
}
