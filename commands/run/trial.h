/* One launch of one program, and what came of it. */
#ifndef COMMANDS_RUN_TRIAL_H
#define COMMANDS_RUN_TRIAL_H

#include "commands/run/program.h"

/* A .global variable of the module. The rest stays 0 if the device has left it out as unused. */
struct watched_variable {
    const struct symbol *symbol;
    uint64_t address;
    struct text before, after;
};

struct trial {
    struct program program;
    struct device_image image; /* the program after the passes and the bindings */
    struct launch launch;
    uint8_t *parameters;
    VECTOR(struct watched_variable) variables;
    char **results;        /* for each input that is read back, its bytes after the launch */
    struct builder output; /* what the kernel printed */
    double microseconds;   /* under --time */
};

/* Runs the checks that need no device. The caller has set the program and the launch's geometry.
 * `peer` is the trial that this one is compared with, or NULL. */
bool trial_prepare(struct job *job, const struct plan *plan, const struct trial *peer,
                   struct trial *trial);
/* Puts the addresses of the plan's buffers into the parameters and the code. */
bool trial_build(struct job *job, const struct plan *plan, struct trial *trial);
/* Whether the kernel may leave something outside its buffers: in a variable, or by printing. */
bool trial_has_side_effects(const struct trial *trial);
/* Makes the launch record its side effects, or the instructions that it reaches. Call this after
 * trial_build. */
void trial_observe(struct arena *arena, struct trial *trial, bool side_effects, bool coverage);
bool trial_launch(struct job *job, const struct plan *plan, struct device *device,
                  struct trial *trial);
/* The name of the trial's file. */
const char *trial_name(const struct trial *trial);

#endif
