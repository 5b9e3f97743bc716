/* What must match somewhere: a rule, a name or a glob. A file may hold many modules, so the passes
 * only count, and tallies_judge has the verdict once they have seen every module. */
#ifndef PASSES_MATCH_COUNTS_H
#define PASSES_MATCH_COUNTS_H

#include "base/job.h"

struct tally {
    const char *key;
    uint64_t count;
    /* The error if it stays 0. None of these may point into a module, which can be gone by then. */
    struct place place;
    const char *code, *message;
    const char *note; /* or NULL */
    uint32_t note_score;
};

/* Counts for the tally of that key. Returns it if it may still end in an error, for the caller to
 * describe that; otherwise NULL. */
struct tally *tally_add(struct job *job, const char *key, uint64_t count);
/* Makes this line the note, unless another module had a better one. */
void tally_offer_place(struct job *job, struct tally *tally, uint32_t score, struct place place,
                       const char *remark);
/* Reports each tally that is 0, and holds the rules' matches against --count. */
void tallies_judge(struct job *job);

/* A binary's modules have a job each. This copies what one has counted, to outlast it. */
const struct tallies *tallies_save(const struct job *job, struct arena *arena);
/* Adds such a copy to the job's own. */
void tallies_merge(struct job *job, const struct tallies *saved);

#endif
