/* Checked access to the memory of a running thread. */
#ifndef DEVICE_CPU_MEMORY_H
#define DEVICE_CPU_MEMORY_H

#include "device/cpu/machine.h"

#include <string.h>

enum access_kind { ACCESS_LOAD = 1, ACCESS_STORE = 2, ACCESS_UPDATE = ACCESS_LOAD | ACCESS_STORE };

/* A region as one thread sees it. */
struct view {
    const char *label;
    enum space space;
    uint64_t address, size, padded_size;
    uint8_t *bytes;
    uint8_t *written;           /* only of shared memory */
    const struct thread *owner; /* only of a region on a stack, as is the next */
    uint32_t depth;
    uint64_t reusable; /* the offsets below this suit the access in every lane */
};

/* One may serve many lanes, and remembers the region that it last found. */
struct access {
    struct warp *warp;
    enum space space;
    enum access_kind kind;
    uint64_t size, alignment;
    struct view last;
};

/* An access that must be aligned to its size. */
static inline struct access access_of(struct warp *warp, enum space space, enum access_kind kind,
                                      uint64_t size) {
    return (struct access){warp, space, kind, size, .alignment = size};
}

/* The host's bytes for each of the lanes, at the address in a slot. Any fault stops here. */
void access_lanes(struct access *access, const struct slot *address, uint32_t lanes,
                  uint8_t *bytes[WARP_SIZE]);
/* What a wgmma of this warp reads: `size` bytes at a shared address, which is a multiple of 16. */
const uint8_t *matrix_operand_bytes(struct warp *warp, uint64_t address, uint32_t size);

uint8_t *access_bytes_anywhere(struct access *access, uint32_t lane, uint64_t address);

/* The host's bytes for an access, valid until the thread's stack grows. Any fault stops here. */
static inline uint8_t *access_bytes(struct access *access, uint32_t lane, uint64_t address) {
    const struct view *view = &access->last;
    const uint64_t offset = address - view->address;
    if (offset >= view->reusable || (address & (access->alignment - 1)) ||
        (view->written && access->kind != ACCESS_STORE && !view->written[offset]))
        return access_bytes_anywhere(access, lane, address);
    if (view->written && access->kind != ACCESS_LOAD)
        memset(view->written + offset, true, access->size);
    return view->bytes + offset;
}

/* A naturally aligned value at a generic address. */
uint64_t memory_load(struct warp *warp, uint32_t lane, uint64_t address, uint32_t size);
/* The string at a generic address, cut at `limit` bytes, as a copy in `arena`. */
const char *memory_string(struct warp *warp, uint32_t lane, uint64_t address, uint64_t limit,
                          struct arena *arena);

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "device memory is copied as it lies");

/* Each size has its own copy, which compiles to one move. */
static inline void copy_scalar(void *to, const void *from, uint64_t size) {
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, size);
}

static inline uint64_t scalar_at(const uint8_t *bytes, uint64_t size) {
    if (size == 4) {
        uint32_t word;
        memcpy(&word, bytes, sizeof word);
        return word;
    }
    uint64_t value = 0;
    copy_scalar(&value, bytes, size);
    return value;
}

/* Between `count` slots and as many consecutive values of `size` bytes. */
static inline void slots_from_bytes(struct warp *warp, uint32_t lane, const struct slot *slots,
                                    uint32_t count, const uint8_t *bytes, uint32_t size) {
    for (uint32_t i = 0; i < count; i++, bytes += size)
        slot_write(warp, &slots[i], lane, scalar_at(bytes, size));
}

static inline void slots_to_bytes(const struct warp *warp, uint32_t lane, const struct slot *slots,
                                  uint32_t count, uint8_t *bytes, uint32_t size) {
    for (uint32_t i = 0; i < count; i++, bytes += size) {
        const uint64_t value = slot_read(warp, &slots[i], lane);
        copy_scalar(bytes, &value, size);
    }
}

#endif
