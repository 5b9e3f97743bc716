/* The state of a running launch. The lanes of a warp run in step while they are at the same
 * instruction of the same frame; warps, and blocks that wait for each other, take turns. */
#ifndef DEVICE_CPU_MACHINE_H
#define DEVICE_CPU_MACHINE_H

#include "device/cpu/program.h"

#include <setjmp.h>

#define BARRIER_COUNT 16

/* Declares `lane`, and runs the statement for each one in the mask, lowest first. */
#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (uint32_t lane##s_left = (mask), lane = 0;                                                 \
         lane##s_left && (lane = lowest_lane(lane##s_left), true);                                 \
         lane##s_left &= lane##s_left - 1)

struct row {
    uint64_t lanes[WARP_SIZE];
};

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
    /* Masks of lanes. A live lane is ready, or waits at `next[-1]` in one of three ways. */
    uint32_t live, ready, at_collective, at_barrier, arrived;
    uint32_t active;   /* the ready lanes that run now */
    uint32_t deferred; /* the ready lanes that have used up their turn */
    const struct instruction *current, *next;
    uint32_t rejoin_rank; /* at which the active lanes stop, because others wait there or before */
    int64_t patience;     /* instructions left in this turn */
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

static inline uint32_t lowest_lane(uint32_t lanes) {
    return (uint32_t)__builtin_ctz(lanes);
}

static inline uint32_t lane_bit(uint32_t lane) {
    return UINT32_C(1) << lane;
}

static inline uint64_t slot_apply(const struct slot *slot, uint64_t value) {
    return ((value & slot->mask) ^ slot->flip) + slot->addend;
}

static inline uint64_t *slot_lanes(const struct warp *warp, const struct slot *slot) {
    return warp->banks[slot->in_frame][slot->row].lanes;
}

static inline uint64_t slot_read(const struct warp *warp, const struct slot *slot, uint32_t lane) {
    return slot_apply(slot, slot_lanes(warp, slot)[lane]);
}

static inline void slot_write(struct warp *warp, const struct slot *slot, uint32_t lane,
                              uint64_t value) {
    slot_lanes(warp, slot)[lane] = slot_apply(slot, value);
}

/* Reads for many lanes at once. Unless there is only one, vector instructions do all 32 faster. */
static inline void slot_read_row(const struct warp *warp, const struct slot *slot, uint32_t lanes,
                                 uint64_t *restrict values) {
    const struct slot copy = *slot;
    const uint64_t *restrict row = slot_lanes(warp, slot);
    if (lanes & (lanes - 1))
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            values[lane] = slot_apply(&copy, row[lane]);
    else
        values[lowest_lane(lanes)] = slot_apply(&copy, row[lowest_lane(lanes)]);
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
