/* Gives symbols new names: what --rename and --fix-names have in common. */
#ifndef PASSES_NAMES_RENAMING_H
#define PASSES_NAMES_RENAMING_H

#include "analysis/names.h"
#include "base/job.h"
#include "ir/edit.h"

/* Edits every declaration and every use. */
void renaming_apply(struct job *job, const struct renaming *renaming, const struct module *module,
                    struct editor *editor);

#endif
