/* Unified diffs that `patch` applies. */
#ifndef SUPPORT_DIFF_H
#define SUPPORT_DIFF_H

#include "support/text.h"

/* Empty if the texts are equal. */
struct text diff_texts(struct arena *arena, const char *name, struct text before,
                       struct text after);

#endif
