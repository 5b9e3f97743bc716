/* The state of a running launch. The lanes of a warp run in step while they are at the same
 * instruction of the same frame; warps, and blocks that wait for each other, take turns. */
#ifndef DEVICE_CPU_MACHINE_H
#define DEVICE_CPU_MACHINE_H

#include "device/cpu/clocks.h"
#include "device/cpu/program.h"

#include <setjmp.h>

#define BARRIER_COUNT 16
#define WARPGROUP_WARPS 4

/* What commit_group and wait_group count. */
enum queue { QUEUE_COPIES, QUEUE_BULK_COPIES, QUEUE_PRODUCTS, QUEUE_COUNT };

/* One call, or one alloca, on a thread's stack. */
struct stack_frame {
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
    VECTOR(struct stack_frame) frames;
    VECTOR(uint8_t) storage;
    uint64_t awaited;                /* while it waits: the mask of lanes, or the barrier */
    uint32_t cluster_phase;          /* in which it last arrived at barrier.cluster */
    uint32_t committed[QUEUE_COUNT]; /* groups so far */
};

struct warp {
    struct machine *machine;
    struct block *block;
    uint32_t index; /* in its block */
    /* Masks of lanes. A live lane is ready, or waits at `next[-1]` in one of four ways. */
    uint32_t live, ready, at_collective, at_barrier, arrived, at_warpgroup;
    uint32_t active;    /* the ready lanes that run now */
    uint32_t converged; /* lanes that are known to have the same `next` and frame */
    uint32_t deferred;  /* the ready lanes that have used up their turn */
    const struct instruction *current, *next;
    const struct instruction *failed_wait; /* the latest on an mbarrier, and by which lane */
    uint32_t failed_lane;
    uint64_t slept;       /* nanoseconds, since the block last made progress */
    uint32_t rejoin_rank; /* at which the active lanes stop, because others wait there or before */
    int64_t time_slice;   /* instructions left in this turn */
    struct row *banks[2]; /* by slot.in_frame */
    VECTOR(struct row) rows;
    VECTOR(struct async_copy *) transfers; /* the asynchronous copies in flight, oldest first */
    struct row fixed[FIXED_ROW_COUNT];
    struct thread threads[WARP_SIZE];
};

struct barrier {
    uint32_t arrived, expected;      /* in threads; 0 expects the whole block */
    uint32_t votes, voters;          /* for bar.red */
    const struct instruction *first; /* by which a warp arrived */
};

struct block {
    uint32_t index, id[3];
    struct warp *warps;
    uint32_t warp_count, live_warps;
    struct area shared; /* the program's regions, with this block's bytes */
    struct barrier barriers[BARRIER_COUNT];
    uint32_t cluster_arrivals, cluster_phase; /* for barrier.cluster */
    uint32_t mbarrier_updates;                /* a sign that waiting threads may get further */
    uint64_t accesses;                        /* to memory, other than to an mbarrier */
    struct warp *failed_waiter;               /* the first to fail an mbarrier's wait this round */
    uint64_t progress;         /* the sum of those two counts, after the last such round */
    uint64_t idle_state;       /* a checksum, if that round made no progress */
    struct block_order *order; /* the race detector's */
};

/* The first access of some kind that may be wrong, and that does not stop the launch. */
struct suspect {
    struct place place;
    const char *message, *remedy; /* in the job's arena; NULL until there is one */
};

/* What a load gets from shared memory that nothing wrote. As numbers, the first three are zero,
 * -1 or NaN, and huge. */
enum garbage { GARBAGE_ZEROS, GARBAGE_ONES, GARBAGE_LARGE, GARBAGE_MIXED, GARBAGE_COUNT };

struct machine {
    struct job *job;
    struct arena *arena;
    struct arena *scratch; /* emptied after each use */
    const struct launch *launch;
    const struct area *buffers;
    struct races *races; /* NULL without --races */
    struct async_copy *spare_transfers;
    struct device_code program;
    struct builder *output;
    enum garbage garbage;
    struct suspect unwritten, underaligned;
    uint64_t working_bytes, heap_bytes;
    uint64_t clock; /* thread-instructions so far */
    double started;
    jmp_buf stop;
};

static inline uint64_t volume(const uint32_t extent[3]) {
    return (uint64_t)extent[0] * extent[1] * extent[2];
}

static inline void split_index(uint64_t index, const uint32_t extent[3], uint32_t id[3]) {
    for (int axis = 0; axis < 3; axis++) {
        id[axis] = (uint32_t)(index % extent[axis]);
        index /= extent[axis];
    }
}

static inline struct row *slot_row(const struct warp *warp, const struct row_slot *slot) {
    return &warp->banks[slot->in_frame][slot->row];
}

static inline uint64_t slot_read(const struct warp *warp, const struct row_slot *slot,
                                 uint32_t lane) {
    return slot_apply(slot, row_get(slot_row(warp, slot), lane));
}

static inline uint64_t slot_address(const struct warp *warp, const struct row_slot *slot,
                                    uint32_t lane) {
    return slot_read(warp, slot, lane) & (slot->wraps ? UINT32_MAX : UINT64_MAX);
}

static inline void slot_write(struct warp *warp, const struct row_slot *slot, uint32_t lane,
                              uint64_t value) {
    row_set(slot_row(warp, slot), lane, slot_apply(slot, value));
}

/* The low 32 bits of all lanes: the register itself if that will do, or else `buffer`. */
static ALWAYS_INLINE const uint32_t *
slot_words(const struct warp *warp, const struct row_slot *slot, uint32_t *restrict buffer) {
    const struct row *row = slot_row(warp, slot);
    if ((uint32_t)slot->mask == UINT32_MAX && (uint32_t)(slot->flip + slot->addend) == 0)
        return row->low;
    FOR_ALL_LANES(lane) {
        buffer[lane] = slot_apply_word(slot, row->low[lane]);
    }
    return buffer;
}

/* The same for all 64 bits. */
static ALWAYS_INLINE const struct row *
slot_halves(const struct warp *warp, const struct row_slot *slot, struct row *restrict buffer) {
    const struct row *row = slot_row(warp, slot);
    if (slot->mask == UINT64_MAX && slot->flip + slot->addend == 0)
        return row;
    const struct row_slot upper = {slot->mask >> 32, slot->flip >> 32,
                                   .addend = slot->addend >> 32};
    FOR_ALL_LANES(lane) {
        buffer->low[lane] = slot_apply_word(slot, row->low[lane]);
        buffer->high[lane] =
            slot_apply_word(&upper, row->high[lane]) + (buffer->low[lane] < (uint32_t)slot->addend);
    }
    return buffer;
}

static inline void slot_read_words(const struct warp *warp, const struct row_slot *slot,
                                   uint32_t *restrict values) {
    const struct row *row = slot_row(warp, slot);
    FOR_ALL_LANES(lane) {
        values[lane] = slot_apply_word(slot, row->low[lane]);
    }
}

static inline void slot_read_longs(const struct warp *warp, const struct row_slot *slot,
                                   uint64_t *restrict values) {
    const struct row *row = slot_row(warp, slot);
    FOR_ALL_LANES(lane) {
        values[lane] = slot_apply(slot, row_get(row, lane));
    }
}

/* For a register of at most 32 bits. Whoever reads it cuts it to size. */
static inline void slot_write_words(struct warp *warp, const struct row_slot *slot, uint32_t lanes,
                                    const uint32_t *values) {
    words_merge(slot_row(warp, slot)->low, lanes, values);
}

static inline void slot_write_longs(struct warp *warp, const struct row_slot *slot, uint32_t lanes,
                                    const uint64_t *values) {
    struct row written;
    FOR_ALL_LANES(lane) {
        row_set(&written, lane, slot_apply(slot, values[lane]));
    }
    words_merge(slot_row(warp, slot)->low, lanes, written.low);
    words_merge(slot_row(warp, slot)->high, lanes, written.high);
}

static inline const struct routine *thread_routine(const struct thread *thread) {
    return thread->frames.items[thread->frames.count - 1].routine;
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
executor execute_exit, execute_alloca, execute_stack_save, execute_stack_restore, execute_barrier,
    execute_cluster_arrive, execute_cluster_wait;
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
/* Frees what the kernel took with malloc, and what the launch has noted about global memory. */
void global_memory_release(struct machine *machine);

/* ---- async.c, mbarrier.c ---- */

bool copies_are_pending(const struct block *block);
/* Completes every copy that a warp has in flight, or those of a block that an mbarrier tracks. */
void copies_complete_all(struct warp *warp);
void copies_complete_for(struct block *block, const uint8_t *mbarrier);
/* The state of the mbarrier at an address, for a lane of the current instruction. */
uint8_t *mbarrier_at(struct warp *warp, uint32_t lane, enum space space, uint64_t address);
/* Counts arrivals and transferred bytes, and ends the phase when none are outstanding. Negative
 * numbers add to what is outstanding. */
void mbarrier_count(struct warp *warp, uint32_t lane, uint8_t *mbarrier, int64_t arrivals,
                    int64_t bytes);
/* After a round in which no mbarrier changed. Stops if a wait failed in it, and the block is just
 * as the last such round left it. A loop that counts its tries, or reads a clock, never is, and
 * stops when it has slept for as long as the launch may take. */
void check_idle_block(struct block *block);
/* Names the mbarrier's current phase to the race detector. */
const void *mbarrier_phase_key(const uint8_t *mbarrier);

/* ---- faults.c ---- */

/* "block (0,0,0), thread (3,0,0)", from their numbers in the grid and in the block. */
const char *thread_name(const struct machine *machine, uint32_t block, uint32_t thread);
/* Reports an error at the warp's current instruction, and ends the launch. */
_Noreturn void fault(struct warp *warp, uint32_t lane, const char *code, const char *remedy,
                     const char *format, ...) PRINTF_LIKE(5, 6);
/* Ends the launch after an error that the caller has reported. */
_Noreturn void fault_stop(struct warp *warp, uint32_t lane, const char *remedy);
/* The same as `fault`, for what a GPU might do and the interpreter cannot. */
_Noreturn void fault_unavailable(struct warp *warp, uint32_t lane, const char *code,
                                 const char *format, ...) PRINTF_LIKE(4, 5);

#endif
