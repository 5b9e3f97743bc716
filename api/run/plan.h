/* The options of `run` that concern data, checked and with their files read. */
#ifndef API_RUN_PLAN_H
#define API_RUN_PLAN_H

#include "api/options/options.h"
#include "api/run/argument.h"

/* One --print, --save or --expect. */
struct request {
    enum option_id option;
    uint32_t input;
    const char *path;     /* of --save */
    struct text expected; /* the buffer's first bytes */
};

struct plan {
    struct argument *inputs; /* each --arg, then each --bind */
    uint32_t input_count, argument_count;
    const struct option *bindings; /* of the inputs from `argument_count` on */
    VECTOR(struct request) requests;
};

bool plan_read(struct job *job, struct plan *plan);
/* What an input that is a buffer holds before the launch: the same on every call and machine. */
struct text plan_contents(struct arena *arena, const struct plan *plan, uint32_t input);

#endif
