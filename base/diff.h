/* Unified diffs that `patch` applies. */
#ifndef BASE_DIFF_H
#define BASE_DIFF_H

#include "base/text.h"

/* Empty if the texts are equal. */
struct text diff_texts(struct arena *arena, const char *name, struct text before,
                       struct text after);
/* For each line of either text, whether the same comparison pairs it with one of the other. */
void diff_pair_lines(struct arena *arena, struct text before, struct text after,
                     const bool **paired_before, const bool **paired_after);

#endif
