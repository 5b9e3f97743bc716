/* The passes that a job's options ask for, in their fixed order. */
#ifndef PASSES_PIPELINE_H
#define PASSES_PIPELINE_H

#include "base/job.h"
#include "ir/edit.h"

/* The last pass's editor, ready for the emitter; NULL after an error. */
struct editor *pipeline_edit(struct job *job, const struct module *module);
/* The rewritten module, with whole bodies, in the job's arena. */
const struct module *pipeline_module(struct job *job, const struct module *module);
/* The same, but its bodies may be outlines. It is `module` itself if nothing changed. */
const struct module *pipeline_outline(struct job *job, const struct module *module);

#endif
