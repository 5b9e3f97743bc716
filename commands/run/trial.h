/* One launch of one program, and what came of it. */
#ifndef COMMANDS_RUN_TRIAL_H
#define COMMANDS_RUN_TRIAL_H

#include "commands/run/program.h"

struct trial {
    struct program program;
    struct launch launch;
    uint8_t *parameters;
    struct observation observation;
    char **results;        /* for each input that is read back, its bytes after the launch */
    struct builder output; /* what the kernel printed */
    double microseconds;   /* under --time */
};

/* Checks all that needs no device. The program and the launch's geometry are set. `peer` is the
 * trial that this one is compared with, or NULL. */
bool trial_prepare(struct job *job, const struct plan *plan, const struct trial *peer,
                   struct trial *trial);
/* Puts the addresses of the plan's buffers into the parameters and the code. */
bool trial_build(struct job *job, const struct plan *plan, struct trial *trial);
/* Whether the kernel may leave something outside its buffers: in a variable, or by printing. */
bool trial_has_side_effects(const struct trial *trial);
/* Asks the launch for those, and for the instructions that it reaches. After trial_build. */
void trial_observe(struct arena *arena, struct trial *trial, bool side_effects, bool coverage);
bool trial_launch(struct job *job, const struct plan *plan, struct device *device,
                  struct trial *trial);
/* That of its file. */
const char *trial_name(const struct trial *trial);

#endif
