/* A line on the terminal that counts through long work, and is erased at the end. */
#include "cli.h"

#include <time.h>
#include <unistd.h>

enum { QUIET_MILLISECONDS = 300, REFRESH_MILLISECONDS = 100 };

static void show(void *context, const char *activity, uint32_t done, uint32_t total) {
    struct progress_line *line = context;
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    const int64_t now = (int64_t)clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
    if (line->due == 0)
        line->due = now + QUIET_MILLISECONDS;
    if (done == total) {
        fputs(line->is_shown ? "\r\033[K" : "", stderr);
        line->is_shown = false;
    } else if (now >= line->due || (done == 0 && line->was_shown)) {
        fprintf(stderr, "\rptxfix: %s, %u of %u\033[K", activity, done, total);
        *line = (struct progress_line){now + REFRESH_MILLISECONDS, true, true};
    }
}

void show_progress(struct invocation *invocation) {
    if (isatty(STDERR_FILENO))
        ptxfix_options_set_progress(invocation->options, show, &invocation->progress);
}
