#include "base/parallel.h"

#include "base/limits.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

/* Below this much text for each thread, starting one costs more than it saves. */
#define BYTES_PER_THREAD ((size_t)256 << 10)
/* Items are claimed in runs, so that threads do not fight over the counter for tiny ones. */
#define RUNS_PER_THREAD 256

struct pool {
    void (*work)(struct worker *worker, uint32_t index);
    uint32_t count, run;
    atomic_uint_fast64_t next;
    atomic_bool out_of_memory;
};

struct worker_thread {
    struct worker worker;
    struct pool *pool;
    pthread_t id;
};

uint32_t parallel_threads(const struct job *job, size_t bytes) {
    const size_t useful = bytes / BYTES_PER_THREAD;
    uint64_t threads = job->threads;
    cpu_set_t cores;
    if (threads == 0 && useful > 1 && sched_getaffinity(0, sizeof cores, &cores) == 0)
        threads = (uint64_t)CPU_COUNT(&cores);
    threads = threads < useful ? threads : useful;
    return threads < 1 ? 1 : threads > LIMIT_THREADS ? LIMIT_THREADS : (uint32_t)threads;
}

static void drain(void *context) {
    struct worker_thread *thread = context;
    struct pool *pool = thread->pool;
    for (;;) {
        const uint64_t first = atomic_fetch_add(&pool->next, pool->run);
        if (first >= pool->count || atomic_load(&pool->out_of_memory))
            return;
        for (uint64_t index = first; index < first + pool->run && index < pool->count; index++)
            pool->work(&thread->worker, (uint32_t)index);
    }
}

static void *run_thread(void *context) {
    struct worker_thread *thread = context;
    if (!arena_try(thread->worker.arena, drain, thread))
        atomic_store(&thread->pool->out_of_memory, true);
    return NULL;
}

void parallel_for(struct arena *arena, uint32_t threads, uint32_t count,
                  void (*work)(struct worker *worker, uint32_t index), void *shared) {
    threads = threads < count ? threads : count;
    if (threads == 0)
        return;
    struct pool pool = {.work = work, .count = count, .run = count / threads / RUNS_PER_THREAD + 1};
    struct worker_thread *team = NEW_ARRAY(arena, struct worker_thread, threads);
    for (uint32_t i = 0; i < threads; i++) {
        struct arena *own = arena_child(arena);
        team[i] =
            (struct worker_thread){.worker = {own, arena_child(own), shared, NULL}, .pool = &pool};
    }
    /* If a thread cannot start, the others do its share. */
    uint32_t started = 1;
    while (started < threads &&
           pthread_create(&team[started].id, NULL, run_thread, &team[started]) == 0)
        started++;
    run_thread(&team[0]);
    for (uint32_t i = 1; i < started; i++)
        pthread_join(team[i].id, NULL);
    for (uint32_t i = 0; i < threads; i++)
        arena_free(team[i].worker.scratch);
    if (atomic_load(&pool.out_of_memory))
        arena_fail(arena);
}
