#include "analysis/threads/trace.h"

struct stack_byte {
    uint32_t node; /* whatever is stored here */
    uint32_t store_count;
    bool assumed_single;
    /* The latest store. */
    struct traced_value value;
    struct frame_access access;
};

static uint32_t slot_at(struct thread_memory *memory, struct frame_access access, uint32_t byte) {
    const uint32_t slot =
        frames_slot(&memory->frames, access.address.root, access.address.offset + byte, 1);
    if (slot == memory->bytes.count) {
        const uint32_t node = taint_node(memory->graph, 0, FILTER_NONE);
        VECTOR_PUSH(memory->graph->arena, &memory->bytes, (struct stack_byte){.node = node});
    }
    return slot;
}

void thread_memory_store(struct thread_memory *memory, struct frame_access access,
                         struct traced_value value) {
    for (uint32_t byte = 0; byte < access.size; byte++) {
        const uint32_t slot = slot_at(memory, access, byte);
        struct stack_byte *cell = &memory->bytes.items[slot];
        graph_link(memory->graph, value.node, cell->node);
        cell->store_count++;
        cell->value = value;
        cell->access = access;
    }
}

static bool holds_latest_store(const struct thread_memory *memory, struct stack_byte *cell,
                               uint32_t slot, uint32_t run) {
    if (cell->store_count > 0 && run != NO_INDEX && cell->access.run == run)
        return true;
    const struct thread_memory *first = memory->first_walk;
    const uint32_t earlier =
        first ? frames_find(&first->frames, memory->frames.slots.items[slot]) : NO_INDEX;
    if (cell->store_count != 1 ||
        (earlier != NO_INDEX && first->bytes.items[earlier].store_count > 1))
        return false;
    cell->assumed_single = true;
    return true;
}

struct traced_value thread_memory_load(struct thread_memory *memory,
                                       const struct activation *activation,
                                       struct frame_access access) {
    const uint32_t node = taint_node(memory->graph, 0, FILTER_NONE);
    struct term term = trace_unique_term(activation, node);
    uint32_t bytes_of_term = 0;
    uint32_t previous = NO_INDEX;
    for (uint32_t byte = 0; byte < access.size; byte++) {
        const uint32_t slot = slot_at(memory, access, byte);
        struct stack_byte *cell = &memory->bytes.items[slot];
        const bool latest = holds_latest_store(memory, cell, slot, access.run);
        const uint32_t source = latest ? cell->value.node : cell->node;
        if (source != previous)
            graph_link(memory->graph, source, node);
        previous = source;
        if (latest && cell->access.address.offset == access.address.offset &&
            cell->access.size == access.size) {
            term = cell->value.term;
            bytes_of_term++;
        }
    }
    return (struct traced_value){
        node, bytes_of_term == access.size ? term : trace_unique_term(activation, node)};
}

bool thread_memory_finish(struct thread_memory *memory) {
    bool right = true;
    for (uint32_t i = 0; i < memory->bytes.count; i++) {
        const struct stack_byte *cell = &memory->bytes.items[i];
        struct node *node = &memory->graph->nodes.items[cell->node];
        if (cell->store_count == 0)
            node->facts = TAINT_UNKNOWN; /* such as the result of a call that was not followed */
        if (cell->store_count > 1) {
            node->rule = FILTER_BLUR; /* the store that varies may have been overwritten */
            right &= !cell->assumed_single;
        }
    }
    return right;
}
