/* Hands chunks to threads, and takes their results in order. */
#include "base/clock.h"
#include "base/parallel.h"
#include "device/cpu/limits.h"
#include "device/cpu/runner.h"

#include <sched.h>
#include <time.h>

#define CHUNKS_AHEAD_PER_THREAD 8
#define LONGEST_CLAIM 4 /* in chunks */
/* In thread-instructions. A thread's first steps are slow, as all its memory is new. */
#define WORK_FOR_ONE_MORE_THREAD (1 << 20)
/* In chunks. The pages that a thread saves for so many fit into its core's cache. */
#define SHORT_WAVE_PER_THREAD 8
#define LEARNING_CHUNKS 3 /* from which the gates learn, while each chunk waits for its turn */
/* What threads may lose against one before they give up: this time, and a share of the whole. */
#define SLIGHT_SECONDS 5e-4
#define SLIGHT_SHARE 0.02
#define SPINNING_SECONDS 5e-6
#define YIELDING_SECONDS_PER_THREAD 3e-4

static void sleep_briefly(void) {
    nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

/* A long wait may be for a head that this thread's stores have misled: see may_be_misled. */
static void wait_long(struct runner *runner) {
    struct speculation *speculation = runner->speculation;
    if (!speculation->merges_in_order && runner->footprint.unmerged.count > 0)
        speculation->has_deferred_merge = true;
    else if (footprint_conflicts(&runner->footprint))
        speculation_decide(speculation, OUTCOME_CONFLICT);
    sleep_briefly();
}

/* It spins first, then yields, and at last sleeps. A sleeper is slow to take its turn, which makes
 * the threads behind it wait long enough to fall asleep too. So the time before it sleeps grows
 * with the number of threads. */
bool runner_wait(struct runner *runner, double *since) {
    if (*since == 0)
        *since = runner->now = clock_seconds();
    if (runner->now - *since > YIELDING_SECONDS_PER_THREAD * runner->speculation->threads)
        wait_long(runner);
    else if (runner->now - *since > SPINNING_SECONDS)
        sched_yield();
    const double now = clock_seconds();
    runner->waited += now - runner->now;
    runner->now = now;
    return !speculation_is_decided(runner->speculation);
}

static struct chunk *chunk_at(const struct speculation *speculation, uint64_t index) {
    return &speculation->ring[index % speculation->ring_size];
}

/* ---- Retiring the head ---- */

/* Learns how often a chunk goes through each gate. The first chunk does not count, as it may have
 * begun before the threads did. The next two must agree, and any later one that differs stops the
 * gate from opening early. */
static void teach_gates(struct speculation *speculation, const struct chunk *chunk) {
    if (!speculation->opens_gates || speculation->retired == 0)
        return;
    for (enum gate_name name = 0; name < GATE_COUNT; name++) {
        struct gate *gate = &speculation->gates[name];
        const uint64_t count = chunk->passages[name].count;
        if (speculation->retired == 1)
            gate->first_count = count;
        else if (count != gate->first_count)
            gate->usual = gate->first_count = 0;
        else if (speculation->retired == LEARNING_CHUNKS - 1)
            gate->usual = count;
    }
}

/* Compares the time so far with the estimate for one thread. One is faster if blocks mostly wait
 * for their turn, or if other programs keep the cores busy. Then no more chunks are handed out, and
 * machine_run goes on alone. */
static void weigh_threads(struct runner *runner) {
    struct speculation *speculation = runner->speculation;
    if (speculation->retired < LEARNING_CHUNKS) {
        speculation->started = runner->now;
        speculation->serial_nanoseconds = 0;
    }
    const double serial = (double)speculation->serial_nanoseconds * 1e-9;
    const double whole =
        serial * (double)speculation->grid->expected_work / (double)(speculation->instructions + 1);
    if (speculation->retired < 2 * LEARNING_CHUNKS || speculation->grid->keeps_threads ||
        runner->now - speculation->started < serial + SLIGHT_SECONDS + SLIGHT_SHARE * whole)
        return;
    speculation->is_giving_up = true;
    const uint64_t end = speculation->wave_end;
    runner->settled += end - atomic_exchange(&speculation->next, end);
}

static void retire(struct runner *runner, struct chunk *chunk) {
    struct speculation *speculation = runner->speculation;
    chunk_apply_queue(chunk);
    if (chunk->printed) {
        speculation->last_printed = speculation->last_printed->next = chunk->printed;
        speculation->printed_bytes += chunk->printed->end - chunk->printed->start;
    }
    /* Only one thread can tell where the limit is passed. */
    if (speculation->printed_bytes > LIMIT_OUTPUT_BYTES)
        speculation_decide(speculation, OUTCOME_CONFLICT);
    if (chunk->outcome != OUTCOME_DONE)
        speculation_decide(speculation, chunk->outcome);
    if (speculation_is_decided(speculation))
        return;
    speculation->instructions += chunk->work;
    speculation->wave_work += chunk->work;
    if (chunk->work > speculation->longest_work)
        speculation->longest_work = chunk->work;
    teach_gates(speculation, chunk);
    weigh_threads(runner);
    speculation->retired++;
    speculation->head++;
}

static bool can_retire(const struct speculation *speculation) {
    const uint64_t head = speculation->head;
    return !speculation_is_decided(speculation) && chunk_at(speculation, head)->ended == head + 1;
}

/* Retires the chunks that have ended, in order. If another thread is already doing so, it will also
 * retire those that end meanwhile. */
static void advance_head(struct runner *runner) {
    struct speculation *speculation = runner->speculation;
    while (can_retire(speculation) && !atomic_exchange(&speculation->is_retiring, true)) {
        if (can_retire(speculation))
            retire(runner, chunk_at(speculation, speculation->head));
        speculation->is_retiring = false;
    }
}

/* ---- Waves. These run while no chunk does. ---- */

static void start_wave(struct speculation *speculation, bool is_short) {
    const uint64_t short_end =
        speculation->head + (uint64_t)SHORT_WAVE_PER_THREAD * speculation->threads;
    const uint64_t last_end = speculation->grid->end_chunk;
    const uint64_t end =
        is_short && 2 * short_end - speculation->head < last_end ? short_end : last_end;
    speculation->wave_work = 0;
    speculation->unsettled = end - speculation->head;
    speculation->wave_end = end;
}

/* Whether the last wave wrote many pages, and most of each, as a copy does. Short waves suit such a
 * kernel: each ends in a checkpoint, so the journal stays small enough for the cache. Other kernels
 * would only save the same pages again, or lose time waiting for the end of each wave. */
static bool is_streaming(const struct speculation *speculation) {
    enum { WORK_PER_SAVING = 32 };
    uint64_t pages = 0;
    for (uint32_t i = 0; i < speculation->threads; i++) {
        const struct footprint *footprint = &speculation->runners[i].footprint;
        if (!footprint_is_dense(footprint))
            return false;
        pages += footprint->started.count;
    }
    return pages * SAVE_COST * WORK_PER_SAVING > speculation->wave_work;
}

static void end_wave(struct speculation *speculation) {
    struct grid *grid = speculation->grid;
    if (speculation_is_decided(speculation) || speculation->is_giving_up ||
        !grid_has_chunk(grid, speculation->head)) {
        speculation_decide(speculation, OUTCOME_DONE);
        return;
    }
    const bool is_short = !grid->residents && is_streaming(speculation);
    for (uint32_t i = 0; (is_short || grid->residents) && i < speculation->threads; i++)
        footprint_forget(&speculation->runners[i].footprint);
    if (grid->residents)
        journal_forget_reads(grid->memory);
    if (is_short) {
        journal_commit(grid->memory);
        grid->checkpoint = (struct checkpoint){speculation->head, speculation->instructions,
                                               speculation->printed_bytes};
        for (uint32_t i = 0; i < speculation->threads; i++)
            journal_rewind(&speculation->runners[i].machine->journal_room);
    }
    start_wave(speculation, is_short);
}

/* ---- One thread ---- */

static void merge_or_conflict(struct runner *runner) {
    /* This overrules a fault, which may be due to what a later chunk wrote too early. */
    struct speculation *speculation = runner->speculation;
    if (footprint_merge(&runner->footprint) && speculation->verdict != OUTCOME_RETRY)
        speculation->verdict = OUTCOME_CONFLICT;
    runner->unmerged_work = 0;
    runner->has_merged = true;
}

/* A chunk that scatters its accesses leaves a few marks on each of many pages. Then the thread lets
 * the marks of several chunks gather, which is safe as it runs them in order. Its first chunk is
 * merged at once, to find a conflict early. */
static void merge_after_chunk(struct runner *runner, uint64_t work) {
    enum { WORK_PER_MERGING = 16 };
    const uint64_t cost = (uint64_t)MERGE_COST * runner->footprint.unmerged.count;
    runner->unmerged_work += work;
    if (!runner->has_merged || WORK_PER_MERGING * cost <= runner->unmerged_work + SLIGHT_COST)
        merge_or_conflict(runner);
    else if (!runner->speculation->has_deferred_merge)
        runner->speculation->has_deferred_merge = true;
}

/* Estimates how long one thread would have taken for the chunk. Only a share of the time counts for
 * one that used a gate: it was slowed by recording its accesses and by fetching data from other
 * cores' caches, and that may not have overlapped with any other chunk. */
static void count_time(struct runner *runner, const struct chunk *chunk, double started) {
    const double gated_share = runner->speculation->threads == 2 ? 0.75 : 0.5;
    double share = 1;
    for (enum gate_name name = 0; name < GATE_COUNT; name++)
        share = chunk->passages[name].count > 0 ? gated_share : share;
    runner->now = clock_seconds();
    runner->speculation->serial_nanoseconds +=
        (uint64_t)((runner->now - started - runner->waited) * share * 1e9);
}

static void run_chunk(struct runner *runner) {
    struct speculation *speculation = runner->speculation;
    struct machine *machine = runner->machine;
    const uint64_t index = machine->chunk_index;
    struct chunk *chunk = machine->chunk = chunk_at(speculation, index);
    chunk->runner = runner;
    chunk->index = index;
    chunk->is_head = speculation->head == index;
    chunk->last_passage = 0;
    chunk->own_heap = (struct area){0};
    memset(chunk->passages, 0, sizeof chunk->passages);

    runner->waited = 0;
    const double started = clock_seconds();
    const size_t start = machine->output->size;
    chunk->outcome = machine_run_chunk(machine);
    const struct printed printed = {machine->output, start, .end = machine->output->size};
    chunk->printed =
        printed.end > start ? arena_copy(machine->arena, &printed, 1, sizeof printed) : NULL;
    chunk->work = machine_chunk_work(machine);
    count_time(runner, chunk, started);
    if (chunk->outcome == OUTCOME_CONFLICT || chunk->outcome == OUTCOME_RETRY)
        speculation_decide(speculation, chunk->outcome);
    /* What it did as the head came after all earlier chunks, and later ones check themselves. */
    if (speculation->merges_in_order && chunk_become_head(chunk))
        footprint_merge(&runner->footprint);

    /* From here on another thread may retire the chunk, and use its place in the ring. */
    const bool has_stopped = chunk->outcome != OUTCOME_DONE;
    chunk->ended = index + 1;
    runner->settled++;
    advance_head(runner);
    if (!speculation->merges_in_order)
        merge_after_chunk(runner, machine_chunk_work(machine));
    for (double since = 0; has_stopped && runner_wait(runner, &since);)
        continue; /* as its machine can run nothing else */
}

/* Neighbouring chunks that scatter their accesses, as in a transposition, tend to share cache
 * lines. So those are claimed several at a time, while plenty are left. False if none is. */
static bool claim_chunks(struct runner *runner) {
    struct speculation *speculation = runner->speculation;
    const bool scatters = speculation->has_deferred_merge && !speculation->grid->residents;
    for (uint64_t first = speculation->next, end; first < (end = speculation->wave_end);) {
        const bool has_plenty = end - first > 2 * (uint64_t)speculation->ring_size;
        const uint64_t count = scatters && has_plenty ? LONGEST_CLAIM : 1;
        if (atomic_compare_exchange_weak(&speculation->next, &first, first + count)) {
            runner->claimed = first;
            runner->claimed_end = first + count;
            return true;
        }
    }
    return false;
}

/* False if the wave has no chunk left, or there is a verdict. */
static bool take_chunk(struct runner *runner) {
    const struct speculation *speculation = runner->speculation;
    if (runner->claimed == runner->claimed_end && !claim_chunks(runner))
        return false;
    const uint64_t index = runner->claimed++;
    for (double since = 0; index - speculation->head >= speculation->ring_size;)
        if (!runner_wait(runner, &since))
            return false;
    machine_take_chunk(runner->machine, index);
    return true;
}

/* The last runner to leave a wave ends it. */
static void leave_wave(struct runner *runner) {
    const uint64_t settled = runner->settled;
    runner->settled = 0;
    merge_or_conflict(runner);
    if (atomic_fetch_sub(&runner->speculation->unsettled, settled) == settled)
        end_wave(runner->speculation);
}

/* A short grid uses only a few of its threads. The others join if it turns out to be longer. */
static void await_enough_work(const struct speculation *speculation, uint32_t thread) {
    const uint64_t work = (uint64_t)thread * WORK_FOR_ONE_MORE_THREAD;
    while (speculation->grid->expected_work < work && 2 * speculation->instructions < work &&
           !speculation->grid->keeps_threads && !speculation_is_decided(speculation))
        sleep_briefly();
}

static void run_chunks(void *context) {
    struct runner *runner = context;
    struct speculation *speculation = runner->speculation;
    await_enough_work(speculation, runner->footprint.thread);
    if (runner == speculation->runners)
        run_chunk(runner);
    for (double since = 0; !speculation_is_decided(speculation);) {
        if (take_chunk(runner)) {
            run_chunk(runner);
            since = 0;
        } else if (runner->settled > 0) {
            leave_wave(runner);
        } else {
            runner_wait(runner, &since);
        }
    }
    if (speculation->verdict == OUTCOME_FAULT || speculation->verdict == OUTCOME_WAITS)
        merge_or_conflict(runner);
}

/* A new thread inherits the floating-point environment, but not the locale. If memory runs out,
 * one thread may still have enough. */
static void run_thread(struct worker *worker, uint32_t index) {
    struct speculation *speculation = worker->shared;
    struct runner *runner = &speculation->runners[index];
    struct arena *arena = runner->machine->arena;
    const locale_t own_locale = uselocale(speculation->locale);
    if (!arena_try(arena, run_chunks, runner))
        speculation->verdict = OUTCOME_CONFLICT;
    runner->machine->arena = arena; /* it may have been in a resident's */
    runner->machine->chunk = NULL;
    uselocale(own_locale);
}

/* ---- All threads ---- */

/* The machine reports to a job of its own, as only the first fault counts. */
static void runner_init(struct speculation *speculation, uint32_t index, struct machine *machine) {
    struct runner *runner = &speculation->runners[index];
    *runner = (struct runner){speculation, machine, .report.arena = machine->arena,
                              .footprint = {machine->arena, &speculation->team, .thread = index}};
    runner->job = (struct job){machine->arena, machine->job->options, .report = &runner->report};
    machine->job = &runner->job;
    machine->journal_room.thread = index;
}

static struct speculation *speculation_new(struct machine *first, uint32_t threads) {
    struct arena *arena = first->arena;
    struct grid *grid = first->grid;
    struct speculation *speculation = NEW(arena, struct speculation);
    speculation->grid = grid;
    speculation->threads = speculation->team.size = threads;
    speculation->runners = NEW_ARRAY(arena, struct runner, threads);
    speculation->ring_size = CHUNKS_AHEAD_PER_THREAD * threads;
    speculation->ring = NEW_ARRAY(arena, struct chunk, speculation->ring_size);
    speculation->locale = uselocale((locale_t)0);
    /* Blocks at a grid barrier pass data from one round to the next, not within one. The tags of
     * --races may lose any access that meets another thread's, so there each is a conflict. */
    speculation->merges_in_order = (first->program.polls_global || first->program.changes_heap) &&
                                   !grid->residents && !first->races;
    speculation->opens_gates = speculation->merges_in_order && !grid->keeps_turns;
    speculation->verdict = OUTCOME_PAUSED;
    speculation->head = first->chunk_index;
    speculation->next = first->chunk_index + 1;
    speculation->instructions = first->instructions;
    speculation->printed_bytes = first->output->size;
    speculation->printed = (struct printed){first->output, 0, .end = first->output->size};
    speculation->last_printed = &speculation->printed;
    return speculation;
}

static void take_earlier(struct suspect *ours, const struct suspect *theirs, uint64_t last_chunk) {
    if (ours->chunk > last_chunk)
        *ours = (struct suspect){0};
    if (theirs->message && theirs->chunk <= last_chunk &&
        (!ours->message || theirs->chunk < ours->chunk))
        *ours = *theirs;
}

/* Gives the first machine what one thread would have found. Chunks after a fault do not count. */
static void gather(const struct speculation *speculation, struct machine *first) {
    for (uint32_t i = 0; i < speculation->threads; i++) {
        const struct machine *machine = speculation->runners[i].machine;
        take_earlier(&first->unwritten, &machine->unwritten, speculation->head);
        take_earlier(&first->underaligned, &machine->underaligned, speculation->head);
        if (first->grid->residents && machine != first) /* which are all alive at once */
            first->working_bytes += machine->working_bytes;
    }
    first->output = NEW(first->arena, struct builder);
    first->output->arena = first->arena;
    for (const struct printed *at = &speculation->printed; at; at = at->next)
        builder_append(first->output,
                       (struct text){at->output->data + at->start, at->end - at->start});
    first->instructions = speculation->instructions;
    first->chunk_index = speculation->head - 1;
}

enum outcome speculation_run(struct machine *first, uint32_t threads) {
    struct job *job = first->job;
    struct grid *grid = first->grid;
    struct speculation *speculation = speculation_new(first, threads);
    struct arena *pool = arena_child(first->arena);
    for (uint32_t i = 0; i < threads; i++)
        runner_init(speculation, i, i == 0 ? first : machine_new(first->arena, grid, job));
    start_wave(speculation, grid_has_checkpoints(grid) && !speculation->merges_in_order);
    parallel_for(pool, threads, threads, run_thread, speculation);
    first->job = job;
    gather(speculation, first);

    enum outcome verdict = speculation->verdict;
    if (grid->residents && first->working_bytes > LIMIT_WORKING_BYTES)
        verdict = OUTCOME_CONFLICT;
    if (verdict == OUTCOME_CONFLICT && speculation->has_opened_gate) {
        grid->keeps_turns = true;
        return OUTCOME_RETRY;
    }
    /* After a fault the host can still read memory that it shares, and must not find there what
     * later blocks wrote ahead of their turn. */
    if (verdict == OUTCOME_FAULT && grid->memory->settings->is_shared_with_host)
        return OUTCOME_CONFLICT;
    if (verdict == OUTCOME_FAULT) {
        const struct runner *faulted = chunk_at(speculation, speculation->head)->runner;
        job_adopt(job, &faulted->report, faulted->job.status);
    }
    return verdict;
}
