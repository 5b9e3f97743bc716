/* The device's global memory, and what the running launch has done to it. */
#ifndef DEVICE_CPU_GLOBAL_H
#define DEVICE_CPU_GLOBAL_H

#include "base/limits.h"
#include "device/cpu/emulator.h"
#include "device/cpu/regions.h"

#include <pthread.h>

#define JOURNAL_PAGE_BYTES 4096
/* The slab starts with a small piece for each thread, as a few saved pages are not worth a huge
 * one. */
#define JOURNAL_SMALL_PIECE_BYTES (UINT64_C(128) << 10)
#define JOURNAL_SMALL_BYTES (LIMIT_THREADS * JOURNAL_SMALL_PIECE_BYTES)
#define JOURNAL_SLAB_BYTES (UINT64_C(128) << 20)

/* A region that the running launch has accessed. */
struct touch {
    uint64_t address;
    uint8_t *bytes; /* still here after the kernel has freed them, in case it is undone */
    /* NULL until the launch writes to the region, and then its journal: each page as it was before
     * the first write, or NULL. */
    _Atomic(const uint8_t *) *_Atomic journal;
    _Atomic bool has_unrecorded_reads;  /* see global_must_record */
    struct region_marks *_Atomic marks; /* see footprint.c */
    struct touch *next;
};

/* Where one thread saves pages: in its own pieces of the slab, and then in its arena. Threads that
 * shared a piece would wait for each other's page faults. */
struct journal_room {
    struct arena *arena;
    uint32_t thread, threads; /* of each so many pieces, that one is its own */
    uint32_t piece_count;     /* that it has begun to fill */
    uint8_t *next, *end;
};

struct global_memory {
    struct arena *arena;
    const struct emulator_settings *settings;
    struct area mapped; /* buffers, variables and registered memory: all at host addresses */
    struct area heap;   /* what kernels got from malloc */
    uint64_t used_bytes;
    _Atomic uint64_t heap_bytes;
    _Atomic uint32_t freed_count; /* of the regions that stay only to name a use after free */
    /* For saved pages, or NULL. Every launch uses it again, as fresh memory costs page faults. */
    uint8_t *slab;
    /* Of the running launch. */
    pthread_mutex_t lock;
    struct touch *touches;
    struct area earlier_heap; /* only its counts */
    uint64_t earlier_heap_bytes;
};

/* ---- global.c ---- */

void global_open(struct arena *arena, struct global_memory *memory,
                 const struct emulator_settings *settings);
/* Maps zeros for a region of which the label, size, skew and kind are set. NULL if there is no
 * room. The result is valid until the next call that adds or removes memory. */
const struct region *global_map(struct global_memory *memory, struct region region,
                                uint64_t alignment);
bool global_register(struct global_memory *memory, const char *label, void *bytes, uint64_t size);
/* False unless a live region of that kind starts at the address. */
bool global_unmap(struct global_memory *memory, enum allocation_kind kind, uint64_t address);
/* The live, mapped region that holds all of `size` bytes at an address, or NULL. */
const struct region *global_find(const struct global_memory *memory, uint64_t address,
                                 uint64_t size);
/* Forgets the oldest freed regions, if there are many. Not during a launch. */
void global_prune(struct global_memory *memory);

static inline bool is_near_heap(uint64_t address) {
    return address - (HEAP_START - NEAR_BYTES) < HEAP_END - HEAP_START;
}

/* ---- journal.c ---- */

/* Each run of a grid starts with journal_begin, and ends with journal_keep or journal_undo. */
void journal_begin(struct global_memory *memory);
void journal_keep(struct global_memory *memory);
/* Gives the memory and the heap back what they held at the start, or at the last commit. */
void journal_undo(struct global_memory *memory);
/* Drops the saved pages, so what has been written so far stays. It does not cover the heap. */
void journal_commit(struct global_memory *memory);
/* For when no later write can race with the reads so far: see global_must_record. */
void journal_forget_reads(struct global_memory *memory);
/* After a commit, lets a thread fill its pieces of the slab again. */
static inline void journal_rewind(struct journal_room *room) {
    room->piece_count = 0;
    room->next = room->end;
}
/* A checksum of every page that the launch has changed. */
uint64_t journal_checksum(const struct global_memory *memory);

/* Gives the region its `touch`; false if memory is short. Any thread may call this and the next. */
bool journal_touch(struct global_memory *memory, struct region *region, bool writes,
                   bool needs_flags);
/* Saves the pages that a write of `size` bytes, at `base` plus each offset, is about to change. */
void journal_save(struct global_memory *memory, struct journal_room *room,
                  const struct region *region, const uint32_t *offsets, uint32_t count,
                  uint64_t base, uint64_t size);
/* For a kernel's free. */
void journal_free(struct global_memory *memory, struct region *region);

#endif
