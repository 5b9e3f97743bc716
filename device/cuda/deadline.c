#include "device/cuda/deadline.h"

#include "base/clock.h"

#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Longer waits are as good as endless, and would overflow time_t. */
#define LONGEST_WAIT_SECONDS 1e9

struct timed_call {
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool is_done, is_abandoned;
    void (*work)(void *state);
    max_align_t state[];
};

static struct timed_call *timed_call_new(void (*work)(void *state), const void *state,
                                         size_t size) {
    struct timed_call *call = calloc(1, sizeof *call + size);
    if (!call)
        return NULL;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&call->ended, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&call->lock, NULL);
    call->work = work;
    memcpy(call->state, state, size);
    return call;
}

static void timed_call_free(struct timed_call *call) {
    pthread_cond_destroy(&call->ended);
    pthread_mutex_destroy(&call->lock);
    free(call);
}

static void *timed_call_run(void *argument) {
    struct timed_call *call = argument;
    call->work(call->state);
    pthread_mutex_lock(&call->lock);
    call->is_done = true;
    const bool is_abandoned = call->is_abandoned;
    pthread_cond_signal(&call->ended);
    pthread_mutex_unlock(&call->lock);
    if (is_abandoned)
        timed_call_free(call);
    return NULL;
}

/* False on a timeout, after which the thread frees `call` and the caller must not touch it. */
static bool timed_call_await(struct timed_call *call, double seconds) {
    const double end = clock_seconds() + fmin(seconds, LONGEST_WAIT_SECONDS);
    const struct timespec until = {(time_t)end, (long)(1e9 * (end - floor(end)))};
    pthread_mutex_lock(&call->lock);
    while (!call->is_done && pthread_cond_timedwait(&call->ended, &call->lock, &until) == 0)
        continue;
    const bool is_done = call->is_done;
    call->is_abandoned = !is_done;
    pthread_mutex_unlock(&call->lock);
    return is_done;
}

enum deadline_outcome deadline_call(void (*work)(void *state), void *state, size_t size,
                                    double seconds) {
    struct timed_call *call = timed_call_new(work, state, size);
    if (!call)
        return DEADLINE_NO_THREAD;
    pthread_t thread;
    if (pthread_create(&thread, NULL, timed_call_run, call) != 0) {
        timed_call_free(call);
        return DEADLINE_NO_THREAD;
    }
    if (!timed_call_await(call, seconds)) {
        pthread_detach(thread);
        return DEADLINE_MISSED;
    }
    pthread_join(thread, NULL);
    memcpy(state, call->state, size);
    timed_call_free(call);
    return DEADLINE_MET;
}
