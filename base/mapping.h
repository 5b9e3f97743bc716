/* Files too large to copy into memory. A page is read when it is first touched, and touching one
 * that the file has lost meanwhile abandons the thread's work: see arena_abandon_work. */
#ifndef BASE_MAPPING_H
#define BASE_MAPPING_H

#include "base/text.h"

/* Touching one page may bring in this much around it. */
#define MAPPING_WINDOW_BYTES (UINT32_C(512) << 10)

/* NUL-terminated, for as long as `arena` lasts. False unless it is a file of 1 MiB or more. */
bool mapping_open(struct arena *arena, int descriptor, struct text *mapping);
/* Whether the file was truncated or written to since. False for text that is not mapped. */
bool mapping_has_changed(struct text mapping);
/* Brings in the pages of `part` at once. A write from pages that are not there takes half as long
 * again. */
void mapping_fetch(struct text mapping, struct text part);
/* Drops the pages around `part` from memory; they can still be read. Does nothing if `part` lies
 * outside the mapping, which may be empty. */
void mapping_release(struct text mapping, struct text part);

#endif
