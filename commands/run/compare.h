/* Compares the values that a launch leaves with the expected ones. */
#ifndef COMMANDS_RUN_COMPARE_H
#define COMMANDS_RUN_COMPARE_H

#include "base/job.h"
#include "isa/element.h"

struct comparison {
    const char *label;
    enum type type;
    size_t count;
    const char *before, *found, *wanted;
    const char *other;                 /* the file that gave `wanted`, or NULL for --expect */
    const struct tolerance *tolerance; /* or NULL */
};

/* How much a match proves, from least to most. A buffer that the kernel left alone proves nothing.
 */
enum evidence { EVIDENCE_UNCHANGED, EVIDENCE_BLANK /* only zeros or NaNs */, EVIDENCE_SOME };

/* Reports a match that proves nothing. That fails the run, unless the user has
 * given --allow-vacuous. */
void compare_report_vacuous(struct job *job, struct place place, const char *code,
                            const char *format, ...) PRINTF_LIKE(4, 5);
/* False after reporting a mismatch. */
bool compare_values(struct job *job, const struct comparison *comparison);
enum evidence compare_evidence(const struct comparison *comparison);
/* A line on the largest error and its place; NULL unless the values are floats. */
const char *compare_largest_error(struct arena *arena, const struct comparison *comparison);
/* The same for what two kernels printed. Threads print in any order, so that is ignored. */
bool compare_output(struct job *job, struct text found, struct text wanted, const char *other);

#endif
