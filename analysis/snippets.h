/* Inline assembly without braces declares its registers and labels again wherever it is pasted.
 * This finds which copy each use belongs to. */
#ifndef ANALYSIS_SNIPPETS_H
#define ANALYSIS_SNIPPETS_H

#include "ir/module.h"

/* By operand of a whole body: the local symbol that it is meant to name, or NO_INDEX. Returns NULL
 * if some repeated declaration does not look like a pasted copy. */
const uint32_t *snippets_separate(struct arena *arena, const struct body *body);

#endif
