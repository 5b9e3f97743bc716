#include "device/cuda/deadline.h"

#include "support/clock.h"

#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Longer waits are as good as endless, and would overflow time_t. */
#define LONGEST_WAIT_SECONDS 1e9

struct errand {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool is_done, is_abandoned;
    void (*work)(void *state);
    max_align_t state[];
};

static struct errand *errand_new(void (*work)(void *state), const void *state, size_t size) {
    struct errand *errand = calloc(1, sizeof *errand + size);
    if (!errand)
        return NULL;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&errand->ended, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&errand->lock, NULL);
    errand->work = work;
    memcpy(errand->state, state, size);
    return errand;
}

static void errand_free(struct errand *errand) {
    pthread_cond_destroy(&errand->ended);
    pthread_mutex_destroy(&errand->lock);
    free(errand);
}

static void *errand_run(void *argument) {
    struct errand *errand = argument;
    errand->work(errand->state);
    pthread_mutex_lock(&errand->lock);
    errand->is_done = true;
    const bool is_abandoned = errand->is_abandoned;
    pthread_cond_signal(&errand->ended);
    pthread_mutex_unlock(&errand->lock);
    if (is_abandoned)
        errand_free(errand);
    return NULL;
}

/* If this gives false, the errand belongs to its thread. */
static bool errand_await(struct errand *errand, double seconds) {
    const double end = clock_seconds() + fmin(seconds, LONGEST_WAIT_SECONDS);
    const struct timespec until = {(time_t)end, (long)(1e9 * (end - floor(end)))};
    pthread_mutex_lock(&errand->lock);
    while (!errand->is_done && pthread_cond_timedwait(&errand->ended, &errand->lock, &until) == 0)
        continue;
    const bool is_done = errand->is_done;
    errand->is_abandoned = !is_done;
    pthread_mutex_unlock(&errand->lock);
    return is_done;
}

enum deadline_outcome deadline_call(void (*work)(void *state), void *state, size_t size,
                                    double seconds) {
    struct errand *errand = errand_new(work, state, size);
    if (!errand)
        return DEADLINE_NO_THREAD;
    pthread_t thread;
    if (pthread_create(&thread, NULL, errand_run, errand) != 0) {
        errand_free(errand);
        return DEADLINE_NO_THREAD;
    }
    if (!errand_await(errand, seconds)) {
        pthread_detach(thread);
        return DEADLINE_MISSED;
    }
    pthread_join(thread, NULL);
    memcpy(state, errand->state, size);
    errand_free(errand);
    return DEADLINE_MET;
}
