/* What must match somewhere: a rule, a name or a glob. A file may hold many modules, so the passes
 * only count, and match_counts_report reports those without a match once they have seen every
 * module. */
#ifndef PASSES_MATCH_COUNTS_H
#define PASSES_MATCH_COUNTS_H

#include "passes/pipeline.h"

struct match_count {
    const char *key;
    uint64_t count;
    /* The error if it stays 0. None of these may point into a module, which can be gone by then. */
    struct place place;
    const char *code, *message;
    const char *note; /* or NULL */
    uint32_t note_score;
};

/* Counts for the counter of that key. Returns it if it may still end in an error, for the caller to
 * describe that; otherwise NULL. */
struct match_count *match_count_add(struct job *job, const char *key, uint64_t count);
/* Makes this line the note, unless another module had a better one. */
void match_count_offer_place(struct job *job, struct match_count *counter, uint32_t score,
                             struct place place, const char *remark);
/* For listing the counters. NULL past the last. */
const struct match_count *match_count_at(struct job *job, uint32_t index);
/* Reports each counter that is 0, and holds the rules' matches against --count. */
void match_counts_report(struct job *job);

/* A binary's modules have a job each. This copies what one has counted, to outlast it. */
const struct match_counts *match_counts_save(struct job *job, struct arena *arena);
/* Adds such a copy to the job's own. */
void match_counts_merge(struct job *job, const struct match_counts *saved);

#endif
