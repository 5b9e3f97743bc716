#include "base/batch.h"

#include "base/parallel.h"
#include "base/report.h"
#include "base/signals.h"

#include <pthread.h>
#include <stdatomic.h>

struct batch_task {
    struct batch_run *run;
    struct arena *results;
    uint32_t index;
    ptxfix_status status;
    ptxfix_report report; /* in `results` */
};

struct batch_run {
    const struct job *parent;
    struct batch batch;
    struct batch_task *tasks;
    struct job_settings settings;
    struct held_signals signals;
    atomic_uint first_failure;
    pthread_mutex_t lock; /* of `done`, and of the calls that show it */
    uint32_t done;
};

static void free_arena(void *arena) {
    arena_free(arena);
}

static void release_signals(void *signals) {
    signals_release(signals);
}

static void run_job(struct job *job, void *context) {
    const struct batch_task *task = context;
    const struct batch_run *run = task->run;
    job->signals = run->batch.uses_temporary_files ? &run->signals : NULL;
    run->batch.work(job, task->results, run->batch.context, task->index);
}

static void show_progress(struct batch_run *run, uint32_t done) {
    const struct progress_display *progress = &run->parent->progress;
    if (progress->show)
        progress->show(progress->context, run->batch.activity, done, run->batch.count);
}

static void run_task(struct worker *worker, uint32_t index) {
    struct batch_run *run = worker->shared;
    if ((run->batch.stops_at_error && index > atomic_load(&run->first_failure)) ||
        (run->batch.uses_temporary_files && signals_arrived(&run->signals)))
        return;
    /* A root, so that a failure in it ends the running job, and frees that job's memory. */
    if (!worker->state) {
        worker->state = arena_new();
        if (!worker->state)
            arena_fail(worker->arena);
        arena_defer(worker->arena, free_arena, worker->state);
    }
    struct batch_task *task = &run->tasks[index];
    *task = (struct batch_task){run, worker->state, index, PTXFIX_OK, {.arena = worker->state}};
    task->status = job_run(run->settings, &task->report, run_job, task);
    pthread_mutex_lock(&run->lock);
    if (task->status != PTXFIX_OK && index < atomic_load(&run->first_failure))
        atomic_store(&run->first_failure, index);
    if (++run->done < run->batch.count)
        show_progress(run, run->done);
    pthread_mutex_unlock(&run->lock);
}

bool batch_run(struct job *parent, struct batch batch) {
    if (batch.count == 0 || job_failed(parent))
        return !job_failed(parent);
    const uint32_t threads = parallel_threads(parent, SIZE_MAX);
    struct batch_run *run = NEW(parent->arena, struct batch_run);
    *run = (struct batch_run){
        .parent = parent,
        .batch = batch,
        .tasks = NEW_ARRAY(parent->arena, struct batch_task, batch.count),
        .settings = {.options = parent->options,
                     .threads = threads > batch.count ? threads / batch.count : 1,
                     .warnings_fail = parent->warnings_fail},
        .first_failure = NO_INDEX,
        .lock = PTHREAD_MUTEX_INITIALIZER};
    struct arena *guard = arena_child(parent->arena);
    if (batch.uses_temporary_files) {
        run->signals = signals_hold();
        arena_defer(guard, release_signals, &run->signals);
    }
    show_progress(run, 0);
    parallel_for(parent->arena, threads, batch.count, run_task, run);
    show_progress(run, batch.count);
    arena_free(guard);
    for (uint32_t i = 0; i < batch.count && !(batch.stops_at_error && job_failed(parent)); i++)
        job_adopt(parent, &run->tasks[i].report, run->tasks[i].status);
    return !job_failed(parent);
}
