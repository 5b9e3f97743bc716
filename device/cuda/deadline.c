#include "device/cuda/deadline.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Longer waits are as good as endless, and would overflow time_t. */
#define LONGEST_WAIT_SECONDS 1e9

struct timed_call {
    /* Set when the work ends, and when the caller gives up. If the thread finds it set already, the
     * caller has gone, and the thread frees the call. */
    atomic_bool is_over;
    void (*work)(void *state);
    max_align_t state[];
};

static void *timed_call_run(void *argument) {
    struct timed_call *call = argument;
    call->work(call->state);
    if (atomic_exchange(&call->is_over, true))
        free(call);
    return NULL;
}

static bool ends_within(pthread_t thread, double seconds) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const double wait = fmin(seconds, LONGEST_WAIT_SECONDS) + 1e-9 * (double)now.tv_nsec;
    const struct timespec until = {now.tv_sec + (time_t)wait, (long)(1e9 * (wait - floor(wait)))};
    return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

enum deadline_outcome deadline_call(void (*work)(void *state), void *state, size_t size,
                                    double seconds) {
    struct timed_call *call = calloc(1, sizeof *call + size);
    if (!call)
        return DEADLINE_NO_THREAD;
    call->work = work;
    memcpy(call->state, state, size);
    pthread_t thread;
    if (pthread_create(&thread, NULL, timed_call_run, call) != 0) {
        free(call);
        return DEADLINE_NO_THREAD;
    }
    if (!ends_within(thread, seconds)) {
        if (!atomic_exchange(&call->is_over, true)) {
            pthread_detach(thread);
            return DEADLINE_MISSED;
        }
        pthread_join(thread, NULL);
    }
    memcpy(state, call->state, size);
    free(call);
    return DEADLINE_MET;
}
