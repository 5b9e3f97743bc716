/* What --dynamic does, for other passes. */
#ifndef PASSES_MEMORY_DYNAMIC_H
#define PASSES_MEMORY_DYNAMIC_H

#include "base/job.h"
#include "ir/edit.h"

struct dynamic_move {
    const char *array; /* that holds the variables now; NULL if none moved */
    uint64_t bytes;    /* the most that any launch needs beyond what it had */
};

/* Whether a static shared variable should move. `owner` is NULL for one of the module. */
typedef bool dynamic_chooser(void *context, const struct function *owner,
                             const struct symbol *variable);

/* Unlike --dynamic, this does not report or record how much more each launch needs. */
struct dynamic_move dynamic_move_variables(struct job *job, const struct module *module,
                                           struct editor *editor, dynamic_chooser *chooses,
                                           void *context);

#endif
