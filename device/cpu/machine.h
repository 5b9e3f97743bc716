/* The state of a running launch. The lanes of a warp run in step while they are at the same
 * instruction of the same frame; warps, and blocks that wait for each other, take turns. */
#ifndef DEVICE_CPU_MACHINE_H
#define DEVICE_CPU_MACHINE_H

#include "device/cpu/clocks.h"
#include "device/cpu/global.h"
#include "device/cpu/warp.h"

#include <setjmp.h>

#define BARRIER_COUNT 16
#define WARPGROUP_WARPS 4

struct barrier {
    uint32_t arrived, expected; /* in threads; 0 expects the whole block */
    uint32_t votes, voters;     /* for bar.red */
    uint64_t waiting;           /* a bit for each warp that has arrived, other than by bar.arrive */
    const struct instruction *first; /* by which a warp arrived */
};

/* A cache of the region that an instruction accessed last, as it usually accesses it again. */
struct recent_region {
    uint64_t start; /* for a variable on the stack, this counts from the address of its frame */
    uint32_t size;
    uint32_t key; /* from recent_key: the space, kind and alignment of that access */
    union {
        struct region *region;
        const struct routine *owner; /* of a variable on the stack */
    };
    uint32_t offset;      /* of such a variable in its frame's storage */
    uint32_t last_offset; /* of the latest access in the region, for prefetching */
};

struct block {
    struct cluster *cluster;
    uint32_t index, id[3]; /* in the grid */
    uint32_t rank;         /* in the cluster */
    struct warp *warps;
    uint32_t warp_count, live_warps;
    struct area shared; /* the grid's regions, with this block's addresses and bytes */
    struct barrier barriers[BARRIER_COUNT];
    uint64_t accesses;         /* to memory, other than to an mbarrier */
    struct block_order *order; /* the race detector's */
    /* By an instruction's `recent`. They are valid while no memory is mapped or unmapped. */
    struct recent_region recent[256];
};

/* The search for an endless loop: see waits.c. */
struct repetition {
    uint64_t progress;     /* a count of changes; the search starts afresh when it moves */
    uint64_t turns, state; /* since then, and the checksum after one of them */
    uint64_t busy_turns;   /* the machine's, after the cluster's last turn */
    bool is_found;
};

/* Blocks that run at the same time. In a launch without clusters, each block is one. */
struct cluster {
    struct machine *machine;
    struct block *blocks;
    uint32_t block_count;
    uint32_t phase;             /* of barrier.cluster */
    uint8_t phase_keys[2];      /* their addresses name the odd and even phases under --races */
    uint32_t barrier_updates;   /* counts changes to any barrier that threads poll */
    struct warp *failed_waiter; /* the first warp whose poll failed in this round */
    struct repetition repetition;
};

#define FOR_EACH_BLOCK(member, cluster)                                                            \
    for (struct block *member = (cluster)->blocks;                                                 \
         member < (cluster)->blocks + (cluster)->block_count; member++)

#define FOR_EACH_WARP(member, block)                                                               \
    for (struct warp *member = (block)->warps; member < (block)->warps + (block)->warp_count;      \
         member++)

/* The shared address at which the block's memory starts. */
static inline uint64_t block_shared_base(const struct block *block) {
    return (uint64_t)block->rank << SHARED_RANK_SHIFT;
}

/* A questionable access, which is reported after the launch. Only the first of a kind is kept. */
struct suspect {
    struct place place;
    const char *message, *remedy; /* NULL until there is one */
    uint64_t chunk;
};

/* What a load gets from shared memory that nothing wrote. As numbers, the first three are zero,
 * -1 or NaN, and huge. */
enum garbage { GARBAGE_ZEROS, GARBAGE_ONES, GARBAGE_LARGE, GARBAGE_MIXED, GARBAGE_COUNT };

/* A launch that a kernel has made. */
struct child_grid {
    const struct function *kernel;
    uint32_t grid[3], block[3], shared_bytes;
    bool is_tail;    /* it runs after the parent's other children */
    uint64_t buffer; /* in which the parent writes the parameters */
    const uint8_t *parameters;
    uint64_t parameter_bytes;
    const struct child_grid *earlier; /* the one that was launched before it */
};

typedef VECTOR(struct child_grid) child_vector;

/* What cudaGetLastError gives a thread. */
struct runtime_error {
    uint64_t thread;
    uint32_t error;
};

/* What --races must do differently for one buffer or variable, as an earlier run has shown. */
struct precaution {
    uint64_t key; /* from precaution_key */
    bool uses_stamps, records_reads;
    uint32_t element_size; /* of its narrowest access, or 0 */
};

#define MOST_PRECAUTIONS 16 /* with so many, all memory uses stamps */

/* A cluster of a grid that runs in rounds. Any thread of the host may give it its next turn. */
struct resident {
    uint32_t index;          /* in the grid */
    struct cluster *cluster; /* NULL until its first turn */
    struct arena *arena;     /* which is the machine's during that turn */
    uint64_t clock;
};

/* The start of a chunk, back to which the journal can undo the grid. */
struct checkpoint {
    uint64_t chunk;
    uint64_t instructions, printed_bytes; /* of the chunks before it */
};

/* What holds for a whole grid. */
struct grid {
    const struct launch *launch;
    const struct device_code *program;
    const struct cpu_module *module;
    struct global_memory *memory;
    struct area shared;               /* of a block, without bytes */
    uint32_t cluster[3], clusters[3]; /* blocks in a cluster, and clusters in the grid */
    bool has_explicit_cluster;
    uint64_t id;
    uint64_t workspace; /* for grid barriers; 0 unless the launch is cooperative */
    enum garbage garbage;
    bool records_all_reads; /* see global_must_record */
    bool may_be_undone;     /* so pages of global memory are saved before they are written */
    double started;         /* less `earlier_seconds`, as --timeout counts from there */
    double earlier_seconds; /* that the grids before it in the launch took */
    uint64_t clock;         /* what %clock reads at the start of each chunk */
    const struct child_grid *children; /* the latest */
    uint64_t record_bytes;             /* that its allocations and children have taken */
    /* How it is cut up: see chunks.c. */
    uint64_t chunk_size;        /* in clusters; the first chunk has one, and decides this */
    uint64_t end_chunk;         /* of the grid, or of this round */
    bool has_rounds;            /* as it is cooperative, and its blocks wait for each other */
    struct resident *residents; /* the clusters of this round; NULL without rounds */
    uint64_t round_start;       /* the index of its first chunk */
    struct checkpoint checkpoint;
    /* How threads share it: see speculation.h. */
    uint32_t threads;                      /* of the host, at most */
    uint64_t expected_work, cluster_bytes; /* estimates from the clusters that ran first */
    uint64_t ticket, ticket_size; /* the target of its first atomic whose result is used, or 0 */
    bool keeps_threads;           /* even if they are slower than one, as tests need */
    bool keeps_turns;             /* no chunk opens a gate before it ends */
    /* For --races. */
    struct precaution precautions[MOST_PRECAUTIONS];
    struct precaution request; /* to be added to those for the next run */
    uint32_t precaution_count;
    _Atomic uint64_t tag_bytes;
    bool tracks_order; /* some memory uses stamps */
};

/* How the run of a chunk, or of the grid, has ended. */
enum outcome {
    OUTCOME_DONE,
    OUTCOME_FAULT,
    OUTCOME_PAUSED,   /* there has been enough work to be worth more threads */
    OUTCOME_CONFLICT, /* the grid must be undone, and run on one thread */
    OUTCOME_RETRY,    /* likewise, but it may use all threads again */
    OUTCOME_WAITS,    /* likewise, and it must run in rounds */
};

/* What one thread of the host needs to run blocks. */
struct machine {
    struct job *job;
    struct arena *arena;
    struct arena *scratch; /* emptied after each use */
    const struct launch *launch;
    struct grid *grid;
    struct races *races; /* NULL without --races */
    struct async_copy *spare_transfers;
    struct device_code program;
    struct builder *output;
    struct row *invariants[MAX_BLOCK_THREADS / WARP_SIZE]; /* by the index of a warp */
    struct suspect unwritten, underaligned;
    child_vector prepared_children; /* which have only a buffer so far */
    struct journal_room journal_room;
    VECTOR(struct runtime_error) runtime_errors;
    uint64_t working_bytes;
    uint64_t clock;                                   /* counts thread-instructions */
    uint64_t instructions;                            /* of the chunks that have ended */
    uint64_t chunk_start, pause_at, check_timeout_at; /* on the clock */
    /* The chunk of consecutive clusters that it is running. */
    struct cluster *cluster;
    uint64_t chunk_index;
    uint64_t next_cluster, end_cluster;
    struct chunk *chunk;   /* NULL unless several threads run */
    bool is_queueing;      /* the access is for a reduction that is applied later */
    uint64_t ordered_cost; /* of its atomics and allocations on several threads: see chunks.c */
    /* Signs that the cluster waits for another: what it has read of global memory in this turn. */
    bool has_polled;
    uint64_t last_load, last_turns_load;
    /* Counts for waits.c: what may have changed global memory, and turns that repeated nothing. */
    uint64_t global_writes, busy_turns;
    jmp_buf stop; /* with OUTCOME_FAULT, which is 1, or OUTCOME_RETRY */
};

static inline uint64_t volume(const uint32_t extent[3]) {
    return (uint64_t)extent[0] * extent[1] * extent[2];
}

static inline void split_index(uint32_t index, const uint32_t extent[3], uint32_t id[3]) {
    const uint32_t row = index / extent[0];
    id[0] = index % extent[0];
    id[1] = row % extent[1];
    id[2] = row / extent[1];
}

/* The thread-instructions of its chunk so far. */
static inline uint64_t machine_chunk_work(const struct machine *machine) {
    return machine->clock - machine->chunk_start;
}

/* ---- chunks.c ---- */

/* Runs the grid from its checkpoint on. The outcome is never OUTCOME_PAUSED. */
enum outcome machine_run(struct machine *machine);
/* Whether the chunk exists, once all before it have ended. It may be the first of a new round. */
bool grid_has_chunk(struct grid *grid, uint64_t index);
/* False if the grid may have to be undone as a whole. */
bool grid_has_checkpoints(const struct grid *grid);
void machine_take_chunk(struct machine *machine, uint64_t index);
/* Goes on with the chunk that was taken. */
enum outcome machine_run_chunk(struct machine *machine);

/* ---- grid.c, specials.c ---- */

/* The machine gets its own arena, a child of `parent`. */
struct machine *machine_new(struct arena *parent, struct grid *grid, struct job *job);
struct cluster *cluster_new(struct machine *machine);
void cluster_start(struct cluster *cluster, uint64_t index);
/* True if the cluster has ended; false if it has had a long turn, or the machine is to pause. */
bool cluster_run(struct cluster *cluster);
/* The first block that has not ended, or NULL. */
struct block *cluster_live_block(const struct cluster *cluster);
/* Stops so that the grid can run again, with that precaution unless it is all zero. */
_Noreturn void machine_retry(struct machine *machine, struct precaution precaution);
void specials_number_lanes(struct warp *warp);
void specials_start_block(struct block *block);
/* Gives a warp that is new to its machine the rows of BANK_LAUNCH: see invariants.c. */
void invariants_compute(struct warp *warp);
/* Stops if the launch has run for longer than it may. */
void check_timeout(struct warp *warp, uint32_t lane);
/* Accounts for registers or stack, and stops if that passes the limit. */
void machine_reserve(struct machine *machine, uint64_t bytes);
/* The same for the record of an allocation or a child grid. It must be the block's turn at the
 * heap. */
void machine_reserve_for_grid(struct machine *machine, uint64_t bytes);

/* ---- calls.c, barriers.c, collective.c, builtins.c ---- */

executor execute_exit, execute_alloca, execute_stack_save, execute_stack_restore, execute_barrier,
    execute_set_registers;
/* Stops if `what` needs more of a GPU's stack than its limit. */
void stack_check(struct warp *warp, uint32_t lane, uint64_t needed, const char *what);
/* After lanes arrive or exit, these complete each collective or barrier that lacks no thread. */
void collectives_settle(struct warp *warp);
void barriers_settle(struct warp *warp);
void barrier_complete_if_full(struct block *block, uint32_t number);
/* Stops unless all 32 lanes run the instruction together, as .sync.aligned demands. */
void barriers_require_whole_warp(struct warp *warp, uint32_t lanes);
/* For wgmma. Makes a warp wait for the other three of its warpgroup, and returns NULL. The last to
 * come gets the first of the four, and runs the instruction for them all. */
struct warp *warpgroup_gather(struct warp *warp, const struct instruction *instruction,
                              uint32_t lanes);
_Noreturn void fault_deadlock(struct block *block);
/* NULL if the driver supplies no function of that name and signature. */
builtin *builtin_find(struct arena *arena, const struct function *function);
bool builtin_changes_heap(builtin *function);
builtin builtin_vprintf;

/* ---- async.c, mbarrier.c, waits.c ---- */

bool copies_are_pending(const struct block *block);
/* Completes every copy that a warp has in flight, or those of a cluster that an mbarrier tracks. */
void copies_complete_all(struct warp *warp);
void copies_complete_for(struct block *block, const uint8_t *mbarrier);
/* The bytes of an mbarrier in the current instruction's space: at an address, or its first source.
 */
uint8_t *mbarrier_at(struct warp *warp, uint32_t lane, uint64_t address);
uint8_t *mbarrier_named(struct warp *warp, uint32_t lane);
/* Counts arrivals and transferred bytes, and ends the phase when none are outstanding. Negative
 * numbers add to what is outstanding. */
void mbarrier_count(struct warp *warp, uint32_t lane, uint8_t *mbarrier, int64_t arrivals,
                    int64_t bytes);
/* Called after a round in which no mbarrier changed. Stops if the cluster can never go on. */
void check_idle_cluster(struct cluster *cluster);
/* Ends the turn of a lane whose wait has failed: for an mbarrier, barrier.cluster or registers. */
void warp_give_way(struct warp *warp, uint32_t lane);
/* Names the mbarrier's current phase to the race detector. */
const void *mbarrier_phase_key(const uint8_t *mbarrier);

/* ---- faults.c, source_lines.c ---- */

/* "block (0,0,0), thread (3,0,0)", from their numbers in the grid and in the block. */
const char *thread_name(const struct machine *machine, uint32_t block, uint32_t thread);
struct place instruction_place(const struct machine *machine,
                               const struct instruction *instruction);
uint32_t instruction_line(const struct machine *machine, const struct instruction *instruction);
/* Adds a note that names the line of the source program, if a .loc before the span gives it. */
void source_line_note(struct job *job, const struct module *module, struct span span);
/* Reports an error at the warp's current instruction, and ends the launch. */
_Noreturn void fault_raise(struct warp *warp, uint32_t lane, const char *code, const char *remedy,
                           const char *format, ...) PRINTF_LIKE(5, 6);
/* Ends the launch after an error that the caller has reported. */
_Noreturn void fault_stop(struct warp *warp, uint32_t lane, const char *remedy);
/* The same as fault_raise, for what a GPU might do and the interpreter cannot. */
_Noreturn void fault_unavailable(struct warp *warp, uint32_t lane, const char *code,
                                 const char *format, ...) PRINTF_LIKE(4, 5);

#endif
