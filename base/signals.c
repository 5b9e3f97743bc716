#include "base/signals.h"

#include "base/arena.h"

struct held_signals signals_hold(void) {
    static const int ending[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct held_signals signals;
    sigemptyset(&signals.held);
    pthread_sigmask(SIG_BLOCK, NULL, &signals.earlier_mask);
    for (size_t i = 0; i < COUNT_OF(ending); i++) {
        struct sigaction action;
        if (sigaction(ending[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL &&
            !sigismember(&signals.earlier_mask, ending[i]))
            sigaddset(&signals.held, ending[i]);
    }
    pthread_sigmask(SIG_BLOCK, &signals.held, NULL);
    return signals;
}

bool signals_arrived(const struct held_signals *signals) {
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &signals->held);
    return !sigisemptyset(&pending);
}

void signals_release(const struct held_signals *signals) {
    pthread_sigmask(SIG_SETMASK, &signals->earlier_mask, NULL);
}
