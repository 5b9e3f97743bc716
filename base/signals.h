/* Delays signals that would end the process, such as Ctrl-C, while a temporary file exists. */
#ifndef BASE_SIGNALS_H
#define BASE_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

struct held_signals {
    sigset_t held, earlier_mask;
};

/* For this thread. A signal that the host program handles is not delayed. */
struct held_signals signals_hold(void);
bool signals_arrived(const struct held_signals *signals);
/* One that arrived meanwhile takes effect now. */
void signals_release(const struct held_signals *signals);

#endif
