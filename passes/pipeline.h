/* The passes that a job's options ask for, in their fixed order. */
#ifndef PASSES_PIPELINE_H
#define PASSES_PIPELINE_H

#include "base/job.h"
#include "ir/edit.h"
#include "parser/sieve.h"

/* For the parse of a module that only pipeline_edit will see. A pass that finds its module
 * abridged for another parses it again. */
struct sieve pipeline_sieve(struct job *job);
/* The last pass's editor, ready for the emitter; NULL after an error. */
struct editor *pipeline_edit(struct job *job, const struct module *module);
/* The rewritten module, parsed, in the job's arena; `module` itself if nothing changed. */
const struct module *pipeline_module(struct job *job, const struct module *module);
/* The same, for the sieve's reader alone. */
const struct module *pipeline_abridged(struct job *job, const struct module *module,
                                       struct sieve sieve);

#endif
