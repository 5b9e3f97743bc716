/* What speculation.c, which runs the threads, shares with ahead.c, which guards a running chunk. */
#ifndef DEVICE_CPU_RUNNER_H
#define DEVICE_CPU_RUNNER_H

#include "base/report.h"
#include "device/cpu/footprint.h"
#include "device/cpu/speculation.h"

#include <locale.h>

/* Rough costs, in the time of one thread-instruction. No result depends on them. */
enum {
    MERGE_COST = 200,     /* for a page of a footprint */
    SAVE_COST = 2000,     /* for a page of the journal */
    SLIGHT_COST = 200000, /* a loss that is too small to act on */
};

/* Accesses that must be made in the order of the blocks go through a gate, one chunk at a time. A
 * gate is always open to the head. In most kernels every chunk goes through equally often, say once
 * for each block. That number is learnt from the first chunks, and a chunk that reaches it opens
 * the gate to the next, long before it ends. If it then comes back for more, the grid is undone,
 * and runs again with `keeps_turns`.
 *
 * A counter that hands out work has its own gate. So in a scan, a block can draw its tile while the
 * blocks before it have yet to publish their sums. The heap's gate is for malloc, child launches,
 * and memory that the chunk has not allocated itself. */
enum gate_name { GATE_TICKET, GATE_HEAP, GATE_OTHER, GATE_COUNT };

struct gate {
    _Atomic uint64_t open_to; /* the index of a chunk */
    _Atomic uint64_t usual;   /* the accesses of each chunk so far; 0 if unknown or unequal */
    uint64_t first_count;     /* of the first whole chunk */
};

/* How one chunk has used one gate. */
struct passage {
    uint64_t count;
    bool is_over;    /* it has opened the gate to the next chunk */
    bool has_queued; /* so its accesses are not complete before it is the head */
};

/* A reduction of one lane. */
struct reduction {
    const struct instruction *instruction;
    uint8_t *target;
    uint64_t operand;
};

struct chunk {
    struct runner *runner;
    uint64_t index;
    bool is_head; /* all earlier chunks have ended, and its queue has been applied */
    enum outcome outcome;
    _Atomic uint64_t ended; /* its index plus 1, once it has ended */
    struct reduction *queue;
    uint32_t queue_length;
    struct passage passages[GATE_COUNT];
    struct area own_heap;    /* its allocations, which are a slice of the heap's regions */
    uint64_t last_passage;   /* the clock at its last access through a gate; 0 once that is over */
    struct printed *printed; /* or NULL */
    uint64_t work;           /* in thread-instructions */
    char cache_line[64];     /* between this and the next in the ring */
};

/* One thread's share of the work. */
struct runner {
    struct speculation *speculation;
    struct machine *machine;
    struct job job;
    struct ptxfix_report report;
    struct footprint footprint;
    uint64_t unmerged_work; /* of the chunks that have ended since it last merged its footprint */
    uint64_t claimed, claimed_end; /* the chunks that it is to run next */
    uint64_t settled;              /* chunks of this wave that it has run or cancelled */
    bool has_merged;
    double waited, now; /* in seconds: during its current chunk, and when it last looked */
};

/* The part of a runner's output that one chunk printed. */
struct printed {
    const struct builder *output;
    size_t start, end;
    struct printed *next;
};

struct speculation {
    struct grid *grid;
    struct runner *runners;
    uint32_t threads, ring_size;
    struct chunk *ring; /* of the chunks from the head on */
    locale_t locale;
    /* Blocks may pass plain data to later ones, with a flag or a lock. So each chunk merges its
     * footprint when it is the head, and only what it did before then can conflict. */
    bool merges_in_order;
    bool opens_gates; /* before the end of a chunk */
    struct footprint_team team;
    _Atomic enum outcome verdict; /* OUTCOME_PAUSED until there is one */
    _Atomic uint64_t next, head, wave_end;
    _Atomic uint64_t unsettled; /* the wave ends when the runners have counted this down to 0 */
    struct gate gates[GATE_COUNT];
    atomic_bool has_opened_gate;
    atomic_bool has_deferred_merge; /* some thread has held its marks back for long */
    _Atomic uint64_t longest_work;  /* of a chunk that has retired */
    double started;
    _Atomic uint64_t serial_nanoseconds; /* that one thread would have taken for the ended chunks */
    /* The rest belongs to the thread that has set `is_retiring`, or that ends a wave. */
    atomic_bool is_retiring;
    _Atomic uint64_t instructions; /* of the grid so far */
    uint64_t retired, wave_work, printed_bytes;
    struct printed printed, *last_printed; /* before the threads started, and then by chunk */
    bool is_giving_up; /* it hands out no more chunks, as one thread is faster */
};

static inline bool speculation_is_decided(const struct speculation *speculation) {
    return speculation->verdict != OUTCOME_PAUSED;
}

/* The first verdict stands. */
static inline void speculation_decide(struct speculation *speculation, enum outcome verdict) {
    atomic_compare_exchange_strong(&speculation->verdict, &(enum outcome){OUTCOME_PAUSED}, verdict);
}

/* One step of a wait, for which `since` starts at 0. False once there is a verdict. */
bool runner_wait(struct runner *runner, double *since);
/* Waits until the chunk is the head, and applies its queue. False if a verdict comes first. */
bool chunk_become_head(struct chunk *chunk);
void chunk_apply_queue(struct chunk *chunk);

#endif
