/* The diagnostics that a caller of the library holds, and how they are shown. */
#ifndef BASE_REPORT_H
#define BASE_REPORT_H

#include "base/source.h"
#include "ptxfix.h"

/* The code of the remarks that are rows of a table, and are shown bare. */
#define SUMMARY_CODE "summary"

struct report_entry {
    ptxfix_diagnostic diagnostic;
    const char *excerpt, *caret; /* the two lines below the message; NULL if it has no line */
};

struct ptxfix_report {
    struct arena *arena;
    VECTOR(struct report_entry *) entries;
    bool out_of_memory; /* stands for a last entry, which there was no room to make */
};

/* Copies the strings. `span` lies in `line`, or starts at its end. */
struct report_entry *report_add(ptxfix_report *report, const ptxfix_diagnostic *diagnostic,
                                const struct source *source, struct span line, struct span span);
void report_copy(ptxfix_report *report, const struct report_entry *entry);
/* NULL past the last. */
const struct report_entry *report_entry(const ptxfix_report *report, size_t index);
void report_format(const ptxfix_report *report, ptxfix_style style, struct builder *out);

#endif
