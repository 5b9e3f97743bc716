/* The state of a running launch. The lanes of a warp run in step while they are at the same
 * instruction of the same frame; warps, and blocks that wait for each other, take turns. */
#ifndef DEVICE_CPU_MACHINE_H
#define DEVICE_CPU_MACHINE_H

#include "device/cpu/program.h"

#include <setjmp.h>

#define BARRIER_COUNT 16
#define WARPGROUP_WARPS 4

/* One call, or one alloca, on a thread's stack. */
struct frame {
    const struct routine *routine;
    const struct instruction *caller; /* NULL for the kernel */
    uint32_t first_row;
    uint64_t address, end_address; /* local addresses */
    uint64_t offset, end_offset;   /* in the thread's storage */
    bool is_alloca;
};

struct thread {
    const struct instruction *next; /* stale while the thread is active */
    uint32_t first_row;             /* of its innermost frame */
    VECTOR(struct frame) frames;
    VECTOR(uint8_t) storage;
    uint64_t awaited; /* while it waits: the mask of lanes, or the barrier */
};

struct warp {
    struct machine *machine;
    struct block *block;
    uint32_t index; /* in its block */
    /* Masks of lanes. A live lane is ready, or waits at `next[-1]` in one of four ways. */
    uint32_t live, ready, at_collective, at_barrier, arrived, at_warpgroup;
    uint32_t active;   /* the ready lanes that run now */
    uint32_t deferred; /* the ready lanes that have used up their turn */
    const struct instruction *current, *next;
    uint32_t rejoin_rank; /* at which the active lanes stop, because others wait there or before */
    int64_t time_slice;   /* instructions left in this turn */
    struct row *banks[2]; /* by slot.in_frame */
    VECTOR(struct row) rows;
    struct row fixed[FIXED_ROW_COUNT];
    struct thread threads[WARP_SIZE];
};

struct barrier {
    uint32_t arrived, expected; /* in threads; 0 expects the whole block */
    uint32_t votes, voters;     /* for bar.red */
};

struct block {
    uint32_t id[3];
    struct warp *warps;
    uint32_t warp_count, live_warps;
    uint8_t *shared, *written; /* a flag for each byte */
    struct barrier barriers[BARRIER_COUNT];
};

struct machine {
    struct job *job;
    struct arena *arena;
    struct arena *scratch; /* emptied after each use */
    const struct launch *launch;
    const struct area *buffers;
    struct program program;
    struct builder *output;
    uint64_t working_bytes, heap_bytes;
    uint64_t clock; /* thread-instructions so far */
    double started;
    jmp_buf stop;
};

static inline uint64_t volume(const uint32_t extent[3]) {
    return (uint64_t)extent[0] * extent[1] * extent[2];
}

static inline struct row *slot_row(const struct warp *warp, const struct slot *slot) {
    return &warp->banks[slot->in_frame][slot->row];
}

static inline uint64_t slot_read(const struct warp *warp, const struct slot *slot, uint32_t lane) {
    return slot_apply(slot, row_get(slot_row(warp, slot), lane));
}

static inline uint64_t slot_address(const struct warp *warp, const struct slot *slot,
                                    uint32_t lane) {
    return slot_read(warp, slot, lane) & (slot->wraps ? UINT32_MAX : UINT64_MAX);
}

static inline void slot_write(struct warp *warp, const struct slot *slot, uint32_t lane,
                              uint64_t value) {
    row_set(slot_row(warp, slot), lane, slot_apply(slot, value));
}

/* These read all 32 lanes: the low 32 bits of each, or all 64. */
static inline void slot_read_words(const struct warp *warp, const struct slot *slot,
                                   uint32_t *restrict values) {
    const struct row *row = slot_row(warp, slot);
    FOR_ALL_LANES(lane) {
        values[lane] = slot_apply_word(slot, row->low[lane]);
    }
}

static inline void slot_read_longs(const struct warp *warp, const struct slot *slot,
                                   uint64_t *restrict values) {
    const struct row *row = slot_row(warp, slot);
    FOR_ALL_LANES(lane) {
        values[lane] = slot_apply(slot, row_get(row, lane));
    }
}

/* For a register of at most 32 bits. Whoever reads it cuts it to size. */
static inline void slot_write_words(struct warp *warp, const struct slot *slot, uint32_t lanes,
                                    const uint32_t *values) {
    words_merge(slot_row(warp, slot)->low, lanes, values);
}

static inline void slot_write_longs(struct warp *warp, const struct slot *slot, uint32_t lanes,
                                    const uint64_t *values) {
    struct row written;
    FOR_ALL_LANES(lane) {
        row_set(&written, lane, slot_apply(slot, values[lane]));
    }
    words_merge(slot_row(warp, slot)->low, lanes, written.low);
    words_merge(slot_row(warp, slot)->high, lanes, written.high);
}

static inline void read_sources(const struct warp *warp, const struct instruction *instruction,
                                uint32_t lane, uint64_t *in) {
    for (uint32_t i = 0; i < instruction->source_count; i++)
        in[i] = slot_read(warp, &instruction->sources[i], lane);
}

/* Makes slots refer to the frame that starts at that row. */
static inline void warp_use_frame(struct warp *warp, uint32_t first_row) {
    warp->banks[true] = warp->rows.items + first_row;
}

/* ---- schedule.c ---- */

/* Runs the whole grid; false after a fault. */
bool machine_run(struct machine *machine);
double machine_seconds(const struct machine *machine);
/* Accounts for registers or stack, and stops if that passes the limit. */
void machine_reserve(struct machine *machine, uint64_t bytes);
/* Takes lanes out of the active group; they will go on at `next`. */
void warp_divert(struct warp *warp, uint32_t lanes, const struct instruction *next);
/* Notes an instruction that a spin-wait would run, so that the turn ends sooner. */
void warp_poll(struct warp *warp);

/* ---- calls.c, barriers.c, collective.c, builtins.c ---- */

void thread_enter(struct warp *warp, uint32_t lane, const struct routine *routine,
                  const struct instruction *caller);
executor execute_exit, execute_alloca, execute_stack_save, execute_stack_restore, execute_barrier;
/* These complete whatever has all the threads that it waits for. */
void settle_collectives(struct warp *warp);
void settle_barriers(struct warp *warp);
/* Stops unless all 32 lanes run the instruction together, as .sync.aligned demands. */
void require_whole_warp(struct warp *warp, uint32_t lanes);
/* For wgmma. Makes a warp wait for the other three of its warpgroup, and returns NULL. The last to
 * come gets the first of the four, and runs the instruction for them all. */
struct warp *warpgroup_gather(struct warp *warp, const struct instruction *instruction,
                              uint32_t lanes);
_Noreturn void fault_deadlock(struct block *block);
/* NULL if the driver supplies no function of that name and signature. */
builtin *builtin_find(const struct function *function);
builtin builtin_vprintf;
/* Frees what the kernel did not. */
void heap_release(struct machine *machine);

/* ---- faults.c ---- */

/* Reports an error at the warp's current instruction, and ends the launch. */
_Noreturn void fault(struct warp *warp, uint32_t lane, const char *code, const char *remedy,
                     const char *format, ...) PRINTF_LIKE(5, 6);
/* The same for what a GPU might do and the interpreter cannot. */
_Noreturn void fault_unavailable(struct warp *warp, uint32_t lane, const char *code,
                                 const char *format, ...) PRINTF_LIKE(4, 5);

#endif
