/* Validates the instructions that a pass wrote or changed, and no others. */
#ifndef PASSES_WRITTEN_H
#define PASSES_WRITTEN_H

#include "base/job.h"
#include "ir/edit.h"

/* Parses the edited text into whole bodies, and reports each instruction that the edits made
 * illegal. NULL if the text does not parse. */
const struct module *parse_written(struct job *job, struct arena *arena, struct editor *editor);
/* The same reports. It parses only the text around the edits, unless that shows a fault. */
void validate_written(struct job *job, struct editor *editor);
/* Follows the syntax errors in a pass's text. */
void note_unparsed_text(struct job *job, const char *pass);

#endif
