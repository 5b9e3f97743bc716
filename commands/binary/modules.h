/* Running a command over each PTX module of a binary, on all cores. */
#ifndef COMMANDS_BINARY_MODULES_H
#define COMMANDS_BINARY_MODULES_H

#include "binary/binary.h"
#include "ir/module.h"

/* One module, parsed. It and `job` last only for the call. */
struct visit {
    struct job *job;
    struct arena *results; /* for what has to last longer */
    const struct module *module;
    uint32_t index; /* among the modules that are visited */
    void *context;
};

struct visitor {
    const char *activity;
    /* Returns its part of the output, if there is any. */
    struct text (*visit)(const struct visit *visit);
    void *context;
    bool stops_at_error;
};

/* The output of each module, in order. Reports a binary that has none. What the passes have
 * counted is left for match_counts_report. */
text_vector modules_visit(struct job *job, const struct binary *binary, struct visitor visitor);
/* The same for some of them, given by their indices in binary->items. */
text_vector modules_visit_some(struct job *job, const struct binary *binary, const uint32_t *items,
                               uint32_t count, struct visitor visitor);
/* The item, which is PTX, in the job's arena. NULL after an error. */
const struct module *module_parse(struct job *job, const struct binary *binary,
                                  const struct item *item);

/* Whether the binary has PTX. If not, an error or a warning says what it does hold. */
bool binary_has_ptx(struct job *job, const struct binary *binary, ptxfix_severity severity);
/* "sm_80 sm_90", or NULL if it has no entry. */
const char *binary_architectures(struct arena *arena, const struct binary *binary);
/* "3 fatbins with 2 PTX modules and 6 cubins". */
const char *binary_inventory(struct arena *arena, const struct binary *binary);

#endif
