/* A warp: its registers, its stacks, and where its lanes are. Lanes run in step while they are at
 * the same instruction of the same frame. */
#ifndef DEVICE_CPU_WARP_H
#define DEVICE_CPU_WARP_H

#include "device/cpu/program.h"

/* A turn is long, so that lanes which merely have more work still meet the others where their
 * paths join. */
#define TURN_INSTRUCTIONS (1 << 18)

/* What commit_group and wait_group count. */
enum queue { QUEUE_COPIES, QUEUE_BULK_COPIES, QUEUE_PRODUCTS, QUEUE_COUNT };

/* One call, or one alloca, of the lanes that made it together. */
struct stack_frame {
    const struct routine *routine;
    const struct instruction *caller; /* NULL for the kernel */
    uint32_t lanes;
    uint32_t depth; /* how many frames each of them has below this one */
    uint32_t first_row;
    uint64_t address, end_address; /* local addresses */
    uint64_t offset, end_offset;   /* in each lane's stack */
    uint64_t gpu_bytes;            /* the stack that it and those below take on a GPU */
    bool is_dynamic; /* there is a recursion or an alloca among those, so that must fit the limit */
    bool is_alloca;
};

/* Lanes that will go on at the same instruction, with the same registers. */
struct path {
    const struct instruction *next;
    uint32_t first_row, lanes;
};

struct thread {
    uint64_t awaited;                /* while it waits: the mask of lanes, or the barrier */
    uint32_t cluster_phase;          /* in which it last arrived at barrier.cluster */
    uint32_t committed[QUEUE_COUNT]; /* groups so far */
};

struct warp {
    struct machine *machine;
    struct block *block;
    uint32_t index; /* in its block */
    /* Masks of lanes. A live lane is ready, or it waits: for other lanes of its warp at a
     * collective or a barrier, or with its whole warp for other warps. */
    uint32_t live, ready, at_collective, at_barrier, at_warpgroup;
    uint32_t at_cluster;     /* lanes that have arrived in this phase of barrier.cluster */
    int32_t extra_registers; /* that setmaxnreg has added to those of each thread */
    uint32_t active;         /* the ready lanes that run now */
    uint32_t deferred;       /* the ready lanes that have used up their turn */
    uint32_t first_row;      /* of the active lanes' frame */
    const struct instruction *current;
    const struct instruction *failed_wait; /* the latest one, and by which lane */
    uint32_t failed_lane;
    uint32_t
        starved;    /* before sm_70: the ready lanes that did not run at the end of its last turn */
    uint64_t slept; /* nanoseconds, since the block last made progress */
    uint32_t rejoin_rank; /* at which the active lanes stop, because others wait there or before */
    int64_t time_slice;   /* instructions left in this turn */
    struct row *banks[BANK_COUNT];
    VECTOR(struct row) rows;
    void *row_memory;                  /* which holds `rows`, once they are aligned */
    VECTOR(struct stack_frame) frames; /* a lane's are those that name it, the kernel's first */
    uint8_t *stacks;                   /* the local memory of each lane, `stack_size` bytes apart */
    uint32_t stack_size;
    VECTOR(struct async_copy *) transfers; /* the asynchronous copies in flight, oldest first */
    uint32_t path_count;
    struct path paths[WARP_SIZE]; /* of the live lanes that are not active; the last runs first */
    struct thread threads[WARP_SIZE];
};

/* Puts the `live` lanes at the start of the kernel. */
void warp_start(struct warp *warp, const struct routine *kernel, uint32_t live);
/* Zeroes the registers and the local memory of a warp that has ended. */
void warp_wipe(struct warp *warp);

/* Lanes in a callee go first, then those that are furthest behind. */
static inline bool path_runs_before(const struct path *a, const struct path *b) {
    return a->first_row != b->first_row ? a->first_row > b->first_row
                                        : a->next->rank < b->next->rank;
}

/* Takes lanes out of the active group; they will go on at `next`, in the frame at `first_row`. */
static inline void warp_divert_to(struct warp *warp, uint32_t lanes, const struct instruction *next,
                                  uint32_t first_row) {
    struct path added = {next, first_row, lanes}, *end = warp->paths + warp->path_count,
                *place = end;
    while (place > warp->paths && path_runs_before(place - 1, &added))
        place--;
    if (place > warp->paths && place[-1].next == next && place[-1].first_row == first_row) {
        place[-1].lanes |= lanes;
    } else if (lanes) {
        /* A plain loop that moves the later paths up would compile to a slow call of memmove. */
        for (; place < end; place++) {
            const struct path moved = *place;
            *place = added;
            added = moved;
        }
        *end = added;
        warp->path_count++;
    }
    warp->active &= ~lanes;
    warp->rejoin_rank = 0;
}

static inline void warp_divert(struct warp *warp, uint32_t lanes, const struct instruction *next) {
    warp_divert_to(warp, lanes, next, warp->first_row);
}

/* Shortens the turn of lanes that may be in a spin-wait, so that the others soon get to run. */
static inline void warp_poll(struct warp *warp) {
    warp->time_slice -= TURN_INSTRUCTIONS / 128;
}

#define FOR_EACH_PATH(path, warp)                                                                  \
    for (const struct path *path = (warp)->paths; path < (warp)->paths + (warp)->path_count; path++)

/* Only for a live lane that is not active. One that waits does so at `next - 1`. */
static inline const struct path *lane_path(const struct warp *warp, uint32_t lane) {
    const struct path *path = warp->paths;
    while (!(path->lanes & lane_bit(lane)))
        path++;
    return path;
}

/* The lane's next frame below `frame`, which must not be the kernel's. */
static inline struct stack_frame *frame_below(struct stack_frame *frame, uint32_t lane) {
    do
        frame--;
    while (!(frame->lanes & lane_bit(lane)));
    return frame;
}

/* The lane's innermost frame. */
static inline struct stack_frame *lane_frame(const struct warp *warp, uint32_t lane) {
    return frame_below(warp->frames.items + warp->frames.count, lane);
}

static inline const struct row *slot_row(const struct warp *warp, const struct row_slot *slot) {
    return &warp->banks[slot->bank][slot->row];
}

/* The same row, for writing. */
static inline struct row *slot_target(struct warp *warp, const struct row_slot *slot) {
    struct row *row = &warp->banks[slot->bank][slot->row];
    row->shape.key = 0;
    return row;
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
    row_set(slot_target(warp, slot), lane, slot_apply(slot, value));
}

/* Puts a slot's values for all lanes into `buffer`. */
static inline const struct row *slot_stage(const struct warp *warp, const struct row_slot *slot,
                                           struct row *restrict buffer) {
    row_apply(buffer, slot_row(warp, slot), slot);
    return buffer;
}

/* The row of operand `number`: 0 is the result, and the sources follow. A source that is staged
 * still needs its slot's formula. */
static ALWAYS_INLINE struct row *
operand_row(const struct warp *warp, const struct instruction *instruction, uint32_t number) {
    struct row *row = (struct row *)((uintptr_t)warp->banks[instruction->row_banks[number]] +
                                     instruction->row_offsets[number]);
    if (number == 0)
        row->shape.key = 0;
    return row;
}

/* For an instruction none of whose sources is staged. */
static ALWAYS_INLINE void call_handler(const struct warp *warp, const struct instruction *at,
                                       uint32_t lanes, struct row *result) {
    at->handle(result, operand_row(warp, at, 1), operand_row(warp, at, 2), operand_row(warp, at, 3),
               lanes, at);
}

/* Those of `lanes` that pass the instruction's guard. */
static ALWAYS_INLINE uint32_t guarded_lanes(const struct warp *warp, const struct instruction *at,
                                            uint32_t lanes) {
    const struct row *row =
        (const void *)((const char *)warp->banks[at->guard.bank] + at->guard_offset);
    if (at->guard.bank == BANK_LAUNCH)
        return (row->ballot ^ at->guard_flip) & lanes;
    if (!at->guarded)
        return lanes;
    const uint32_t ballot =
        is_one_lane(lanes) ? -(row->low[lowest_lane(lanes)] & 1) : words_ballot(row->low);
    return (ballot ^ at->guard_flip) & lanes;
}

/* A handler's sources, and room for those that are staged. */
struct sources {
    const struct row *rows[MAX_OPERATION_SOURCES];
    _Alignas(32) struct row buffers[MAX_OPERATION_SOURCES];
};

/* Finds the rows of a handler's sources. Those that are staged are valid at least in `lanes`. */
static ALWAYS_INLINE void sources_read(const struct warp *warp,
                                       const struct instruction *instruction, uint32_t lanes,
                                       struct sources *in) {
    UNROLLED for (uint32_t i = 0; i < MAX_OPERATION_SOURCES; i++) in->rows[i] =
        operand_row(warp, instruction, 1 + i);
    FOR_EACH_LANE(i, instruction->staged >> 1U) {
        row_apply_to(&in->buffers[i], in->rows[i], &instruction->sources[i], lanes);
        in->rows[i] = &in->buffers[i];
    }
}

/* Whether the results may be written in all 32 lanes: they are temporaries, or all idle lanes have
 * ended. */
static inline bool may_write_all(const struct warp *warp, const struct instruction *instruction,
                                 uint32_t lanes) {
    return instruction->has_temporary_results || lanes == warp->live;
}

/* If the register is wider than the type, this first extends `values` in place. */
static ALWAYS_INLINE void slot_write_row(struct warp *warp, const struct row_slot *slot,
                                         uint32_t lanes, struct row *values) {
    struct row *row = slot_target(warp, slot);
    if (slot->is_wider)
        row_apply_to(values, values, slot, lanes);
    words_merge(row->low, lanes, values->low);
    if (slot_is_long(slot))
        words_merge(row->high, lanes, values->high);
}

/* Writes `low` to the first result, and `high` to the predicate that may be paired with it. */
static inline void results_write_words(struct warp *warp, const struct instruction *instruction,
                                       uint32_t lanes, const struct row *out) {
    for (uint32_t i = 0; i < instruction->result_count; i++)
        words_merge(slot_target(warp, &instruction->results[i])->low, lanes,
                    i ? out->high : out->low);
}

static inline void read_sources(const struct warp *warp, const struct instruction *instruction,
                                uint32_t lane, uint64_t *in) {
    for (uint32_t i = 0; i < instruction->source_count; i++)
        in[i] = slot_read(warp, &instruction->sources[i], lane);
}

/* Makes slots refer to the frame that starts at that row. */
static inline void warp_use_frame(struct warp *warp, uint32_t first_row) {
    warp->banks[BANK_FRAME] = warp->rows.items + first_row;
}

#endif
