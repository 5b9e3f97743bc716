/* The results of a run: what it prints, saves and compares after the launches. */
#ifndef COMMANDS_RUN_RESULTS_H
#define COMMANDS_RUN_RESULTS_H

#include "commands/run/trial.h"

struct run {
    struct job *job;
    struct builder *output;
    struct plan plan;
    struct trial trials[2]; /* the file itself, then that of --against */
    uint32_t trial_count;
    struct device *device;
};

/* Prints a line of the results, or makes it a remark if --save writes to standard output. */
void run_say(struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);
/* False if the input belongs to a --bind whose symbol only the other file has. */
bool run_trial_has(const struct run *run, uint32_t trial, const struct input *input);
void results_report(struct run *run);

#endif
