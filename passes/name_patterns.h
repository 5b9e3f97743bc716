/* Names and globs, as options give them. */
#ifndef PASSES_NAME_PATTERNS_H
#define PASSES_NAME_PATTERNS_H

#include "base/job.h"
#include "base/table.h"

bool name_is_glob(const char *wanted);
/* `wanted` is a name or a glob. */
bool name_matches(struct arena *arena, const char *wanted, struct text name);
/* Whether `wanted` is the demangled name, with or without its template arguments and parameters, or
 * a glob of it: "ops::copy", "ops::copy<float>" or "ops::copy<float>(float*)". */
bool name_matches_demangled(struct arena *arena, const char *wanted, struct text name);
/* Quoted, and followed by its demangled form if it has one. */
const char *name_for_message(struct arena *arena, struct text name);
/* The name that comes nearest, of those that are not in `skipped`. */
struct nearest name_nearest(const char *wanted, text_vector names, const struct table *skipped);
/* Adds the few names that come nearest as notes. A mangled name is near the plain one in it. */
void report_nearest_names(struct job *job, const char *wanted, text_vector names);

#endif
