#include "device/cpu/speculation.h"

#include "base/parallel.h"
#include "base/report.h"
#include "device/cpu/footprint.h"
#include "device/cpu/limits.h"
#include "device/cpu/races.h"

#include <locale.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

#define CHUNKS_AHEAD_PER_THREAD 2
#define MOST_QUEUED_REDUCTIONS 4096
#define MOST_FOOTPRINT_PAGES (1 << 18)
#define YIELDS_BEFORE_SLEEP 256
/* Roughly, in thread-instructions. */
enum { MARK_COST = 5, LOOKUP_COST = 12, COMPARISON_COST = 60, REDUCTION_COST = 30 };
#define SLIGHT_COST 200000 /* a loss that is too small to act on */

/* A reduction of one lane. */
struct reduction {
    const struct instruction *instruction;
    uint8_t *target;
    uint8_t operand[16];
};

/* The part of a runner's output that one chunk printed. */
struct printed {
    const struct builder *output;
    size_t start, end;
    struct printed *next;
};

struct chunk {
    struct runner *runner;
    uint32_t index;
    uint32_t oldest; /* the head when it started; chunks from there on ran concurrently with it */
    bool is_head;    /* it is the head, and has no conflict with earlier chunks */
    enum outcome outcome;
    _Atomic uint32_t ended; /* its index plus 1, once it has ended */
    struct footprint footprint;
    struct reduction *queue;
    uint32_t queue_length;
    struct printed *printed;     /* or NULL */
    uint64_t work, ordered_from; /* thread-instructions: all, and those before it needed its turn */
};

/* One thread's share of the work. */
struct runner {
    struct speculation *speculation;
    struct machine *machine;
    struct job job;
    struct ptxfix_report report;
    struct footprint_table *pages;
};

struct speculation {
    struct runner *runners;
    uint32_t threads, end, most_ahead;
    locale_t locale;
    _Atomic uint32_t next, head;
    _Atomic enum outcome verdict; /* OUTCOME_PAUSED until there is one */
    /* A ring of twice `most_ahead`, so a footprint lasts while any chunk may have missed it. */
    struct chunk *chunks;
    /* The rest belongs to the head: to its own thread while it runs, and then to the thread that
     * has set `is_retiring`. */
    atomic_bool is_retiring;
    struct printed printed, *last_printed; /* before the threads started, and then by chunk */
    int64_t gain; /* over one thread, as estimated, in thread-instructions */
    struct footprint_table published;
};

static struct chunk *chunk_at(const struct speculation *speculation, uint32_t index) {
    return &speculation->chunks[index % (2 * speculation->most_ahead)];
}

static bool is_decided(const struct speculation *speculation) {
    return speculation->verdict != OUTCOME_PAUSED;
}

static void decide(struct speculation *speculation, enum outcome verdict) {
    atomic_compare_exchange_strong(&speculation->verdict, &(enum outcome){OUTCOME_PAUSED}, verdict);
}

/* ---- The head ---- */

static bool has_conflict(struct chunk *chunk) {
    return footprint_conflicts(&chunk->footprint, &chunk->runner->speculation->published,
                               chunk->oldest, chunk->queue_length > 0);
}

/* Checks the chunk against those that it ran beside, and applies its queued reductions. */
static void promote(struct speculation *speculation, struct chunk *chunk) {
    if (has_conflict(chunk))
        decide(speculation, OUTCOME_CONFLICT);
    if (is_decided(speculation))
        return;
    for (const struct reduction *at = chunk->queue; at < chunk->queue + chunk->queue_length; at++)
        atomic_update(at->instruction, true, at->target, at->operand, at->instruction->size);
    speculation->gain -= REDUCTION_COST * chunk->queue_length;
    chunk->queue_length = 0;
    chunk->is_head = true;
}

/* Blocks that mostly wait for their turn, or that scatter their accesses, are faster on one thread.
 * Then no more chunks are handed out, or the grid starts again if that costs less than to finish
 * those that are under way. What the head does in its turn takes about half as long again as on one
 * thread. */
static void weigh_threads(struct speculation *speculation, const struct chunk *chunk) {
    const uint64_t ahead = chunk->ordered_from < chunk->work ? chunk->ordered_from : chunk->work;
    const struct footprint *footprint = &chunk->footprint;
    const uint64_t shared = ahead + MARK_COST * footprint->marks + LOOKUP_COST * footprint->lookups;
    const uint64_t cost = shared / speculation->threads + COMPARISON_COST * footprint->comparisons +
                          (chunk->work - ahead) / 2;
    speculation->gain += (int64_t)ahead - (int64_t)cost;
    const struct device_code *program = &chunk->runner->machine->program;
    const bool is_early = chunk->index < speculation->end / 4;
    if (speculation->gain >= -SLIGHT_COST || speculation->next >= speculation->end ||
        (program->changes_heap && !is_early))
        return;
    const uint32_t under_way = atomic_exchange(&speculation->next, speculation->end) - chunk->index;
    /* Two kinds of kernel start again on one thread rather than go on. With the heap, each thread
     * has counted only its own memory. With .nc loads, going on would mean saving every page. */
    if (cost * (under_way - 1) > chunk->work * (chunk->index + under_way) ||
        (is_early && (program->changes_heap || program->has_noncoherent_loads)))
        decide(speculation, OUTCOME_CONFLICT);
}

static void retire(struct speculation *speculation, struct chunk *chunk) {
    /* The tags of --races may also have lost a conflict that came after the chunk's promotion. */
    if (!chunk->is_head || chunk->runner->machine->launch->finds_races)
        promote(speculation, chunk);
    if (chunk->printed)
        speculation->last_printed = speculation->last_printed->next = chunk->printed;
    footprint_publish(&chunk->footprint, &speculation->published);
    if (chunk->outcome == OUTCOME_FAULT)
        decide(speculation, OUTCOME_FAULT);
    weigh_threads(speculation, chunk);
    if (!is_decided(speculation))
        speculation->head++;
}

static bool can_retire(const struct speculation *speculation) {
    const uint32_t head = speculation->head;
    return !is_decided(speculation) && chunk_at(speculation, head)->ended == head + 1;
}

/* Retires the chunks that have ended, in order. If another thread is already doing so, it will also
 * retire those that end meanwhile. */
static void advance_head(struct speculation *speculation) {
    while (can_retire(speculation) && !atomic_exchange(&speculation->is_retiring, true)) {
        if (can_retire(speculation))
            retire(speculation, chunk_at(speculation, speculation->head));
        speculation->is_retiring = false;
    }
}

/* Until the head is less than `distance` behind that chunk; false if a verdict comes first. Most
 * waits are shorter than it would take to wake a thread. */
static bool await_head(const struct speculation *speculation, uint32_t index, uint32_t distance) {
    for (uint32_t tries = 0; index - speculation->head >= distance && !is_decided(speculation);
         tries++) {
        if (tries < YIELDS_BEFORE_SLEEP)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
    return !is_decided(speculation);
}

/* ---- While a chunk runs ---- */

static void become_head(struct machine *machine) {
    struct chunk *chunk = machine->chunk;
    if (!chunk->is_head && await_head(chunk->runner->speculation, chunk->index, 1))
        promote(chunk->runner->speculation, chunk);
    if (!chunk->is_head)
        longjmp(machine->stop, 1);
}

void speculation_await_turn(struct machine *machine) {
    if (machine->chunk->ordered_from == UINT64_MAX)
        machine->chunk->ordered_from = machine->clock - machine->grid->clock;
    become_head(machine);
}

/* A chunk that read a stale value may loop for ever, so check it as soon as it becomes the head. */
void speculation_poll(struct machine *machine) {
    const struct speculation *speculation = machine->chunk->runner->speculation;
    if (is_decided(speculation))
        longjmp(machine->stop, 1);
    if (speculation->head == machine->chunk->index)
        become_head(machine);
}

void speculation_note(struct warp *warp, struct region *region, enum access_kind kind,
                      const uint32_t *offsets, uint32_t count, uint64_t base, uint64_t size) {
    struct machine *machine = warp->machine;
    struct chunk *chunk = machine->chunk;
    const bool is_strong = warp->current->modifiers & MOD_STRONG;
    if (is_strong && !machine->is_queueing)
        speculation_await_turn(machine);
    if (!global_must_record(machine, region, kind))
        return;
    /* What is strong only within its block races with every access of another block. */
    const bool is_for_block = machine->races && (warp->current->modifiers & MOD_CTA);
    const enum mark mark = is_strong && !is_for_block          ? MARK_STRONG
                           : kind == ACCESS_LOAD && !is_strong ? MARK_READ
                                                               : MARK_WRITTEN;
    footprint_mark(machine->arena, &chunk->footprint, chunk->runner->pages, mark, offsets, count,
                   region->address + base, size);
    /* Only one thread at a time compares pages. Early in the grid, a chunk whose pages would take
     * longer than its work need not run to its end to show the loss. */
    const uint64_t pages = chunk->footprint.page_count,
                   work = machine->clock - machine->grid->clock;
    if (pages > MOST_FOOTPRINT_PAGES || (COMPARISON_COST * pages > work + SLIGHT_COST &&
                                         chunk->index < chunk->runner->speculation->end / 4)) {
        decide(chunk->runner->speculation, OUTCOME_CONFLICT);
        longjmp(machine->stop, 1);
    }
}

bool speculation_has_noted(struct machine *machine, enum access_kind kind, uint64_t address,
                           uint64_t size) {
    struct chunk *chunk = machine->chunk;
    return footprint_covers(&chunk->footprint, chunk->runner->pages,
                            kind == ACCESS_LOAD ? MARK_READ : MARK_WRITTEN, address, size);
}

static bool can_be_queued(const struct instruction *instruction) {
    return (instruction->modifiers & (MOD_RESULT_UNUSED | MOD_CTA)) == MOD_RESULT_UNUSED &&
           instruction->space == SPACE_GLOBAL && instruction->source_count == 2 &&
           !opcode_has(instruction->statement->opcode, ".exch");
}

bool speculation_queue(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    struct machine *machine = warp->machine;
    struct chunk *chunk = machine->chunk;
    if (chunk->is_head || machine->program.changes_heap || !can_be_queued(instruction) ||
        chunk->queue_length + WARP_SIZE > MOST_QUEUED_REDUCTIONS)
        return false;
    if (!chunk->queue)
        chunk->queue = NEW_ARRAY(machine->arena, struct reduction, MOST_QUEUED_REDUCTIONS);
    struct memory_access access = access_of(warp, SPACE_GLOBAL, ACCESS_UPDATE, instruction->size);
    uint8_t *targets[WARP_SIZE];
    machine->is_queueing = true;
    access_lanes(&access, instruction->sources, lanes, targets);
    machine->is_queueing = false;
    order_after_access(warp, lanes);
    FOR_EACH_LANE(lane, lanes) {
        struct reduction *reduction = &chunk->queue[chunk->queue_length++];
        reduction->instruction = instruction;
        reduction->target = targets[lane];
        slots_to_bytes(warp, lane, instruction->sources + 1, 1, reduction->operand,
                       instruction->size);
    }
    return true;
}

/* ---- Threads ---- */

/* The machine reports to a job of its own, as only the first fault counts. */
static void runner_init(struct runner *runner, struct speculation *speculation,
                        struct machine *machine) {
    *runner = (struct runner){speculation, machine, .report.arena = machine->arena};
    runner->job = (struct job){machine->arena, machine->job->options, .report = &runner->report};
    machine->job = &runner->job;
}

static void start_chunk(struct runner *runner, uint32_t index) {
    struct chunk *chunk = runner->machine->chunk = chunk_at(runner->speculation, index);
    chunk->runner = runner;
    chunk->index = index;
    chunk->oldest = runner->speculation->head;
    chunk->is_head = chunk->oldest == index;
    chunk->ordered_from = UINT64_MAX;
    footprint_start(&chunk->footprint, index);
}

/* The first runner starts in the middle of a chunk. */
static void run_chunks(void *context) {
    struct runner *runner = context;
    struct speculation *speculation = runner->speculation;
    struct machine *machine = runner->machine;
    runner->pages = NEW(machine->arena, struct footprint_table);
    for (enum outcome outcome = OUTCOME_DONE; outcome == OUTCOME_DONE; machine->chunk = NULL) {
        if (!machine->chunk) {
            const uint32_t index = speculation->next++;
            if (index >= speculation->end ||
                !await_head(speculation, index, speculation->most_ahead))
                return;
            start_chunk(runner, index);
            machine_take_chunk(machine, index);
        }
        struct chunk *chunk = machine->chunk;
        const size_t start = machine->output->size;
        outcome = chunk->outcome = machine_run_chunk(machine);
        const struct printed printed = {machine->output, start, .end = machine->output->size};
        chunk->printed =
            printed.end > start ? arena_copy(machine->arena, &printed, 1, sizeof printed) : NULL;
        chunk->work = machine->clock - machine->grid->clock;
        if (outcome == OUTCOME_CONFLICT || outcome == OUTCOME_RETRY)
            decide(speculation, outcome);
        chunk->ended = chunk->index + 1;
        advance_head(speculation);
    }
}

/* A new thread inherits the floating-point environment, but not the locale. If memory runs out,
 * one thread may still have enough. */
static void run_thread(struct worker *worker, uint32_t index) {
    struct speculation *speculation = worker->shared;
    struct runner *runner = &speculation->runners[index];
    const locale_t own_locale = uselocale(speculation->locale);
    if (!arena_try(runner->machine->arena, run_chunks, runner))
        decide(speculation, OUTCOME_CONFLICT);
    uselocale(own_locale);
}

/* ---- Afterwards ---- */

static void take_earlier(struct suspect *ours, const struct suspect *theirs, uint32_t last_chunk) {
    if (ours->chunk > last_chunk)
        *ours = (struct suspect){0};
    if (theirs->message && theirs->chunk <= last_chunk &&
        (!ours->message || theirs->chunk < ours->chunk))
        *ours = *theirs;
}

/* A fault may be due to what a later chunk wrote too early. Even a queued reduction marks its bytes
 * as written, which makes a .nc load of them look stale. */
static bool is_true_fault(const struct speculation *speculation) {
    for (uint32_t index = speculation->head + 1; index < speculation->next; index++)
        if (chunk_at(speculation, index)->index == index && /* or else it has not started */
            has_conflict(chunk_at(speculation, index)))
            return false;
    return true;
}

/* Gives the first machine what one thread would have found. Chunks after a fault do not count. */
static enum outcome gather(const struct speculation *speculation, struct machine *first) {
    uint64_t working_bytes = 0;
    for (uint32_t i = 0; i < speculation->threads; i++) {
        const struct machine *machine = speculation->runners[i].machine;
        take_earlier(&first->unwritten, &machine->unwritten, speculation->head);
        take_earlier(&first->underaligned, &machine->underaligned, speculation->head);
        first->instructions += machine == first ? 0 : machine->instructions;
        working_bytes += machine->working_bytes;
    }
    first->output = NEW(first->arena, struct builder);
    first->output->arena = first->arena;
    for (const struct printed *at = &speculation->printed; at; at = at->next)
        builder_append(first->output,
                       (struct text){at->output->data + at->start, at->end - at->start});
    /* These limits are on sums, so only one thread can tell where they are passed. */
    if (first->output->size > LIMIT_OUTPUT_BYTES ||
        (first->program.changes_heap && working_bytes > LIMIT_WORKING_BYTES))
        return OUTCOME_CONFLICT;
    first->chunk_index = speculation->head - 1;
    if (speculation->verdict != OUTCOME_FAULT)
        return OUTCOME_DONE;
    const struct runner *faulted = chunk_at(speculation, speculation->head)->runner;
    job_adopt(first->job, &faulted->report, faulted->job.status);
    return OUTCOME_FAULT;
}

enum outcome speculation_run(struct machine *first, uint32_t threads) {
    struct arena *arena = first->arena;
    struct job *job = first->job;
    struct speculation *speculation = NEW(arena, struct speculation);
    speculation->threads = threads;
    speculation->locale = uselocale((locale_t)0);
    speculation->head = first->chunk_index;
    speculation->next = first->chunk_index + 1;
    speculation->end = grid_chunk_count(first->grid);
    speculation->most_ahead = CHUNKS_AHEAD_PER_THREAD * threads;
    speculation->verdict = OUTCOME_PAUSED;
    speculation->printed = (struct printed){first->output, 0, .end = first->output->size};
    speculation->last_printed = &speculation->printed;
    speculation->chunks = NEW_ARRAY(arena, struct chunk, 2 * (size_t)speculation->most_ahead);
    speculation->runners = NEW_ARRAY(arena, struct runner, threads);
    struct arena *pool = arena_child(arena);
    runner_init(speculation->runners, speculation, first);
    start_chunk(speculation->runners, first->chunk_index);
    for (uint32_t i = 1; i < threads; i++)
        runner_init(&speculation->runners[i], speculation, machine_new(arena, first->grid, job));
    parallel_for(pool, threads, threads, run_thread, speculation);
    first->job = job;
    const enum outcome verdict = speculation->verdict;
    if (verdict == OUTCOME_FAULT && !is_true_fault(speculation))
        return OUTCOME_CONFLICT;
    return verdict == OUTCOME_CONFLICT || verdict == OUTCOME_RETRY ? verdict
                                                                   : gather(speculation, first);
}
