/* Divides a thread's stack and .param variables into slots. Tracking each slot separately makes
 * the analysis as exact for unoptimised code, which spills every value, as for optimised code. */
#ifndef ANALYSIS_FRAMES_H
#define ANALYSIS_FRAMES_H

#include "ir/module.h"

#define LARGEST_SLOT 16
/* Slots of 1, 2, 4, 8 and 16 bytes, at each offset where they can overlap one of 16. */
#define MOST_OVERLAPS (16 + 17 + 19 + 23 + 31)

/* The bytes that some access touches. Accesses that differ in offset or size have two slots. */
struct slot {
    uint64_t object; /* the caller's number for the variable */
    uint64_t offset;
    uint32_t size;
    uint32_t next; /* another slot that starts in the same LARGEST_SLOT bytes */
};

/* Start as `struct frames frames = {.arena = arena}`. Users keep their own data by slot number. */
struct frames {
    struct arena *arena;
    VECTOR(struct slot) slots;
    struct table first_slots;
};

/* The slot's number, which is the next free one if it is new. `size` is a power of two, up to
 * LARGEST_SLOT. */
uint32_t frames_slot(struct frames *frames, uint64_t object, uint64_t offset, uint32_t size);
/* The number of the slot that has this object, offset and size; or NO_INDEX. */
uint32_t frames_find(const struct frames *frames, struct slot wanted);
/* Lists the other slots that share a byte with this one, and returns how many there are. */
uint32_t frames_overlaps(const struct frames *frames, uint32_t slot, uint32_t found[MOST_OVERLAPS]);

static inline bool slot_size_is_valid(uint64_t size) {
    return size && size <= LARGEST_SLOT && !(size & (size - 1));
}

/* The items of a vector, or else the operand itself. */
struct lanes {
    const struct operand *items;
    uint32_t count;
};

static inline struct lanes lanes_of(const struct operand *operand) {
    return operand->kind == OPERAND_VECTOR
               ? (struct lanes){operand_items(operand), operand_count(operand)}
               : (struct lanes){operand, 1};
}

/* The size of the slot that each lane of a load or a store has. */
static inline uint32_t lane_bytes(const struct opcode *opcode, struct lanes lanes) {
    return type_size(opcode->types[0]) * (lanes.count == 1 ? opcode->vector_length : 1);
}

#endif
