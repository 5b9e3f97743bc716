/* ISA versions, the CUDA releases that brought them, and targets. A version or a release is
 * 100 * major + minor. */
#ifndef ISA_VERSIONS_H
#define ISA_VERSIONS_H

#include "base/text.h"

/* The two arguments of "%u.%u". */
#define VERSION_ARGS(version) (unsigned)((version) / 100), (unsigned)((version) % 100)

uint32_t version_newest(void);
/* True also of any that is newer than the table. */
bool version_exists(uint32_t version);
/* No release came with 1.5 or 5.1, but ptxas takes them for a neighbour. Any other is itself. */
uint32_t version_meant(uint32_t version);
/* The nearest that exists at or below `version`, or the first of all. */
uint32_t version_at_most(uint32_t version);
/* The first CUDA release that accepts a version; 0 if it is newer than the table. */
uint32_t version_release(uint32_t version);

uint32_t release_newest(void);
/* The newest version that a CUDA release accepts; 0 if the table has no such release. */
uint32_t release_version(uint32_t release);

struct target {
    uint32_t sm;
    char suffix;      /* 'a', 'f' or 0 */
    uint32_t version; /* the first that has it; 0 if it is not in the table */
    uint32_t family;  /* the first GPU of those whose `f` features it has; 0 without a suffix */
};

/* What an instruction or a directive asks of the header. All zero asks nothing. A set of targets
 * has a bit for each in the table. */
struct requirement {
    uint32_t version, sm;
    uint64_t lacking;       /* targets that lack it although they are no older than `sm` */
    uint32_t later_version; /* what `later_targets` need instead, as they got it later */
    uint64_t later_targets;
    /* If `removed_version` is not 0, it is gone from that version on, for `removed_sm` and up. */
    uint32_t removed_version, removed_sm;
    const char *successor; /* what to write then */
};

static inline bool requirement_equal(const struct requirement *a, const struct requirement *b) {
    return a->version == b->version && a->sm == b->sm && a->lacking == b->lacking &&
           a->later_version == b->later_version && a->later_targets == b->later_targets &&
           a->removed_version == b->removed_version && a->removed_sm == b->removed_sm;
}

/* Adds terms of the table, which are parted by spaces:
 *   7.8                that version or later     sm_90     that GPU or later
 *   sm_90a|sm_100f     one of those, where an `f` stands for later ones of its family too
 *   8.1/sm_89          the version that this one GPU needs
 *   <6.4 <sm_70        gone from that version on, for that GPU and later */
void requirement_add(struct requirement *needs, const char *terms, const char *successor);
uint32_t requirement_version(const struct requirement *needs, struct target target);
bool requirement_is_removed(const struct requirement *needs, uint32_t version,
                            struct target target);
/* "sm_90 or later", "sm_100a or sm_103a". */
const char *requirement_targets(struct arena *arena, const struct requirement *needs);

/* Of "sm_90a" or "compute_90a"; `sm` is 0 for a word of any other form. */
struct target target_named(struct text name);
const char *target_name(struct arena *arena, struct target target);
/* A target that is not in the table is given the benefit of the doubt. */
bool target_provides(struct target target, const struct requirement *needs);
/* PTX runs on any later GPU, but for a suffix: `a` is for one alone, and `f` for one family. */
bool target_runs_on(struct target code, uint32_t sm);
/* The first that provides it; `sm` is 0 if none does. */
struct target target_lowest(const struct requirement *needs);
/* What the same GPU was called in earlier releases; `sm` is 0 if it was never renamed. */
struct target target_former(struct target target);
/* The same GPU with another suffix, or with 0 for none. */
struct target target_with_suffix(struct target target, char suffix);
/* For a target that came after `version`: the nearest that `version` has, and whose PTX runs on
 * that GPU, such as sm_120 for sm_121a in 8.7. */
struct target target_in_version(struct target target, uint32_t version);
/* The first and the last CUDA release whose ptxas makes machine code for it. The last is 0 if the
 * newest still does, and both are if the table lacks the target. */
uint32_t target_first_release(struct target target);
uint32_t target_last_release(struct target target);

#endif
