/* One launch of one program, on buffers of its own. */
#ifndef API_RUN_TRIAL_H
#define API_RUN_TRIAL_H

#include "api/run/program.h"

struct trial {
    struct program program;
    struct launch launch;
    uint8_t *parameters;
    uint64_t *addresses; /* of each input that is a buffer, once it is allocated; otherwise 0 */
    double microseconds; /* under --time */
};

/* Checks all that needs no device. The program and the launch's geometry are set. `peer` is the
 * trial that this one is compared with, or NULL. */
bool trial_prepare(struct job *job, const struct plan *plan, const struct trial *peer,
                   struct trial *trial);
/* `contents` has an entry for each input. What the kernel prints goes to `output`. */
bool trial_launch(struct job *job, const struct plan *plan, const struct text *contents,
                  struct device *device, struct trial *trial, struct builder *output);

#endif
