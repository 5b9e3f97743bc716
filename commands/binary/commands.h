/* The commands, for a binary. */
#ifndef COMMANDS_BINARY_COMMANDS_H
#define COMMANDS_BINARY_COMMANDS_H

#include "binary/package.h"
#include "ir/module.h"

void binary_describe(struct job *job, const struct binary *binary, struct builder *out);
/* The faults of each module, or with --target what the driver will use of each fatbin. */
void binary_check(struct job *job, const struct binary *binary);
void binary_extract(struct job *job, const struct binary *binary, const char *folder);
/* The new file, or under "diff" the changes to its PTX. */
text_vector binary_rewrite(struct job *job, const struct binary *binary);

/* What the functions for `check`, `info` and `grep` hand a folder or a wheel to (survey.c). */
void package_check(struct job *job, const struct package *package);
void package_describe(struct job *job, const struct package *package, struct builder *out);
size_t package_grep(struct job *job, const struct package *package, struct builder *out);

/* One of the two is NULL. */
struct diff_operand {
    const struct binary *binary;
    const struct module *text;
};

/* As grep_module and diff_modules. */
size_t binary_grep(struct job *job, const struct binary *binary, struct builder *out);
size_t binary_diff(struct job *job, struct diff_operand before, struct diff_operand after,
                   struct builder *out);

/* ---- What they share (modules.c) ---- */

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

/* Visits the modules with these indices in binary->items, on all cores, and returns their outputs
 * in order. What the passes have counted is left for match_counts_report. */
text_vector modules_visit(struct job *job, const struct binary *binary, index_vector items,
                          struct visitor visitor);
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
