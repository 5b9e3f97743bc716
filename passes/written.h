/* Validates the instructions that a pass wrote or changed, and no others. */
#ifndef PASSES_WRITTEN_H
#define PASSES_WRITTEN_H

#include "base/job.h"
#include "ir/module.h"

/* `after` is the parse of the edits that the pass called `name` made to `before`. */
void validate_written(struct job *job, const char *name, const struct module *before,
                      const struct module *after);

#endif
