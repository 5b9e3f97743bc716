#include "device/cpu/speculation.h"

#include "base/parallel.h"
#include "base/report.h"
#include "device/cpu/limits.h"
#include "device/cpu/races.h"

#include <fenv.h>
#include <locale.h>
#include <stdatomic.h>

#define CHUNKS_AHEAD_PER_THREAD 2
#define MOST_QUEUED_REDUCTIONS 4096
#define PAGE_STAMP_COUNT (1 << 14)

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
    struct speculation *speculation;
    uint32_t index;
    uint32_t oldest; /* the head when it started; chunks from there on ran concurrently with it */
    bool is_head;    /* it is the head, and has no conflict with earlier chunks */
    bool is_done, has_faulted;
    struct footprint footprint;
    struct reduction *queue;
    uint32_t queue_length;
    struct printed *printed; /* or NULL */
    struct machine *machine;
};

/* One thread's share of the work. */
struct runner {
    struct machine *machine;
    struct job job;
    struct ptxfix_report report;
    struct builder output;
};

struct speculation {
    struct runner *runners;
    locale_t locale;
    pthread_mutex_t lock;
    pthread_cond_t moved; /* signalled when the head moves, or there is a verdict */
    uint32_t next, end, most_ahead;
    _Atomic uint32_t head;
    _Atomic enum outcome verdict; /* OUTCOME_PAUSED until there is one */
    /* A ring of twice `most_ahead`, so a footprint lasts while any chunk may have missed it. */
    struct chunk *chunks;
    struct printed *printed, **printed_end; /* in the order of the chunks, up to the head */
    /* By the hash of a page: the index, plus 1, of the latest chunk that accessed it. */
    uint32_t page_stamps[PAGE_STAMP_COUNT];
};

static struct chunk *chunk_at(const struct speculation *speculation, uint32_t index) {
    return &speculation->chunks[index % (2 * speculation->most_ahead)];
}

/* ---- With the lock held ---- */

static void decide(struct speculation *speculation, enum outcome verdict) {
    if (speculation->verdict == OUTCOME_PAUSED)
        speculation->verdict = verdict;
    pthread_cond_broadcast(&speculation->moved);
}

/* Loads agree with loads, and strong accesses with strong ones. */
static bool pages_conflict(const struct footprint_page *a, const struct footprint_page *b) {
    uint64_t overlap = 0;
    for (uint32_t i = 0; i < FOOTPRINT_PAGE_WORDS; i++) {
        const uint64_t a_written = a->bits[MARK_WRITTEN][i], b_written = b->bits[MARK_WRITTEN][i];
        overlap |= ((a_written | a->bits[MARK_READ][i]) & (b_written | b->bits[MARK_STRONG][i])) |
                   ((a_written | a->bits[MARK_STRONG][i]) & (b_written | b->bits[MARK_READ][i]));
    }
    return overlap;
}

static bool passes_own_queue(const struct footprint_page *page) {
    uint64_t overlap = 0;
    for (uint32_t i = 0; i < FOOTPRINT_PAGE_WORDS; i++)
        overlap |=
            page->bits[MARK_STRONG][i] & (page->bits[MARK_READ][i] | page->bits[MARK_WRITTEN][i]);
    return overlap;
}

static bool has_conflict(const struct chunk *chunk) {
    const struct speculation *speculation = chunk->speculation;
    for (uint32_t i = 0; i < chunk->footprint.count; i++) {
        const struct footprint_page *page = &chunk->footprint.pages[i];
        if (chunk->queue_length > 0 && passes_own_queue(page))
            return true;
        const uint32_t end = speculation->page_stamps[page->number % PAGE_STAMP_COUNT];
        for (uint32_t index = chunk->oldest; index < end; index++) {
            const struct footprint_page *earlier =
                footprint_find(&chunk_at(speculation, index)->footprint, page->number);
            if (earlier && pages_conflict(earlier, page))
                return true;
        }
    }
    return false;
}

/* For the chunk at the head. From now on it runs as it would on one thread. */
static void promote(struct chunk *chunk) {
    if (chunk->is_head || chunk->speculation->verdict != OUTCOME_PAUSED)
        return;
    if (has_conflict(chunk)) {
        decide(chunk->speculation, OUTCOME_CONFLICT);
        return;
    }
    for (const struct reduction *at = chunk->queue; at < chunk->queue + chunk->queue_length; at++)
        atomic_update(at->instruction, true, at->target, at->operand, at->instruction->size);
    chunk->queue_length = 0;
    chunk->is_head = true;
}

static void stamp_pages(const struct chunk *chunk) {
    for (uint32_t i = 0; i < chunk->footprint.count; i++)
        chunk->speculation->page_stamps[chunk->footprint.pages[i].number % PAGE_STAMP_COUNT] =
            chunk->index + 1;
}

static void advance_head(struct speculation *speculation) {
    while (speculation->verdict == OUTCOME_PAUSED && speculation->head < speculation->next &&
           chunk_at(speculation, speculation->head)->is_done) {
        struct chunk *chunk = chunk_at(speculation, speculation->head);
        /* The tags of --races may have lost a conflict that came after the chunk's promotion. */
        if (chunk->machine->races && chunk->is_head && has_conflict(chunk))
            decide(speculation, OUTCOME_CONFLICT);
        promote(chunk);
        if (chunk->printed) {
            *speculation->printed_end = chunk->printed;
            speculation->printed_end = &chunk->printed->next;
        }
        if (chunk->has_faulted)
            decide(speculation, OUTCOME_FAULT);
        if (speculation->verdict != OUTCOME_PAUSED)
            return;
        stamp_pages(chunk);
        speculation->head++;
        pthread_cond_broadcast(&speculation->moved);
    }
}

/* NULL when there is nothing more to do. */
static struct chunk *claim(struct speculation *speculation, struct machine *machine) {
    while (speculation->verdict == OUTCOME_PAUSED && speculation->next < speculation->end &&
           speculation->next - speculation->head == speculation->most_ahead)
        pthread_cond_wait(&speculation->moved, &speculation->lock);
    if (speculation->verdict != OUTCOME_PAUSED || speculation->next == speculation->end)
        return NULL;
    struct chunk *chunk = chunk_at(speculation, speculation->next);
    *chunk = (struct chunk){speculation,
                            speculation->next,
                            speculation->head,
                            .is_head = speculation->next == speculation->head,
                            .footprint = chunk->footprint,
                            .queue = chunk->queue,
                            .machine = machine};
    speculation->next++;
    return chunk;
}

/* ---- While a chunk runs ---- */

static void give_verdict(struct speculation *speculation, enum outcome verdict) {
    pthread_mutex_lock(&speculation->lock);
    decide(speculation, verdict);
    pthread_mutex_unlock(&speculation->lock);
}

static void await_turn(struct machine *machine) {
    struct chunk *chunk = machine->chunk;
    struct speculation *speculation = chunk->speculation;
    pthread_mutex_lock(&speculation->lock);
    while (speculation->verdict == OUTCOME_PAUSED && speculation->head != chunk->index)
        pthread_cond_wait(&speculation->moved, &speculation->lock);
    promote(chunk);
    pthread_mutex_unlock(&speculation->lock);
    if (!chunk->is_head)
        longjmp(machine->stop, 1);
}

/* A chunk that read a stale value may loop for ever, so check it as soon as it becomes the head. */
void speculation_poll(struct machine *machine) {
    const struct chunk *chunk = machine->chunk;
    if (chunk->speculation->verdict != OUTCOME_PAUSED)
        longjmp(machine->stop, 1);
    if (!chunk->is_head && chunk->speculation->head == chunk->index)
        await_turn(machine);
}

static bool can_be_queued(const struct instruction *instruction) {
    return (instruction->modifiers & MOD_RESULT_UNUSED) && instruction->space == SPACE_GLOBAL &&
           instruction->source_count == 2 && !opcode_has(instruction->statement->opcode, ".exch");
}

enum mark speculation_admit(struct warp *warp, struct region *region, enum access_kind kind) {
    struct machine *machine = warp->machine;
    const bool is_strong = warp->current->modifiers & MOD_STRONG;
    if (is_strong && !machine->is_queueing && !machine->chunk->is_head)
        await_turn(machine);
    if (!global_must_record(machine, region, kind))
        return MARK_COUNT;
    return is_strong ? MARK_STRONG : kind == ACCESS_LOAD ? MARK_READ : MARK_WRITTEN;
}

void speculation_mark(struct machine *machine, enum mark mark, const uint32_t *offsets,
                      uint32_t count, uint64_t base, uint64_t size) {
    if (footprint_mark(&machine->chunk->footprint, mark, offsets, count, base, size))
        return;
    give_verdict(machine->chunk->speculation, OUTCOME_CONFLICT);
    longjmp(machine->stop, 1);
}

bool speculation_queue(struct warp *warp, const struct instruction *instruction, uint32_t lanes) {
    struct machine *machine = warp->machine;
    struct chunk *chunk = machine->chunk;
    if (chunk->is_head || !can_be_queued(instruction) ||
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

static void run_chunks(void *context) {
    struct runner *runner = context;
    struct machine *machine = runner->machine;
    struct speculation *speculation = machine->grid->speculation;
    for (bool is_new = !machine->chunk;; is_new = true) {
        if (is_new) {
            pthread_mutex_lock(&speculation->lock);
            machine->chunk = claim(speculation, machine);
            pthread_mutex_unlock(&speculation->lock);
            if (!machine->chunk)
                return;
            footprint_clear(&machine->chunk->footprint);
            machine_take_chunk(machine, machine->chunk->index);
        }
        struct chunk *chunk = machine->chunk;
        const size_t start = runner->output.size;
        const enum outcome outcome = machine_run_chunk(machine);
        const struct printed printed = {&runner->output, start, .end = runner->output.size};
        chunk->printed =
            printed.end > start ? arena_copy(machine->arena, &printed, 1, sizeof printed) : NULL;
        pthread_mutex_lock(&speculation->lock);
        if (outcome == OUTCOME_WAITS || outcome == OUTCOME_RETRY)
            decide(speculation, outcome == OUTCOME_RETRY ? outcome : OUTCOME_CONFLICT);
        chunk->is_done = true;
        chunk->has_faulted = outcome == OUTCOME_FAULT;
        advance_head(speculation);
        pthread_mutex_unlock(&speculation->lock);
        if (outcome != OUTCOME_DONE)
            return;
    }
}

/* If memory runs out, one thread may still have enough. */
static void run_thread(struct worker *worker, uint32_t index) {
    struct speculation *speculation = worker->shared;
    struct runner *runner = &speculation->runners[index];
    const locale_t own_locale = uselocale(speculation->locale);
    fenv_t own_environment;
    fegetenv(&own_environment);
    fesetenv(FE_DFL_ENV);
    if (!arena_try(runner->machine->arena, run_chunks, runner))
        give_verdict(speculation, OUTCOME_CONFLICT);
    fesetenv(&own_environment);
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
    stamp_pages(chunk_at(speculation, speculation->head));
    for (uint32_t index = speculation->head + 1; index < speculation->next; index++)
        if (has_conflict(chunk_at(speculation, index)))
            return false;
    return true;
}

/* Gives the first machine what one thread would have found. Chunks after a fault do not count. */
static enum outcome gather(const struct speculation *speculation, struct machine *first,
                           uint32_t threads) {

    const struct runner *faulted = NULL;
    for (const struct runner *runner = speculation->runners;
         runner < speculation->runners + threads; runner++) {
        take_earlier(&first->unwritten, &runner->machine->unwritten, speculation->head);
        take_earlier(&first->underaligned, &runner->machine->underaligned, speculation->head);
        first->instructions += runner->machine == first ? 0 : runner->machine->instructions;
        if (speculation->verdict == OUTCOME_FAULT &&
            runner->machine == chunk_at(speculation, speculation->head)->machine)
            faulted = runner;
    }
    for (const struct printed *at = speculation->printed; at; at = at->next)
        builder_append(first->output,
                       (struct text){at->output->data + at->start, at->end - at->start});
    if (first->output->size > LIMIT_OUTPUT_BYTES)
        return OUTCOME_CONFLICT;
    if (faulted)
        job_adopt(first->job, &faulted->report, faulted->job.status);
    return faulted ? OUTCOME_FAULT : OUTCOME_DONE;
}

static void release(void *resource) {
    struct speculation *speculation = resource;
    for (uint32_t i = 0; i < 2 * speculation->most_ahead; i++)
        footprint_free(&speculation->chunks[i].footprint);
    pthread_cond_destroy(&speculation->moved);
    pthread_mutex_destroy(&speculation->lock);
}

enum outcome speculation_run(struct machine *first, uint32_t threads) {
    struct arena *arena = first->arena;
    struct job *job = first->job;
    struct builder *output = first->output;
    struct speculation *speculation = first->grid->speculation = NEW(arena, struct speculation);
    speculation->locale = uselocale((locale_t)0);
    speculation->head = speculation->next = first->chunk_index;
    speculation->end = grid_chunk_count(first->grid);
    speculation->most_ahead = CHUNKS_AHEAD_PER_THREAD * threads;
    speculation->verdict = OUTCOME_PAUSED;
    speculation->printed_end = &speculation->printed;
    speculation->chunks = NEW_ARRAY(arena, struct chunk, 2 * (size_t)speculation->most_ahead);
    speculation->runners = NEW_ARRAY(arena, struct runner, threads);
    pthread_mutex_init(&speculation->lock, NULL);
    pthread_cond_init(&speculation->moved, NULL);
    arena_defer(arena, release, speculation);
    struct arena *pool = arena_child(arena);
    for (uint32_t i = 0; i < threads; i++) {
        struct runner *runner = &speculation->runners[i];
        runner->machine = i == 0 ? first : machine_new(arena, first->grid, NULL, NULL);
        runner->report.arena = runner->output.arena = runner->machine->arena;
        runner->job = (struct job){runner->machine->arena, job->options, .report = &runner->report};
        runner->machine->job = &runner->job;
        runner->machine->output = &runner->output;
    }
    first->chunk = claim(speculation, first);
    parallel_for(pool, threads, threads, run_thread, speculation);
    first->job = job;
    first->output = output;
    first->chunk = NULL;
    const enum outcome verdict = speculation->verdict;
    if (verdict == OUTCOME_FAULT && !is_true_fault(speculation))
        return OUTCOME_CONFLICT;
    return verdict == OUTCOME_CONFLICT || verdict == OUTCOME_RETRY
               ? verdict
               : gather(speculation, first, threads);
}
