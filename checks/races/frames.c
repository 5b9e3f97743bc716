#include "checks/races/frames.h"

struct cell {
    uint32_t node; /* whatever is stored here */
    uint32_t store_count;
    bool assumed_single;
    /* The latest store. */
    struct item value;
    uint64_t offset;
    uint32_t size, run;
};

uint64_t mix_hash(uint64_t hash, uint64_t value) {
    hash = (hash ^ (hash >> 29)) * UINT64_C(0x9e3779b97f4a7c15) + value + 1;
    return (hash ^ (hash >> 32)) * UINT64_C(0xd6e8feb86659fd93);
}

static struct text key_text(const uint64_t *key) {
    return (struct text){(const char *)key, sizeof *key};
}

static uint64_t byte_key(struct frame_access access, uint32_t byte) {
    return mix_hash(access.address.root, access.address.offset + byte);
}

static struct cell *cell_at(struct frames *frames, uint64_t key) {
    struct arena *arena = frames->graph->arena;
    uint32_t index = table_get(&frames->index, key_text(&key));
    if (index == NO_INDEX) {
        index = frames->cells.count;
        *table_slot(arena, &frames->index, key_text(arena_copy(arena, &key, 1, sizeof key))) =
            index;
        VECTOR_PUSH(arena, &frames->cells,
                    (struct cell){.node = taint_node(frames->graph, 0, FILTER_NONE)});
    }
    return &frames->cells.items[index];
}

void frames_store(struct frames *frames, struct frame_access access, struct item value) {
    for (uint32_t byte = 0; byte < access.size; byte++) {
        struct cell *cell = cell_at(frames, byte_key(access, byte));
        taint_edge(frames->graph, value.node, cell->node);
        cell->store_count++;
        cell->value = value;
        cell->offset = access.address.offset;
        cell->size = access.size;
        cell->run = access.run;
    }
}

static bool stored_again_later(const struct frames *frames, uint64_t key) {
    const struct frames *first = frames->first_try;
    const uint32_t index = first ? table_get(&first->index, key_text(&key)) : NO_INDEX;
    return index != NO_INDEX && first->cells.items[index].store_count > 1;
}

static bool holds_latest_store(const struct frames *frames, struct cell *cell, uint64_t key,
                               uint32_t run) {
    if (cell->store_count > 0 && run != NO_INDEX && cell->run == run)
        return true;
    if (cell->store_count != 1 || stored_again_later(frames, key))
        return false;
    cell->assumed_single = true;
    return true;
}

void frames_load(struct frames *frames, struct frame_access access, struct item *result) {
    struct term term = result->term;
    uint32_t bytes_of_term = 0;
    uint32_t previous = NO_INDEX;
    for (uint32_t byte = 0; byte < access.size; byte++) {
        const uint64_t key = byte_key(access, byte);
        struct cell *cell = cell_at(frames, key);
        const bool latest = holds_latest_store(frames, cell, key, access.run);
        const uint32_t source = latest ? cell->value.node : cell->node;
        if (source != previous)
            taint_edge(frames->graph, source, result->node);
        previous = source;
        if (latest && cell->offset == access.address.offset && cell->size == access.size) {
            term = cell->value.term;
            bytes_of_term++;
        }
    }
    if (bytes_of_term == access.size)
        result->term = term;
}

bool frames_finish(struct frames *frames) {
    bool right = true;
    for (uint32_t i = 0; i < frames->cells.count; i++) {
        const struct cell *cell = &frames->cells.items[i];
        struct node *node = &frames->graph->nodes.items[cell->node];
        if (cell->store_count == 0)
            node->taint = TAINT_UNKNOWN; /* such as the result of a call that was not followed */
        if (cell->store_count > 1) {
            node->filter = FILTER_BLUR; /* the store that varies may have been overwritten */
            right &= !cell->assumed_single;
        }
    }
    return right;
}
