/* C++ and Rust names as their authors wrote them. */
#ifndef BASE_DEMANGLE_H
#define BASE_DEMANGLE_H

#include "base/job.h"

/* NUL-terminated. Empty if the name is not mangled, or is past the limits of base/limits.h. */
struct text demangle(struct arena *arena, struct text name);
/* Adds a note with that text, unless it is empty. */
void demangle_note(struct job *job, struct text name);

#endif
